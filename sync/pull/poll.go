package pull

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/wire"
)

// Report is a report that was just signed, and goes with the next poll. So an update takes one request and one signature.
type Report struct {
	Envelope attest.Envelope
	Stored   func() // called once the server has it durably, while the poll still waits
}

// ErrReportRefused means that the server did not take a poll with its [Report]. Send that with [Client.Attest], and poll without it.
var ErrReportRefused = errors.New("the report must be sent apart from the poll")

// Poll is the request that [Client.Pull] makes. It returns the encoded offer, unverified, or nothing. root is the version of holds.Root.
func (c *Client) Poll(ctx context.Context, holds Holds, root int64, wait time.Duration) (reply []byte, err error) {
	poll := wire.Poll{Tag: holds.Tag, Root: root, Bundles: holds.Bundles, Head: holds.Head, WaitSeconds: int(wait.Seconds())}
	if holds.Manifest != nil {
		poll.Manifest = bundle.Sum(holds.Manifest)
	}
	request := transport.Request{Method: http.MethodPost, Target: wire.PollPath, Limit: wire.MaxOfferSize, Wait: wait}
	if holds.Report != nil {
		poll.Report, request.Authorization = &holds.Report.Envelope, wire.ReportScheme+string(c.device.ID)
	}
	if request.Body, err = json.Marshal(poll); err != nil {
		return nil, err
	}
	if holds.Report != nil {
		return c.pollWithReport(ctx, request, holds.Report.Stored)
	}
	err = c.asEnrolled(ctx, func() (err error) {
		reply, err = c.Do(ctx, request)
		return err
	})
	return reply, err
}

func (c *Client) pollWithReport(ctx context.Context, request transport.Request, stored func()) ([]byte, error) {
	body, err := c.Open(ctx, request)
	switch {
	case err == nil:
		stored()
		return body.ReadAll()
	case ctx.Err() != nil, problem.Is(err, transport.CodeUnreachable), problem.Is(err, transport.CodeStalled):
		return nil, err
	}
	return nil, fmt.Errorf("%w: %w", ErrReportRefused, err)
}
