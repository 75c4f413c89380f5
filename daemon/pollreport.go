package daemon

import (
	"context"
	"sync"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/sync/pull"
)

// acknowledgePatience is how long a report is left to its poll. A proxy that buffers replies holds back the acknowledgement until the poll ends.
const acknowledgePatience = 15 * time.Second

// pollReport is a report that the send loop leaves to the next poll. Its methods do nothing on nil.
type pollReport struct {
	pull.Report
	openGate func()
}

// leaveToPoll takes over the closed send gate. It opens that once the report is stored, or the poll has failed or taken too long.
func (s *service) leaveToPoll(ctx context.Context, envelope attest.Envelope) *pollReport {
	openGate := sync.OnceFunc(func() {
		<-s.sendGate
		s.outboxChanged.raise()
	})
	patience := time.AfterFunc(acknowledgePatience, openGate)
	stored := func() {
		patience.Stop()
		_ = s.lockedEvenIfBlocked(ctx, func(stored *state) error { // at worst it is sent again
			s.acknowledge(stored, envelope)
			return nil
		})
		openGate()
	}
	return &pollReport{pull.Report{Envelope: envelope, Stored: stored}, openGate}
}

func (r *pollReport) report() *pull.Report {
	if r == nil {
		return nil
	}
	return &r.Report
}

// release gives the report back to the send loop, unless it is stored.
func (r *pollReport) release() {
	if r != nil {
		r.openGate()
	}
}
