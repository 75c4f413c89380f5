// Package webhook posts events, signed as the Standard Webhooks specification describes.
package webhook

import (
	"bytes"
	"context"
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/internal/textfile"
	"example.com/policyd/problem"
)

// Timeout bounds one delivery.
const Timeout = 15 * time.Second

const (
	minKeySize        = 24
	maxSecretFileSize = 4 << 10
)

// Target is where events go. Its address may hold a credential, so no error shows it.
type Target struct {
	address string
	key     []byte
}

// Open returns the target at an address, or nil if there is none. secretFile holds its key, in base64.
func Open(address, secretFile string) (*Target, error) {
	if address == "" {
		return nil, nil
	}
	if parsed, err := url.Parse(address); err != nil || !private(parsed) {
		return nil, problem.New("bad-webhook", "give an https:// address; http:// is for loopback only", "the webhook's address is not valid, or not encrypted")
	}
	const remedy = "make one with: openssl rand -base64 32 > FILE"
	file, err := os.Open(secretFile)
	if err != nil {
		return nil, problem.New("bad-webhook", remedy, "cannot open the webhook's secret file: %w", errors.Unwrap(err)) // the "name" may be the secret
	}
	defer file.Close()
	text, err := io.ReadAll(io.LimitReader(textfile.NewReader(file), maxSecretFileSize))
	if err != nil {
		return nil, problem.New("bad-webhook", remedy, "cannot read the webhook's secret: %w", err)
	}
	key, err := base64.StdEncoding.DecodeString(strings.TrimPrefix(strings.TrimSpace(string(text)), "whsec_"))
	if err != nil || len(key) < minKeySize {
		return nil, problem.New("bad-webhook", remedy, "%s does not hold a secret of at least %d bytes, in base64", secretFile, minKeySize)
	}
	return &Target{address, key}, nil
}

func private(address *url.URL) bool {
	ip, _ := netip.ParseAddr(address.Hostname())
	return address.Scheme == "https" && address.Host != "" || address.Scheme == "http" && (ip.IsLoopback() || address.Hostname() == "localhost")
}

// signature returns the webhook-signature header of one attempt.
func (t *Target) signature(id string, sent time.Time, body []byte) string {
	mac := hmac.New(sha256.New, t.key)
	fmt.Fprintf(mac, "%s.%d.%s", id, sent.Unix(), body)
	return "v1," + base64.StdEncoding.EncodeToString(mac.Sum(nil))
}

// Send posts one event. Any reply but 2xx is a failure, and redirects are not followed.
func (t *Target) Send(ctx context.Context, id string, body []byte) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, t.address, bytes.NewReader(body))
	if err != nil {
		return err
	}
	now := time.Now()
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Webhook-Id", id)
	request.Header.Set("Webhook-Timestamp", strconv.FormatInt(now.Unix(), 10))
	request.Header.Set("Webhook-Signature", t.signature(id, now, body))
	client := http.Client{Timeout: Timeout, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	reply, err := client.Do(request)
	if err != nil {
		return errors.Unwrap(err) // without the address
	}
	defer reply.Body.Close()
	if reply.StatusCode/100 != 2 {
		return fmt.Errorf("the receiver answered with status %d", reply.StatusCode)
	}
	return nil
}
