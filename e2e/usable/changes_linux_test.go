package usable

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"example.com/policyd/attest"
	"example.com/policyd/testkit/rig"
	"example.com/policyd/testkit/testenv"
)

// linkScanner moves acme-scan to a folder of its own, leaves a link to it, and returns its new path.
func (all tools) linkScanner() string {
	link, target := filepath.Join(all.dir, "acme-scan"), filepath.Join(testenv.PublicDir(all.t), "acme-scan")
	testenv.Check(all.t, os.Rename(link, target))
	testenv.Check(all.t, os.Symlink(target, link))
	return target
}

func TestAChangedProgramIsNotTrustedUntilItIsTried(t *testing.T) {
	tools := newTools(t)
	scanner := tools.linkScanner()
	_, device := protectedDevice(t, tools.scannerHook())
	for name, change := range map[string]func() error{
		"the link dangles": func() error { return os.Remove(scanner) },
		"it cannot run":    func() error { return os.Chmod(scanner, 0o644) },
		"it is rewritten":  func() error { return os.WriteFile(scanner, []byte("#!/bin/sh\nexit 1 #......\n"), 0o755) },
	} {
		t.Log(name)
		testenv.Check(t, change())
		device.Policyd("status").Expect(1, "Not protected (pending)", "acme-scan")
		device.Policyd("check").Expect(1, "acme-scan")
		device.Policyd("doctor").Expect(1, "acme-scan")
		device.Policyd("sync").Expect(2, "the scanner is missing", "under requires")

		testenv.Check(t, os.RemoveAll(scanner))
		testenv.Check(t, os.WriteFile(scanner, []byte(toolScripts["acme-scan"]), 0o755))
		device.Policyd("sync").Expect(0, "Protected")
		device.Policyd("status").Expect(0, "Protected")
	}
}

func TestTheServiceTriesAChangedProgramBeforeStatusAnswers(t *testing.T) {
	tools := newTools(t)
	scanner := tools.linkScanner()
	company, device := protectedDevice(t, tools.scannerHook())
	service := device.Start()
	rig.Eventually(t, "the service", func() bool { return !device.Status().Stopped })

	testenv.Check(t, os.WriteFile(scanner, []byte(toolScripts["acme-scan"]+"# version 2\n"), 0o755))
	device.Policyd("status").Expect(0, "Protected", "compliant")
	device.Policyd("check").OK()
	if log := service.Log(); strings.Contains(log, "failed") {
		t.Errorf("an update that works was a fault:\n%s", log)
	}

	testenv.Check(t, os.Remove(scanner))
	expectFailedEverywhere(t, company, device, "the scanner is missing")
}

func TestStatusSeesAConflictThatNoPassHas(t *testing.T) {
	_, device := protectedDevice(t, scriptHook("/bin/sh"))
	for _, c := range []struct {
		content string
		mode    os.FileMode
		cause   string
	}{
		{"{bad", 0o644, "is not valid JSON"}, {`{"model": 5}`, 0o644, "wrong type"},
		{`{"permissions": {"deny": "Shell(ls)"}}`, 0o644, "wrong type for permissions.deny"},
		{"{}", 0o666, "stops users' work"}, {"{}", 0o600, "stops users' work"},
	} {
		testenv.Check(t, os.WriteFile(device.SettingsFile, []byte(c.content), c.mode))
		testenv.Check(t, os.Chmod(device.SettingsFile, c.mode))
		device.Policyd("check").Expect(1, c.cause)
		device.Policyd("status").Expect(1, "Not protected (conflict)", c.cause)
		if status := device.Status(); status.State != attest.Conflict || len(status.Findings.Conflicts) != 1 {
			t.Errorf("%s, mode %o: %+v", c.content, c.mode, status)
		}
	}
	testenv.Check(t, os.Chmod(device.SettingsFile, 0o644))
	device.Policyd("status").Expect(0, "Protected")
}
