package evidence

import (
	"cmp"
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
	Bundles map[bundle.Digest]*bundle.Bundle
	// At is when the release is looked at, which decides the exceptions, blocks and grants that apply.
	At time.Time
	// Root is the fingerprint of the archive's trust root.
	Root bundle.Digest
}

// PolicyQuestion selects a release. With neither field it is the one in force at the end of the archive's period.
type PolicyQuestion struct {
	Release int64  // as it stood when it was published
	At      string // a date or time, as for a report
}

// ReadPolicy reads one release from an archive. It checks the roots, the release's signatures, the digest of
// every file and the seal, but not the devices' signatures. An empty pin takes any trust root.
func ReadPolicy(archive io.Reader, pin bundle.Digest, q PolicyQuestion) (*Policy, error) {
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
	if err := s.skipToEnd(); err != nil {
		return nil, err
	}
	if _, err := s.checkSeal(); err != nil {
		return nil, err
	}
	policy, err := s.selectRelease(q)
	if err != nil {
		return nil, err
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
