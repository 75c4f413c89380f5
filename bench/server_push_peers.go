//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
	"example.com/policyd/testkit/testfleet"
)

func init() { peers["net/http push"] = serveBarePush }

// releasedPush runs the released benchmark, with its own server and simulator, and reads the figures that it prints.
func (r *run) releasedPush() pushCost {
	bench := exec.Command("go", "run", "-trimpath", "./bench", "-devices", strconv.Itoa(*mostDevices), "server-push")
	bench.Dir, bench.Env = testenv.ReleasedSource(r), append(os.Environ(), "CGO_ENABLED=0") // it builds the programs of the folder that it runs in
	table := rig.Run(r, bench).OK()

	// next returns the first figure after a label, in nanoseconds or bytes.
	next := func(label string) int64 {
		var value float64
		var unit string
		_, table, _ = strings.Cut(table, label+" | ")
		_, err := fmt.Sscan(table, &value, &unit)
		r.check(err)
		return int64(value * map[string]float64{"ms": 1e6, "s": 1e9, "MiB": 1 << 20}[unit])
	}
	return pushCost{
		wall: time.Duration(next("until all have attested")), serverCPU: time.Duration(next("the server's CPU")),
		simulatorCPU: time.Duration(next("the simulator's CPU")), peak: size(next("peak memory")),
	}
}

// The floor's messages are about as long as those of a push, and as few are under way at once.
const (
	bareReportSize = 3 << 10
	bareOfferSize  = 2 << 10
	bareAtOnce     = 1000
)

// barePush is the floor of a push: net/http holds the polls, answers each, and checks the signature of the next. It parses and stores nothing.
func (r *run) barePush() pushCost {
	count, key := *mostDevices, testfleet.Must(attest.NewKey())
	server := r.startPeer("net/http push", hex.EncodeToString(attest.PublicKeyOf(key)))
	rig.Eventually(r, "net/http to listen", func() bool { return strings.HasSuffix(server.Log(), "\n") })
	address, via := strings.TrimSpace(server.Log()), r.newBalancer(count)
	ctx, stop := context.WithCancel(r.Context())
	var devices sync.WaitGroup
	defer server.Stop()
	defer via.close()
	defer devices.Wait()
	defer stop()

	report := make([]byte, bareReportSize)
	poll := func(path string, acknowledged func()) {
		hash := sha256.Sum256(report)
		request := testfleet.Must(http.NewRequestWithContext(ctx, http.MethodPost, address+path, bytes.NewReader(report)))
		request.Header.Set("Authorization", hex.EncodeToString(testfleet.Must(ecdsa.SignASN1(rand.Reader, key, hash[:]))))
		reply, err := via.RoundTrip(request)
		if acknowledged(); err == nil {
			_, err = io.Copy(io.Discard, reply.Body)
			err = errors.Join(err, reply.Body.Close())
		}
		if err != nil && ctx.Err() == nil {
			r.Error(err)
		}
	}
	var attested atomic.Int64
	turns := make(chan struct{}, connecting)
	for range count {
		turns <- struct{}{}
		devices.Go(func() {
			poll("/first", func() { <-turns })
			poll("/next", func() { attested.Add(1) })
		})
	}
	r.awaitIdle(server.Cmd.Process.Pid)
	return r.costOf([]*rig.Process{server}, func() {
		devices.Go(func() { poll("/push", func() {}) })
		r.await(func() bool { return attested.Load() == int64(count) })
	})
}

func serveBarePush(args []string) error {
	key := testfleet.Must(attest.PublicKey(testfleet.Must(hex.DecodeString(args[0]))).Parse())
	port, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return err
	}
	offer, wakes := make([]byte, bareOfferSize), make(chan struct{}, bareAtOnce)
	server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hash := sha256.New()
		_, _ = io.CopyBuffer(hash, r.Body, make([]byte, 1024))
		if signature, _ := hex.DecodeString(r.Header.Get("Authorization")); !ecdsa.VerifyASN1(key, hash.Sum(nil), signature) {
			panic(http.ErrAbortHandler)
		}
		_ = http.NewResponseController(w).Flush()
		switch r.URL.Path {
		case "/first":
			<-wakes
			_, _ = w.Write(offer)
		case "/push":
			for range bareAtOnce {
				wakes <- struct{}{}
			}
		default:
			wakes <- struct{}{}
			<-r.Context().Done()
		}
	})}
	server.Protocols.SetUnencryptedHTTP2(true)
	fmt.Printf("http://%s\n", port.Addr())
	return server.Serve(port)
}
