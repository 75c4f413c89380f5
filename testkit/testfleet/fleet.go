// Package testfleet scripts a fleet's past for tests and the demo: releases, receipts and attestations, back-dated and really signed.
package testfleet

import (
	"cmp"
	"context"
	"crypto/ecdsa"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/evidence"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/trust"
)

// TB is the part of testing.TB that a script needs, so that the demo can run one too.
type TB interface {
	Context() context.Context
	Helper()
	Fatal(args ...any)
}

// Fleet is a trust root, and what was signed under it.
type Fleet struct {
	Admin    publish.Signer // the root key and the publisher key
	Server   *ecdsa.PrivateKey
	Roots    trust.Chain
	Releases []*trust.Release
	Bundles  map[bundle.Digest]*bundle.Bundle
	// Published holds the releases that were published later than they were drafted.
	Published attest.Publications

	t TB
}

// Must returns a value, for steps that fail only if the test's setup is wrong.
func Must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// New starts a fleet. Keys that are nil are made.
func New(t TB, admin publish.Signer, server *ecdsa.PrivateKey) *Fleet {
	f := &Fleet{Admin: admin, Server: server, Bundles: map[bundle.Digest]*bundle.Bundle{}, Published: attest.Publications{}, t: t}
	if admin == nil {
		f.Admin, f.Server = Must(publish.NewSigner(Must(attest.NewKey()))), Must(attest.NewKey())
	}
	root, public := publish.NewFleet(false), Must(f.Admin.PublicKey())
	if err := errors.Join(root.Add(trust.RootKey, public, ""), root.Add(trust.PublisherKey, public, ""), root.Add(trust.ServerKey, f.Server.Public(), "")); err != nil {
		t.Fatal(err)
	}
	unsigned := Must(trust.ParseProposed(Must(root.Encode(1, time.Now()))))
	f.Roots = Must(f.Roots.Extend(Must(publish.Sign(unsigned.Meta, f.Admin))))
	return f
}

// Bundle builds a policy of hooks and settings, which differs with its label.
func (f *Fleet) Bundle(label string) bundle.Digest {
	index := bundle.Index{Targets: map[bundle.OS]bundle.Target{}}
	for _, system := range bundle.Systems() {
		index.Targets[system] = bundle.Target{
			Documents: bundle.Documents{
				client.CopilotHooks:    `{"version":1,"hooks":{"preToolUse":[{"type":"command","bash":"${POLICY_DIR}/check.sh"}]}}`,
				client.CopilotSettings: fmt.Sprintf(`{"model":%q}`, label),
			},
		}
	}
	b := Must(bundle.Build(index, []bundle.Source{{Path: "check.sh", Data: []byte("#!/bin/sh\n# " + label + "\n"), Executable: true}}))
	f.Bundles[b.Digest] = b
	return b.Digest
}

// Objects returns the objects of every bundle, compressed.
func (f *Fleet) Objects() map[bundle.Digest][]byte {
	objects := map[bundle.Digest][]byte{}
	for digest, content := range object.SetOf(f.Bundles) {
		objects[digest] = object.Compress(content)
	}
	return objects
}

// Release signs the next release, which gives everyone one bundle unless edit says otherwise.
func (f *Fleet) Release(at time.Time, message string, digest bundle.Digest, edit ...func(*bundle.Manifest)) {
	version := int64(len(f.Releases) + 1)
	m := &bundle.Manifest{
		Version: version, Created: at, Message: message,
		Current: bundle.Policy{Version: version, Groups: map[string]bundle.Group{bundle.DefaultGroup: {Timeline: bundle.Timeline{{Bundle: digest}}}}},
	}
	if version > 1 {
		m.Previous = f.Releases[version-2].Digest
	}
	for _, change := range edit {
		change(m)
	}
	m.SetLevel(f.Bundles)
	sizes := map[bundle.Digest]int64{}
	for digest, b := range f.Bundles {
		sizes[digest] = int64(len(b.Raw))
	}
	f.Releases = append(f.Releases, Must(f.Roots.Verify(Must(publish.Release(1, m, sizes, f.Admin)))))
}

// Except is an edit that gives one device another bundle, until the exception ends.
func Except(d *Device, digest bundle.Digest, e bundle.Exception) func(*bundle.Manifest) {
	return func(m *bundle.Manifest) {
		group := m.Current.Groups[bundle.DefaultGroup]
		timeline := append(bundle.Timeline{{Bundle: digest, Until: e.Until, Exceptions: []string{e.Name}}}, group.Timeline...)
		group.Special = append(group.Special, bundle.Override{Devices: []bundle.DeviceID{d.ID}, Timeline: timeline})
		m.Current.Groups[bundle.DefaultGroup], m.Current.Exceptions = group, append(m.Current.Exceptions, e)
	}
}

// Catalog returns the releases as a report takes them.
func (f *Fleet) Catalog() *report.Catalog {
	var releases []report.Release
	for _, r := range f.Releases {
		releases = append(releases, report.Release{Manifest: r.Manifest, Digest: r.Digest, Signers: r.Signers, Published: f.Published.Of(r.Manifest)})
	}
	return report.NewCatalog(releases, func(digest bundle.Digest) *bundle.Index { return &f.Bundles[digest].Index })
}

// Stream writes the evidence for an archive, as the server would.
func (f *Fleet) Stream(to io.Writer, period report.Period, devices ...*Device) {
	header := evidence.Header{AsOf: period.To, Period: period, Since: period.From, Thresholds: attest.DefaultThresholds(), Devices: len(devices)}
	w := Must(evidence.NewWriter(to, header, f.Roots.Raw()))
	for _, r := range f.Releases {
		f.Check(w.Release(r.Manifest.Version, f.Published.Of(r.Manifest), r.Signed))
	}
	objects := f.Objects()
	for _, b := range f.Bundles {
		f.Check(w.Bundle(b, func(digest bundle.Digest) ([]byte, error) { return objects[digest], nil }))
	}
	for _, d := range slices.SortedStableFunc(slices.Values(devices), func(a, b *Device) int { return cmp.Compare(a.ID, b.ID) }) {
		f.Check(w.Device(&d.History))
	}
	f.Check(w.End())
}

// Check ends the script if a step failed.
func (f *Fleet) Check(err error) {
	f.t.Helper()
	if err != nil {
		f.t.Fatal(err)
	}
}
