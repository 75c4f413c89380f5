package server

import (
	"context"
	"crypto/ecdsa"
	"errors"
	"hash/maphash"
	"net/http"
	"strings"
	"sync"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/listen"
	"example.com/policyd/server/load"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// deviceAuth checks the requests that devices sign, and keeps them within the limits on load.
type deviceAuth struct {
	replica   *replica
	tokenAuth *tokenAuth
	queue     *load.Queue
	limits    *load.Devices
	workers   *load.Workers
	uploads   load.Uploads
	nonces    *nonces
}

// deviceHandler serves a request that an active device has signed.
type deviceHandler func(w http.ResponseWriter, r *http.Request, device *fleet.Member, body []byte) error

func (s *deviceAuth) fromDevice(serve deviceHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		var device *fleet.Member
		var checked []byte
		err := s.admit(w, r, func(_ http.ResponseWriter, r *http.Request, proof *wire.Proof, body []byte) (err error) {
			checked = body
			device, err = s.identify(r, proof, body)
			return err
		})
		if err != nil {
			return err
		}
		if err := s.limits.Open(device.ID); err != nil {
			return err
		}
		defer s.limits.Close(device.ID)
		listen.Keep(r)
		return serve(w, r, device, checked)
	}
}

func (s *deviceAuth) identify(r *http.Request, proof *wire.Proof, body []byte) (*fleet.Member, error) {
	device, err := s.member(r.Context(), proof.Device)
	if err != nil {
		return nil, err
	}
	if err := s.checkProof(r, proof, device.Key, body); err != nil {
		return nil, err
	}
	return device, s.replica.checkStanding(device)
}

// member returns the device that a request claims to be from.
func (s *deviceAuth) member(ctx context.Context, id bundle.DeviceID) (*fleet.Member, error) {
	device, err := s.replica.fleet.Get(ctx, id)
	if errors.Is(err, store.ErrNotFound) {
		return nil, problem.New(wire.CodeUnknownDevice, "join again with a new token", "the server does not know this device")
	}
	return device, err
}

// signedHandler serves a request whose proof it has yet to check.
type signedHandler func(w http.ResponseWriter, r *http.Request, proof *wire.Proof, body []byte) error

// fromUnenrolled serves a device that may not be on the roster.
func (s *deviceAuth) fromUnenrolled(serve signedHandler) handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		return s.admit(w, r, func(w http.ResponseWriter, r *http.Request, proof *wire.Proof, body []byte) error {
			if err := s.replica.catchUp(r.Context()); err != nil {
				return err
			}
			return serve(w, r, proof, body)
		})
	}
}

// admit reads a request that claims to be a device's, and serves it in its turn.
func (s *deviceAuth) admit(w http.ResponseWriter, r *http.Request, serve signedHandler) error {
	proof, ok := wire.ParseProof(r.Header.Get("Authorization"))
	if !ok {
		return problem.New(wire.CodeUnauthorized, "check that no proxy drops the Authorization header", "the request is not signed by a device")
	}
	body, err := s.read(w, r, wire.MaxRequestSize)
	if err != nil {
		return err
	}
	admit := s.queue.Admit
	if r.URL.Path == wire.PollPath {
		admit = s.queue.AdmitPoll
	}
	return admit(r.Context(), len(body), func() error {
		return s.workers.Run(func() error { return serve(w, r, proof, body) })
	})
}

// read returns the body of a request that has yet to show whose it is.
func (s *deviceAuth) read(w http.ResponseWriter, r *http.Request, limit int64) ([]byte, error) {
	size := r.ContentLength
	if size < 0 || size > limit {
		size = limit
	}
	defer s.uploads.Begin(size, func() { _ = http.NewResponseController(w).SetReadDeadline(time.Unix(1, 0)) })()
	return readBody(w, r, limit)
}

func (s *deviceAuth) checkProof(r *http.Request, proof *wire.Proof, key *ecdsa.PublicKey, body []byte) error {
	root := s.replica.repository.Load().roots.Latest()
	if root == nil {
		return problem.New(wire.CodeBusy, "an admin should run policyctl push, or policyctl recover", "the server has no release yet")
	}
	if !proof.Verify(key, wire.Call{Fleet: root.Fleet, Method: r.Method, Target: r.URL.RequestURI(), Body: body}) {
		return problem.New(wire.CodeUnauthorized, "check that this is the right server, and that no proxy rewrites requests", "the request's signature does not match")
	}
	if !s.nonces.admit(proof, time.Now()) {
		return problem.New(wire.CodeStaleRequest, "check this machine's clock", "the request is too old, or was sent before")
	}
	return nil
}

// nonces remembers proofs for as long as their time would admit them.
type nonces struct {
	started time.Time // proofs from before this are refused, since a restart forgets the nonces
	seed    maphash.Seed

	mu            sync.Mutex
	turned        time.Time
	recent, older map[uint64]struct{}
}

func newNonces(now time.Time) *nonces {
	return &nonces{started: now.Truncate(time.Millisecond), seed: maphash.MakeSeed()}
}

// admit reports whether a proof is fresh and has not been seen.
func (n *nonces) admit(proof *wire.Proof, now time.Time) bool {
	if now.Sub(proof.Time).Abs() > wire.ProofWindow || proof.Time.Before(n.started) {
		return false
	}
	key := maphash.Comparable(n.seed, [2]string{string(proof.Device), proof.Nonce})
	n.mu.Lock()
	defer n.mu.Unlock()
	if now.Sub(n.turned) > 2*wire.ProofWindow {
		n.turned, n.older, n.recent = now, n.recent, map[uint64]struct{}{}
	}
	_, inRecent := n.recent[key]
	_, inOlder := n.older[key]
	n.recent[key] = struct{}{}
	return !inRecent && !inOlder
}

// checkHolder confirms that a request comes from the holder of a key that is not on the roster yet.
func (s *deviceAuth) checkHolder(r *http.Request, proof *wire.Proof, public attest.PublicKey, body []byte) error {
	key, err := public.Parse()
	if err != nil || public.DeviceID() != proof.Device {
		return badRequest("the request does not carry the P-256 key that signed it")
	}
	return s.checkProof(r, proof, key, body)
}

// fromDeviceOrAuditor serves an active device, or an API token.
func (s *deviceAuth) fromDeviceOrAuditor(serve func(w http.ResponseWriter, r *http.Request, body []byte) error) handler {
	asDevice := s.fromDevice(func(w http.ResponseWriter, r *http.Request, _ *fleet.Member, body []byte) error {
		if err := s.replica.catchUp(r.Context()); err != nil {
			return err
		}
		return serve(w, r, body)
	})
	asAuditor := s.tokenAuth.require(api.Auditor, func(w http.ResponseWriter, r *http.Request) error {
		body, err := readBody(w, r, wire.MaxRequestSize)
		if err != nil {
			return err
		}
		return serve(w, r, body)
	})
	return func(w http.ResponseWriter, r *http.Request) error {
		if strings.HasPrefix(r.Header.Get("Authorization"), wire.ProofScheme) {
			return asDevice(w, r)
		}
		return asAuditor(w, r)
	}
}
