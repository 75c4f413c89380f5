package daemon

import (
	"crypto/ecdsa"
	"crypto/x509"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/platform"
	"example.com/policyd/problem"
	"example.com/policyd/sync/pull"
)

// state is all that a device stores, beside its bundles. Any part may have been lost.
type state struct {
	enrolment enrolment
	release   storedRelease
	manifest  *bundle.Manifest // of release, or nil
	progress  progress

	progressRaw []byte                           // as it is on disk
	opened      map[bundle.Digest]*bundle.Bundle // in this pass
	views       []platform.View                  // of those that were read from disk
}

// enrolment is who the device is, and whom it trusts.
type enrolment struct {
	Key         []byte          `json:"key"` // SEC 1
	Device      bundle.DeviceID `json:"device"`
	Server      string          `json:"server"`
	Static      bool            `json:"static,omitempty"` // Server only serves files, or is empty: nothing takes attestations
	Fleet       string          `json:"fleet"`
	Group       string          `json:"group"`
	Receipt     attest.Envelope `json:"receipt"`
	Root        []byte          `json:"root"` // the newest verified; empty until the device has joined
	RootVersion int64           `json:"rootVersion"`
}

func (e *enrolment) joined() bool { return len(e.Root) > 0 }

func (e *enrolment) device() bundle.Device { return bundle.Device{ID: e.Device, Group: e.Group} }

func (e *enrolment) privateKey() (*ecdsa.PrivateKey, error) { return x509.ParseECPrivateKey(e.Key) }

func (e *enrolment) identity() (pull.Identity, error) {
	key, err := e.privateKey()
	return pull.Identity{Key: key, Fleet: e.Fleet, Group: e.Group, Receipt: e.Receipt, Static: e.Static}, err
}

// storedRelease is the newest release that the device has verified.
type storedRelease struct {
	Fleet    string `json:"fleet"`
	Manifest []byte `json:"manifest"`
}

// progress is what the device has done, and has yet to say.
type progress struct {
	Floor      int64            `json:"floor"` // the highest release accepted
	Tag        string           `json:"tag"`   // of the last offer accepted
	Advance    bool             `json:"advance"`
	FreshUntil time.Time        `json:"freshUntil"`
	Refusal    *problem.Summary `json:"refusal"`  // of the last offer
	Unstored   *attest.Failure  `json:"unstored"` // a verified release that the disk would not take
	Clock      time.Time        `json:"clock"`    // the latest time seen, so that an ended exception stays ended

	Applied applied         `json:"applied"`
	Failure *attest.Failure `json:"failure"` // of the bundle that should replace it
	Proven  []bundle.Digest `json:"proven"`  // bundles that have run here, newest last
	// Timeline is what the installed policy gives the device, so that its exceptions end even if no later release installs.
	Timeline bundle.Timeline `json:"timeline"`

	Chain     chain           `json:"chain"`
	Outbox    []queued        `json:"outbox"`
	Unsent    []attest.Drift  `json:"unsent"`    // drift that no report has yet
	OpenDrift []attest.Drift  `json:"openDrift"` // drift that is not repaired yet
	Activity  attest.Activity `json:"activity"`
}

// applied is the bundle in force.
type applied struct {
	Bundle bundle.Digest `json:"bundle"`
	Policy int64         `json:"policy"`
}

// now is the time by which the device selects.
func (s *state) now() time.Time { return pull.Now(s.progress.Clock, s.manifest) }

// choose returns the bundle to run, and every bundle to hold. All is empty if the device has no release.
func (s *state) choose() (*bundle.Choice, []bundle.Digest, error) {
	if s.manifest == nil || !s.enrolment.joined() {
		return nil, nil, nil
	}
	selection, err := bundle.Select(s.manifest, s.enrolment.device(), s.now())
	pick := selection.Pick(s.progress.Advance, s.progress.Applied.Policy)
	return pick, selection.Needed(pick), err
}
