package wire

import (
	"crypto/ecdsa"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/bundle"
)

// ProofScheme starts the Authorization header of a device's request.
const ProofScheme = "Policyd-Device "

// ReportScheme and the device's id are the Authorization header of a poll that carries a report.
// The report's signature stands for the poll's, if the report is within [ProofWindow] and the database has never had it.
const ReportScheme = "Policyd-Report "

// ProofWindow is how far a request's time may be from the server's.
const ProofWindow = 2 * time.Minute

// Call is what a device's signature covers, beside the proof's own fields.
type Call struct {
	Fleet  string
	Method string
	Target string // path and query, from /v1 on, so that a proxy may strip a prefix
	Body   []byte
}

// Proof shows that a device made one request. Unlike a client certificate, it survives TLS inspection.
type Proof struct {
	Device bundle.DeviceID
	Time   time.Time
	Nonce  string
	sig    []byte
}

func (p *Proof) hash(call Call) []byte {
	sum := sha256.Sum256(fmt.Appendf(nil, "policyd request 1\n%s\n%s\n%s\n%s\n%s\n%d\n%s",
		call.Fleet, call.Method, call.Target, bundle.Sum(call.Body), p.Device, p.Time.UnixMilli(), p.Nonce))
	return sum[:]
}

// Authorization signs a call, and returns the header's value.
func Authorization(key *ecdsa.PrivateKey, device bundle.DeviceID, call Call, now time.Time) (string, error) {
	proof := Proof{Device: device, Time: now, Nonce: rand.Text()}
	sig, err := ecdsa.SignASN1(rand.Reader, key, proof.hash(call))
	return fmt.Sprintf("%s%s.%d.%s.%s", ProofScheme, device, now.UnixMilli(), proof.Nonce, base64.RawURLEncoding.EncodeToString(sig)), err
}

// ParseProof decodes an Authorization header.
func ParseProof(header string) (*Proof, bool) {
	value, ok := strings.CutPrefix(header, ProofScheme)
	fields := strings.SplitN(value, ".", 4)
	if !ok || len(fields) != 4 {
		return nil, false
	}
	millis, timeErr := strconv.ParseInt(fields[1], 10, 64)
	sig, sigErr := base64.RawURLEncoding.DecodeString(fields[3])
	proof := &Proof{Device: bundle.DeviceID(fields[0]), Time: time.UnixMilli(millis), Nonce: fields[2], sig: sig}
	return proof, timeErr == nil && sigErr == nil && proof.Device.Valid() && len(proof.Nonce) <= 64
}

// Verify reports whether key signed this proof for this call.
func (p *Proof) Verify(key *ecdsa.PublicKey, call Call) bool {
	return ecdsa.VerifyASN1(key, p.hash(call), p.sig)
}
