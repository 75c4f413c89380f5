package daemon

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/problem"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// Result is how one of the doctor's checks ended.
type Result string

// A check is skipped if one before it failed, or if it does not apply.
const (
	Passed  Result = "ok"
	Failed  Result = "failed"
	Skipped Result = "skipped"
)

// Check is one line of a diagnosis.
type Check struct {
	Name   string       `json:"name"`
	Result Result       `json:"result"`
	Detail string       `json:"detail"`
	Code   problem.Code `json:"code,omitempty"`
	Remedy string       `json:"remedy,omitempty"`
}

type diagnosis []Check

func (d *diagnosis) add(name string, err error, format string, args ...any) {
	check := Check{Name: name, Result: Passed, Detail: fmt.Sprintf(format, args...)}
	if summary := problem.Summarize(err); summary != nil {
		check = Check{name, Failed, summary.Cause, summary.Code, cmp.Or(summary.Remedy, "see policyd's log")}
	}
	*d = append(*d, check)
}

func (d *diagnosis) skip(why string, names ...string) {
	for _, name := range names {
		*d = append(*d, Check{Name: name, Result: Skipped, Detail: why})
	}
}

// Doctor checks all that policy needs to reach this machine. It is for an agent whose layout is read-only.
func (a *Agent) Doctor(ctx context.Context) ([]Check, error) {
	var e enrolment
	var failure *attest.Failure
	err := a.locked(ctx, func(s *state) error {
		e, failure = s.enrolment, cmp.Or(s.offer.Unstored, s.install.Failure)
		return nil
	})
	if err != nil {
		return nil, err
	}
	var d diagnosis
	d.add("configuration", a.configErr, "valid")
	if e.joined() {
		d.add("enrolment", nil, "device %s, group %s", e.Device, e.Group)
	} else {
		d.add("enrolment", a.whyNotJoined(&e), "")
	}
	if e.Server == "" {
		d.skip("this machine has no server", "proxy", "connection", "clock", "trust")
	} else {
		a.checkNetwork(ctx, &d, e)
	}
	a.checkPaths(ctx, &d)
	if failure != nil {
		d.add(fmt.Sprint("release ", failure.Policy), failure.Err(), "")
	}
	return d, nil
}

// whyNotJoined also fills in the server that a delivered token names, so that the way there can be checked.
func (a *Agent) whyNotJoined(e *enrolment) error {
	if a.config.JoinToken == "" {
		return errNotJoined
	}
	token, err := wire.ParseJoinToken(a.config.JoinToken)
	if err != nil {
		return err
	}
	e.Server, e.Static = token.Server, token.Static
	return problem.New(CodeNotJoined, "run policyd sync, which joins or says why it cannot", "a join token was delivered, and has not been used yet")
}

func (a *Agent) checkNetwork(ctx context.Context, d *diagnosis, e enrolment) {
	client, route, err := a.probe(ctx, e)
	if problem.Is(err, transport.CodeProxy) {
		d.add("proxy", err, "")
		d.skip("no connection", "connection", "clock", "trust")
		return
	}
	d.add("proxy", nil, "%s", route)
	if d.add("connection", err, "%s answers", e.Server); err != nil {
		d.skip("no connection", "clock", "trust")
		return
	}
	d.add("clock", pull.CheckClock(client), "%s from the server's", client.Skew().Abs().Round(time.Second))
	if !e.joined() {
		d.skip("not joined", "trust")
		return
	}
	pulled := a.pull(ctx, pullOptions{refusedTag: "doctor"}) // no offer has that tag, so the server makes one
	if pulled.err != nil || pulled.update == nil {
		d.add("trust", cmp.Or(pulled.err, errors.New("the server offered nothing")), "")
		return
	}
	release := pulled.update.Release
	d.add("trust", nil, "release %d is genuine under trust root %d, and fresh until %s",
		release.Manifest.Version, release.Signed.Root, pulled.update.FreshUntil.Format(time.DateOnly))
}

// probe asks for something that needs no credentials, and says by which route.
func (a *Agent) probe(ctx context.Context, e enrolment) (client *transport.Client, route string, err error) {
	network := transport.Network{Proxy: a.config.Proxy, CAFile: a.config.CAFile}
	address, err := transport.ParseAddress(e.Server)
	if err != nil {
		return nil, "none", err
	}
	route = "none"
	if proxy, err := network.ProxyFor(address); err != nil {
		return nil, route, err
	} else if proxy != nil {
		route = proxy.Scheme + "://" + proxy.Host
	}
	via, err := network.RoundTripper()
	if err == nil {
		client, err = transport.New(e.Server, via)
	}
	if err != nil {
		return nil, route, err
	}
	request := transport.Request{Method: http.MethodGet, Target: "/healthz", Limit: trust.MaxOnlineSize}
	if client.Static = e.Static; e.Static {
		request.Target = "/" + trust.TimestampFile
	}
	_, err = client.Do(ctx, request)
	return client, route, err
}

func (a *Agent) checkPaths(ctx context.Context, d *diagnosis) {
	found, err := a.Plan(ctx, false)
	if summary := problem.Summarize(err); summary != nil && slices.Contains([]problem.Code{CodeNotJoined, "no-policy"}, summary.Code) {
		d.add("paths", nil, "policyd's state names no installed policy")
		return
	}
	if err == nil && found.Unusable != nil {
		err = found.Unusable.Err()
	}
	for _, change := range found.Changes {
		err = cmp.Or(err, problem.New("drifted", a.DriftRemedy(), "%s %s", change.Path, change.Change))
	}
	for _, item := range found.Findings.Items {
		for _, fault := range item.Faults {
			err = cmp.Or(err, problem.New("not-ours", "put that right by hand: policyd changes only what is its own", "%s", fault))
		}
	}
	for _, conflict := range found.Findings.Conflicts {
		err = cmp.Or(err, problem.New("conflict", "remove the other source, or ask an admin about takeover in policy.yaml", "%s: %s", conflict.Path, conflict.Note))
	}
	d.add("paths", err, "the policy is installed whole; only administrators can change it, and every user can read it")
}
