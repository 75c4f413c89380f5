// Package listen puts a handler on the network, with TLS unless that is safe to leave out.
package listen

import (
	"context"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"time"

	"example.com/policyd/problem"
	"example.com/policyd/sync/transport"
)

// ReadPatience is how long a request may take to arrive, unless its handler allows more.
const ReadPatience = 30 * time.Second

// Endpoint says where and how to listen.
type Endpoint struct {
	Address           string
	CertFile, KeyFile string
	BehindProxy       bool
	Waiting           int // how many connections may be held for long, if the limit on open files allows
}

// Listener is an open port.
type Listener struct {
	net.Listener
	server *http.Server
}

// Listen opens the port.
func (e Endpoint) Listen(log *slog.Logger) (*Listener, error) {
	host, _, err := net.SplitHostPort(e.Address)
	if err != nil {
		return nil, problem.New("usage", "write it as HOST:PORT", "cannot listen on %q: %w", e.Address, err)
	}
	server := &http.Server{
		ReadHeaderTimeout: 15 * time.Second, ReadTimeout: ReadPatience, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 32 << 10,
		ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelDebug), Protocols: new(http.Protocols),
	}
	server.Protocols.SetHTTP1(true)
	server.Protocols.SetHTTP2(true)
	server.Protocols.SetUnencryptedHTTP2(true) // for load balancers that multiplex
	switch {
	case e.CertFile != "":
		certificate := &certificate{certFile: e.CertFile, keyFile: e.KeyFile, log: log}
		if err := certificate.load(); err != nil {
			return nil, err
		}
		server.TLSConfig = &tls.Config{MinVersion: tls.VersionTLS12, GetCertificate: certificate.get}
	case !transport.Loopback(host) && !e.BehindProxy:
		return nil, problem.New("needs-tls", "pass --tls-cert and --tls-key, or --behind-proxy if a proxy does TLS",
			"listening on %s without TLS would expose tokens", e.Address)
	}
	port, err := net.Listen("tcp", e.Address)
	if err != nil {
		return nil, err
	}
	limiter := &connLimiter{Listener: port, capacity: min(e.Waiting+e.Waiting/8+1000, max(fileLimit()-spareFiles, 1)), open: map[net.Conn]*trackedConn{}}
	server.ConnContext, server.ConnState = limiter.context, limiter.track
	return &Listener{limiter, server}, nil
}

// Capacity returns how many connections can be open at once.
func (l *Listener) Capacity() int { return l.Listener.(*connLimiter).capacity }

// URL returns the address of the open port.
func (l *Listener) URL() string {
	if l.server.TLSConfig != nil {
		return "https://" + l.Addr().String()
	}
	return "http://" + l.Addr().String()
}

// Serve answers requests until ctx ends, and gives those under way a few seconds to finish.
func (l *Listener) Serve(ctx context.Context, handler http.Handler) error {
	l.server.Handler = handler
	failed := make(chan error, 1)
	go func() {
		if l.server.TLSConfig != nil {
			failed <- l.server.ServeTLS(l.Listener, "", "")
		} else {
			failed <- l.server.Serve(l.Listener)
		}
	}()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	_ = l.server.Shutdown(ctx)
	return l.server.Close()
}
