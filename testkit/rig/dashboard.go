package rig

import (
	"io"
	"net/http"
	"net/http/cookiejar"
	"net/url"

	"example.com/policyd/testkit/testenv"
)

// Dashboard signs in as the first admin, and returns a function that reads the HTML of a page, such as "devices".
func (s *Server) Dashboard() (read func(page string) string) {
	s.t.Helper()
	jar, err := cookiejar.New(nil)
	testenv.Check(s.t, err)
	browser := &http.Client{Jar: jar}
	signedIn, err := browser.PostForm(s.URL+"/signin", url.Values{"token": {s.Token()}})
	testenv.Check(s.t, err)
	testenv.Check(s.t, signedIn.Body.Close())
	return func(page string) string {
		s.t.Helper()
		reply, err := browser.Get(s.URL + "/" + page)
		testenv.Check(s.t, err)
		defer reply.Body.Close()
		body, err := io.ReadAll(reply.Body)
		testenv.Check(s.t, err)
		return string(body)
	}
}
