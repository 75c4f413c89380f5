package listen

import (
	"crypto/tls"
	"log/slog"
	"sync"
	"time"

	"example.com/policyd/problem"
)

// certificate follows a key pair on disk, so that renewing it needs no restart.
type certificate struct {
	certFile, keyFile string
	log               *slog.Logger

	mu      sync.Mutex
	current *tls.Certificate
	read    time.Time
}

const rereadAfter = 2 * time.Second

func (c *certificate) load() error {
	c.read = time.Now()
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return problem.New("bad-certificate", "give a PEM certificate chain and its unencrypted PEM key", "cannot load the TLS certificate: %w", err)
	}
	c.current = &pair
	return nil
}

func (c *certificate) get(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Since(c.read) > rereadAfter {
		if err := c.load(); err != nil {
			c.log.Warn("keeping the old certificate", "error", err)
		}
	}
	return c.current, nil
}
