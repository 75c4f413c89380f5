package pull

import (
	"cmp"
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

// maxRootSteps bounds the key changes followed in one pull.
const maxRootSteps = 1024

// Holds is what a device has already verified.
type Holds struct {
	Root     []byte // the newest
	Floor    int64  // the highest release version ever accepted
	Manifest []byte // of that release, unless it was lost
	Bundles  []bundle.Digest
	Policy   int64     // the version of the installed policy
	Clock    time.Time // the device's time is known to be no earlier
	Head     bundle.Digest
	Tag      string
	Store    Store   // nil if the device keeps nothing
	Report   *Report // nil unless one goes with the poll
}

// Update is what one pull verified. After an error, only Tag, WantReport and Root are set.
type Update struct {
	Tag        string
	WantReport bool
	Root       *trust.Root // if it is newer; keep it even after an error

	Release    *trust.Release
	Bundles    []*bundle.Bundle // those that the device needs and lacked
	Advance    bool
	FreshUntil time.Time
	Receipt    *attest.Envelope // if the server has a new key
}

// Pull waits for an offer and verifies it. The update is nil if the server made no offer.
func (c *Client) Pull(ctx context.Context, holds Holds, wait time.Duration) (*Update, error) {
	var held struct{ Signed struct{ Version int64 } } // most polls need no more of the root
	if err := json.Unmarshal(holds.Root, &held); err != nil {
		return nil, err
	}
	offer, err := c.awaitOffer(ctx, holds, held.Signed.Version, wait)
	if offer == nil {
		return nil, err
	}
	root, err := trust.ParseRoot(holds.Root)
	if err != nil {
		return nil, err
	}
	update, err := c.Verify(ctx, root, holds, offer)
	if problem.Is(err, trust.CodeExpired) {
		err = cmp.Or(CheckClock(c.Client), err)
	} else if err == nil {
		update.Receipt = c.renewedReceipt(ctx, cmp.Or(update.Root, root))
	}
	return update, err
}

// CodeClock is the problem of a machine whose clock is far from the server's.
const CodeClock problem.Code = "wrong-clock"

// maxSkew is how far the clocks may differ before that is worth saying.
const maxSkew = 10 * time.Minute

// CheckClock compares this machine's clock with the server's at its last reply.
func CheckClock(c *transport.Client) error {
	if c.Skew().Abs() <= maxSkew {
		return nil
	}
	const layout = "2006-01-02 15:04 UTC"
	return problem.New(CodeClock, "correct whichever clock is wrong; policyd then recovers by itself",
		"this machine's clock says %s, and the server's says %s", time.Now().UTC().Format(layout), c.ServerTime().UTC().Format(layout))
}

func (c *Client) awaitOffer(ctx context.Context, holds Holds, root int64, wait time.Duration) (*wire.Offer, error) {
	if c.Static {
		return c.staticOffer(ctx, holds.Tag, root)
	}
	reply, err := c.Poll(ctx, holds, root, wait)
	if err != nil || len(reply) == 0 {
		return nil, err
	}
	offer, err := wire.DecodeOffer(reply)
	if err != nil {
		return nil, problem.New(bundle.CodeMalformed, "check the server, and any proxy before it", "cannot read the server's reply: %w", err)
	}
	return offer, nil
}

// Verify checks an offer, and fetches what the device needs and the offer does not bring.
func (c *Client) Verify(ctx context.Context, root *trust.Root, holds Holds, offer *wire.Offer) (*Update, error) {
	heldManifest := trust.ManifestFile(bundle.Sum(holds.Manifest))
	fetch := func(name string, limit int64) ([]byte, error) {
		if data, ok := offer.Files[name]; ok && int64(len(data)) <= limit {
			return data, nil
		}
		if name == heldManifest {
			return holds.Manifest, nil
		}
		if c.Static {
			return c.staticFile(ctx, name, limit)
		}
		return c.Do(ctx, transport.Request{Method: http.MethodGet, Target: wire.RepoPath + name, Limit: limit})
	}
	objects := &download{store: holds.Store, brought: offer.Files[wire.PackEntry], remote: func(d *download, wanted []bundle.Object) error {
		if c.Static {
			return c.staticObjects(ctx, d, wanted)
		}
		return RequestObjects(ctx, c.Client, d.have.Lacks(wanted), d.add)
	}}

	update := &Update{Tag: offer.Tag, WantReport: offer.WantReport}
	root, err := update.follow(root, offer.Root, fetch)
	if err != nil {
		return update, err
	}
	release, freshUntil, err := root.Current(fetch, time.Now())
	if err != nil {
		return update, err
	}
	return update, update.take(release, freshUntil, offer.Advance, holds, c.device, fetch, objects)
}

// follow verifies the roots after root, up to a version, and returns the newest.
func (u *Update) follow(root *trust.Root, newest int64, fetch trust.Fetch) (*trust.Root, error) {
	for last := min(newest, root.Version()+maxRootSteps); root.Version() < last; u.Root = root {
		raw, err := fetch(trust.RootFile(root.Version()+1), trust.MaxRootSize)
		if err != nil {
			return nil, err
		}
		if root, err = root.Next(raw); err != nil {
			return nil, err
		}
	}
	return root, nil
}

// take completes the update with a genuine release, if it is no step back, and the bundles that the device lacks.
func (u *Update) take(release *trust.Release, freshUntil time.Time, advance bool, holds Holds, device bundle.Device, fetch trust.Fetch, objects *download) error {
	if err := holds.admits(release); err != nil {
		return err
	}
	unusable := func(err error) error {
		return &bundle.Unusable{Err: err, Version: release.Manifest.Version, Directives: release.Manifest.Directives}
	}
	var bundles []*bundle.Bundle
	// A release that lacks the device's group is genuine all the same: the agent reports that.
	selection, _ := bundle.Select(release.Manifest, device, Now(holds.Clock, release.Manifest))
	for _, digest := range selection.Needed(selection.Pick(advance, holds.Policy)) {
		if slices.Contains(holds.Bundles, digest) {
			continue
		}
		raw, err := fetch(trust.BundleFile(digest), release.Sizes[digest])
		if err != nil {
			return unusable(err)
		}
		b, err := objects.load(digest, raw)
		if err != nil {
			return unusable(err)
		}
		bundles = append(bundles, b)
	}
	u.Release, u.Bundles, u.Advance, u.FreshUntil = release, bundles, advance, freshUntil
	return nil
}

// Now is the time by which a device selects. Setting its clock back does not turn this back.
func Now(known time.Time, manifest *bundle.Manifest) time.Time {
	return slices.MaxFunc([]time.Time{time.Now().Round(0), known, manifest.Created}, time.Time.Compare)
}

func (h Holds) admits(release *trust.Release) error {
	const remedy = "an admin runs policyctl recover, which numbers the release above what devices hold"
	switch version := release.Manifest.Version; {
	case version < h.Floor:
		return problem.New(trust.CodeOlder, remedy, "release %d is on offer, and is older than release %d, which this device has", version, h.Floor)
	case version == h.Floor && h.Manifest != nil && !slices.Equal(h.Manifest, release.Signed.Manifest):
		return problem.New(trust.CodeOlder, remedy, "the release %d on offer differs from the one that this device has", version)
	}
	return nil
}
