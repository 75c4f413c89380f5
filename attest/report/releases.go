package report

import (
	"cmp"
	"encoding/json"
	"slices"
	"sort"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

// Release is a manifest whose signatures have been checked.
type Release struct {
	Manifest  *bundle.Manifest
	Digest    bundle.Digest // of the manifest
	Signers   []string
	Published time.Time // by the server's clock; zero if not on record
}

// Catalog holds what admins have signed. It implements [attest.Releases].
type Catalog struct {
	releases  []Release          // by version
	manifests []*bundle.Manifest // of releases
	published attest.Publications
	index     func(bundle.Digest) *bundle.Index
}

// NewCatalog takes every release, and a function that finds a bundle's index or returns nil.
func NewCatalog(releases []Release, index func(bundle.Digest) *bundle.Index) *Catalog {
	byVersion := func(a, b Release) int { return cmp.Compare(a.Manifest.Version, b.Manifest.Version) }
	c := &Catalog{releases: slices.SortedFunc(slices.Values(releases), byVersion), published: attest.Publications{}, index: index}
	for _, r := range c.releases {
		c.manifests = append(c.manifests, r.Manifest)
		c.published[r.Manifest.Version] = r.Published
	}
	return c
}

// Manifest returns a release's manifest, or nil.
func (c *Catalog) Manifest(version int64) *bundle.Manifest {
	i, found := sort.Find(len(c.releases), func(i int) int { return cmp.Compare(version, c.releases[i].Manifest.Version) })
	if !found {
		return nil
	}
	return c.releases[i].Manifest
}

// before returns the releases that precede one, which may be nil.
func (c *Catalog) before(m *bundle.Manifest) []*bundle.Manifest {
	return c.manifests[:sort.Search(len(c.manifests), func(i int) bool { return m == nil || c.manifests[i].Version >= m.Version })]
}

// Index returns a bundle's index, or nil.
func (c *Catalog) Index(digest bundle.Digest) *bundle.Index { return c.index(digest) }

// inForce returns the highest release published by t, or nil.
func (c *Catalog) inForce(t time.Time) *bundle.Manifest {
	for _, r := range slices.Backward(c.releases) {
		if !c.published.Of(r.Manifest).After(t) {
			return r.Manifest
		}
	}
	return nil
}

// revokedAt returns when a release that revokes a device was first published, or zero.
func (c *Catalog) revokedAt(id bundle.DeviceID) (revoked time.Time) {
	for _, m := range slices.Backward(c.manifests) {
		if !m.Revokes(id) {
			break
		}
		revoked = c.published.Of(m)
	}
	return revoked
}

// turningPoints lists, in order, the times at which a verdict can change though the device does not.
func (c *Catalog) turningPoints(grace time.Duration) []time.Time {
	var turns []time.Time
	add := func(t time.Time) { turns = append(turns, t, t.Add(grace)) }
	for _, r := range c.releases {
		add(c.published.Of(r.Manifest))
		for _, d := range r.Manifest.Directives {
			add(d.Until)
		}
		if rollout := r.Manifest.Rollout; rollout != nil {
			add(rollout.Settles)
			for _, stage := range rollout.Stages {
				add(stage.NotBefore)
			}
		}
		for _, policy := range r.Manifest.Policies() {
			for _, group := range policy.Groups {
				spans := slices.Clone(group.Timeline)
				for _, override := range group.Special {
					spans = append(spans, override.Timeline...)
				}
				for _, span := range spans {
					add(span.Until)
				}
			}
		}
	}
	slices.SortFunc(turns, time.Time.Compare)
	return slices.CompactFunc(turns, time.Time.Equal)
}

// Change is one entry of the change history.
type Change struct {
	Release    int64              `json:"release"`
	Created    time.Time          `json:"created"`
	Published  time.Time          `json:"published"`
	Message    string             `json:"message,omitempty"`
	GitCommit  string             `json:"gitCommit,omitempty"`
	Signers    []string           `json:"signers"`
	Staged     bool               `json:"staged,omitempty"`
	Rollout    *Rollout           `json:"rollout,omitempty"`  // if it began one
	Restores   int64              `json:"restores,omitempty"` // the earlier release whose content this one brings back
	AfterGap   bool               `json:"afterGap,omitempty"` // the release that it names as the one before is not on record
	Exceptions []bundle.Exception `json:"exceptions,omitempty"`
	Directives bundle.Directives  `json:"directives,omitempty"` // the blocks and grants in force when it was signed
}

// changes lists the releases that were in force during a period. For an instant it lists all until then.
func (c *Catalog) changes(p Period) []Change {
	changes, first := []Change{}, c.inForce(p.From)
	firstWith, previous := map[bundle.Digest]int64{}, bundle.Digest("")
	for i, r := range c.releases {
		m := r.Manifest
		change := Change{
			Release: m.Version, Created: m.Created, Published: c.published.Of(m),
			Message: m.Message, GitCommit: m.GitCommit, Signers: r.Signers, Staged: m.Rollout != nil, Rollout: c.rolloutOf(m, p.To),
			AfterGap: m.Previous != "" && (i == 0 || m.Previous != c.releases[i-1].Digest), Exceptions: m.Newest().Exceptions,
			Directives: m.Directives.InForce(m.Created),
		}
		content := contentOf(m.Newest())
		if content != previous {
			change.Restores = firstWith[content]
		}
		firstWith[content], previous = cmp.Or(firstWith[content], m.Version), content
		if !change.Published.After(p.To) && (p.Instant() || first == nil || m.Version >= first.Version) {
			changes = append(changes, change)
		}
	}
	return changes
}

// contentOf identifies what a policy gives to whom, whatever its version.
func contentOf(policy *bundle.Policy) bundle.Digest {
	encoded, _ := json.Marshal([]any{policy.Groups, policy.Assignments, policy.Exceptions}) // they were decoded from JSON
	return bundle.Sum(encoded)
}
