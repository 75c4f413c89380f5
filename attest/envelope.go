// Package attest defines the evidence that devices sign, and judges it.
//
// A device signs a [Report] whenever something changes. Reports form a hash
// chain, and a [Heartbeat] says for how long the chain's head has held. The
// server signs a [Receipt] when a device joins. [Examine] and [Judge] turn
// these and the signed release into a [State], for the server, the reports and
// the offline verifier alike.
//
// A local administrator can make their own device lie. Evidence shows what a
// device said, and that no one changed it afterwards.
package attest

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/sha256"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	jsonv2 "github.com/go-json-experiment/json"

	"example.com/policyd/bundle"
)

// Format is the version of reports, heartbeats, receipts and the table of states.
const Format = 1

// MaxPayloadSize bounds one signed statement.
const MaxPayloadSize = 256 << 10

const (
	payloadType   = "application/vnd.in-toto+json"
	statementType = "https://in-toto.io/Statement/v1"
)

// predicateType names a kind of statement, at this format version.
func predicateType(kind string) string { return "urn:policyd:" + kind + ":v" + strconv.Itoa(Format) }

// Envelope is a DSSE envelope around an in-toto statement, signed with ECDSA P-256 and SHA-256.
type Envelope struct {
	PayloadType string      `json:"payloadType"`
	Payload     []byte      `json:"payload"`
	Signatures  []Signature `json:"signatures"`
}

// Signature is an ASN.1 signature over an envelope's type and payload.
type Signature struct {
	Sig []byte `json:"sig"`
}

// NewEnvelope rebuilds an envelope from the two parts that vary.
func NewEnvelope(payload, sig []byte) Envelope {
	return Envelope{PayloadType: payloadType, Payload: payload, Signatures: []Signature{{Sig: sig}}}
}

// Signed returns the bytes that a statement's signature covers: DSSE's pre-authentication encoding.
// The dsse package has it too, but would link an SSH implementation into policyd.
func Signed(payload []byte) []byte {
	return fmt.Appendf(nil, "DSSEv1 %d %s %d %s", len(payloadType), payloadType, len(payload), payload)
}

// Digest identifies the statement. It leaves out the signature, which anyone can respell.
func (e Envelope) Digest() bundle.Digest { return bundle.Sum(e.Payload) }

// Verify checks that one of keys signed the envelope.
func (e Envelope) Verify(keys ...*ecdsa.PublicKey) error {
	if e.PayloadType != payloadType || len(e.Signatures) != 1 || len(e.Payload) > MaxPayloadSize {
		return errors.New("the envelope is not an in-toto statement of a usual size with one signature")
	}
	hash := sha256.Sum256(Signed(e.Payload))
	if !slices.ContainsFunc(keys, func(key *ecdsa.PublicKey) bool { return ecdsa.VerifyASN1(key, hash[:], e.Signatures[0].Sig) }) {
		return errors.New("the signature does not match")
	}
	return nil
}

type statement[P any] struct {
	Type          string    `json:"_type"`
	Subject       []subject `json:"subject"`
	PredicateType string    `json:"predicateType"`
	Predicate     P         `json:"predicate"`
}

type subject struct {
	Name   string        `json:"name"`
	Digest subjectDigest `json:"digest"`
}

type subjectDigest struct {
	SHA256 bundle.Digest `json:"sha256"`
}

func subjectOf(name string, digest bundle.Digest) subject {
	return subject{name, subjectDigest{digest}}
}

func sign(key crypto.Signer, kind string, subjects []subject, predicate any) (Envelope, error) {
	payload, err := json.Marshal(statement[any]{statementType, subjects, predicateType(kind), predicate})
	if err != nil {
		return Envelope{}, err
	}
	hash := sha256.Sum256(Signed(payload))
	sig, err := key.Sign(rand.Reader, hash[:], crypto.SHA256)
	return NewEnvelope(payload, sig), err
}

// read decodes a statement, and returns which of kinds it is.
func read[P any](e Envelope, kinds ...string) (P, string, error) {
	var s statement[P]
	// Twice as quick as encoding/json, and it refuses the repeated keys that two readers could take differently.
	if err := jsonv2.Unmarshal(e.Payload, &s); err != nil {
		return s.Predicate, "", fmt.Errorf("the statement is not valid: %w", err)
	}
	for _, kind := range kinds {
		if s.Type == statementType && s.PredicateType == predicateType(kind) {
			return s.Predicate, kind, nil
		}
	}
	return s.Predicate, "", fmt.Errorf("the statement has type %q, where this program reads %s", s.PredicateType, predicateType(kinds[0]))
}

// PublicKey is a P-256 key in PKIX form.
type PublicKey []byte

// NewKey makes a key for a device or a server.
func NewKey() (*ecdsa.PrivateKey, error) { return ecdsa.GenerateKey(elliptic.P256(), rand.Reader) }

// PublicKeyOf returns the public half of a key from [NewKey].
func PublicKeyOf(key *ecdsa.PrivateKey) PublicKey {
	der, _ := x509.MarshalPKIXPublicKey(&key.PublicKey) // cannot fail for a P-256 key
	return der
}

// DeviceID returns the name of the device that holds the key.
func (k PublicKey) DeviceID() bundle.DeviceID { return bundle.DeviceID(bundle.Sum(k)[:sha256.Size]) }

// Parse decodes the key.
func (k PublicKey) Parse() (*ecdsa.PublicKey, error) {
	parsed, err := x509.ParsePKIXPublicKey(k)
	if key, ok := parsed.(*ecdsa.PublicKey); err == nil && ok && key.Curve == elliptic.P256() {
		return key, nil
	}
	return nil, errors.New("the key is not a P-256 public key")
}
