// Package server serves signed releases to devices, and keeps what they attest.
//
// [New] returns the API's handler, and [Server.Run] does its background work.
// The server holds no key that can write policy. All that it knows is in the
// store; what it keeps in memory is a copy.
//
// Each job has a service: a type in its own file that names what it depends on.
// To add one, build it in [newServer], give it rows in [Server.routes], and add
// any background work to [Server.Run]. Its tables go in package store. What
// every poll needs belongs in [replica], and a page in package dashboard.
package server

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/load"
	"example.com/policyd/server/otlp"
	"example.com/policyd/server/signin"
	"example.com/policyd/server/store"
	"example.com/policyd/server/webhook"
)

// DefaultRetention keeps evidence for a yearly audit, and the weeks that it takes.
const DefaultRetention = 400 * 24 * time.Hour

// DefaultMaxWaiting holds a fleet of 100,000, and some polls whose devices have gone.
const DefaultMaxWaiting = 120_000

// Options are the operator's choices. Zero values mean the defaults.
type Options struct {
	URL            string        // where devices reach the server
	Retention      time.Duration // of evidence
	EventRetention time.Duration
	MaxWaiting     int // polls held at once
	Thresholds     attest.Thresholds
	Webhook        *webhook.Target  // nil for none
	OTLP           *otlp.Exporter   // nil for none
	SignIn         *signin.Provider // nil for tokens only
	Log            *slog.Logger
}

// Server is the API. It only wires the services together.
type Server struct {
	http.Handler
	store    *store.Store
	replica  *replica
	log      *slog.Logger
	stopping chan struct{}

	responder  *responder
	tokenAuth  *tokenAuth
	deviceAuth *deviceAuth

	// For devices.
	enrolment    *enrolmentService
	polls        *pollService
	attestations *attestationService
	eventUploads *eventUploadService

	// For admins.
	bundles     *bundleStore
	releases    *releaseService
	keys        *keyService
	rollouts    *rolloutService
	roster      *rosterService
	imports     *importService
	tokens      *tokenService
	inventories *inventoryService
	evidence    *evidenceService
	eventSearch *eventSearchService

	// For operators.
	webhooks   *webhookService
	forwarding *forwarding
	retention  *retention
	health     *health
	metrics    handler
}

// New loads what the server needs from the store.
func New(ctx context.Context, data *store.Store, options Options) (*Server, error) {
	s := newServer(data, options)
	if err := data.MakeServerKey(ctx, 1); err != nil {
		return nil, err
	}
	if err := s.replica.catchUp(ctx); err != nil {
		return nil, err
	}
	if err := s.retention.start(ctx); err != nil {
		return nil, err
	}
	if err := s.keys.resign(ctx); err != nil { // what is signed already can still be served
		s.log.Error("re-signing the timestamp failed", "error", err)
	}
	return s, nil
}

// newServer builds the services. It does no I/O.
func newServer(data *store.Store, options Options) *Server {
	options.MaxWaiting = cmp.Or(options.MaxWaiting, DefaultMaxWaiting)
	options.Retention = cmp.Or(options.Retention, DefaultRetention)
	options.EventRetention = cmp.Or(options.EventRetention, DefaultEventRetention)
	options.Log = cmp.Or(options.Log, slog.Default())
	log, failureLog := options.Log, newLimitedLog(options.Log)
	replica := newReplica(data, cmp.Or(options.Thresholds, attest.DefaultThresholds()), failureLog)
	queue, limits := load.NewQueue(options.MaxWaiting), &load.Devices{MaxWaiting: options.MaxWaiting}
	workers, witnesses := load.NewWorkers(), new(witnesses)
	s := &Server{store: data, replica: replica, log: log, stopping: make(chan struct{})}

	s.responder = &responder{requests: newRequestCounter(), failureLog: failureLog}
	s.tokenAuth = &tokenAuth{store: data, replica: replica, log: log}
	s.deviceAuth = &deviceAuth{replica: replica, tokenAuth: s.tokenAuth, queue: queue, limits: limits, workers: workers, nonces: newNonces(time.Now())}
	s.bundles = &bundleStore{store: data, log: log}
	s.webhooks = &webhookService{store: data, replica: replica, target: options.Webhook, log: log}

	s.enrolment = &enrolmentService{store: data, replica: replica, tokenAuth: s.tokenAuth, deviceAuth: s.deviceAuth}
	offers := &offers{archive: replica.archive, bundles: s.bundles}
	examiner := &attest.Examiner{Releases: replica.archive}
	s.attestations = &attestationService{store: data, replica: replica, examiner: examiner, queue: queue, limits: limits, workers: workers}
	s.polls = &pollService{
		replica: replica, auth: s.deviceAuth, attestations: s.attestations, offers: offers,
		queue: queue, limits: limits, workers: workers, witnesses: witnesses, stopping: s.stopping,
		waiting: &waitingPolls{changes: replica.changed, queue: queue, polls: map[*openPoll]struct{}{}},
	}

	s.keys = &keyService{store: data, replica: replica}
	s.releases = &releaseService{store: data, replica: replica, bundles: s.bundles, keys: s.keys, webhooks: s.webhooks, log: log, url: options.URL}
	s.rollouts = &rolloutService{store: data, replica: replica, webhooks: s.webhooks, witnesses: witnesses, log: log}
	s.imports = &importService{store: data, replica: replica, enrolment: s.enrolment, attestations: s.attestations}
	s.tokens = &tokenService{store: data, replica: replica}
	s.inventories = &inventoryService{store: data, replica: replica}
	s.roster = &rosterService{store: data, replica: replica, inventories: s.inventories}
	s.evidence = &evidenceService{store: data, replica: replica, retention: options.Retention, streams: semaphore.NewWeighted(maxStreams), log: log}

	eventBudgets := new(load.Devices)
	s.eventUploads = &eventUploadService{store: data, replica: replica, budgets: eventBudgets, room: semaphore.NewWeighted(maxUploadBytes), retention: options.EventRetention}
	coverage := &eventCoverage{store: data, replica: replica, budgets: eventBudgets, retention: options.EventRetention, unplaced: map[bundle.DeviceID]store.EventSource{}}
	s.eventSearch = &eventSearchService{store: data, replica: replica, coverage: coverage, running: semaphore.NewWeighted(maxEventSearches), recorded: map[string]time.Time{}}

	s.retention = &retention{store: data, fleet: replica.fleet, log: log, period: options.Retention, eventPeriod: options.EventRetention}
	s.forwarding = newForwarding(data, options.OTLP, log)
	s.health = &health{store: data, log: log}
	s.metrics = metricsHandler(fleetCollector{replica, s.rollouts, s.inventories, limits}, s.responder.requests, s.forwarding.failures)
	s.Handler = s.handler(s.dashboard(options))
	return s
}

// Run does the background work until ctx ends, and then lets waiting devices go.
func (s *Server) Run(ctx context.Context) {
	defer close(s.stopping)
	var running sync.WaitGroup
	for _, run := range []job{
		s.replica.follow,
		func(ctx context.Context) { s.polls.waiting.wake(ctx, s.polls.due) },
		s.rollouts.run,
		s.webhooks.run,
		s.forwarding.job(store.EventStream),
		s.forwarding.job(store.AuditStream),
		every(time.Minute, s.log, "re-signing the timestamp", s.keys.resign),
		every(time.Minute, s.log, "sampling the trend", s.inventories.sample),
		every(min(time.Hour, s.retention.period), s.log, "deleting old evidence and unused uploads", s.retention.prune),
		every(min(time.Hour, s.retention.eventPeriod), s.log, "deleting old events", s.retention.pruneEvents),
	} {
		running.Go(func() { run(ctx) })
	}
	running.Wait()
}
