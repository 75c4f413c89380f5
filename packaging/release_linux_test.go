package main

import (
	"debug/macho"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/google/go-cmp/cmp"
	"howett.net/plist"

	"example.com/policyd/daemon/service/definition"
	"example.com/policyd/problem"
	"example.com/policyd/testkit/testenv"
)

// everySystem leaves out the Arm builds that differ from these in the compiler's target alone.
var everySystem = []string{"linux/amd64", "windows/amd64", "darwin/amd64", "darwin/arm64"}

func agentRelease(t *testing.T, keys signing) string {
	testenv.Tool(t, "wixl")
	return build(t, release{Version: "1.0.0", targets: everySystem, parts: []string{agent}, signing: keys})
}

func TestRelease(t *testing.T) {
	dir := agentRelease(t, signing{})
	sums := host(t, dir).run("sha256sum --check --quiet SHA256SUMS; cat SHA256SUMS")
	contains(t, sums, "policyd-1.0.0-amd64.deb", "-amd64.rpm", "-amd64.msi", "policyd-1.0.0.pkg", "-admx.zip", ".cdx.json")

	t.Run("is reproducible", func(t *testing.T) {
		defer syscall.Umask(syscall.Umask(0o077))
		t.Setenv("TZ", "Asia/Tokyo")
		if diff := cmp.Diff(sums, host(t, agentRelease(t, signing{})).run("cat SHA256SUMS")); diff != "" {
			t.Error(diff)
		}
	})
	t.Run("SBOM", func(t *testing.T) { testSBOM(t, filepath.Join(dir, "policyd-1.0.0.cdx.json")) })
	t.Run("pkg", func(t *testing.T) { testPkg(t, filepath.Join(dir, "policyd-1.0.0.pkg")) })
}

func testSBOM(t *testing.T, path string) {
	data, err := os.ReadFile(path)
	testenv.Check(t, err)
	var bom sbom
	testenv.Check(t, json.Unmarshal(data, &bom))
	links := map[string]string{}
	for _, d := range bom.Dependencies {
		links[d.Ref] = strings.Join(d.DependsOn, " ")
		for _, ref := range d.DependsOn {
			if !slices.ContainsFunc(bom.Components, func(c component) bool { return c.Ref == ref }) {
				t.Errorf("%s is not a component", ref)
			}
		}
	}
	contains(t, links["policyd"], "pkg:golang/github.com/kardianos/service@v1.", "pkg:golang/stdlib@1.", "howett.net/plist")
	if strings.Contains(links["policy-guard"], "kardianos") {
		t.Errorf("the guard is said to link %s", links["policy-guard"])
	}
}

// unpack opens a pkg with readers that share no code with its writer.
func unpack(t *testing.T, pkg string) shell {
	testenv.Tool(t, "7z")
	testenv.Tool(t, "cpio")
	sh := host(t, t.TempDir())
	sh.run("7z x -txar " + pkg + "; zcat policyd.pkg/Payload | cpio -id; zcat policyd.pkg/Scripts | cpio -id")
	return sh
}

func testPkg(t *testing.T, pkg string) {
	sh := unpack(t, pkg)
	const want = `drwxr-xr-x 0 0 .
drwxr-xr-x 0 0 ./Library
drwxr-xr-x 0 0 ./Library/LaunchDaemons
-rw-r--r-- 0 0 ./Library/LaunchDaemons/com.example.policyd.plist
drwxr-xr-x 0 0 ./Library/PrivilegedHelperTools
drwxr-xr-x 0 0 ./Library/PrivilegedHelperTools/policyd
-rwxr-xr-x 0 0 ./Library/PrivilegedHelperTools/policyd/policy-guard
-rwxr-xr-x 0 0 ./Library/PrivilegedHelperTools/policyd/policyd
-rwxr-xr-x 0 0 ./Library/PrivilegedHelperTools/policyd/uninstall-policyd
drwxr-xr-x 0 0 ./private
drwxr-xr-x 0 0 ./private/etc
drwxr-xr-x 0 0 ./private/etc/paths.d
-rw-r--r-- 0 0 ./private/etc/paths.d/policyd`
	if diff := cmp.Diff(want, sh.run(`zcat policyd.pkg/Payload | cpio -itvn --quiet | awk '{print $1, $3, $4, $NF}'`)); diff != "" {
		t.Error(diff)
	}
	sh.says("cat policyd.pkg/PackageInfo Distribution", `identifier="com.example.policyd"`, `version="1.0.0"`, `auth="root"`, "<postinstall", "arm64,x86_64")
	sh.run("test -x postinstall; sh -n postinstall; sh -n ." + definition.MacFolder + "/uninstall-policyd")

	var job struct {
		Label                string
		ProgramArguments     []string
		RunAtLoad, KeepAlive bool
	}
	_, err := plist.Unmarshal([]byte(sh.run("cat ."+definition.LaunchdPlist("com.example.policyd"))), &job)
	if testenv.Check(t, err); job.Label != "com.example.policyd" || !job.RunAtLoad || !job.KeepAlive || job.ProgramArguments[1] != "run" {
		t.Errorf("launchd would get %+v", job)
	}
	program, err := macho.OpenFat(filepath.Join(sh.dir, job.ProgramArguments[0]))
	testenv.Check(t, err)
	defer program.Close()
	if len(program.Arches) != 2 || program.Arches[0].Cpu != macho.CpuAmd64 || program.Arches[1].Cpu != macho.CpuArm64 || program.Arches[1].Offset%(16<<10) != 0 {
		t.Errorf("policyd is not universal: %+v", program.Arches)
	}
}

func TestBadRequestsBuildNothing(t *testing.T) {
	used := t.TempDir()
	testenv.Check(t, os.WriteFile(filepath.Join(used, "old.deb"), nil, 0o644))
	for _, r := range []release{
		{Version: "1.2"}, {Version: "1.2.3-rc1"}, {Version: "256.0.0"}, {Version: "1.02.3"}, {Version: "1.0.0", out: used},
		{Version: "1.0.0", targets: []string{"linux/386"}}, {Version: "1.0.0", parts: []string{"client"}}, {Version: "1.0.0", vendor: "example.org"},
		{Version: "1.0.0", targets: []string{"darwin/arm64"}},
	} {
		if r.progress = io.Discard; r.out == "" {
			r.out = t.TempDir()
		}
		if err := r.build(t.Context()); !problem.Is(err, "usage") {
			t.Errorf("%+v: got %v", r, err)
		}
	}
}

func TestGoInstallFromAClone(t *testing.T) {
	testenv.Tool(t, "git")
	programs := testenv.PublicDir(t)
	host(t, t.TempDir()).run("git clone --quiet 'file://" + testenv.ModuleDir(t) + "' clone; cd clone\n" +
		"GOBIN=" + programs + " CGO_ENABLED=0 go install -trimpath ./cmd/...; cd ..; rm -rf clone")
	sh := startFleet(t, programs)
	sh.run("policyd --root machine join --token-file join.txt; policyd --root machine sync; ls machine" + hookFiles)
	sh.await("policyctl status | grep -w compliant")
}
