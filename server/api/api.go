// Package api defines what policyctl and the server say to each other.
package api

import (
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/sync/trust"
)

// The routes that admins call, beside wire.RepoPath.
const (
	ServerPath   = "/v1/server"
	RootsPath    = "/v1/roots"
	ReleasesPath = "/v1/releases"
	BundlesPath  = "/v1/bundles/"
	TokensPath   = "/v1/tokens"
	StatusPath   = "/v1/status"
	DevicesPath  = "/v1/devices"
)

// Server describes a server to a caller.
type Server struct {
	Version string           `json:"version"`
	URL     string           `json:"url,omitempty"` // where devices reach it, if it was told
	Key     attest.PublicKey `json:"key"`           // for a root to name
	Caller  Caller           `json:"caller"`
	Release int64            `json:"release"` // the newest that it serves; 0 for none
	Highest int64            `json:"highest"` // the newest that any device says it has
}

// Publication is a new release, with any new roots. Its bundles are uploaded first.
type Publication struct {
	Base    int64        `json:"base"` // the release that the publisher saw as newest
	Roots   [][]byte     `json:"roots,omitempty"`
	Release trust.Signed `json:"release"`
}

// Release is a published release.
type Release struct {
	Version   int64        `json:"version"`
	Published time.Time    `json:"published"`
	Publisher string       `json:"publisher"` // who sent it; the signatures say who vouches for it
	Signed    trust.Signed `json:"signed"`
}
