//go:build linux

package main

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"

	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

func init() {
	add("sync", "CPU for one `policyd sync`, children included", compareSyncs)
}

func compareSyncs(r *run) {
	testenv.Root(r)
	for _, size := range []struct {
		workload
		rounds int
	}{{small, 15}, {smallGuarded, 9}, {large, 5}} {
		c := r.newContest(size.workload, size.rounds)
		c.install()
		c.step("nothing changed", 0.5, nil)
		c.step("one file drifted", 0, func(m machine) { r.tamper(filepath.Join(m.dir(), "f0007.txt")) })
		c.publish(2)
		c.step("a release that changes every file", 0, nil)
	}
	for _, program := range []string{"policyd", "policy-guard"} {
		var starts costs
		for range 31 {
			spent, _ := r.measure(rig.Command(r, nil, program, "--version"))
			starts = append(starts, spent)
		}
		figure("starting "+program+", to print its version", starts.median().cpu)
	}
}

// deliverer is a way to keep files on machines.
type deliverer struct {
	name       string
	publish    func(files map[string]string)
	newMachine func() machine

	files    map[string]string // as last published
	machines []machine
}

type machine struct {
	sync func() *exec.Cmd
	dir  func() string // that holds the files
}

// contest takes policyd and its peers through the same story. Each has a machine for every round.
type contest struct {
	*run
	workload workload
	rounds   int
	all      []*deliverer // policyd first
}

func (r *run) newContest(w workload, rounds int) *contest {
	cert, key := r.certificate()
	return &contest{r, w, rounds, []*deliverer{r.byPolicyd(w, cert, key), r.byScript(cert, key), r.byCFEngine()}}
}

// publish gives everyone a version of the files.
func (c *contest) publish(version int) {
	for _, d := range c.all {
		d.files = c.workload.files(version)
		d.publish(d.files)
	}
}

func (c *contest) install() {
	c.publish(1)
	for _, d := range c.all {
		for range c.rounds {
			d.machines = append(d.machines, d.newMachine())
		}
	}
	c.step("first install", 0, nil)
}

// step syncs every machine once, after doing something to it unless before is nil.
func (c *contest) step(what string, target float64, before func(machine)) {
	spent := make([]costs, len(c.all))
	for round := range c.rounds {
		for i, d := range c.all {
			m := d.machines[round]
			if before != nil {
				before(m)
			}
			flush()
			cost, _ := c.measure(m.sync())
			spent[i] = append(spent[i], cost)
			c.expectFiles(m.dir(), d.files)
		}
	}
	peers := map[string]time.Duration{c.all[1].name: spent[1].median().cpu, c.all[2].name: spent[2].median().cpu}
	besideBest(c.workload.name+": "+what, spent[0].median().cpu, peers, target)
}

func (r *run) companyOverTLS(cert, key string) *rig.Company {
	company := &rig.Company{Admin: rig.NewAdmin(r), Server: rig.StartServer(r, "", "--tls-cert", cert, "--tls-key", key)}
	company.Ctl("login", company.Server.URL, "--token-file", company.Server.TokenFile(), "--ca-file", cert).OK()
	return company
}

func (r *run) byPolicyd(w workload, cert, key string) *deliverer {
	company := r.companyOverTLS(cert, key)
	return &deliverer{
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

func (r *run) byScript(cert, key string) *deliverer {
	testenv.Tool(r, "curl")
	site := r.TempDir()
	url := r.serveTLS(cert, key, http.FileServer(http.Dir(site)))
	private, public := r.signingKey()
	return &deliverer{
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

func (r *run) byCFEngine() *deliverer {
	source := r.TempDir()
	return &deliverer{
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
