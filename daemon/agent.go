// Package daemon is policyd's work: pull what was signed, keep it installed, and attest.
//
// [Agent.Sync] does that once, and [Run] for as long as the machine is up. Both
// are made of passes. A pass takes the machine's lock, reads the stored state,
// stores what a pull verified, reconciles, and queues what it has to attest. It
// never uses the network, so nothing that happens there can hold up a repair.
package daemon

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/policyd/attest"
	"example.com/policyd/daemon/config"
	"example.com/policyd/daemon/presence"
	"example.com/policyd/guard/audit"
	"example.com/policyd/installer"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
)

// Agent looks after one machine.
type Agent struct {
	disk      disk
	log       *slog.Logger
	config    config.Config
	configErr error
	installer *installer.Installer
	presence  *presence.Scanner
	collector *audit.Collector // nil outside the service
	clients   clientCache
	sending   sync.Mutex // attestations go in order
	prepared  sync.Once

	// The rest belongs to whoever holds mu, as a pass does.
	mu       sync.Mutex
	last     *state    // as the last holder left it; it outlives a lost or failing disk
	retryAt  time.Time // when to try again a bundle that failed
	repairs  *rate.Limiter
	followUp followUp
	retests  retests
}

// followUp is what the last pass left for the service's loops.
type followUp struct {
	at                       time.Time        // when the release next asks for another bundle
	pull                     bool             // a bundle that the release names is missing
	send                     bool             // the outbox is not empty
	onlyReport               *attest.Envelope // all that the outbox holds, if that is one report
	clockBack                bool             // the clock is behind the latest time seen, and only the server can say which is wrong
	pullProblem, sendProblem *problem.Summary
}

func (a *Agent) next() followUp {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.followUp
}

// New reads a machine's configuration. A fault in it is reported, and stops nothing.
func New(layout platform.Layout, log *slog.Logger) *Agent {
	a := &Agent{disk: disk{layout}, log: log, presence: presence.New(layout), repairs: rate.NewLimiter(rate.Every(fightInterval), fightAfter)}
	a.retests.pace = rate.NewLimiter(rate.Every(retestInterval), retestBurst)
	a.config, a.configErr = config.Load(layout)
	a.installer = installer.New(layout, installer.Options{HooksInRegistry: a.config.HooksInRegistry, SettingsInRegistry: a.config.SettingsInRegistry})
	if a.configErr != nil {
		log.Error("part of the configuration is ignored", "error", a.configErr)
	}
	return a
}

// Sync pulls, installs and attests, once. Whatever the network does, it repairs what is installed.
func (a *Agent) Sync(ctx context.Context) (*Status, error) {
	pulled := &pullResult{err: a.joinIfConfigured(ctx)}
	if pulled.err == nil {
		pulled = a.pull(ctx, pullOptions{})
	}
	status, err := a.pass(ctx, pulled)
	if err == nil && pulled.err == nil && a.next().pull { // a stored bundle is damaged, or a corrected clock asks for another
		pulled = a.pull(ctx, pullOptions{})
		status, err = a.pass(ctx, pulled)
	}
	if status == nil {
		return nil, err
	}
	if !pulled.serverFailed() && a.next().send {
		err = errors.Join(err, a.send(ctx))
	}
	if pulled.err != nil {
		return status, pulled.err
	}
	return status, err
}

// locked runs work on the stored state, with the machine to itself. It fails if the state is blocked.
func (a *Agent) locked(ctx context.Context, work func(*state) error) error {
	return a.lockedEvenIfBlocked(ctx, func(s *state) error {
		if s.blocked != nil {
			return s.blocked
		}
		return work(s)
	})
}

// lockedEvenIfBlocked is for the work that goes on without storing: repairing, and telling the server.
func (a *Agent) lockedEvenIfBlocked(ctx context.Context, work func(*state) error) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.prepared.Do(func() {
		if a.disk.ReadOnly {
			return
		}
		if err := a.disk.Prepare(); err != nil {
			a.log.Warn("cannot prepare policyd's folders", "error", err)
		}
	})
	unlock, err := a.disk.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	s := a.disk.load(a.log, a.last)
	a.last = s
	defer clear(s.opened)
	if s.blocked == nil && !a.disk.ReadOnly {
		if err := a.disk.restore(s); err != nil {
			a.log.Warn("cannot restore lost state", "error", err)
		}
	}
	return work(s)
}

// pass brings the machine in line with its release. pulled is nil if there was no pull.
func (a *Agent) pass(ctx context.Context, pulled *pullResult) (status *Status, err error) {
	err = a.lockedEvenIfBlocked(ctx, func(s *state) error {
		if s.blocked == nil {
			a.disk.RemoveLeftovers(a.disk.StateDir, time.Minute) // of a policyd that was killed; a newer one may be in use
		}
		if pulled != nil {
			a.accept(s, pulled)
		}
		found := a.converge(ctx, s)
		if ctx.Err() != nil {
			return context.Cause(ctx) // an interrupted install is not a failed one
		}
		if a.collector != nil {
			a.collector.InForce(found.status.Bundle)
			if found.index != nil {
				a.collector.SetRecording(found.index)
			}
		}
		recordErr := a.record(s, found, pulled != nil && pulled.update != nil && pulled.update.WantReport)
		saveErr := a.disk.saveProgress(s)
		if saveErr == nil {
			a.disk.collectBundles(s)
		}
		status, a.followUp.send, a.followUp.onlyReport = a.describe(s, found), len(s.evidence.Outbox) > 0, s.evidence.Outbox.onlyReport()
		if a.collector != nil {
			a.collector.SetPolicy(string(s.enrolment.Device), status.Upload)
		}
		a.followUp.clockBack = s.offer.Clock.After(wallClock())
		return errors.Join(recordErr, saveErr, a.disk.publish(status))
	})
	return status, err
}

func (a *Agent) activity(s *state) attest.Activity {
	if a.collector != nil {
		return a.collector.Activity()
	}
	return s.evidence.Activity
}

// CodeNotJoined is the problem of a machine that has no enrolment.
const CodeNotJoined problem.Code = "not-joined"

var errNotJoined = problem.New(CodeNotJoined, "run policyd join --token-file FILE, or deliver a join token with your MDM", "this machine has not joined a fleet")
