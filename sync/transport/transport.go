// Package transport is the HTTP client of policyd and policyctl.
//
// Every reply has a size limit and must keep moving, retries are few and
// jittered, redirects are not followed, and errors never show a credential.
package transport

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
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
	CodeProxy       problem.Code = "proxy"
	CodeStalled     problem.Code = "stalled"
)

// Client calls one server.
type Client struct {
	// Authorize returns the Authorization header for one attempt.
	Authorize func(Request) (string, error)
	// Patience is how long a transfer may make no real progress.
	Patience time.Duration
	// MaxJSON bounds the replies of [Client.JSON].
	MaxJSON int64
	// Static says that the host only serves files.
	Static bool

	base *url.URL
	http *retryablehttp.Client
	skew atomic.Pointer[time.Duration] // nil until a reply has told the time
}

// Request is one call.
type Request struct {
	Method string
	Target string // path and query, below the server's address
	Body   []byte
	Limit  int64         // of the reply's length
	Wait   time.Duration // how long the server may hold the call

	Authorization string // sent in place of what [Client.Authorize] returns
}

// call is a request under way.
type call struct {
	Request
	sent time.Time // its latest attempt
}

type callKey struct{}

// New returns a client for the server at address.
func New(address string, via http.RoundTripper) (*Client, error) {
	base, err := ParseAddress(address)
	if err != nil {
		return nil, err
	}
	c := &Client{base: base, Patience: 30 * time.Second, MaxJSON: 64 << 20} // room for the largest manifest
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
func (c *Client) Skew() time.Duration { return *cmp.Or(c.skew.Load(), new(time.Duration)) }

// HeardTime reports whether the server has told its time.
func (c *Client) HeardTime() bool { return c.skew.Load() != nil }

// ServerTime estimates the server's clock.
func (c *Client) ServerTime() time.Time { return time.Now().Add(c.Skew()) }

func (c *Client) authorize(attempt *http.Request) (err error) {
	current := attempt.Context().Value(callKey{}).(*call)
	header := current.Authorization
	if current.sent = time.Now(); header == "" && c.Authorize != nil {
		header, err = c.Authorize(current.Request)
	}
	if header != "" {
		attempt.Header = attempt.Header.Clone() // the last attempt may still be reading it
		attempt.Header.Set("Authorization", header)
	}
	return err
}

// checkRetry notes the server's clock, and retries what a second try may cure.
func (c *Client) checkRetry(ctx context.Context, reply *http.Response, err error) (bool, error) {
	current := ctx.Value(callKey{}).(*call)
	held := current.Wait > 0 && time.Since(current.sent) > time.Second // a poll that was cut: the caller must know for how long it held
	if reply == nil {
		_, named := errors.AsType[*problem.Problem](err)
		retry, _ := retryablehttp.DefaultRetryPolicy(ctx, nil, err)
		return retry && !held && !named, nil
	}
	if millis, err := strconv.ParseInt(reply.Header.Get(wire.TimeHeader), 10, 64); err == nil {
		c.skew.Store(new(time.UnixMilli(millis).Sub(current.sent)))
	} else if date, err := http.ParseTime(reply.Header.Get("Date")); err == nil && c.Static {
		c.skew.Store(new(time.Until(date)))
	}
	switch reply.StatusCode {
	case http.StatusPreconditionFailed: // wire.CodeStaleRequest
		return true, nil
	case http.StatusBadGateway, http.StatusServiceUnavailable:
		return !held && reply.Header.Get("Retry-After") == "", nil
	}
	return false, nil
}

// Open makes a call, and returns the body of a successful reply. The caller closes it.
func (c *Client) Open(ctx context.Context, request Request) (*Body, error) {
	body := c.newBody(context.WithValue(ctx, callKey{}, &call{Request: request}), request)
	attempt, err := retryablehttp.NewRequestWithContext(body.ctx, request.Method, c.Address()+request.Target, request.Body)
	if err == nil {
		attempt.Header.Set("Cache-Control", "no-cache")
		err = c.authorize(attempt.Request)
	}
	if err == nil {
		body.reply, err = c.http.Do(attempt) //nolint:bodyclose // Body.Close does
	}
	if err != nil {
		err = c.unreachable(cmp.Or(context.Cause(body.ctx), err))
	} else {
		if body.waiting = request.Wait > 0 && body.reply.StatusCode == http.StatusOK; !body.waiting {
			body.progress()
		}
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
	remedy := "check the address, the network and the proxy, and that the server is running"
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		remedy = "check this machine's clock; if it is right, the server's certificate needs renewing"
	} else if _, ok := errors.AsType[x509.HostnameError](err); ok {
		remedy = "use a name that the server's certificate lists; sign in to the network if it has a captive portal"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		remedy = "sign in to the network if it has a captive portal; for TLS inspection or a private certificate authority, set ca_file (policyctl: login --ca-file)"
	}
	return problem.New(CodeUnreachable, remedy, "cannot reach %s: %w", c.base.Host, err)
}
