package server

import (
	"net/http"
	"strconv"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
)

// route is one operation of the API.
type route struct {
	pattern string
	role    api.Role // the least that an API token needs, or one of the callers below
	serve   handler
}

// Callers that need no API token. The handlers of their routes check the credentials.
const (
	anyone          api.Role = "anyone"
	device          api.Role = "device"
	deviceOrAuditor api.Role = "device or auditor"
)

// routes is the whole API. A new route also needs a row in docs/security.md and in openapi_test.go: tests compare the three.
func (s *Server) routes() []route {
	const manifestLimit = 2 * bundle.MaxManifestSize
	unlessSuspended := s.tokenAuth.unlessSuspended
	return []route{
		{"GET /healthz", anyone, s.health.check},

		{"POST " + wire.JoinPath, device, s.deviceAuth.fromUnenrolled(s.enrolment.join)},
		{"POST " + wire.ReturnPath, device, s.deviceAuth.fromUnenrolled(s.enrolment.rejoin)},
		{"POST " + wire.PollPath, device, s.polls.serve},
		{"POST " + wire.AttestPath, device, s.deviceAuth.fromDevice(s.attestations.receive)},
		{"POST " + wire.EventsPath, device, s.deviceAuth.fromDevice(s.eventUploads.receive)},
		{"GET " + wire.RepoPath + "{name...}", deviceOrAuditor, s.deviceAuth.fromDeviceOrAuditor(s.releases.serveFile)},
		{"POST " + wire.ObjectsPath, deviceOrAuditor, s.deviceAuth.fromDeviceOrAuditor(s.bundles.serveObjects)},

		{"GET /metrics", api.Auditor, s.metrics},
		{"GET " + api.ServerPath, api.Auditor, returning(s.releases.describe)},
		{"GET " + api.RootsPath, api.Auditor, listing(s.store.Roots)},
		{"GET " + api.ReleasesPath, api.Auditor, returning(s.releases.listReleases)},
		{"GET " + api.ReleasesPath + "/{version}", api.Auditor, returning(s.releases.getRelease)},
		{"GET " + api.ProposalPath, api.Auditor, returning(s.releases.getProposal)},
		{"GET " + api.RolloutPath, api.Auditor, returning(s.rollouts.getRollout)},
		{"GET " + api.StatusPath, api.Auditor, returning(s.roster.filteredStatus)},
		{"GET " + api.DevicesPath, api.Auditor, returning(s.roster.searchDevices)},
		{"GET " + api.ForeignFilesPath, api.Auditor, returning(s.roster.foreignFiles)},
		{"GET " + api.EnrolledPath + "{via}", api.Auditor, returning(s.roster.enrolledVia)},
		{"GET " + api.GroupsPath + "{name}", api.Auditor, returning(s.roster.listGroup)},
		{"GET " + api.TokensPath, api.Auditor, listing(s.store.Tokens)},
		{"GET " + api.AuditPath, api.Auditor, returning(s.tokens.auditTrail)},
		{"GET " + api.EvidencePath, api.Auditor, s.evidence.streamEvidence(false)},
		{"GET " + api.ArchivePath, api.Auditor, s.evidence.streamEvidence(true)},
		{"GET " + api.InventoriesPath, api.Auditor, listing(s.store.Inventories)},

		{"POST " + api.EventSearchPath, api.EventReader, calledBy(s.eventSearch.search)},
		{"POST " + api.EventSummaryPath, api.EventReader, calledBy(s.eventSearch.summarize)},

		{"POST " + api.MissingPath, api.Publisher, taking(wire.MaxRequestSize, s.bundles.missing)},
		{"POST " + api.ObjectsPath, api.Publisher, s.bundles.putObjects},
		{"PUT " + api.BundlesPath + "{digest}", api.Publisher, s.bundles.putBundle},
		{"POST " + api.ReleasesPath, api.Publisher, taking(manifestLimit, s.releases.publish)},
		{"PUT " + api.ProposalPath, api.Publisher, taking(manifestLimit, s.releases.propose)},
		{"DELETE " + api.ProposalPath, api.Publisher, returning(s.releases.withdraw)},
		{"POST " + api.RolloutPath + "/{action}", api.Publisher, returning(s.rollouts.postRollout)},
		{"POST " + api.InventoriesPath, api.Publisher, unlessSuspended(s.inventories.putInventory)},

		{"POST " + api.ReleasesPath + "/past", api.Admin, taking(manifestLimit, s.releases.backfill)},
		{"POST " + api.ServerKeysPath, api.Admin, returning(s.keys.makeKey)},
		{"POST " + api.TokensPath, api.Admin, unlessSuspended(taking(4<<10, s.tokens.createToken))},
		{"POST " + api.ConfirmTokensPath, api.Admin, returning(s.tokens.confirmTokens)},
		{"DELETE " + api.TokensPath + "/{id}", api.Admin, returning(s.tokens.revokeToken)},
		{"POST " + api.StandingPath, api.Admin, unlessSuspended(taking(bundle.MaxManifestSize, s.roster.setStanding))},
		{"POST " + api.ImportPath, api.Admin, unlessSuspended(s.imports.importAttestations)},
		{"POST " + api.EventErasePath, api.Admin, unlessSuspended(calledBy(s.eventSearch.erase))},
		{"DELETE " + api.InventoriesPath + "/{date}", api.Admin, unlessSuspended(s.inventories.deleteInventory)},
	}
}

func (s *Server) handler(pages http.Handler) http.Handler {
	mux := http.NewServeMux()
	for _, route := range s.routes() {
		serve := route.serve
		if route.role != anyone && route.role != device && route.role != deviceOrAuditor {
			serve = s.tokenAuth.require(route.role, serve)
		}
		mux.Handle(route.pattern, s.responder.answer(serve))
	}
	mux.Handle("/v1/", s.responder.answer(s.tokenAuth.require(api.Auditor, func(_ http.ResponseWriter, r *http.Request) error {
		return problem.New(wire.CodeNotFound, "check that the server is as new as this program", "this server has no %s %s", r.Method, r.URL.Path)
	})))
	mux.Handle("/", pages)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set(wire.TimeHeader, strconv.FormatInt(time.Now().UnixMilli(), 10))
		header.Set("Cache-Control", "no-store")
		header.Set("X-Content-Type-Options", "nosniff")
		mux.ServeHTTP(w, r)
	})
}
