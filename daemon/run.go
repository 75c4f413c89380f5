package daemon

import (
	"context"
	"errors"
	"log/slog"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/daemon/config"
	"example.com/policyd/guard/audit"
	"example.com/policyd/platform"
)

const (
	// tick is how often the service looks at the wall clock, since timers stop while a laptop sleeps.
	tick = 10 * time.Second
	// Past a burst of changes, repairs are spaced out, so that a fight with another tool costs little.
	repairBurst    = 50
	repairInterval = 250 * time.Millisecond
	pollBurst      = 30
)

// Run is the service. It returns only when ctx ends.
func Run(ctx context.Context, layout platform.Layout, log *slog.Logger) error {
	for ctx.Err() == nil {
		newService(New(layout, log)).run(ctx)
	}
	return nil
}

// service runs an agent's loops under one configuration.
type service struct {
	*Agent
	outboxChanged signal
	sendGate      chan struct{} // full while the send loop must leave a new report to the next poll
	repull        signal        // stop waiting on the server, and ask again now
	// Whatever a server, a proxy or another tool does, it cannot make a hot loop.
	pollPace, repairPace *rate.Limiter
	// tokenAfterJoin is nil until the join token has been used. It then holds the token that is still configured, if it could not be removed.
	tokenAfterJoin atomic.Pointer[string]
	device         bundle.DeviceID // in the status file at the last tick
	listenFailed   bool
}

// signal wakes one loop. Signals that arrive while it is busy count as one.
type signal chan struct{}

func (s signal) raise() {
	select {
	case s <- struct{}{}:
	default:
	}
}

func newService(agent *Agent) *service {
	return &service{
		Agent: agent, outboxChanged: make(signal, 1), repull: make(signal, 1), sendGate: make(chan struct{}, 1),
		pollPace: rate.NewLimiter(rate.Every(firstPause), pollBurst), repairPace: rate.NewLimiter(rate.Every(repairInterval), repairBurst),
	}
}

// run returns when ctx ends, or the configuration changes.
func (s *service) run(ctx context.Context) {
	ctx, cancel := context.WithCancel(ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer cancel()

	changes, err := s.installer.Watch(ctx)
	if err != nil {
		s.log.Warn("cannot watch for changes, so repairs wait for the rescan", "error", err)
	}
	var sighted <-chan struct{}
	if s.newCollector(ctx); s.collector != nil {
		sighted = s.collector.Sighted()
		loops.Go(func() { s.collector.Run(ctx) })
		defer s.keepActivity(context.WithoutCancel(ctx))
	}
	s.check(ctx)
	s.deviceChanged()
	loops.Go(func() { s.pullLoop(ctx) })
	loops.Go(func() { s.sendLoop(ctx) })
	if s.collector != nil {
		loops.Go(func() { s.uploadLoop(ctx) })
	}
	s.watchLoop(ctx, changes, sighted)
}

func (s *service) newCollector(ctx context.Context) {
	err := s.lockedEvenIfBlocked(ctx, func(stored *state) error {
		s.collector = audit.New(audit.Options{Socket: s.disk.Socket, LogDir: s.disk.LogDir, Initial: stored.evidence.Activity})
		status, _, _ := s.disk.readStatus() // for the events that come before the first pass ends
		s.collector.SetPolicy(string(stored.enrolment.Device), status.Upload)
		if digest := stored.install.Applied.Bundle; digest != "" {
			if b, err := s.disk.openBundle(stored, digest); err == nil { // otherwise the first pass reports it
				s.collector.SetRecording(&b.Index)
			}
		}
		return nil
	})
	if err != nil {
		s.log.Warn("there will be no audit log", "error", err)
	}
}

// listen opens the socket on which the guard reports, and again if it or its folder has gone. Policy is enforced without it.
func (s *service) listen() {
	if s.collector == nil {
		return
	}
	err := errors.Join(s.disk.PrepareAudit(), s.collector.Listen())
	if err != nil && !s.listenFailed {
		s.log.Warn("the audit log may miss events", "error", err)
	}
	s.listenFailed = err != nil
}

func (s *service) keepActivity(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	err := s.locked(ctx, func(stored *state) error {
		stored.evidence.Activity = s.collector.Activity()
		return s.disk.saveProgress(stored)
	})
	if err != nil {
		s.log.Warn("cannot store the guard's counts", "error", err)
	}
}

// check makes a pass without a pull.
func (s *service) check(ctx context.Context) {
	s.listen()
	if _, err := s.pass(ctx, nil); err != nil && ctx.Err() == nil {
		s.log.Error("cannot record what was found", "error", err)
	}
	s.outboxChanged.raise()
	if next := s.next(); next.pull || next.clockBack {
		s.repull.raise()
	}
}

// watchLoop makes a pass whenever there is reason to. It needs no network.
func (s *service) watchLoop(ctx context.Context, changes, sighted <-chan struct{}) {
	for lastPass, settled := wallClock(), false; ; {
		due := lastPass.Add(min(s.config.RescanInterval, attest.HeartbeatInterval))
		if end := s.next().at; !end.IsZero() && end.Before(due) {
			due = end
		}
		before := wallClock()
		select {
		case <-ctx.Done():
			return
		case <-changes:
			_ = s.repairPace.Wait(ctx)
		case <-sighted:
		case <-time.After(max(min(tick, time.Until(due)), repairInterval)):
			if s.reconfigured() {
				s.log.Info("the configuration has changed")
				return
			}
			now := wallClock()
			if jump := now.Sub(before); s.deviceChanged() || jump > 3*tick || jump < 0 {
				s.repull.raise() // the open poll is another device's or, since the machine slept, probably dead
			} else if now.Before(due) {
				if !settled {
					debug.FreeOSMemory()
				}
				settled = true
				continue
			}
		}
		s.check(ctx)
		lastPass, settled = wallClock(), false
	}
}

// deviceChanged reports whether the machine has joined or left, or lost its status file, since the last call.
func (s *service) deviceChanged() bool {
	status, _, _ := s.disk.readStatus()
	was := s.device
	s.device = status.Device
	return s.device != was
}

// tokenUsed notes that the join token has done its work.
func (s *service) tokenUsed() {
	settings, _ := config.Load(s.disk.Layout)
	s.tokenAfterJoin.Store(&settings.JoinToken)
}

func (s *service) reconfigured() bool {
	settings, err := config.Load(s.disk.Layout)
	if left := s.tokenAfterJoin.Load(); left != nil && settings.JoinToken != "" && settings.JoinToken != *left {
		return true // device management has delivered a token again, perhaps the same one
	}
	if settings.JoinToken == "" { // a used token is removed, which changes nothing
		settings.JoinToken = s.config.JoinToken
	}
	return settings != s.config || (err == nil) != (s.configErr == nil)
}
