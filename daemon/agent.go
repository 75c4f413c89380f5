// Package daemon is policyd's work: pull what was signed, keep it installed, and attest.
//
// [Agent.Sync] does that once, and [Run] for as long as the machine is up. Both
// are made of passes. A pass takes the machine's lock, reads the stored state,
// stores any verified news, reconciles, and queues what it has to attest. It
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
	collector *audit.Collector // nil outside the service
	link      link
	prepared  sync.Once

	// The rest belongs to whoever holds mu, as a pass does.
	mu       sync.Mutex
	release  decodedRelease
	unsaved  *progress // what a full or failing disk would not take
	retryAt  time.Time // when to try again a bundle that failed
	repairs  *rate.Limiter
	upcoming upcoming
}

// upcoming is what the last pass left for the service's loops.
type upcoming struct {
	at          time.Time // when the release next asks for another bundle
	pull        bool      // a bundle that the release names is missing
	send        bool      // the outbox is not empty
	pullProblem *problem.Summary
}

func (a *Agent) next() upcoming {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.upcoming
}

// New reads a machine's configuration. A fault in it is reported, and stops nothing.
func New(layout platform.Layout, log *slog.Logger) *Agent {
	a := &Agent{disk: disk{layout}, log: log, repairs: rate.NewLimiter(rate.Every(fightInterval), fightAfter)}
	a.config, a.configErr = config.Load(layout)
	a.installer = installer.New(layout, installer.Options{HooksInRegistry: a.config.HooksInRegistry, SettingsInRegistry: a.config.SettingsInRegistry})
	if a.configErr != nil {
		log.Error("part of the configuration is ignored", "error", a.configErr)
	}
	return a
}

// Sync pulls, installs and attests, once. Whatever the network does, it repairs what is installed.
func (a *Agent) Sync(ctx context.Context) (*Status, error) {
	pulled := &news{err: a.joinIfConfigured(ctx)}
	if pulled.err == nil {
		pulled = a.pull(ctx, 0, "")
	}
	status, err := a.pass(ctx, pulled)
	if err == nil && pulled.update == nil && pulled.err == nil && a.next().pull { // the pass found a stored bundle damaged
		pulled = a.pull(ctx, 0, "")
		status, err = a.pass(ctx, pulled)
	}
	if status == nil {
		return nil, err
	}
	if (pulled.err == nil || pulled.update != nil) && a.next().send {
		err = errors.Join(err, a.send(ctx))
	}
	if pulled.err != nil {
		return status, pulled.err
	}
	return status, err
}

// locked runs work on the stored state, with the machine to itself.
func (a *Agent) locked(ctx context.Context, work func(*state) error) error {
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
	s := a.disk.load(a.log, &a.release)
	defer s.closeBundles()
	if a.unsaved != nil && (a.unsaved.Chain.Epoch != s.progress.Chain.Epoch || a.unsaved.Chain.Seq >= s.progress.Chain.Seq) {
		s.progress = *a.unsaved
	}
	return platform.CatchFaults(func() error { return work(s) })
}

// saveProgress writes the progress file if it has changed. What cannot be written is kept, and still sent.
func (a *Agent) saveProgress(s *state) error {
	a.unsaved = nil
	err := a.disk.saveProgress(s)
	if err != nil {
		a.unsaved = &s.progress
	}
	return err
}

// pass brings the machine in line with its release. pulled is nil if there is no news, and is used up otherwise.
func (a *Agent) pass(ctx context.Context, pulled *news) (status *Status, err error) {
	defer pulled.close()
	err = a.locked(ctx, func(s *state) error {
		a.disk.RemoveLeftovers(a.disk.StateDir, time.Minute) // of a policyd that was killed; a newer one may be in use
		if pulled != nil {
			a.accept(s, pulled)
		}
		found := a.converge(ctx, s)
		if ctx.Err() != nil {
			return context.Cause(ctx) // an interrupted install is not a failed one
		}
		recordErr := a.record(s, found, pulled != nil && pulled.update != nil && pulled.update.WantReport)
		saveErr := a.saveProgress(s)
		if saveErr == nil {
			a.disk.collectBundles(s)
		}
		status, a.upcoming.send = a.describe(s, found), len(s.progress.Outbox) > 0
		return errors.Join(recordErr, saveErr, a.disk.publish(status))
	})
	return status, err
}

func (a *Agent) activity(s *state) attest.Activity {
	if a.collector != nil {
		return a.collector.Activity()
	}
	return s.progress.Activity
}

// CodeNotJoined is the problem of a machine that has no enrolment.
const CodeNotJoined problem.Code = "not-joined"

var errNotJoined = problem.New(CodeNotJoined, "run policyd join --token-file FILE, or deliver a join token with your MDM", "this machine has not joined a fleet")
