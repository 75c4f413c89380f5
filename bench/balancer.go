//go:build linux

package main

import (
	"context"
	"math/rand/v2"
	"net"
	"net/http"
	"strings"
	"sync/atomic"

	"example.com/policyd/testkit/rig"
)

// streamsEach is how many devices share a connection. Go's HTTP/2 server visits every stream for each frame that it writes.
const streamsEach = 16

// balancer spreads requests over HTTP/2 connections.
type balancer struct {
	connections []*http.Transport
	replicas    atomic.Pointer[[]*rig.Server] // nil sends each request to its own address
}

func (r *run) newBalancer(devices int) *balancer {
	b, h2c := new(balancer), new(http.Protocols)
	h2c.SetUnencryptedHTTP2(true)
	for i := range 1 + devices/streamsEach {
		dial := func(ctx context.Context, network, address string) (net.Conn, error) {
			if replicas := b.replicas.Load(); replicas != nil {
				address = strings.TrimPrefix((*replicas)[i%len(*replicas)].URL, "http://")
			}
			return new(net.Dialer).DialContext(ctx, network, address)
		}
		b.connections = append(b.connections, &http.Transport{Protocols: h2c, MaxConnsPerHost: 1, DialContext: dial})
	}
	r.Cleanup(b.close)
	return b
}

// spread divides new connections among replicas.
func (b *balancer) spread(replicas []*rig.Server) { b.replicas.Store(&replicas) }

func (b *balancer) close() {
	for _, connection := range b.connections {
		connection.CloseIdleConnections()
	}
}

func (b *balancer) RoundTrip(request *http.Request) (*http.Response, error) {
	return b.connections[rand.N(len(b.connections))].RoundTrip(request)
}
