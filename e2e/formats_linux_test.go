package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// fixture is an archive of all that a company stored in one format. [TestMakeFixture] writes one.
type fixture struct {
	format    int
	trustRoot string
	device    bundle.DeviceID
	madeAt    string // the folder that held the company
	releases  int    // how many there are
	policy    int64  // the release whose policy the device runs
}

// Never replace one of these archives: add one for each new format. The test depends on no date.
var fixtures = []fixture{
	// Written by commit 4a56f5b, before events and directives.
	{1, "c8542c4880625355a4ef12234ff5e1672b7c6fbd2881e3ee14e06ab8bc265fe5", "631535231d6eb8f55d3f7f145a5ae707", "/mnt", 2, 2},
	// Written by commit 233360c.
	{2, "742a80e84f3fa3ca09762ffbcc1ea4b76187a988f97eefe80f4d3c2fd5acba53", "b0ac6cca0aa8294b38a6dd79e7d81099", "/srv", 4, 4},
}

// address is the server's, on loopback. The device and the admin have stored it.
func (f fixture) address() string { return fmt.Sprintf("127.84.70.%d:8470", f.format) }

// storedCompany is the admin, the device and the server's data, in the folder of a fixture.
type storedCompany struct {
	*rig.Admin
	device         *rig.Device
	data, evidence string
}

func companyIn(t *testing.T, dir string) storedCompany {
	return storedCompany{
		Admin:  rig.NewAdminAt(t, filepath.Join(dir, "home"), filepath.Join(dir, "policy")),
		device: rig.NewDeviceAt(t, filepath.Join(dir, "device")),
		data:   filepath.Join(dir, "server"), evidence: filepath.Join(dir, "evidence"),
	}
}

func TestWhatEachFormatStoredStillOpens(t *testing.T) {
	t.Parallel()
	for _, f := range fixtures {
		name := fmt.Sprint("format-", f.format)
		t.Run(name, func(t *testing.T) { f.open(t, "testdata/"+name+".tar.gz") })
	}
}

// open verifies the evidence, runs the device offline, and then goes on working with the server and the keys.
func (f fixture) open(t *testing.T, archive string) {
	dir := testenv.PublicDir(t)
	rig.Run(t, exec.Command(testenv.Tool(t, "tar"), "-xpzf", archive, "-C", dir)).OK()
	c := companyIn(t, dir)

	c.Ctl("verify", c.evidence, "--root", f.trustRoot).Expect(0, fmt.Sprint(f.releases, " releases, 1 device and "), "1 compliant")

	c.device.Policyd("sync").Expect(2, "cannot reach")
	if status := c.device.Status(); !status.Protected || status.Release != f.policy || status.Device != f.device ||
		!strings.Contains(rig.ReadFile(t, c.device.HooksFile()), "check.sh") {
		t.Fatalf("with no server, the device did not restore its policy: %+v", status)
	}

	rig.StartServer(t, c.data, "--listen", f.address(), "--retention", "60000d", "--event-retention", "60000d")
	c.Ctl("renew", "--root", "--yes").OK()
	if f.format >= 2 {
		c.expectDirectivesRolloutAndEvents(t)
	}
	c.Push(rig.Settings("third"), "--now").OK()
	c.device.Policyd("sync").Expect(0, fmt.Sprintf("release %d (compliant)", f.releases+2))
	if settings := rig.ReadFile(t, c.device.SettingsFile); !strings.Contains(settings, "third") {
		t.Errorf("the settings are %s", settings)
	}
	// Only the report that was waiting to be sent names the old path, as drift.
	c.Ctl("report", "--from", "2027-01-02", "--format", "json").Expect(0, string(f.device), f.madeAt+"/device/etc/github-copilot/managed-settings.json")
	c.Ctl("report").Expect(0, "1 compliant", "chain faults 0")
	c.Ctl("rollback", "1", "--yes").OK()
	c.device.Policyd("sync").Expect(0, "(compliant)")
}

func (c storedCompany) expectDirectivesRolloutAndEvents(t *testing.T) {
	c.Ctl("directives").Expect(0, "block-2", "It leaks tokens", "grant-3", "Schema migration")
	// Its exit code depends on whether the file system lets the server see that the database is a copy.
	if rollout := c.Ctl("rollout", "status").Stdout; !strings.HasPrefix(rollout, "Release 4 ") || !strings.Contains(rollout, "stage 1 of 2 (pilot)") {
		t.Errorf("the rollout is %s", rollout)
	}
	c.Ctl("audit").Expect(0, "pause")
	if reply := callGuard(t, c.device, "leaky --fetch"); !strings.Contains(reply, "block-2") {
		t.Errorf("the block is not in force: %q", reply)
	}

	// The last call is only in the device's audit log, until the service sends it.
	service := c.device.Start()
	defer service.Stop()
	for _, command := range []string{uploadedCall, deniedCall, waitingCall} {
		c.awaitEvent(t, command)
	}
}
