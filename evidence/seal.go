package evidence

import (
	"bufio"
	"bytes"
	"context"
	"crypto"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"time"

	"github.com/sigstore/sigstore/pkg/signature"
	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/attest"
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
)

// CodeOtherRoot marks evidence from another fleet than the one expected.
const CodeOtherRoot problem.Code = "other-trust-root"

// OpenArchive is [Open] for a stream that will be sealed or verified, and so must hold every bundle.
func OpenArchive(r io.Reader) (*Stream, error) { return openArchive(r, nil) }

func openArchive(r io.Reader, kept map[objectRecord][]byte) (*Stream, error) {
	s, err := open(r, sha256.New(), kept)
	if err != nil {
		return nil, err
	}
	for _, digest := range slices.Sorted(maps.Keys(s.named)) {
		if s.indexes[digest] == nil {
			return nil, altered("the evidence lacks bundle %s, which a release names", digest.Short())
		}
	}
	return s, nil
}

// CheckPin confirms that one of the trust roots has a fingerprint.
func (s *Stream) CheckPin(pin bundle.Digest) error {
	if slices.ContainsFunc(s.Roots, func(root *trust.Root) bool { return root.Digest() == pin }) {
		return nil
	}
	return problem.New(CodeOtherRoot, "check the fingerprint with the fleet's admins; if it is right, this evidence is not theirs",
		"the evidence has trust root %s, and not %s", s.Roots[0].Digest(), pin)
}

// statement is what the seal signs: the digest of every byte before it.
func (s *Stream) statement() (payload, signed []byte) {
	payload = fmt.Appendf(nil, `{"_type":"https://in-toto.io/Statement/v1","subject":[{"name":"evidence","digest":{"sha256":"%x"}}],"predicateType":"urn:policyd:seal:v1","predicate":{}}`,
		s.digest.Sum(nil))
	return payload, attest.Signed(payload)
}

// maySeal reports whether the newest trust root names a key as an admin's. The server's key is not one.
func (s *Stream) maySeal(keyID string) bool {
	root := s.Roots.Latest()
	return root.Trusts(metadata.TARGETS, keyID) || root.Trusts(metadata.ROOT, keyID)
}

// Seal reads the rest of a stream from [OpenArchive], and writes the record that makes a copy of that stream an archive.
func (s *Stream) Seal(w io.Writer, signer publish.Signer) error {
	public, err := signer.PublicKey()
	if err != nil {
		return err
	}
	_, keyID, err := publish.Key(public)
	if err != nil {
		return err
	}
	if !s.maySeal(keyID) {
		return problem.New(trust.CodeUntrusted, "export the evidence where a publisher's key is", "the trust root does not name key %s as an admin's", bundle.Digest(keyID).Short())
	}
	if err := s.skipToEnd(); err != nil {
		return err
	}
	if err := s.checkNothingFollows(); err != nil {
		return err
	}
	payload, signed := s.statement()
	sig, err := signer.SignMessage(bytes.NewReader(signed))
	if err != nil {
		return err
	}
	writer := Writer{w: bufio.NewWriter(w)}
	_ = writer.write(record{kind: sealKind, name: keyID, sig: sig, body: payload})
	return writer.w.Flush()
}

// skipToEnd reads the device lists and devices, and keeps nothing.
func (s *Stream) skipToEnd() error {
	_, err := s.readInventories(time.Time{})
	for err == nil {
		_, err = s.Next()
	}
	if err != io.EOF { //nolint:errorlint // as in unreadable
		return err
	}
	return nil
}

// Verify checks every signature in the rest of an archive from [OpenArchive], and answers a question from it.
// It gives no report unless all of the archive is sound.
func (s *Stream) Verify(ctx context.Context, q Question) (*report.Report, error) {
	s.checking = true
	r, err := s.Report(ctx, q, nil)
	if err != nil {
		return nil, err
	}
	if r.Source.SealedBy, err = s.checkSeal(); err != nil {
		return nil, errors.Join(err, r.Close())
	}
	return r, nil
}

func (s *Stream) checkSeal() (sealedBy []string, err error) {
	if err := s.next(); err != nil {
		return nil, err
	}
	if err := s.expect(sealKind); err != nil {
		return nil, err
	}
	if !s.maySeal(s.name) {
		return nil, s.fail(errors.New("the newest trust root does not name its key as an admin's"))
	}
	public, err := s.Roots.Latest().Meta.Signed.Keys[s.name].ToPublicKey()
	if err != nil {
		return nil, s.fail(err)
	}
	verifier, err := signature.LoadVerifier(public, crypto.SHA256)
	if err != nil {
		return nil, s.fail(err)
	}
	payload, signed := s.statement()
	if !bytes.Equal(payload, s.body) {
		return nil, s.fail(errors.New("it seals other content: a record was removed or added, or a time, a list or the header was changed"))
	}
	if verifier.VerifySignature(bytes.NewReader(s.sig), bytes.NewReader(signed)) != nil || !s.time.IsZero() {
		return nil, s.fail(errors.New("the signature does not match"))
	}
	return s.Roots.Latest().KeyNames(s.name), s.checkNothingFollows()
}

func (s *Stream) checkNothingFollows() error {
	if _, err := s.r.Peek(1); err == nil {
		return s.fail(errors.New("it should be the last, and more follows"))
	} else if err != io.EOF {
		return err
	}
	return nil
}
