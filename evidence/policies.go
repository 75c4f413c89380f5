package evidence

import (
	"cmp"
	"context"
	"io"
	"slices"
	"time"

	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/times"
	"example.com/policyd/problem"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/trust"
)

// Policy is a release of an archive, with the content of every file.
type Policy struct {
	report.Release
	// Shown is the release's newest policy or, if it is staged and most devices ran the previous one, that.
	Shown *bundle.Policy
	// Rollout is what became of the release's staged policy, if it has one.
	Rollout *report.Rollout
	// Fleet is what all devices ran at the time asked about, and Selected what the question's device or group ran.
	Fleet, Selected report.Running
	Bundles         map[bundle.Digest]*bundle.Bundle
	// At is when the release is looked at, which decides the exceptions, blocks and grants that apply.
	At time.Time
	// Root is the fingerprint of the archive's trust root.
	Root bundle.Digest
}

// PolicyQuestion selects a release. With neither field it is the one in force at the end of the archive's period.
type PolicyQuestion struct {
	Release int64  // as it stood when it was published
	At      string // a date or time, as for a report
	// Device, or else Group, says whose attestations decide between the two policies of a staged release.
	Device bundle.DeviceID
	Group  string
}

// ReadPolicy verifies an archive, and reads one release from it. An empty pin takes any trust root.
func ReadPolicy(ctx context.Context, archive io.Reader, pin bundle.Digest, q PolicyQuestion) (*Policy, error) {
	kept := map[objectRecord][]byte{}
	s, err := openArchive(archive, kept)
	if err != nil {
		return nil, err
	}
	if pin != "" {
		if err := s.CheckPin(pin); err != nil {
			return nil, err
		}
	}
	selected := report.Running{}
	question := Question{When: When{At: cmp.Or(q.At, s.Header.Period.To.Format(time.RFC3339Nano))}, visit: func(d *report.Device) {
		if d.ID == q.Device || q.Device == "" && d.Group == q.Group {
			selected.Add(d)
		}
	}}
	if question.Format, err = report.ParseFormat("text"); err != nil {
		return nil, err
	}
	r, err := s.Verify(ctx, question)
	if err != nil {
		return nil, err
	}
	if err := r.Close(); err != nil {
		return nil, err
	}
	policy, err := s.selectRelease(q)
	if err != nil {
		return nil, err
	}
	policy.Shown, policy.Fleet, policy.Selected = policy.Manifest.Newest(), r.Fleet.Running, selected
	for _, change := range r.Changes {
		if change.Release == policy.Shown.Version && policy.Manifest.Rollout != nil {
			policy.Rollout = change.Rollout
		}
	}
	if q.Release == 0 {
		policy.Shown = policy.mostRun()
	}
	fetch := object.FetchEach(func(digest bundle.Digest) ([]byte, error) {
		if content, found := kept[objectRecord{indexKind, digest}]; found {
			return content, nil
		}
		return kept[objectRecord{fileKind, digest}], nil
	})
	policy.Bundles, policy.Root = map[bundle.Digest]*bundle.Bundle{}, s.Roots[0].Digest()
	for _, digest := range policy.Manifest.Bundles() {
		if policy.Bundles[digest], err = trust.LoadBundle(&s.cache, digest, kept[objectRecord{bundleKind, digest}], fetch); err != nil {
			return nil, altered("bundle %s: %v", digest.Short(), err)
		}
	}
	return policy, nil
}

// mostRun returns the one of the release's policies that more of the selected devices ran, or else more of the fleet.
func (p *Policy) mostRun() *bundle.Policy {
	newest, previous := p.Manifest.Newest(), &p.Manifest.Current
	lead := func(r report.Running) int { return r[newest.Version] - r[previous.Version] }
	if cmp.Or(lead(p.Selected), lead(p.Fleet)) > 0 {
		return newest
	}
	return previous
}

func (s *Stream) selectRelease(q PolicyQuestion) (*Policy, error) {
	period, err := s.Header.period(When{At: q.At})
	if err != nil {
		return nil, err
	}
	slices.SortFunc(s.releases, func(a, b report.Release) int { return cmp.Compare(b.Manifest.Version, a.Manifest.Version) })
	for _, release := range s.releases {
		published := times.Later(release.Published, release.Manifest.Created)
		switch {
		case q.Release == 0 && !published.After(period.To), q.Release == release.Manifest.Version && q.At != "":
			return &Policy{Release: release, At: period.To}, nil
		case q.Release == release.Manifest.Version:
			return &Policy{Release: release, At: published}, nil
		}
	}
	const remedy = "policyctl verify lists the archive's releases"
	if q.Release != 0 {
		return nil, problem.New(report.CodeOptions, remedy, "the archive has no release %d", q.Release)
	}
	return nil, problem.New(report.CodeOptions, remedy, "no release had been published by %s", period.To.Format(time.RFC3339))
}
