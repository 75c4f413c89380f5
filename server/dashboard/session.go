package dashboard

import (
	"net/http"
	"net/url"
	"strings"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/wire"
)

const (
	sessionCookie = "policyd_session"
	attemptCookie = "policyd_signin"

	// sessionLifetime is a working day. Someone who leaves a group keeps its role no longer than this.
	sessionLifetime = 12 * time.Hour
	attemptLifetime = 10 * time.Minute
)

func (v *visit) cookie(name string) string {
	if cookie, err := v.Cookie(name); err == nil {
		return cookie.Value
	}
	return ""
}

// setCookie gives no path, so that the browser uses the dashboard's folder. A negative lifetime removes the cookie.
func (v *visit) setCookie(name, value string, lifetime time.Duration) {
	http.SetCookie(v.w, &http.Cookie{
		Name: name, Value: value, MaxAge: int(lifetime.Seconds()), HttpOnly: true, SameSite: http.SameSiteLaxMode,
		Secure: v.TLS != nil || !transport.Loopback((&url.URL{Host: v.Host}).Hostname()),
	})
}

type signInPage struct {
	SSO     bool
	Next    string
	Refusal *problem.Summary
}

func (d *Dashboard) signInForm(v *visit) error {
	return v.show("signin", "Sign in", signInPage{SSO: d.Provider != nil, Next: v.FormValue("next")})
}

func (d *Dashboard) refuse(v *visit, next string, err error) error {
	refusal := problem.Summarize(err)
	if refusal.Code == problem.Unknown {
		return err
	}
	return v.render(api.StatusOf(refusal.Code), "signin", "Sign in", signInPage{d.Provider != nil, next, refusal})
}

func (d *Dashboard) signInWithToken(v *visit) error {
	token, err := d.CheckToken(v.Request, strings.TrimSpace(v.PostFormValue("token")))
	if err != nil {
		return d.refuse(v, v.FormValue("next"), err)
	}
	return d.admit(v, store.Session{Caller: api.Caller{Name: token.Name, Role: token.Role}, TokenID: token.ID}, v.FormValue("next"))
}

var errNoSSO = problem.New(wire.CodeForbidden, "use a token, or start the server with --oidc-issuer", "this needs single sign-on")

func (d *Dashboard) beginSSO(v *visit) error {
	if d.Provider == nil {
		return errNoSSO
	}
	address, attempt, err := d.Provider.Begin(v.Context())
	if err != nil {
		return d.refuse(v, v.FormValue("next"), err)
	}
	v.setCookie(attemptCookie, url.Values{"attempt": {attempt}, "next": {v.FormValue("next")}}.Encode(), attemptLifetime)
	http.Redirect(v.w, v.Request, address, http.StatusSeeOther)
	return nil
}

func (d *Dashboard) finishSSO(v *visit) error {
	if d.Provider == nil {
		return errNoSSO
	}
	kept, _ := url.ParseQuery(v.cookie(attemptCookie))
	v.setCookie(attemptCookie, "", -time.Second)
	who, err := d.Provider.Finish(v.Context(), v.URL.Query(), kept.Get("attempt"))
	if err != nil {
		return d.refuse(v, kept.Get("next"), err)
	}
	return d.admit(v, store.Session{Caller: who}, kept.Get("next"))
}

func (d *Dashboard) admit(v *visit, session store.Session, next string) error {
	secret, err := d.Store.CreateSession(v.Context(), session, time.Now().Add(sessionLifetime))
	if err != nil {
		return err
	}
	v.setCookie(sessionCookie, secret, sessionLifetime)
	return v.redirect(next)
}

func (d *Dashboard) signOut(v *visit) error {
	if err := d.Store.EndSession(v.Context(), v.cookie(sessionCookie)); err != nil {
		return err
	}
	v.setCookie(sessionCookie, "", -time.Second)
	return v.redirect("signin")
}

// policyctl login makes its own secret, and sends the browser here with the hash. Approving makes that a token.
type commandLinePage struct {
	Hash     bundle.Digest
	Code     string
	Approved bool
}

func commandLine(v *visit) (commandLinePage, error) {
	hash := bundle.Digest(v.FormValue("hash"))
	switch {
	case !hash.Valid():
		return commandLinePage{}, store.ErrNotFound
	case v.session.TokenID != "": // the new token would outlive the revocation of theirs
		return commandLinePage{}, errNoSSO
	}
	return commandLinePage{Hash: hash, Code: api.LoginCode(hash)}, nil
}

func (d *Dashboard) commandLineForm(v *visit) error {
	page, err := commandLine(v)
	if err != nil {
		return err
	}
	return v.show("cli", "Log in policyctl", page)
}

func (d *Dashboard) approveCommandLine(v *visit) error {
	page, err := commandLine(v)
	if err != nil {
		return err
	}
	token := api.Token{Name: v.session.Name, Role: v.session.Role, Expires: time.Now().Add(sessionLifetime)}
	if _, err := d.Store.CreateHashedToken(v.Context(), v.session.Name, token, page.Hash); err != nil {
		return err
	}
	page.Approved = true
	return v.show("cli", "Log in policyctl", page)
}
