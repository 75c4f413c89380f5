// Package wire defines what devices and the server say to each other.
package wire

import (
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

// The routes that devices call.
const (
	JoinPath    = "/v1/device/join"
	ReturnPath  = "/v1/device/return"
	PollPath    = "/v1/device/poll"
	AttestPath  = "/v1/device/attestations"
	RepoPath    = "/v1/repo/"
	ObjectsPath = RepoPath + "objects"
)

// TimeHeader carries the server's clock, as it was when the request arrived. A reply without it came from something else, such as a captive portal.
const TimeHeader = "Policyd-Time"

// Problem codes that the server sends. An error's body is a [problem.Summary].
const (
	CodeBadRequest    problem.Code = "bad-request"
	CodeUnauthorized  problem.Code = "unauthorized"
	CodeForbidden     problem.Code = "forbidden"
	CodeNotFound      problem.Code = "not-found"
	CodeConflict      problem.Code = "conflict"
	CodeBusy          problem.Code = "busy"
	CodeRateLimited   problem.Code = "rate-limited"
	CodeStaleRequest  problem.Code = "stale-request" // sign it again, with the server's time
	CodeUnknownDevice problem.Code = "unknown-device"
	CodeRevoked       problem.Code = "revoked"
)

// Limits of a device's requests.
const (
	MaxWait        = 10 * time.Minute
	MaxBatch       = 100  // attestations in one request
	MaxObjects     = 4096 // digests in one request
	MaxRequestSize = 1 << 20
)

// Join asks to enrol the key that signs the request.
type Join struct {
	Secret string           `json:"secret"`
	Key    attest.PublicKey `json:"key"`
	Facts  attest.Facts     `json:"facts"`
	Root   int64            `json:"root"` // the version that the token pins
}

// Joined answers [Join].
type Joined struct {
	Receipt attest.Envelope `json:"receipt"`
	Roots   [][]byte        `json:"roots"` // from the pinned version on
}

// Return shows a receipt to a server that has forgotten the device, or has a new key. The reply is the receipt to keep.
type Return struct {
	Key     attest.PublicKey `json:"key"`
	Receipt attest.Envelope  `json:"receipt"`
}

// Poll says what a device has. The reply is an [Offer], or is empty if nothing is new within the wait.
type Poll struct {
	Tag         string          `json:"tag,omitempty"` // of the last offer
	Root        int64           `json:"root"`
	Manifest    bundle.Digest   `json:"manifest,omitempty"`
	Bundles     []bundle.Digest `json:"bundles,omitempty"`
	Head        bundle.Digest   `json:"head,omitempty"` // its latest report, if the server has acknowledged it
	WaitSeconds int             `json:"waitSeconds,omitempty"`

	// Report is the device's new head, in a poll that is authorized by [ReportScheme].
	// The server sends status 200 as soon as the report is stored durably, and the body after the wait.
	Report *attest.Envelope `json:"report,omitempty"`
}

// Objects names objects of bundles. Sent to [ObjectsPath], it is answered with a pack of those that the server has.
type Objects struct {
	Digests []bundle.Digest `json:"digests"`
}

// Attestations carries reports and heartbeats, oldest first. A 204 means that all are stored durably.
type Attestations struct {
	Envelopes []attest.Envelope `json:"envelopes"`
}
