//go:build linux

package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"time"

	"example.com/policyd/guard/account"
	"example.com/policyd/server/api"
	"example.com/policyd/testkit/rig"
)

// workday runs every command once, in a company of one size.
type workday struct {
	*run
	*rig.Company
	scale   int
	scratch string
	names   []string
	spent   map[string]costs
}

// companyWithReleases returns a company whose server is stopped.
func (r *run) companyWithReleases(count int) *rig.Company {
	c := rig.New(r)
	for i := range count {
		c.Push(rig.Settings(fmt.Sprint("model-", i))).OK()
	}
	c.Server.Stop()
	return c
}

// newWorkday starts a copy of a company. It adds each command's cost to spent.
func (r *run) newWorkday(past *rig.Company, scale int, spent map[string]costs) *workday {
	d := &workday{run: r, scale: scale, scratch: r.TempDir(), spent: spent}
	r.measure(r.tool("cp", "-a", past.Home, d.at("home")))
	r.measure(r.tool("cp", "-a", past.Server.Data, d.at("data")))
	d.Company = &rig.Company{Admin: rig.NewAdminAt(r, d.at("home"), r.TempDir()), Server: rig.StartServer(r, d.at("data"))}
	d.ctl("login", d.Server.URL, "--token-file", d.Server.TokenFile())
	d.Ctl("recover", "--yes").OK() // the server takes a copy for a restore
	return d
}

// work may leave out the commands for keys, which spend most of their time unlocking them.
func (d *workday) work(withKeys bool) {
	d.ctlAs(rig.NewAdmin(d), "init", d.at("starter")) // in a new home, so that it makes keys
	rig.WriteFiles(d, d.Policy, usualCompany(d.scale).policy())
	d.author()
	d.ctl("push", d.Policy, "--yes")
	device := d.deploy()
	d.watch(device)
	d.prove()
	d.onServer("backup", d.at("backup"))
	d.answerIncidents()
	d.rollOut()
	d.onServer("restore", d.at("backup"))
	d.Server.Restart()
	d.ctl("recover", "--yes")
	d.retire(device)
	d.onServer("admin-token")
	if withKeys {
		d.keepKeys()
	}
}

func (d *workday) at(name string) string { return filepath.Join(d.scratch, name) }

func (d *workday) save(name, content string) string {
	rig.WriteFiles(d, d.scratch, map[string]string{name: content})
	return d.at(name)
}

// time counts the CPU that the server used meanwhile too, and returns the command's output.
func (d *workday) time(name string, cmd *exec.Cmd) string {
	server := d.Server.Cmd.Process.Pid
	before := d.cpu(server)
	cost, output := d.measure(cmd)
	cost.cpu += d.cpu(server) - before
	d.names, d.spent[name] = append(d.names, name), append(d.spent[name], cost)
	return output
}

// ctl times a policyctl command, which is named by the words that every size shares.
func (d *workday) ctl(name string, args ...string) string { return d.ctlAs(d.Admin, name, args...) }

func (d *workday) ctlAs(admin *rig.Admin, name string, args ...string) string {
	return d.time("policyctl "+name, rig.Command(d, admin.Env, "policyctl", append(strings.Fields(name), args...)...))
}

func (d *workday) on(device *rig.Device, name string, args ...string) {
	cmd := d.policyd(device, append(strings.Fields(name), args...)...)
	cmd.Env = append(cmd.Env, d.userFolders()...)
	d.time("policyd "+name, cmd)
}

func (d *workday) onServer(name string, args ...string) {
	d.time("policy-server "+name, rig.Command(d, nil, "policy-server", append([]string{name, "--data", d.Server.Data}, args...)...))
}

// userFolders keeps the guard's record of denials out of the home of whoever runs the benchmark.
func (d *workday) userFolders() []string {
	return []string{"HOME=" + d.scratch, "XDG_CACHE_HOME=" + d.scratch}
}

func (d *workday) author() {
	d.ctl("lint", d.Policy)
	d.ctl("test", d.Policy)
	d.ctl("try", d.Policy, "tool1 deploy --force", "--device", exceptedDevice(1), "--group", "team1")
	d.ctl("diff", d.Policy)
	d.ctl("show", d.Policy)
	d.ctl("rules", d.Policy)
	d.ctl("schema", "policy")
	d.save("repository/.git/HEAD", "")
	d.ctl("export cloud-agent", d.Policy, d.at("repository"))
	d.ctl("import", filepath.Join(d.Policy, "managed-settings.json"), "--into", d.at("imported"))
}

func (d *workday) deploy() *rig.Device {
	token := d.save("join.txt", d.ctl("join-token"))
	d.ctl("mdm intune", "--token-file", token, "--out", d.at("intune"))
	d.ctl("mdm jamf", "--token-file", token, "--out", d.at("jamf"))
	d.ctl("export release", d.at("release"))
	device := rig.NewDevice(d)
	d.on(device, "config set", "poll_interval=5m")
	d.on(device, "join", "--token-file", token)
	d.on(device, "sync")
	d.on(device, "apply", d.at("release"))
	for _, name := range []string{"status", "check", "config", "doctor"} {
		d.on(device, name)
	}
	d.on(device, "export", d.at("attestations"))
	d.ctl("devices import", d.at("attestations"))
	return device
}

// watch has the device deny some calls, and upload them.
func (d *workday) watch(device *rig.Device) {
	service, calls := device.Start(), 10*d.scale
	defer service.Stop()
	uploaded := func() int { return strings.Count(d.Ctl("events", "--limit", "1000").OK(), "deploy --force") }
	call := func() {
		hook := d.installedGuard(device)
		hook.Env = append(hook.Env, d.userFolders()...)
		d.call(hook, "tool9 deploy --force", true)
	}
	rig.Eventually(d, "the service to listen", func() bool {
		_, err := os.Stat(device.Socket)
		return err == nil
	})
	for range calls {
		call()
	}
	rig.Eventually(d, "the events", func() bool { return uploaded() >= calls })
	d.on(device, "why")
	for _, name := range []string{"events", "events mcp-servers", "status", "devices", "devices files", "log", "audit", "keys", "tokens", "directives", "rollout status"} {
		d.ctl(name)
	}
	d.ctl("replay", d.Policy)
}

func (d *workday) prove() {
	d.ctl("report")
	d.ctl("evidence export", d.at("evidence"))
	d.ctl("verify", d.at("evidence"))
	var list strings.Builder
	list.WriteString("Device name,Serial number\n")
	for i := range 1000 * d.scale {
		fmt.Fprintf(&list, "laptop-%[1]d,SERIAL%[1]d\n", i)
	}
	today := time.Now().UTC().Format(time.DateOnly)
	d.ctl("inventory add", d.save("list.csv", list.String()), "--date", today)
	d.ctl("inventory list")
	d.ctl("inventory remove", today)
}

func (d *workday) answerIncidents() {
	d.ctl("block", "--program", "harmful", "--reason", "An incident", "--yes")
	d.ctl("directives end", fmt.Sprint("block-", d.Status().Release), "--yes")
	d.ctl("grant", "rule-9", "--group", "team1", "--for", "1h", "--reason", "A release", "--yes")
	d.ctl("renew", "--yes")
}

func (d *workday) rollOut() {
	files, whole := usualCompany(d.scale).policy(), d.Status().Release
	files["policy.yaml"] += "rollout: {stages: [{percent: 1}, {percent: 10}, {percent: 50}]}\n"
	files["guard.yaml"] += "banner: A new policy\n"
	rig.WriteFiles(d, d.Policy, files)
	d.time("policyctl push, of one change", rig.Command(d, d.Env, "policyctl", "push", d.Policy, "--yes"))
	d.ctl("rollout halt")
	d.ctl("rollout resume")
	d.ctl("rollout promote", "--yes")
	d.ctl("rollout abort", "--yes")
	d.ctl("rollback", "--yes")
	d.Ctl("rollback", "--yes", fmt.Sprint(whole)).OK() // so that the later releases are of the whole policy
}

func (d *workday) keepKeys() {
	token := d.Ctl("tokens", "create", "second", "--role", "admin").OK()
	second := rig.NewAdmin(d)
	second.Ctl("login", d.Server.URL, "--token-file", d.save("second.token", token)).OK()
	d.ctl("keys add", d.save("second.pub", d.ctlAs(second, "keys new", "--name", "second")), "--yes")
	d.ctl("keys rotate publisher", "--yes")
	d.ctl("keys rotate server", "--yes")
	d.Ctl("keys", "add", d.save("third.pub", rig.NewAdmin(d).Ctl("keys", "new", "--name", "third").OK()), "--yes").OK()
	d.ctl("keys revoke", "third", "--yes")
	d.ctl("keys threshold", "publisher", "2", "--yes")
	d.ctlAs(second, "approve", "--yes")
	d.ctl("move", d.Server.URL, "--yes")
	d.ctlAs(second, "approve --reject")
	d.ctl("keys offboard", "second", "--lower-threshold", "--yes")
	d.Env = append(d.Env, "POLICYCTL_NEW_PASSPHRASE=another "+rig.Passphrase)
	d.ctl("keys passphrase")
}

func (d *workday) retire(device *rig.Device) {
	id := string(device.Status().Device)
	d.ctl("tokens revoke", rig.Decode[api.Token](d, d.ctl("tokens create", "ci", "--role", "publisher", "--json")).ID)
	d.ctl("events erase", "--user", account.Current(), "--yes")
	d.ctl("devices retire", id, "--yes")
	d.ctl("devices reinstate", id, "--yes")
	d.ctl("devices revoke", id, "--yes")
	d.on(device, "prepare-image")
	d.on(device, "uninstall")
}
