//go:build linux

package main

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"sync/atomic"

	"example.com/policyd/bundle"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testfleet"
)

// opa is an Open Policy Agent that long-polls for a signed bundle, and keeps it on disk.
type opa struct {
	*rig.Process
	stored     string // where it keeps the bundle
	signingKey string
	latest     atomic.Pointer[opaRelease]
}

type opaRelease struct {
	archive  string
	replaced chan struct{}
}

const opaConfig = `services: {main: {url: %q, tls: {ca_cert: %q}}}
keys: {default: {algorithm: ES256, key: %q}}
persistence_directory: %q
bundles: {policy: {service: main, persist: true, signing: {keyid: default}, polling: {long_polling_timeout_seconds: 300}}}
`

func (r *run) startOPA(cert, key string, files map[string]string) *opa {
	dir := r.TempDir()
	private, public := r.signingKey()
	o := &opa{stored: filepath.Join(dir, "bundles", "policy", "bundle.tar.gz"), signingKey: private}
	o.publish(r, files)
	rig.WriteFiles(r, dir, map[string]string{"config.yaml": fmt.Sprintf(opaConfig, r.serveTLS(cert, key, o), cert, rig.ReadFile(r, public), dir)})
	o.Process = rig.Start(r, r.tool("opa", "run", "--server", "--addr", "127.0.0.1:0", "--skip-version-check", "--config-file", filepath.Join(dir, "config.yaml")))
	o.await(r, 1)
	return o
}

// publish signs a bundle that has one rule, and each file as a data document.
func (o *opa) publish(r *run, files map[string]string) {
	source, archive := r.TempDir(), filepath.Join(r.TempDir(), "bundle.tar.gz")
	content := map[string]string{"hook.rego": denyInRego}
	for name, text := range files {
		content[name+"/data.json"] = string(testfleet.Must(json.Marshal(map[string]string{"text": text})))
	}
	rig.WriteFiles(r, source, content)
	build := r.tool("opa", "build", "--bundle", ".", "--signing-alg", "ES256", "--signing-key", o.signingKey, "--output", archive)
	build.Dir = source
	r.measure(build)
	if old := o.latest.Swap(&opaRelease{rig.ReadFile(r, archive), make(chan struct{})}); old != nil {
		close(old.replaced)
	}
}

// await waits until OPA has activated so many bundles, and checks that it has stored the latest.
func (o *opa) await(r *run, count int) {
	rig.Eventually(r, "OPA to activate its bundle", func() bool {
		return strings.Count(o.Log(), "activated successfully") >= count || !o.Running()
	})
	if rig.ReadFile(r, o.stored) != o.latest.Load().archive {
		r.Fatal("OPA did not store its bundle")
	}
}

func (release *opaRelease) tag() string { return string(bundle.Sum([]byte(release.archive))) }

// ServeHTTP is OPA's bundle server.
func (o *opa) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if held := o.latest.Load(); r.Header.Get("If-None-Match") == held.tag() {
		select {
		case <-held.replaced:
		case <-r.Context().Done():
			return
		}
	}
	release := o.latest.Load()
	w.Header().Set("Content-Type", "application/vnd.openpolicyagent.bundles")
	w.Header().Set("ETag", release.tag())
	fmt.Fprint(w, release.archive)
}

// denyInRego stands in for OPA's policy.
const denyInRego = "package hook\ndefault deny := false\ndeny if regex.match(`\\bsudo\\b|\\bmkfs`, input.command)\n"
