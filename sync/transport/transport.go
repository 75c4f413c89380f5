// Package transport is the HTTP client of policyd and policyctl.
//
// Every reply has a size limit and must keep moving, retries are few and
// jittered, redirects are not followed, and errors never show a credential.
package transport

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net/http"
	"net/url"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/hashicorp/go-retryablehttp"

	"example.com/policyd/problem"
	"example.com/policyd/sync/wire"
)

// Problem codes of this package.
const (
	CodeUnreachable problem.Code = "unreachable"
	CodeIntercepted problem.Code = "intercepted"
	CodeOversized   problem.Code = "oversized"
	CodeStalled     problem.Code = "stalled"
)

// Client calls one server.
type Client struct {
	// Authorize returns the Authorization header for one attempt.
	Authorize func(Request) (string, error)
	// Patience is how long a transfer may make no real progress.
	Patience time.Duration

	base *url.URL
	http *retryablehttp.Client
	skew atomic.Int64
}

// Request is one call.
type Request struct {
	Method string
	Target string // path and query, below the server's address
	Body   []byte
	Limit  int64         // of the reply's length
	Wait   time.Duration // how long the server may hold the call
}

type requestKey struct{}

// New returns a client for the server at address.
func New(address string, via http.RoundTripper) (*Client, error) {
	base, err := ParseAddress(address)
	if err != nil {
		return nil, err
	}
	c := &Client{base: base, Patience: 30 * time.Second}
	c.http = &retryablehttp.Client{
		HTTPClient: &http.Client{
			Transport:     via,
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
		RetryMax:     2,
		CheckRetry:   c.checkRetry,
		PrepareRetry: c.authorize,
		ErrorHandler: retryablehttp.PassthroughErrorHandler,
		Backoff: func(_, _ time.Duration, attempt int, _ *http.Response) time.Duration {
			return Jitter(100 * time.Millisecond << attempt)
		},
	}
	return c, nil
}

// Jitter returns between half of d and all of it.
func Jitter(d time.Duration) time.Duration { return d/2 + rand.N(d/2+1) }

// Address returns the server's address.
func (c *Client) Address() string { return c.base.String() }

// Skew returns how far the server's clock was ahead of ours at its last reply.
func (c *Client) Skew() time.Duration { return time.Duration(c.skew.Load()) }

// ServerTime estimates the server's clock.
func (c *Client) ServerTime() time.Time { return time.Now().Add(c.Skew()) }

func (c *Client) authorize(attempt *http.Request) error {
	if c.Authorize == nil {
		return nil
	}
	header, err := c.Authorize(attempt.Context().Value(requestKey{}).(Request))
	attempt.Header = attempt.Header.Clone() // the last attempt may still be reading it
	attempt.Header.Set("Authorization", header)
	return err
}

// checkRetry notes the server's clock, and retries what a second try may cure.
func (c *Client) checkRetry(ctx context.Context, reply *http.Response, err error) (bool, error) {
	if reply == nil {
		retry, _ := retryablehttp.DefaultRetryPolicy(ctx, nil, err)
		return retry, nil
	}
	millis, parseErr := strconv.ParseInt(reply.Header.Get(wire.TimeHeader), 10, 64)
	if parseErr == nil {
		c.skew.Store(int64(time.Until(time.UnixMilli(millis))))
	}
	switch reply.StatusCode {
	case http.StatusPreconditionFailed: // wire.CodeStaleRequest
		return true, nil
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return reply.Header.Get("Retry-After") == "", nil
	}
	return false, nil
}

// Open makes a call, and returns the body of a successful reply. The caller closes it.
func (c *Client) Open(ctx context.Context, request Request) (*Body, error) {
	body := c.newBody(context.WithValue(ctx, requestKey{}, request), request)
	attempt, err := retryablehttp.NewRequestWithContext(body.ctx, request.Method, c.Address()+request.Target, request.Body)
	if err == nil {
		err = c.authorize(attempt.Request)
	}
	if err == nil {
		body.reply, err = c.http.Do(attempt) //nolint:bodyclose // Body.Close does
	}
	if err != nil {
		err = c.unreachable(cmp.Or(context.Cause(body.ctx), err))
	} else {
		body.progress()
		err = c.refusal(body.reply)
	}
	if err != nil {
		body.Close()
		return nil, err
	}
	return body, nil
}

func (c *Client) unreachable(err error) error {
	if _, named := errors.AsType[*problem.Problem](err); named || errors.Is(err, context.Canceled) {
		return err
	}
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		err = urlErr.Err
	}
	return problem.New(CodeUnreachable, "check the address, the network, the proxy and the certificate, and that policy-server is running",
		"cannot reach %s: %w", c.base.Host, err)
}
