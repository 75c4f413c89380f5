package trust

import (
	"bytes"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/admin"
	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/object"
	"example.com/policyd/sync/publish"
	"example.com/policyd/sync/pull"
	"example.com/policyd/sync/transport"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// front stands before a company's server. It passes requests on, unless a test has it answer them itself.
type front struct {
	*httptest.Server
	override atomic.Pointer[http.HandlerFunc]
	polls    atomic.Int64
}

func newFront(t *testing.T, company *rig.Company) *front {
	f, proxy := new(front), httputil.NewSingleHostReverseProxy(must(url.Parse(company.Server.URL)))
	proxy.ErrorHandler = func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) }
	f.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		bufferBody(r)
		if r.URL.Path == wire.PollPath {
			f.polls.Add(1)
		}
		if override := *f.override.Load(); override != nil && r.URL.Path != wire.AttestPath && r.URL.Path != "/healthz" {
			w.Header().Set(wire.TimeHeader, strconv.FormatInt(time.Now().UnixMilli(), 10))
			override(w, r)
		} else {
			proxy.ServeHTTP(w, r)
		}
	}))
	f.override.Store(new(http.HandlerFunc))
	t.Cleanup(f.Close)
	return f
}

// bufferBody reads a request to its end. Only then does a server notice a caller hanging up,
// and only then is a proxy sure not to cut off a reply that starts while it still reads the request.
func bufferBody(r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	r.Body = io.NopCloser(bytes.NewReader(body))
}

// answer replaces the server, or with nil brings it back. Held polls end.
func (f *front) answer(override http.HandlerFunc) {
	f.override.Store(&override)
	f.CloseClientConnections()
}

type files = map[string][]byte

// offering answers polls with some files, and has no others.
func offering(root int64, content ...files) http.HandlerFunc {
	offer := &wire.Offer{Tag: "made up", Root: root, Advance: true, Files: files{}}
	for _, more := range content {
		maps.Copy(offer.Files, more)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != wire.PollPath {
			http.Error(w, `{"code":"not-found","cause":"the repository has no such file"}`, http.StatusNotFound)
			return
		}
		_ = offer.Encode(w)
	}
}

// forger holds all that the server does: its key, and every release.
type forger struct {
	key      publish.Signer
	roots    trust.Chain
	releases map[int64]*trust.Release
	bundles  files
}

func newForger(t *testing.T, company *rig.Company) *forger {
	data := must(store.Open(t.Context(), backup(t, company)))
	defer data.Close()
	repo := must(must(admin.Login{Server: company.Server.URL, Token: company.Server.Token()}.Connect(admin.Home(t.TempDir()))).Repository(t.Context()))
	f := &forger{must(publish.NewSigner(must(data.ServerKeys(t.Context()))[0])), repo.Roots, map[int64]*trust.Release{}, files{}}
	loaded := map[bundle.Digest]*bundle.Bundle{}
	for version := int64(1); version <= repo.Server.Release; version++ {
		f.releases[version] = must(repo.Release(t.Context(), version))
		for digest := range f.releases[version].Sizes {
			loaded[digest] = must(data.OpenBundle(t.Context(), digest))
			testenv.Check(t, loaded[digest].Load(data.Fetch(t.Context())))
			f.bundles[trust.BundleFile(digest)] = loaded[digest].Raw
		}
	}
	f.bundles[wire.PackEntry] = object.SetOf(loaded).Pack()
	return f
}

// vouch signs a timestamp for a release, as at some time.
func (f *forger) vouch(release *trust.Release, at time.Time) files {
	all := publish.Files(release, must(publish.SignOnline(release, 0, at, publish.OnlineLifetime, f.key)))
	maps.Copy(all, f.bundles)
	return all
}

// signedBy returns a release as another key would have signed it.
func (f *forger) signedBy(key publish.Signer, like *trust.Release, version int64) *trust.Release {
	manifest := *like.Manifest
	manifest.Version = version
	signed := must(publish.Release(1, &manifest, like.Sizes, key))
	return &trust.Release{Signed: signed, Manifest: &manifest, Digest: bundle.Sum(signed.Manifest)}
}

// online signs a timestamp and snapshot after editing them.
func (f *forger) online(edit func(*metadata.TimestampType, *metadata.SnapshotType)) files {
	expires := time.Now().Add(time.Hour).UTC().Truncate(time.Second)
	timestamp, snapshot := metadata.Timestamp(expires), metadata.Snapshot(expires)
	edit(&timestamp.Signed, &snapshot.Signed)
	return files{trust.TimestampFile: must(publish.Sign(timestamp, f.key)), "1.snapshot.json": must(publish.Sign(snapshot, f.key))}
}

func bundleOf(release *trust.Release, group string) string {
	return trust.BundleFile(release.Manifest.Current.Groups[group].Timeline[0].Bundle)
}

func endless(w http.ResponseWriter, _ *http.Request) {
	for chunk := make([]byte, 64<<10); ; {
		if _, err := w.Write(chunk); err != nil {
			return
		}
	}
}

type badReply struct {
	name  string
	reply http.HandlerFunc
	code  problem.Code
	cause string
}

// badReplies is for a device that runs release 2 of 3.
func (f *forger) badReplies() []badReply {
	now, monthAgo, next := time.Now(), time.Now().AddDate(0, -1, 0), f.releases[3]
	good, own := f.vouch(next, now), bundleOf(next, bundle.DefaultGroup)
	stranger := must(publish.NewSigner(must(attest.NewKey())))
	takeover := publish.After(f.roots.Latest())
	_ = takeover.Add(trust.RootKey, must(f.key.PublicKey()), "")
	ownRoot := must(publish.Sign(must(metadata.Root().FromBytes(must(takeover.Encode(3, now)))), f.key))
	var altered []byte
	_ = object.ReadPack(bytes.NewReader(good[wire.PackEntry]), func(digest bundle.Digest, compressed []byte) error {
		content := bytes.ReplaceAll(must(object.Decompress(digest, compressed)), []byte("third"), []byte("THIRD"))
		altered = object.Append(altered, digest, object.Compress(content))
		return nil
	})
	withoutBundle := maps.Clone(good)
	delete(withoutBundle, own)
	online := func(edit func(*metadata.TimestampType, *metadata.SnapshotType)) http.HandlerFunc {
		return offering(1, good, f.online(edit))
	}
	const untrusted = trust.CodeUntrusted
	return []badReply{
		{"a release by the server's key", offering(1, f.vouch(f.signedBy(f.key, next, 9), now)), untrusted, "release 9 is not signed by enough"},
		{"a root by the server's key", offering(2, good, files{trust.RootFile(2): ownRoot}), untrusted, "2.root.json is not signed by enough"},
		{"a timestamp by a stranger", offering(1, (&forger{key: stranger}).vouch(next, now)), untrusted, "timestamp is not signed by enough"},
		{"an altered bundle", offering(1, good, files{own: bytes.Replace(good[own], []byte("policy"), []byte("POLICY"), 1)}), untrusted, "not the one that was signed"},
		{"altered files", offering(1, good, files{wire.PackEntry: altered}), untrusted, "not the one that was signed"},
		{"an older release", offering(1, f.vouch(f.releases[1], now)), trust.CodeOlder, "older than release 2"},
		{"a frozen timestamp", offering(1, f.vouch(f.releases[2], monthAgo)), trust.CodeExpired, "expired"},
		{"a clock that is far ahead", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set(wire.TimeHeader, strconv.FormatInt(monthAgo.UnixMilli(), 10))
			offering(1, f.vouch(next, monthAgo))(w, r)
		}, pull.CodeClock, "this machine's clock says"},
		{"the targets of another release", offering(1, good, files{"3.targets.json": f.releases[1].Signed.Targets}), untrusted, "release 3 is not valid"},
		{"the manifest of another release", offering(1, good, files{trust.ManifestFile(next.Digest): f.releases[1].Signed.Manifest}), untrusted, "manifest of release 3"},
		{"another group's bundle", offering(1, good, files{own: good[bundleOf(next, "lax")]}), untrusted, "not the one that was signed"},
		{"only another group's bundle", offering(1, withoutBundle), wire.CodeNotFound, "no such file"},
		{"an oversized reply", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Length", "99999999999")
			endless(w, r)
		}, transport.CodeOversized, "longer than"},
		{"an endless reply", endless, transport.CodeOversized, "longer than"},
		{"an endless bundle", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == wire.PollPath {
				offering(1, withoutBundle)(w, r)
			} else {
				endless(w, r)
			}
		}, transport.CodeOversized, "longer than"},
		{"no archive", func(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "{}") }, bundle.CodeMalformed, "cannot read"},
		{"a timestamp with no snapshot", online(func(t *metadata.TimestampType, _ *metadata.SnapshotType) { clear(t.Meta) }), untrusted, "timestamp is incomplete"},
		{"a timestamp with a null snapshot", online(func(t *metadata.TimestampType, _ *metadata.SnapshotType) { t.Meta[trust.SnapshotMeta] = nil }), untrusted, "timestamp is"},
		{"a snapshot with no targets", online(func(_ *metadata.TimestampType, s *metadata.SnapshotType) { clear(s.Meta) }), untrusted, "snapshot is incomplete"},
		{"a snapshot of another version", online(func(_ *metadata.TimestampType, s *metadata.SnapshotType) { s.Version = -1 }), untrusted, "snapshot is not valid"},
		{"a captive portal", captivePortal, transport.CodeIntercepted, "something other than"},
	}
}

func captivePortal(w http.ResponseWriter, _ *http.Request) {
	w.Header().Del(wire.TimeHeader)
	_, _ = io.WriteString(w, "<html>Accept the terms to go online</html>")
}

func expectProblem(t *testing.T, device *rig.Device, code problem.Code) {
	t.Helper()
	if status := device.Status(); !status.Protected || len(status.Problems) == 0 || status.Problems[0].Code != code || status.Problems[0].Remedy == "" && code != wire.CodeNotFound {
		t.Errorf("want a protected machine with problem %s, got %v and %+v", code, status.Protected, status.Problems)
	}
}

func TestAServerWithTheOnlineKeysChangesNothing(t *testing.T) {
	t.Parallel()
	company := rig.New(t)
	rig.WriteFiles(t, company.Policy, map[string]string{"groups/lax/managed-settings.json": `{"model": "lax"}`})
	company.Push(rig.Settings("first")).OK()
	company.Push(rig.Settings("other")).OK()
	f := newFront(t, company)
	device, running := company.Join("--url", f.URL), company.Join("--url", f.URL)
	expectModel(t, device, "other")
	service := running.Start()
	running.AwaitRelease(2)
	before, beforeRunning := installed(t, device), installed(t, running)
	f.answer(captivePortal)
	company.Push(rig.Settings("third")).OK()

	for _, bad := range newForger(t, company).badReplies() {
		t.Log(bad.name)
		f.answer(bad.reply)
		device.Policyd("sync").Expect(2, bad.cause)
		expectProblem(t, device, bad.code)
		if !maps.Equal(installed(t, device), before) || !maps.Equal(installed(t, running), beforeRunning) {
			t.Fatal("installed files changed")
		}
	}
	f.answer(nil)
	expectModel(t, device, "third")
	running.AwaitRelease(3)
	if problems := device.Status().Problems; len(problems) > 0 || !service.Running() || strings.Contains(service.Log(), "panic") {
		t.Errorf("problems %v, and the service said:\n%s", problems, service.Log())
	}
}

func TestExpiryBlocksOnlyNewPolicy(t *testing.T) {
	t.Parallel()
	company, _ := started(t)
	f, keys := newFront(t, company), newForger(t, company)
	device := company.Join("--url", f.URL)
	expectModel(t, device, "first")
	f.answer(offering(1, keys.vouch(keys.releases[1], time.Now().AddDate(0, -1, 0))))
	device.Start()
	awaitProblem(t, device, "expired")
	rig.Eventually(t, "the server to hear of it", func() bool { return company.Status().Stale == 1 })
	device.Policyd("doctor").Expect(1, "expired", "policyctl renew")
	testenv.Check(t, os.Remove(device.SettingsFile))
	device.AwaitRelease(1)

	f.answer(nil)
	company.Ctl("renew", "--yes").OK()
	rig.Eventually(t, "the device to recover", func() bool { return device.Status().Newest == 2 && company.Status().Stale == 0 })
}

func TestARetiredKeyStaysRetiredWhateverIsLost(t *testing.T) {
	t.Parallel()
	company, _ := started(t)
	f, old := newFront(t, company), newForger(t, company)
	device := company.Join("--url", f.URL)
	thief := &rig.Company{Admin: copyOf(t, company.Admin), Server: rig.StartServer(t, "")}
	server(t, "restore", backup(t, company), "--data", thief.Server.Data).OK()
	thief.Server.Restart()
	rig.WriteFiles(t, thief.Server.Data, map[string]string{"admin.token": company.Server.Token()})
	thief.Ctl("login", thief.Server.URL, "--token-file", company.Server.TokenFile()).OK()
	for _, model := range []string{"a", "b", "c"} {
		thief.Push(rig.Settings(model)).OK()
	}
	stolen := newForger(t, thief)

	company.Ctl("keys", "rotate", "publisher", "--yes").OK()
	expectModel(t, device, "first")
	f.answer(offering(1, old.vouch(stolen.releases[4], time.Now()), stolen.bundles))
	for _, name := range []string{"progress.json", "release.json", "enrolment.json", "enrolment.copy.json"} {
		rig.WriteFiles(t, device.StateDir, map[string]string{name: "damaged"})
		device.Policyd("sync").Expect(2, "release 4 is not signed by enough")
		expectInstalled(t, device, "first")
	}
	f.answer(nil)
	expectModel(t, device, "first")
}

func TestAnAnswerThatIsNeverHeldMakesNoHotLoop(t *testing.T) {
	t.Parallel()
	for _, status := range []int{http.StatusNoContent, http.StatusNotModified} {
		t.Run(strconv.Itoa(status), func(t *testing.T) {
			t.Parallel()
			company, _ := started(t)
			f := newFront(t, company)
			device := company.Join("--url", f.URL)
			expectModel(t, device, "first")
			f.answer(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(status) })
			start := time.Now()
			device.Start()
			rig.Eventually(t, "some polls", func() bool { return f.polls.Load() >= 5 })
			if took := time.Since(start); took < time.Second {
				t.Errorf("five polls in %s", took)
			}
			f.answer(nil)
			company.Push(rig.Settings("second")).OK()
			device.AwaitRelease(2)
			company.Push(rig.Settings("third")).OK()
			device.AwaitRelease(3)
		})
	}
}

func TestAnExpiredRootStopsNothingAndItsSuccessorIsTaken(t *testing.T) {
	t.Parallel()
	company, _ := started(t)
	f := newFront(t, company)
	device := company.Join("--url", f.URL)
	expectModel(t, device, "first")
	company.Push(rig.Settings("second")).OK()
	keys, own := newForger(t, company), must(admin.Home(company.Home).Keys())
	rootKey := must(own[slices.IndexFunc(own, func(k admin.Key) bool { return k.Role == trust.RootKey })].Unseal(func(bool) ([]byte, error) { return []byte(rig.Passphrase), nil }))
	offerRootOf := func(at time.Time) {
		unsigned := must(trust.ParseProposed(must(publish.After(keys.roots.Latest()).Encode(2, at))))
		keys.roots = must(keys.roots.Extend(must(publish.Sign(unsigned.Meta, rootKey))))
		root := keys.roots.Latest()
		f.answer(offering(root.Version(), keys.vouch(keys.releases[2], time.Now()), files{trust.RootFile(root.Version()): root.Raw}))
	}

	offerRootOf(time.Now().Add(-publish.RootLifetime - time.Hour))
	device.Policyd("sync").Expect(2, "root.json is expired", "policyctl renew")
	testenv.Check(t, os.Remove(device.SettingsFile))
	device.Start()
	device.AwaitRelease(1)
	offerRootOf(time.Now())
	device.AwaitRelease(2)
}
