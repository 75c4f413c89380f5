package daemon

import (
	"context"
	"log/slog"

	"golang.org/x/time/rate"

	"example.com/policyd/platform"
)

// RunUnpaced is [Run] without the pauses between polls and between repairs.
func RunUnpaced(ctx context.Context, layout platform.Layout, log *slog.Logger) {
	s := newService(New(layout, log))
	s.pollPace.SetLimit(rate.Inf)
	s.repairPace.SetLimit(rate.Inf)
	s.run(ctx)
}
