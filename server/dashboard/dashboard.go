// Package dashboard is the server's web interface.
//
// Pages are drawn on the server and load nothing from elsewhere. They all sit
// in one folder and link to each other by relative names, so that they work
// behind a proxy that adds a path prefix.
package dashboard

import (
	"context"
	"embed"
	"io"
	"log/slog"
	"net/http"
	"net/url"

	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/signin"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/trust"
)

// Source is what the dashboard needs of the server, beside its store.
type Source interface {
	// View costs a pass over the fleet, so a page takes one.
	View() fleet.View
	Status(fleet.View) api.Status
	Roots() trust.Chain
	// Manifest returns a release's manifest, or nil.
	Manifest(version int64) *bundle.Manifest
	// Events and Usage put their use in the audit trail.
	Events(ctx context.Context, actor string, query api.EventQuery) (api.EventPage, error)
	Usage(ctx context.Context, actor string, query api.SummaryQuery) (api.EventSummary, error)
	// CoveredDevices returns those that add to one figure of a search's coverage.
	CoveredDevices(context.Context, api.EventFilter, func(*api.Coverage) int) (fleet.Set, error)
	CheckToken(r *http.Request, secret string) (api.Token, error)
	// Assess judges one device over a period.
	Assess(context.Context, bundle.DeviceID, report.Period) (*report.Device, error)
	// Report answers a query's at, from and to.
	Report(context.Context, url.Values, report.Format) (*report.Report, error)
	// WithDeadline wraps a reply so that a reader who stalls is given up on.
	WithDeadline(http.ResponseWriter) io.Writer
}

// Dashboard serves the pages.
type Dashboard struct {
	Source
	Rollouts
	Store    *store.Store
	Provider *signin.Provider // nil without single sign-on
	Log      *slog.Logger
}

//go:embed templates static
var files embed.FS

const contentPolicy = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; " +
	"form-action 'self'; frame-ancestors 'none'; base-uri 'none'"

// route is one address of the dashboard.
type route struct {
	pattern string
	role    api.Role // the least that a session needs; empty for no session
	serve   action
}

// routes is the whole dashboard. A new page is a row here, an action, and a file in templates.
func (d *Dashboard) routes() []route {
	return []route{
		{"GET /signin", "", d.signInForm},
		{"POST /signin", "", d.signInWithToken},
		{"GET /sso", "", d.beginSSO},
		{"GET " + signin.CallbackPath, "", d.finishSSO},

		{"GET /{$}", api.Auditor, d.overview},
		{"GET /devices", api.Auditor, d.devices},
		{"GET /device", api.Auditor, d.device},
		{"GET /releases", api.Auditor, d.releases},
		{"GET /release", api.Auditor, d.release},
		{"GET /policy", api.Auditor, d.policy},
		{"GET /clients", api.Auditor, d.clients},
		{"GET /rules", api.Auditor, d.rules},
		{"GET /rollout", api.Auditor, d.rollout},
		{"GET /audit", api.Auditor, d.audit},
		{"GET /reports", api.Auditor, d.reports},
		{"GET /report", api.Auditor, d.download},
		{"GET /cli", api.Auditor, d.commandLineForm},
		{"POST /cli", api.Auditor, d.approveCommandLine},
		{"POST /signout", api.Auditor, d.signOut},
		{"/", api.Auditor, d.missing},

		{"GET /events", api.EventReader, d.events},
		{"GET /rule", api.EventReader, d.rule},

		{"POST /steer", api.Publisher, d.steer},
	}
}

// Handler serves the pages.
func (d *Dashboard) Handler() http.Handler {
	mux := http.NewServeMux()
	mux.Handle("GET /static/{file}", http.FileServerFS(files))
	for _, p := range d.routes() {
		mux.Handle(p.pattern, d.serve(p.role, p.serve))
	}

	guarded := http.NewCrossOriginProtection().Handler(mux)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Referrer-Policy", "same-origin")
		r.Body = http.MaxBytesReader(w, r.Body, 16<<10)
		guarded.ServeHTTP(w, r)
	})
}
