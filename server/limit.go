package server

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"example.com/policyd/problem"
	"example.com/policyd/sync/wire"
)

// An address may fail failureBurst times, and then once a second.
const (
	failureBurst = 20
	maxAddresses = 10_000
)

// failures slows down an address that keeps showing bad credentials.
// Good ones are never held up, so one faulty machine cannot lock out its office.
type failures struct {
	mu        sync.Mutex
	byAddress map[string]*rate.Limiter
}

func (f *failures) allow(address string) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byAddress[address] == nil {
		if f.byAddress == nil || len(f.byAddress) >= maxAddresses {
			f.byAddress = map[string]*rate.Limiter{}
		}
		f.byAddress[address] = rate.NewLimiter(rate.Every(time.Second), failureBurst)
	}
	return f.byAddress[address].Allow()
}

// refuse returns the error for a failed sign-in or enrolment: at once and logged, or past the limit late and unlogged.
func (s *Server) refuse(r *http.Request, remedy string, cause error) error {
	address, _, _ := net.SplitHostPort(r.RemoteAddr)
	if s.failures.allow(address) {
		s.log.Warn("refused credentials", "route", r.Pattern, "from", address, "cause", cause)
		return problem.New(wire.CodeUnauthorized, remedy, "%w", cause)
	}
	wait, cancel := context.WithTimeout(r.Context(), time.Second)
	defer cancel()
	<-wait.Done()
	return problem.New(wire.CodeRateLimited, remedy, "%w, and too many attempts from this address have failed", cause)
}
