// Package evidence writes and checks the archive that an auditor verifies offline.
//
// An archive is a sequence of records: a header, trust roots, releases,
// bundles, device lists, each device's receipt and attestations, an end mark and
// a seal. The server streams all but the seal with a [Writer]; a report reads that
// stream with [Open], and [Seal] turns it into an archive, which [Verify] checks.
// [ReadPolicy] gives the rules and files of one of its releases.
//
// Checksums only say where damage is. Signatures are the proof: the seal covers
// every byte before it, and each release, receipt and attestation has its own.
package evidence

import (
	"bufio"
	"bytes"
	"encoding/base64"
	"encoding/binary"
	"encoding/hex"
	"errors"
	"fmt"
	"hash"
	"hash/crc32"
	"io"
	"strconv"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/trust"
)

// Format is the newest version of the archive. Version 2 adds the objects of bundles, shared serial numbers and omissions.
const Format = 2

// CodeAltered marks evidence that fails a check.
const CodeAltered problem.Code = "evidence-altered"

type kind string

// The kinds of record, in the order they come.
const (
	headerKind      kind = "policyd-evidence"
	rootKind        kind = "root"
	targetsKind     kind = "targets"
	manifestKind    kind = "manifest"
	indexKind       kind = "index" // an object of the index of a bundle that follows
	fileKind        kind = "file"  // an object of the files of a bundle that follows
	bundleKind      kind = "bundle"
	serialsKind     kind = "serials" // that several devices joined with
	inventoryKind   kind = "inventory"
	receiptKind     kind = "receipt"
	omittedKind     kind = "omitted"
	attestationKind kind = "attestation"
	endKind         kind = "end"
	sealKind        kind = "seal"
)

var sizeLimits = map[kind]int{
	headerKind: 4 << 10, rootKind: trust.MaxRootSize, targetsKind: trust.MaxTargetsSize, manifestKind: bundle.MaxManifestSize,
	indexKind: object.MaxCompressed, fileKind: object.MaxCompressed,
	bundleKind: bundle.MaxSize, inventoryKind: inventory.MaxStoredSize, receiptKind: attest.MaxPayloadSize,
	attestationKind: attest.MaxPayloadSize, serialsKind: inventory.MaxStoredSize, omittedKind: 0, endKind: 0, sealKind: 4 << 10,
}

// record is written as a line "KIND NAME TIME SIGNATURE LENGTH CHECKSUM", the body, and a line break.
type record struct {
	kind kind
	name string
	time time.Time // in Unix milliseconds, 0 for none
	sig  []byte    // in base64, "-" for none
	body []byte
}

func (r *record) appendLine(b []byte) []byte {
	start, millis := len(b), int64(0)
	if !r.time.IsZero() {
		millis = r.time.UnixMilli()
	}
	b = append(append(append(append(b, r.kind...), ' '), r.name...), ' ')
	b = append(strconv.AppendInt(b, millis, 10), ' ')
	if b = base64.StdEncoding.AppendEncode(b, r.sig); len(r.sig) == 0 {
		b = append(b, '-')
	}
	b = append(strconv.AppendInt(append(b, ' '), int64(len(r.body)), 10), ' ')
	var sum [4]byte
	binary.BigEndian.PutUint32(sum[:], crc32.Update(crc32.ChecksumIEEE(b[start:]), crc32.IEEETable, r.body))
	return append(hex.AppendEncode(b, sum[:]), '\n')
}

// scanner reads records.
type scanner struct {
	r      *bufio.Reader
	digest hash.Hash // of all before the seal; may be nil

	record         // the one last read
	number         int
	offset, length int64
	line, expected []byte
}

// next reads a record. It takes only the one spelling that a Writer gives.
func (s *scanner) next() error {
	s.record, s.number, s.offset = record{}, s.number+1, s.offset+s.length
	line, err := s.r.ReadSlice('\n')
	if err != nil {
		return s.unreadable(err)
	}
	s.line = append(s.line[:0], line...)
	size, err := s.parseLine()
	if err != nil {
		return s.fail(err)
	}
	body := make([]byte, size+1)
	if _, err := io.ReadFull(s.r, body); err != nil {
		return s.unreadable(err)
	}
	s.body, s.length = body[:size], int64(len(s.line)+len(body))
	if s.expected = s.appendLine(s.expected[:0]); !bytes.Equal(s.expected, s.line) || body[size] != '\n' {
		return s.fail(errors.New("its checksum does not match"))
	}
	if s.digest != nil && s.kind != sealKind {
		s.digest.Write(s.line)
		s.digest.Write(body)
	}
	return nil
}

// parseLine returns the body's size. What it misreads, the checksum catches.
func (s *scanner) parseLine() (int, error) {
	var fields [5][]byte
	rest := s.line
	for i := range fields {
		fields[i], rest, _ = bytes.Cut(rest, []byte{' '})
	}
	limit, known := sizeLimits[kind(fields[0])]
	if !known {
		return 0, errors.New("it is of no known kind")
	}
	s.kind, s.name = kind(fields[0]), string(fields[1])
	if millis, _ := strconv.ParseInt(string(fields[2]), 10, 64); millis != 0 {
		s.time = time.UnixMilli(millis).UTC()
	}
	s.sig, _ = base64.StdEncoding.AppendDecode(nil, fields[3])
	size, err := strconv.Atoi(string(fields[4]))
	if err != nil || size < 0 || size > limit {
		return 0, fmt.Errorf("its length is not a number up to %d", limit)
	}
	return size, nil
}

func (s *scanner) unreadable(err error) error {
	switch {
	case errors.Is(err, bufio.ErrBufferFull):
		return s.fail(errors.New("its first line does not end"))
	case err == io.EOF || err == io.ErrUnexpectedEOF: //nolint:errorlint // a wrapped one is a failed transfer, and no fault of the evidence
		return s.fail(errors.New("the evidence ends too early"))
	}
	return err
}

// fail blames the record last read.
func (s *scanner) fail(cause error) error {
	if s.kind == manifestKind && problem.Is(cause, bundle.CodeAgentTooOld) { // its signatures hold, so it was not altered
		return cause
	}
	what := ""
	if s.kind != "" {
		what = fmt.Sprintf(" (%s %.64s)", s.kind, s.name)
	}
	return altered("record %d%s at byte %d: %v", s.number, what, s.offset, cause)
}

// expect checks the kind of the record last read.
func (s *scanner) expect(k kind) error {
	if s.kind != k {
		return s.fail(fmt.Errorf("it stands where the %s record should", k))
	}
	return nil
}

func altered(format string, args ...any) error {
	return problem.New(CodeAltered, "do not rely on this evidence: it was changed or cut short; get it again, and check the server if that fails too", format, args...)
}
