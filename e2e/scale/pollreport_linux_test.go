package scale_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bench/fleetsim"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// requestLog is a proxy that lists the requests of devices, by their route and their kind of proof.
type requestLog struct {
	*httptest.Server
	dropReports atomic.Bool // polls that carry one get no answer

	mu       sync.Mutex
	requests []string
}

const (
	reportPoll  = wire.PollPath + " Policyd-Report"
	attestation = wire.AttestPath + " Policyd-Device"
)

func newRequestLog(t *testing.T, server *rig.Server) *requestLog {
	l, proxy := new(requestLog), httputil.NewSingleHostReverseProxy(must(url.Parse(server.URL)))
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	l.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		scheme, _, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		request := r.URL.Path + " " + scheme
		l.mu.Lock()
		l.requests = append(l.requests, request)
		l.mu.Unlock()
		if request == reportPoll && l.dropReports.Load() {
			<-r.Context().Done()
			return
		}
		proxy.ServeHTTP(w, r)
	}))
	t.Cleanup(l.Close)
	return l
}

func (l *requestLog) count(request string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(slices.DeleteFunc(slices.Clone(l.requests), func(r string) bool { return r != request }))
}

// serviceBehindLog starts the real agent behind a proxy. Each call of update publishes a release, and waits until the server has its report.
func serviceBehindLog(t *testing.T, company *rig.Company) (log *requestLog, update func()) {
	log, release := newRequestLog(t, company.Server), int64(0)
	publish := func() {
		release++
		company.Push(rig.Settings(fmt.Sprint("model-", release))).OK()
	}
	await := func() {
		rig.Eventually(t, "the report, and the next poll", func() bool {
			status := rig.Decode[api.Status](t, company.Server.Get(api.StatusPath))
			return status.Reached == 1 && (log.dropReports.Load() || company.Server.Waiting() == 1)
		})
	}
	publish()
	company.Join("--url", log.URL).Start()
	await()
	return log, func() { publish(); await() }
}

func TestTheServiceSendsAnUpdatesReportInItsNextPoll(t *testing.T) {
	t.Parallel()
	log, update := serviceBehindLog(t, rig.New(t))
	polls, attestations := log.count(reportPoll), log.count(attestation)
	for range 3 {
		update()
	}
	if polls, attestations = log.count(reportPoll)-polls, log.count(attestation)-attestations; polls != 3 || attestations != 0 {
		t.Errorf("three updates took %d polls with a report, and %d requests to attest", polls, attestations)
	}

	log.dropReports.Store(true)
	before := log.count(attestation)
	if update(); log.count(attestation) == before {
		t.Error("the server has a report that was never sent")
	}
}

func TestTheServiceReportsApartToAServerThatRefusesSuchPolls(t *testing.T) {
	t.Parallel()
	company := &rig.Company{Admin: rig.NewAdmin(t), Server: rig.StartServerFrom(t, testenv.ReleasedBinaries(t), "")}
	company.Bin = company.Server.Bin
	company.Ctl("login", company.Server.URL, "--token-file", company.Server.TokenFile()).OK()
	log, update := serviceBehindLog(t, company)
	before := log.count(attestation)
	if update(); log.count(attestation) != before+1 {
		t.Errorf("an update took %d requests to attest", log.count(attestation)-before)
	}
}

func TestAReportProvesAPollOnceAmongAllReplicas(t *testing.T) {
	t.Parallel()
	r := rig.NewReplicas(t)
	r.Push(rig.Settings("first")).OK()
	device, other := joinScript(t, r.Company), joinScript(t, r.Company)
	poll := func(at *rig.Server, report attest.Envelope) error {
		holds, stored := device.holds, false
		holds.Tag, holds.Report = "", &pull.Report{Envelope: report, Stored: func() { stored = true }}
		update, err := device.at(at, http.DefaultTransport).Pull(t.Context(), holds, 0)
		if stored != (err == nil) || stored != (update != nil) {
			t.Errorf("stored: %t; offered: %t; error: %v", stored, update != nil, err)
		}
		return err
	}
	refused := func(what string, report attest.Envelope) {
		for i, replica := range r.Each {
			if err := poll(replica, report); !errors.Is(err, pull.ErrReportRefused) {
				t.Errorf("%s, at replica %d: %v", what, i, err)
			}
		}
	}
	signedAt := func(at time.Time) attest.Envelope {
		report := device.last
		report.Seq, report.Time = report.Seq+1, at
		return must(report.Sign(device.identity.Key))
	}

	first := device.report("laptop")[0]
	testenv.Check(t, poll(r.Each[0], first))
	refused("the same report again", first)
	sent := device.report("laptop")
	testenv.Check(t, device.Attest(t.Context(), sent))
	refused("a report that was stored before", sent[0])
	refused("an old report", signedAt(time.Now().Add(-wire.ProofWindow-time.Minute)))
	refused("a report from the future", signedAt(time.Now().Add(time.Hour)))
	refused("another device's report", other.report("other")[0])
	refused("a report with another's signature", attest.NewEnvelope(signedAt(time.Now()).Payload, first.Signatures[0].Sig))
	beat := attest.Heartbeat{Position: device.last.Position, Head: device.last.Prev, Since: device.last.Time}
	refused("a heartbeat", must(beat.Sign(device.identity.Key)))
	testenv.Check(t, poll(r.Each[1], device.report("laptop")[0]))

	r.Server.Call(r.Server.Token(), http.MethodPost, api.StandingPath, fmt.Sprintf(`{"standing": "revoked", "devices": [%q]}`, device.last.Device))
	refused("a revoked device's report", device.report("laptop")[0])
	if stored := r.Postgres.SQL(r.Database, `SELECT count(*) FROM attestations`); stored != "3" {
		t.Errorf("%s attestations are stored", stored)
	}
}

// requestCounter counts the requests that it carries.
type requestCounter struct {
	http.Transport
	requests atomic.Int64
}

func (c *requestCounter) RoundTrip(request *http.Request) (*http.Response, error) {
	c.requests.Add(1)
	return c.Transport.RoundTrip(request)
}

func TestARevokedTokenWakesOnlyASampleOfALargeFleet(t *testing.T) {
	t.Parallel()
	const count = 2500
	company, via := rig.New(t), &requestCounter{Transport: http.Transport{MaxIdleConnsPerHost: count}}
	company.Push(rig.Settings("first")).OK()
	devices := must((&fleetsim.Fleet{Via: via, VerifyOnce: true}).Join(t.Context(), joinToken(t, company), count, fleetsim.Laptop))
	var running sync.WaitGroup
	running.Go(func() { fleetsim.Run(t.Context(), devices) })
	t.Cleanup(running.Wait)
	settle := func() int64 {
		last := int64(-1)
		rig.Eventually(t, "every device to wait", func() bool {
			time.Sleep(time.Second)
			before := last
			last = via.requests.Load()
			return last == before && company.Server.Waiting() == count
		})
		return last
	}
	before := settle()
	tokens := rig.Decode[[]api.Token](t, company.Server.Get(api.TokensPath))
	joiner := tokens[slices.IndexFunc(tokens, func(token api.Token) bool { return token.Role == api.Joiner })]
	company.Server.Call(company.Server.Token(), http.MethodDelete, api.TokensPath+"/"+joiner.ID, "")
	if woken := settle() - before; woken < 800 || woken > 1400 {
		t.Errorf("%d of %d devices polled again", woken, count)
	}
}
