package transport

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"testing"
	"time"

	"example.com/policyd/sync/wire"
)

func TestAHeldPollDoesNotSkewTheClock(t *testing.T) {
	const held = 300 * time.Millisecond
	arrived := make(chan time.Time, 1)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		now := time.Now()
		w.Header().Set(wire.TimeHeader, strconv.FormatInt(now.Add(time.Hour).UnixMilli(), 10))
		arrived <- now
		time.Sleep(held)
	}))
	defer server.Close()
	client, err := New(server.URL, http.DefaultTransport)
	if err != nil {
		t.Fatal(err)
	}
	sent := time.Now()
	if _, err := client.Do(t.Context(), Request{Method: http.MethodPost, Wait: time.Minute}); err != nil {
		t.Fatal(err)
	}
	if off := client.Skew() - time.Hour; off < -time.Millisecond || off > (<-arrived).Sub(sent) {
		t.Errorf("the estimate is off by %s", off)
	}
}

func TestWindowsProxyLists(t *testing.T) {
	for _, c := range []struct{ proxies, bypass, host, want string }{
		{"", "", "policy.example.com", "<nil>"},
		{"proxy:3128", "", "policy.example.com", "http://proxy:3128"},
		{"http=a:80;HTTPS=b:81;socks=c:82", "", "policy.example.com", "http://b:81"},
		{"http=a:80", "", "policy.example.com", "<nil>"},
		{"http://a:80 b:81", "", "policy.example.com", "http://a:80"},
		{"a:80", "localhost; *.Example.com", "POLICY.example.com", "<nil>"},
		{"a:80", "*.example.com", "example.com.test", "http://a:80"},
		{"a:80", "<local>", "policy", "<nil>"},
		{"a:80", "<local>", "policy.example.com", "http://a:80"},
	} {
		if got := fmt.Sprint(proxyList{c.proxies, c.bypass}.choose(&url.URL{Scheme: "https", Host: c.host})); got != c.want {
			t.Errorf("%+v: got %s", c, got)
		}
	}
}
