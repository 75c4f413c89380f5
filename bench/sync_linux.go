package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"example.com/policyd/internal/rig"
	"example.com/policyd/internal/testenv"
)

func init() {
	add("sync", "CPU for one `policyd sync`, children included", func(r *run) {
		testenv.Root(r)
		r.compareSyncs(small, 15)
		r.compareSyncs(smallGuarded, 15)
		r.compareSyncs(large, 5)
	})
}

// deliverer is a way to keep files on machines.
type deliverer struct {
	name       string
	publish    func(files map[string]string)
	newMachine func() machine
}

type machine struct {
	sync func() *exec.Cmd
	dir  func() string // that holds the files
}

// compareSyncs takes as many machines of each kind as there are rounds through the same story.
func (r *run) compareSyncs(w workload, rounds int) {
	cert, key := r.certificate()
	all := []deliverer{r.byPolicyd(w, cert, key), r.byScript(cert, key), r.byCFEngine()}
	machines := map[string][]machine{}
	var files map[string]string
	publish := func(version int) {
		files = w.files(version)
		for _, d := range all {
			d.publish(files)
		}
	}
	step := func(what string, target float64, before func(machine)) {
		spent := map[string]costs{}
		for round := range rounds {
			for _, d := range all {
				m := machines[d.name][round]
				before(m)
				flush()
				cost, _ := r.measure(m.sync())
				spent[d.name] = append(spent[d.name], cost)
				r.expectFiles(m.dir(), files)
			}
		}
		peers := map[string]time.Duration{}
		for _, d := range all[1:] {
			peers[d.name] = spent[d.name].median().cpu
		}
		besideBest(w.name+": "+what, spent[all[0].name].median().cpu, peers, target)
	}

	publish(1)
	for _, d := range all {
		for range rounds {
			machines[d.name] = append(machines[d.name], d.newMachine())
		}
	}
	step("first install, with the guard program", 0.5, func(machine) {})
	if !w.guarded { // smoke tests run only on an install
		step("nothing changed", map[workload]float64{small: 1.0 / 3, large: 0.5}[w], func(machine) {})
		step("one file drifted", 0, func(m machine) { r.tamper(filepath.Join(m.dir(), "f0007.txt")) })
	}
	publish(2)
	step("a release that changes every file", 0.5, func(machine) {})
}

func (r *run) byPolicyd(w workload, cert, key string) deliverer {
	company := &rig.Company{Admin: rig.NewAdmin(r), Server: rig.StartServer(r, "", "--tls-cert", cert, "--tls-key", key)}
	company.Ctl("login", company.Server.URL, "--token-file", company.Server.TokenFile(), "--ca-file", cert).OK()
	return deliverer{
		name:    "policyd",
		publish: func(files map[string]string) { company.Push(w.policy(files), "--now").OK() },
		newMachine: func() machine {
			device := r.joinOverTLS(company.JoinToken(), cert)
			return machine{func() *exec.Cmd { return r.policyd(device, "sync") }, func() string { return scriptsOf(device) }}
		},
	}
}

// fetchScript is what a careful admin would give an MDM to run. It syncs nothing to disk.
const fetchScript = `set -eu
url=$1 ca=$2 public=$3 target=$4
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
curl -fsS --noproxy '*' --cacert "$ca" -o release "$url/release" -o signature "$url/signature"
openssl dgst -sha256 -verify "$public" -signature signature release
tar -xzf release
install -C -o root -g root -m 644 -t "$target" files/*
`

func (r *run) byScript(cert, key string) deliverer {
	testenv.Tool(r, "curl")
	site := r.TempDir()
	url := r.serveTLS(cert, key, http.FileServer(http.Dir(site)))
	private, public := r.signingKey()
	return deliverer{
		name: "script",
		publish: func(files map[string]string) {
			rig.WriteFiles(r, filepath.Join(site, "files"), files)
			release := filepath.Join(site, "release")
			r.measure(r.tool("tar", "-czf", release, "-C", site, "files"))
			r.measure(r.tool("openssl", "dgst", "-sha256", "-sign", private, "-out", filepath.Join(site, "signature"), release))
		},
		newMachine: func() machine {
			target := r.TempDir()
			return machine{
				func() *exec.Cmd { return r.tool("sh", "-c", fetchScript, "fetch", url, cert, public, target) },
				func() string { return target },
			}
		},
	}
}

// copyPromise is CFEngine's best case: no standard library, a local source, and no signature.
const copyPromise = `body common control { bundlesequence => { "policy" }; }
bundle agent policy { files: "%s/." create => "true", copy_from => source, depth_search => all, perms => readable; }
body copy_from source { source => "%s"; compare => "digest"; purge => "true"; copy_backup => "false"; }
body depth_search all { depth => "inf"; }
body perms readable { owners => { "root" }; groups => { "root" }; mode => "644"; rxdirs => "true"; }
`

func (r *run) byCFEngine() deliverer {
	source := r.TempDir()
	return deliverer{
		name:    "CFEngine",
		publish: func(files map[string]string) { rig.WriteFiles(r, source, files) },
		newMachine: func() machine {
			work, target := r.TempDir(), r.TempDir()
			rig.WriteFiles(r, work, map[string]string{"inputs/promises.cf": fmt.Sprintf(copyPromise, target, source)})
			r.check(os.Symlink(filepath.Dir(testenv.Tool(r, "cf-promises")), filepath.Join(work, "bin")))
			agent := func() *exec.Cmd {
				cmd := r.tool("cf-agent", "--no-lock", "--workdir", work)
				cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET} // it would look up its host's name
				return cmd
			}
			r.measure(agent()) // validates the promises, once
			r.check(os.RemoveAll(target))
			return machine{agent, func() string { return target }}
		},
	}
}
