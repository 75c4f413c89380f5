package dashboard

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// visit is one request.
type visit struct {
	*http.Request
	w       http.ResponseWriter
	session store.Session // zero until they sign in
}

// action serves a visit, or returns the error to show.
type action func(*visit) error

// serve runs an action for those who have a role, or for anyone if role is empty.
func (d *Dashboard) serve(role api.Role, act action) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		v := &visit{Request: r, w: w}
		var err error
		if role != "" {
			if v.session, err = d.Store.Session(r.Context(), v.cookie(sessionCookie)); err == nil {
				err = v.require(role)
			}
		}
		switch {
		case errors.Is(err, store.ErrNotFound):
			err = v.redirect("signin?" + url.Values{"next": {v.here()}}.Encode())
		case err == nil:
			err = act(v)
		}
		if err != nil && r.Context().Err() == nil {
			d.showError(v, err)
		}
	})
}

func (v *visit) require(role api.Role) error {
	if v.session.Role.Allows(role) {
		return nil
	}
	return problem.New(wire.CodeForbidden, "ask an admin", "this needs the %s role, and you have the %s role", role, v.session.Role)
}

func (d *Dashboard) showError(v *visit, err error) {
	summary := problem.Summarize(err)
	if errors.Is(err, store.ErrNotFound) {
		summary = &problem.Summary{Code: wire.CodeNotFound, Cause: "there is no such page"}
	} else if summary.Code == problem.Unknown {
		d.Log.Error("page failed", "page", v.Pattern, "error", err)
		summary = &problem.Summary{Code: wire.CodeBusy, Cause: "the server could not draw this page", Remedy: "the server's log has the details"}
	}
	_ = v.render(api.StatusOf(summary.Code), "error", "Sorry", summary)
}

func (d *Dashboard) missing(*visit) error { return store.ErrNotFound }

// frame is what every template gets.
type frame struct {
	Page, Title string
	Who         api.Caller
	Data        any
}

// ReadsEvents reports whether the visitor may see what people did.
func (f frame) ReadsEvents() bool { return f.Who.Role.Allows(api.EventReader) }

// show draws a page.
func (v *visit) show(page, title string, data any) error {
	return v.render(http.StatusOK, page, title, data)
}

func (v *visit) render(status int, page, title string, data any) error {
	var html bytes.Buffer
	if err := templates().ExecuteTemplate(&html, page+".html", frame{page, title, v.session.Caller, data}); err != nil {
		return err
	}
	v.w.Header().Set("Content-Type", "text/html; charset=utf-8")
	v.w.WriteHeader(status)
	_, _ = html.WriteTo(v.w) // the browser has gone
	return nil
}

// here is this page's relative address, to come back to.
func (v *visit) here() string {
	if v.Method != http.MethodGet {
		return ""
	}
	return strings.TrimPrefix(v.URL.RequestURI(), "/")
}

// redirect goes to one of our pages. The leading dot keeps any text from naming another site.
func (v *visit) redirect(page string) error {
	if name := page[:strings.IndexAny(page+"?", "?#")]; strings.ContainsFunc(name, func(r rune) bool { return r < 'a' || r > 'z' }) {
		page = ""
	}
	v.w.Header().Set("Location", "./"+page)
	v.w.WriteHeader(http.StatusSeeOther)
	return nil
}

// number returns a query's positive number, or fallback.
func (v *visit) number(name string, fallback int64) int64 {
	n, _ := strconv.ParseInt(v.FormValue(name), 10, 64)
	return cmp.Or(max(n, 0), fallback)
}

// text returns a value of the query, without the spaces around it.
func (v *visit) text(name string) string { return strings.TrimSpace(v.FormValue(name)) }

// choice returns the option that a value of the query names in any letter case, or nothing if it is empty.
func choice[T ~string](v *visit, name string, options []T) (T, error) {
	text := v.text(name)
	for _, option := range options {
		if strings.EqualFold(string(option), text) {
			return option, nil
		}
	}
	if text == "" {
		return "", nil
	}
	return "", problem.New(wire.CodeBadRequest, fmt.Sprintf("choose one of %v", options), "there is no %s %q", name, text)
}
