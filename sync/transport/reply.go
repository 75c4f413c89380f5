package transport

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"time"

	"example.com/policyd/problem"
	"example.com/policyd/sync/wire"
)

// minProgress is how much of a transfer must pass within the client's patience.
const minProgress = 16 << 10

// Body is a reply that ends in an error if it is too long or too slow.
type Body struct {
	client   *Client
	ctx      context.Context
	cancel   context.CancelCauseFunc
	watchdog *time.Timer
	reply    *http.Response

	limit, read, readAtProgress int64
	waiting                     bool // the server may hold back the first byte until the request's wait ends
	err                         error
}

func (c *Client) newBody(ctx context.Context, request Request) *Body {
	b := &Body{client: c, limit: request.Limit}
	b.ctx, b.cancel = context.WithCancelCause(ctx)
	sending := c.Patience * time.Duration(1+len(request.Body)/minProgress)
	b.watchdog = time.AfterFunc(request.Wait+sending, func() {
		b.cancel(problem.New(CodeStalled, "check the network and the server", "%s stopped answering, or is too slow", c.base.Host))
	})
	return b
}

func (b *Body) progress() {
	b.readAtProgress, b.waiting = b.read, false
	b.watchdog.Reset(b.client.Patience)
}

// Err returns the error that broke off the reply, if any.
func (b *Body) Err() error { return b.err }

func (b *Body) Read(p []byte) (int, error) {
	n, err := b.reply.Body.Read(p)
	b.read += int64(n)
	if max(b.read, b.reply.ContentLength) > b.limit {
		b.err = problem.New(CodeOversized, "check the server, and any proxy before it",
			"the reply from %s is longer than the %d bytes allowed", b.client.base.Host, b.limit)
		return 0, b.err
	}
	if b.waiting && n > 0 || b.read-b.readAtProgress >= minProgress {
		b.progress()
	}
	if err != nil && !errors.Is(err, io.EOF) {
		b.err = b.client.unreachable(cmp.Or(context.Cause(b.ctx), err))
		return n, b.err
	}
	return n, err
}

// Close ends the call.
func (b *Body) Close() error {
	defer b.cancel(nil)
	b.watchdog.Stop()
	if b.reply == nil {
		return nil
	}
	return b.reply.Body.Close()
}

// Do makes a call and returns the whole reply, which is empty for a 204.
func (c *Client) Do(ctx context.Context, request Request) ([]byte, error) {
	body, err := c.Open(ctx, request)
	if err != nil {
		return nil, err
	}
	return body.ReadAll()
}

// ReadAll returns the whole reply, and ends the call.
func (b *Body) ReadAll() ([]byte, error) {
	defer b.Close()
	if b.reply.ContentLength < 0 {
		return io.ReadAll(b)
	}
	data := bytes.NewBuffer(make([]byte, 0, min(b.reply.ContentLength, b.limit)+bytes.MinRead))
	_, err := data.ReadFrom(b)
	return data.Bytes(), err
}

// JSON makes a call whose request and reply are JSON. Either may be nil.
func (c *Client) JSON(ctx context.Context, method, target string, in, out any) (err error) {
	request := Request{Method: method, Target: target, Limit: c.MaxJSON}
	if in != nil {
		if request.Body, err = json.Marshal(in); err != nil {
			return err
		}
	}
	reply, err := c.Do(ctx, request)
	if err != nil || out == nil {
		return err
	}
	return json.Unmarshal(reply, out)
}

// Busy is a refusal that says when to come back.
type Busy struct {
	Err        error
	RetryAfter time.Duration
}

func (b *Busy) Error() string { return b.Err.Error() }
func (b *Busy) Unwrap() error { return b.Err }

// refusal returns the error that a reply stands for, if any.
func (c *Client) refusal(reply *http.Response) error {
	if reply.Header.Get(wire.TimeHeader) == "" {
		return c.otherReply(reply)
	}
	if reply.StatusCode < http.StatusMultipleChoices {
		return nil
	}
	if reply.StatusCode < http.StatusBadRequest { // only the dashboard redirects
		return problem.New(wire.CodeNotFound, "check the path in the address; a reverse proxy must strip its prefix", "%s is not an address of the server's API", reply.Request.URL.Path)
	}
	summary := problem.Summary{Code: problem.Unknown, Cause: "the server answered " + reply.Status}
	_ = json.NewDecoder(io.LimitReader(reply.Body, 4<<10)).Decode(&summary) // the status will do
	if seconds, err := strconv.ParseUint(reply.Header.Get("Retry-After"), 10, 16); err == nil {
		return &Busy{Err: summary.Err(), RetryAfter: time.Duration(seconds) * time.Second}
	}
	return summary.Err()
}

// otherReply judges a reply that is not from policy-server.
func (c *Client) otherReply(reply *http.Response) error {
	switch status := reply.StatusCode; {
	case c.Static && status == http.StatusOK:
		return nil
	case c.Static && (status == http.StatusNotFound || status == http.StatusForbidden): // a bucket hides what it lacks
		return problem.New(wire.CodeNotFound, "check the address, and that the whole repository was uploaded", "%s answered %d for %s", c.base.Host, status, reply.Request.URL.Path)
	case status == http.StatusProxyAuthRequired:
		return errProxyCredentials
	case status == http.StatusRequestEntityTooLarge:
		return problem.New(CodeProxy, "raise its limit on request bodies (nginx: client_max_body_size)", "a proxy before %s refuses a request of this size", c.base.Host)
	case status >= http.StatusInternalServerError && status != http.StatusNetworkAuthenticationRequired:
		return c.unreachable(fmt.Errorf("a proxy answered %d %s", status, http.StatusText(status)))
	}
	return problem.New(CodeIntercepted, "check the address; sign in to the network if it has a captive portal, or set the proxy's credentials",
		"something other than the policy server answered for %s, with status %d", c.base.Host, reply.StatusCode)
}
