package daemon

import (
	"context"
	"errors"
	"time"

	"example.com/policyd/problem"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/wire"
)

const (
	// longestWait is how long the server is asked to hold a poll. A proxy that cuts it short brings that down, as far as shortestWait.
	longestWait  = 5 * time.Minute
	shortestWait = 2 * time.Second

	firstPause   = time.Second
	longestPause = time.Minute
)

// backoff spaces out attempts that fail.
type backoff struct{ ceiling time.Duration }

func (b *backoff) after(err error) time.Duration {
	b.ceiling = min(max(2*b.ceiling, firstPause), longestPause)
	if busy, ok := errors.AsType[*transport.Busy](err); ok {
		return min(busy.RetryAfter, longestPause) + transport.Jitter(b.ceiling)
	}
	return transport.Jitter(b.ceiling)
}

// pause waits, unless ctx ends or wake is raised first.
func pause(ctx context.Context, d time.Duration, wake signal) {
	select {
	case <-ctx.Done():
	case <-wake:
	case <-time.After(d):
	}
}

// pullLoop joins, and then keeps a poll open, for ever.
func (s *service) pullLoop(ctx context.Context) {
	for failures := (backoff{}); ctx.Err() == nil; {
		err := s.joinIfConfigured(ctx)
		if err == nil {
			s.tokenUsed()
			break
		}
		s.clients.reset()
		s.applyPull(ctx, &pullResult{err: err})
		pause(ctx, failures.after(err), nil)
	}

	pace := pacer{interval: s.config.PollInterval, wait: longestWait, probing: true}
	var unsent *pollReport
	defer func() { unsent.release() }()
	for s.pollPace.Wait(ctx) == nil {
		asked, started := pace.ask(), time.Now()
		pulled, interrupted := s.interruptiblePull(ctx, pullOptions{wait: asked, refusedTag: pace.refusedTag, report: unsent.report()})
		refused := errors.Is(pulled.err, pull.ErrReportRefused)
		if refused {
			s.sendNow(ctx)
		}
		unsent.release()
		if unsent = nil; refused {
			continue
		}
		if interrupted {
			s.clients.reset()
			pace.refusedTag, pace.probing = "", true
			continue
		}
		held := time.Since(started)
		if pulled.update != nil {
			unsent = s.applyPull(ctx, pulled) // first, as an update that cannot be stored counts as refused
		}
		rest, showInStatus := pace.after(pulled, asked, held)
		if showInStatus && pulled.update == nil {
			s.applyPull(ctx, pulled)
		}
		if pulled.err != nil && pulled.update == nil {
			s.clients.reset()
		}
		if rest > 0 {
			pause(ctx, rest, s.repull)
		}
	}
}

// pacer decides how long to hold each poll, and how long to rest after it.
type pacer struct {
	interval time.Duration // between polls of a static host
	wait     time.Duration
	failures backoff

	probing    bool          // the last poll failed or was interrupted: ask without waiting, to hear from the server at once
	cutAfter   time.Duration // it failed after being held for this long
	refusedTag string        // the last offer was refused: wait for a better one, then try it again
}

func (p *pacer) ask() time.Duration {
	if p.probing {
		return 0
	}
	return transport.Jitter(p.wait)
}

// after returns the rest before the next poll, and whether the machine's status should hear of one that brought no update.
func (p *pacer) after(pulled *pullResult, asked, held time.Duration) (rest time.Duration, showInStatus bool) {
	showInStatus = p.refusedTag == "" || pulled.err != nil
	cutAfter := p.cutAfter
	p.probing, p.cutAfter, p.refusedTag = false, 0, ""
	switch broken := problem.Is(pulled.err, transport.CodeUnreachable) || problem.Is(pulled.err, transport.CodeStalled); {
	case problem.Is(pulled.err, CodeNotJoined):
		p.probing = true
		return 2 * firstPause, showInStatus
	case pulled.static && pulled.err == nil:
		p.failures = backoff{}
		return transport.Jitter(p.interval), showInStatus
	case pulled.static:
		return min(p.failures.after(pulled.err), transport.Jitter(p.interval)), showInStatus
	case pulled.err == nil && pulled.update == nil && held < asked/4: // something answers at once, and holds nothing
		return p.failures.after(nil), showInStatus
	case pulled.err == nil && cutAfter > 0: // the server was there all along, so a proxy limits idle time
		p.failures, p.wait = backoff{}, max(min(cutAfter, p.wait)*3/4, shortestWait)
		return 0, showInStatus
	case pulled.err == nil:
		p.failures, p.wait = backoff{}, min(p.wait+p.wait/32, longestWait)
		return 0, showInStatus
	case pulled.update != nil && !broken:
		p.refusedTag = pulled.update.Tag
		return min(p.failures.after(nil), 2*firstPause), showInStatus
	case pulled.update == nil && broken && asked > 0 && held > time.Second: // the next poll shows whether the server is down, or a proxy cut this one
		p.probing, p.cutAfter = true, held
		return transport.Jitter(firstPause), false
	}
	p.probing = true
	return p.failures.after(pulled.err), showInStatus
}

func (s *service) interruptiblePull(ctx context.Context, options pullOptions) (pulled *pullResult, interrupted bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if options.wait > 0 {
		go func() {
			select {
			case <-s.repull:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	pulled = s.pull(ctx, options)
	return pulled, pulled.err != nil && ctx.Err() != nil
}

// applyPull makes a pass if a pull brought something. It returns the report of an update, for the next poll to carry,
// and sends anything else on the connection that is open.
func (s *service) applyPull(ctx context.Context, pulled *pullResult) *pollReport {
	next := s.next()
	was, now := next.pullProblem, problem.Summarize(pulled.err)
	settlesClock := next.clockBack && !pulled.trustedTime.IsZero()
	if pulled.update == nil && !settlesClock && (was == nil) == (now == nil) && (was == nil || was.Code == now.Code) {
		return nil
	}
	if pulled.err != nil {
		s.log.Warn("cannot get policy; what is installed stays", "error", pulled.err)
	}
	s.sendGate <- struct{}{} // the install sets off the watcher, which wakes the send loop
	if _, err := s.pass(ctx, pulled); err != nil && ctx.Err() == nil {
		s.log.Error("cannot record what was found", "error", err)
	}
	if report := s.next().onlyReport; report != nil && pulled.update != nil && pulled.err == nil && !pulled.static {
		return s.leaveToPoll(ctx, *report)
	}
	<-s.sendGate
	if !pulled.serverFailed() {
		s.sendNow(ctx)
	}
	return nil
}

// sendNow delivers the outbox, or leaves it to the send loop.
func (s *service) sendNow(ctx context.Context) {
	if s.send(ctx) != nil {
		s.outboxChanged.raise()
	}
}

// sendLoop delivers the outbox whenever it has something.
func (s *service) sendLoop(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.outboxChanged:
		}
		s.sendGate <- struct{}{}
		<-s.sendGate
		var failures backoff
		for err := s.send(ctx); err != nil && ctx.Err() == nil; err = s.send(ctx) {
			s.log.Debug("attestations are waiting", "error", err)
			if problem.Is(err, wire.CodeBadRequest) {
				break // until the next pass
			}
			pause(ctx, failures.after(err), nil)
		}
	}
}
