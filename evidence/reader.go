package evidence

import (
	"bufio"
	"encoding/json"
	"errors"
	"fmt"
	"hash"
	"io"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/trust"
)

// Stream is evidence being read. Its roots and releases have been verified. It is a [report.Input].
type Stream struct {
	Header Header
	Roots  trust.Chain
	// Progress, if set, is told how many devices have been read.
	Progress func(done, total int)

	scanner
	releases []report.Release
	named    map[bundle.Digest]bool // by the releases
	indexes  map[bundle.Digest]*bundle.Index
	shared   map[string]bool // serial numbers
	checking bool            // whether to check the signatures of receipts and attestations

	lastDevice            bundle.DeviceID
	devices, attestations int
	cache                 bundle.Cache
}

// Open reads a stream as far as its device lists.
func Open(r io.Reader) (*Stream, error) { return open(r, nil, nil) }

func open(r io.Reader, digest hash.Hash, kept map[objectRecord][]byte) (*Stream, error) {
	s := &Stream{
		scanner: scanner{r: bufio.NewReaderSize(r, bufferSize), digest: digest},
		named:   map[bundle.Digest]bool{}, indexes: map[bundle.Digest]*bundle.Index{}, shared: map[string]bool{},
	}
	if err := s.readHeader(); err != nil {
		return nil, err
	}
	if err := errors.Join(s.expect(rootKind), s.readEach(rootKind, s.readRoot)); err != nil {
		return nil, err
	}
	if err := s.readEach(targetsKind, s.readRelease); err != nil {
		return nil, err
	}
	if err := s.readBundles(kept); err != nil {
		return nil, err
	}
	return s, s.readEach(serialsKind, func() error {
		for key := range strings.SplitSeq(string(s.body), "\n") {
			s.shared[key] = true
		}
		return nil
	})
}

func (s *Stream) readHeader() error {
	if start, err := s.r.Peek(len(headerKind)); string(start) != string(headerKind) {
		if err != nil && err != io.EOF {
			return err
		}
		return problem.New(CodeAltered, "give the file that policyctl evidence export wrote, unpacked and unchanged", "record 1 at byte 0: this is not an evidence archive")
	}
	if err := s.next(); err != nil {
		return err
	}
	if s.Header.Format, _ = strconv.Atoi(s.name); s.Header.Format < 1 || s.Header.Format > Format {
		return problem.New("evidence-format", "upgrade this program", "the evidence has format %.8s, and this program reads format %d", s.name, Format)
	}
	if err := json.Unmarshal(s.body, &s.Header); err != nil {
		return s.fail(err)
	}
	if err := (report.Options{Period: s.Header.Period, Thresholds: s.Header.Thresholds}).Check(); err != nil {
		return s.fail(err)
	}
	return s.next()
}

// readEach passes over a run of records of one kind.
func (s *Stream) readEach(k kind, read func() error) error {
	for s.kind == k {
		if err := read(); err != nil {
			return err
		}
		if err := s.next(); err != nil {
			return err
		}
	}
	return nil
}

func (s *Stream) readRoot() (err error) {
	if s.Roots, err = s.Roots.Extend(s.body); err != nil {
		return s.fail(err)
	}
	if s.Roots[0].Version() != 1 {
		return s.fail(errors.New("the trust roots do not start with version 1"))
	}
	return nil
}

func (s *Stream) readRelease() error {
	var version int64
	signed := trust.Signed{Targets: s.body}
	if _, err := fmt.Sscanf(s.name, targetsName, &version, &signed.Root); err != nil {
		return s.fail(err)
	}
	if err := s.next(); err != nil {
		return err
	}
	if err := s.expect(manifestKind); err != nil {
		return err
	}
	signed.Manifest = s.body
	release, err := s.Roots.Verify(signed)
	if err != nil {
		return s.fail(err)
	}
	s.releases = append(s.releases, report.Release{
		Manifest: release.Manifest, Digest: release.Digest, Signers: s.Roots.At(signed.Root).KeyNames(release.Signers...), Published: s.time,
	})
	for digest := range release.Sizes {
		s.named[digest] = true
	}
	return nil
}

// readBundles keeps each bundle's index. Of its files it checks only that every object came, with its digest.
// It puts every record in kept, unless that is nil.
func (s *Stream) readBundles(kept map[objectRecord][]byte) error {
	indexes, files := map[bundle.Digest][]byte{}, map[bundle.Digest]bool{}
	for {
		var err error
		switch digest := bundle.Digest(s.name); s.kind {
		case indexKind:
			indexes[digest] = s.body
		case fileKind:
			_, err = object.Decompress(digest, s.body)
			files[digest] = true
		case bundleKind:
			err = s.readBundle(indexes, files)
		default:
			return nil
		}
		if err != nil {
			return s.fail(err)
		}
		if kept != nil {
			kept[objectRecord{s.kind, bundle.Digest(s.name)}] = s.body
		}
		if err := s.next(); err != nil {
			return err
		}
	}
}

func (s *Stream) readBundle(indexes map[bundle.Digest][]byte, files map[bundle.Digest]bool) error {
	b, err := trust.OpenCached(&s.cache, bundle.Digest(s.name), s.body, object.FetchEach(func(digest bundle.Digest) ([]byte, error) { return indexes[digest], nil }))
	if err != nil {
		return err
	}
	for _, o := range b.FileObjects() {
		if !files[o.SHA256] {
			return object.Missing(o.SHA256)
		}
	}
	s.indexes[b.Digest] = new(b.Index) // a copy, which lets the rest go
	return nil
}

// readInventories returns the stored list that applies at t, if any.
func (s *Stream) readInventories(t time.Time) (*inventory.List, error) {
	var stored []byte
	err := s.readEach(inventoryKind, func() error {
		if s.time.Before(t) || s.time.Equal(t) && stored == nil { // a day that ends at t is not yet under the next day's list
			stored = s.body
		}
		return nil
	})
	if err != nil || stored == nil {
		return nil, err
	}
	return inventory.Decode(stored)
}

// Next returns the next device, and io.EOF at the end mark.
func (s *Stream) Next() (*report.History, error) {
	if s.kind == endKind {
		return nil, io.EOF
	}
	if err := s.expect(receiptKind); err != nil {
		return nil, err
	}
	h := &report.History{ID: bundle.DeviceID(s.name), Receipt: attest.NewEnvelope(s.body, s.sig), Retired: s.time}
	if !h.ID.Valid() || h.ID <= s.lastDevice {
		return nil, s.fail(errors.New("the device is repeated or out of order"))
	}
	if err := s.next(); err != nil {
		return nil, err
	}
	if err := s.readEach(omittedKind, func() error { h.Omitted = s.time; return nil }); err != nil {
		return nil, err
	}
	err := s.readEach(attestationKind, func() error {
		if s.name != string(h.ID) {
			return s.fail(fmt.Errorf("it follows the receipt of device %s", h.ID))
		}
		h.Attestations = append(h.Attestations, attest.Stored{Envelope: attest.NewEnvelope(s.body, s.sig), Received: s.time})
		return nil
	})
	s.lastDevice, s.devices, s.attestations = h.ID, s.devices+1, s.attestations+len(h.Attestations)
	if s.Progress != nil {
		s.Progress(s.devices, max(s.devices, s.Header.Devices))
	}
	return h, err
}

// Check verifies a device's signatures, if the stream is an archive under verification.
func (s *Stream) Check(h *report.History) error {
	if !s.checking {
		return nil
	}
	receipt, err := s.Roots.VerifyReceipt(h.Receipt)
	if err != nil {
		return altered("the receipt of device %s: %v", h.ID, err)
	}
	key, err := receipt.Key.Parse()
	if err != nil {
		return altered("the receipt of device %s: %v", h.ID, err)
	}
	for i, a := range h.Attestations {
		if err := a.Envelope.Verify(key); err != nil {
			return altered("attestation %d of device %s (%s), received %s: %v", i+1, h.ID, receipt.Name, a.Received.Format(time.RFC3339), err)
		}
	}
	return nil
}

// Contents counts what evidence holds.
type Contents struct {
	Roots        int `json:"roots"`
	Releases     int `json:"releases"`
	Devices      int `json:"devices"`
	Attestations int `json:"attestations"`
}

// Contents counts what has been read so far.
func (s *Stream) Contents() Contents {
	return Contents{len(s.Roots), len(s.releases), s.devices, s.attestations}
}
