package device

import (
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

func TestStatusReadsWhatIsInstalledNow(t *testing.T) {
	t.Parallel()
	testenv.Root(t)
	company := rig.New(t)
	company.Push(guarded("deny")).OK()
	device := company.Join()
	device.Policyd("sync").OK()
	statusAsAUser := func() rig.Result {
		status := rig.Command(t, nil, "policyd", "--root", device.Root, "status")
		status.Dir, status.SysProcAttr = "/", &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: 65534, Gid: 65534}}
		return rig.Run(t, status)
	}
	paths := device.Status().Findings.Paths
	rules, script := filepath.Join(paths.PolicyDir, "guard/policy.tsv"), filepath.Join(paths.PolicyDir, "scripts/tool.sh")
	for _, change := range [][]string{
		{"truncate", "-s0", rules}, {"rm", script}, {"chmod", "644", script}, {"chmod", "600", rules}, {"chmod", "666", rules},
		{"touch", script + ".added"}, {"chmod", "700", filepath.Dir(script)},
		{"truncate", "-s0", paths.Guard}, {"chmod", "644", paths.Guard}, {"chmod", "600", device.HooksFile()}, {"chmod", "777", device.HooksDir},
	} {
		t.Log(change)
		statusAsAUser().Expect(0, "Protected by release 1 (compliant)")
		rig.Run(t, exec.Command(change[0], change[1:]...)).OK()
		statusAsAUser().Expect(1, "Not protected (drifted)")
		device.Policyd("status", "--format", "intune").Expect(0, `"PolicydProtected":false`, `"PolicydState":"drifted"`)
		device.Policyd("sync").OK()
	}
}

func TestEveryViewTellsEnforcingFromOnlyLogging(t *testing.T) {
	t.Parallel()
	company := rig.New(t)
	company.Push(guarded("log")).OK()
	device := company.Join()
	from := device.Status().Checked.Add(-time.Minute).Format(time.RFC3339)
	policyd := func(args ...string) func() string { return func() string { return device.Policyd(args...).OK() } }
	policyctl := func(args ...string) func() string { return func() string { return company.Ctl(args...).OK() } }
	page := func(page string) func() string {
		return func() string { return company.Server.Dashboard()(page) }
	}
	views := []struct {
		show               func() string
		logging, enforcing string
	}{
		{policyd("sync"), "Only logging under release 1", "Protected by release 2"},
		{policyd("status"), "the guard blocks nothing", "Protected by release 2"},
		{policyd("status", "--json"), `"guard": "logging"`, `"guard": "enforcing"`},
		{policyd("status", "--format", "intune"), `"PolicydEnforcing":false`, `"PolicydEnforcing":true`},
		{policyd("status", "--format", "jamf"), "<result>logging</result>", "<result>compliant</result>"},
		{policyctl("status"), "On 1 the guard only logs", ""},
		{policyctl("devices"), "the guard only logs", ""},
		{policyctl("devices", "--json"), `"guard": "logging"`, `"guard": "enforcing"`},
		{policyctl("report"), "the guard blocks nothing on 1 device", ""},
		{policyctl("report", "--format", "csv"), ",logging,", ",enforcing,"},
		{policyctl("report", "--format", "html"), "the guard only logs", ""},
		{page(""), "1 device</a> the guard only logs", ""},
		{page("devices"), "the guard only logs", ""},
		{page("device?id=" + string(device.Status().Device)), "<dd>logging</dd>", "<dd>enforcing</dd>"},
	}
	for _, view := range views {
		if shown := view.show(); !strings.Contains(shown, view.logging) || view.enforcing != "" && strings.Contains(shown, view.enforcing) {
			t.Errorf("in log mode, want %q in:\n%s", view.logging, shown)
		}
	}
	company.Push(guarded("deny")).OK()
	for _, view := range views {
		if shown := view.show(); !strings.Contains(shown, view.enforcing) || strings.Contains(shown, view.logging) {
			t.Errorf("in deny mode, want %q and no %q in:\n%s", view.enforcing, view.logging, shown)
		}
	}
	company.Ctl("report", "--from", from).Expect(0, "on 0 devices at the end, and blocked nothing for")
}
