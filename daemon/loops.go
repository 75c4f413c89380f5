package daemon

import (
	"context"
	"errors"
	"time"

	"golang.org/x/time/rate"

	"example.com/policyd/problem"
	"example.com/policyd/sync/transport"
)

const (
	// longestWait is how long the server is asked to hold a poll. A proxy that cuts it short brings that down to shortestWait.
	longestWait  = 5 * time.Minute
	shortestWait = 20 * time.Second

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
	var failures backoff
	for ctx.Err() == nil {
		err := s.joinIfConfigured(ctx)
		if err == nil {
			s.tokenUsed()
			break
		}
		s.deliver(ctx, &news{err: err})
		pause(ctx, failures.after(err), nil)
	}

	// Whatever a server or a proxy answers, polls cannot make a hot loop.
	polls := rate.NewLimiter(rate.Every(firstPause), 30)
	wait, refusedTag, failing := longestWait, "", true
	for polls.Wait(ctx) == nil {
		asked, started := wait, time.Now()
		if failing && refusedTag == "" {
			asked = 0 // to learn at once that the server is back
		}
		pulled, interrupted := s.pullUnlessRaised(ctx, asked, refusedTag)
		if interrupted {
			refusedTag = ""
			continue
		}
		if pulled.update != nil || refusedTag == "" {
			s.deliver(ctx, pulled)
		}
		refusedTag, failing = "", pulled.err != nil
		switch held := time.Since(started); {
		case !failing:
			failures, wait = backoff{}, min(wait+wait/16, longestWait)
		case pulled.update != nil && !problem.Is(pulled.err, transport.CodeUnreachable):
			refusedTag = pulled.update.Tag // wait for a better offer, then try this one again
			pause(ctx, min(failures.after(nil), 2*firstPause), nil)
		case problem.Is(pulled.err, CodeNotJoined):
			pause(ctx, 2*firstPause, nil)
		default:
			if held > shortestWait && held < asked { // probably a proxy's idle limit
				wait = max(held*3/4, shortestWait)
			}
			pause(ctx, failures.after(pulled.err), s.repull)
		}
	}
}

func (s *service) pullUnlessRaised(ctx context.Context, wait time.Duration, refusedTag string) (pulled *news, interrupted bool) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	if wait > 0 {
		go func() {
			select {
			case <-s.repull:
				cancel()
			case <-ctx.Done():
			}
		}()
	}
	pulled = s.pull(ctx, transport.Jitter(wait), refusedTag)
	return pulled, pulled.err != nil && ctx.Err() != nil
}

// deliver makes a pass if a pull brought something, and attests on the connection that is open.
func (s *service) deliver(ctx context.Context, pulled *news) {
	was := s.next().pullProblem
	now := problem.Summarize(pulled.err)
	if pulled.update == nil && (was == nil) == (now == nil) && (was == nil || was.Code == now.Code) {
		return
	}
	if pulled.err != nil {
		s.log.Warn("cannot get policy; what is installed stays", "error", pulled.err)
	}
	if _, err := s.pass(ctx, pulled); err != nil && ctx.Err() == nil {
		s.log.Error("cannot record what was found", "error", err)
	}
	if (pulled.err == nil || pulled.update != nil) && s.send(ctx) != nil {
		s.attested.raise()
	}
}

// sendLoop delivers the outbox whenever it has something.
func (s *service) sendLoop(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.attested:
		}
		var failures backoff
		for err := s.send(ctx); err != nil && ctx.Err() == nil; err = s.send(ctx) {
			s.log.Debug("attestations are waiting", "error", err)
			pause(ctx, failures.after(err), nil)
		}
	}
}
