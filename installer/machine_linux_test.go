package installer

import (
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"example.com/policyd/platform"
	"example.com/policyd/problem"
	"example.com/policyd/testkit/testenv"
)

// onTmpfs runs a test in a private mount namespace, on a machine whose root is a small file system of its own.
func onTmpfs(t *testing.T, options string, test func(m *machine)) {
	if !testenv.Unshared(t, syscall.CLONE_NEWNS) {
		return
	}
	root := t.TempDir()
	if err := syscall.Mount("tmpfs", root, "tmpfs", 0, "mode=755,"+options); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = syscall.Unmount(root, syscall.MNT_DETACH) })
	test(machineAt(t, root))
}

func (m *machine) run(program string, args ...string) {
	m.t.Helper()
	if output, err := exec.Command(program, args...).CombinedOutput(); err != nil {
		m.t.Fatalf("%s: %v\n%s", program, err, output)
	}
}

func TestAsAnOrdinaryUser(t *testing.T) {
	testenv.Rerun(t, "^Test(Install|Guard|SomeoneElses|EachTampering|RandomTampering|AFolderThat)",
		&syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}})
}

func TestFullDisk(t *testing.T) {
	onTmpfs(t, "size=256k", func(m *machine) {
		update := story{old: policy("a"), new: policy("b", moreFiles(8, 1))}
		m.install(update.old)
		filler := filepath.Join(m.Root, "filler")
		equal(t, "the disk fills", os.WriteFile(filler, make([]byte, 256<<10), 0o644) != nil, true)
		for failures := 0; ; failures++ {
			_, err := update.run(m)
			if update.check(m); err == nil {
				equal(t, "it failed first", failures > 8, true)
				break
			}
			equal(t, err.Error(), problem.Is(err, platform.CodeDiskFull), true)
			info, _ := os.Stat(filler)
			m.must(os.Truncate(filler, info.Size()-int64(os.Getpagesize())))
		}
		m.must(os.Remove(filler))
		update.finish(m)
	})
}

func TestReadOnlyDisk(t *testing.T) {
	onTmpfs(t, "size=1m", func(m *machine) {
		update := story{old: policy("a"), new: policy("b")}
		m.must(m.Prepare())
		m.install(update.old)
		m.must(syscall.Mount("", m.Root, "", syscall.MS_REMOUNT|syscall.MS_RDONLY, ""))
		m.must(m.Prepare())
		unlock, err := m.Lock(t.Context())
		m.must(err)
		unlock()
		_, err = update.run(m)
		equal(t, "reported", problem.Is(err, platform.CodeReadOnly), true)
		update.check(m)
		m.install(update.old)
		m.must(syscall.Mount("", m.Root, "", syscall.MS_REMOUNT, ""))
		update.finish(m)
	})
}

func TestNoExecStore(t *testing.T) {
	onTmpfs(t, "size=1m", func(m *machine) {
		for _, store := range m.Stores() {
			m.put(filepath.Join(store, "mount point"), "")
			m.must(syscall.Mount("tmpfs", store, "tmpfs", syscall.MS_NOEXEC, "mode=755"))
		}
		for _, edits := range [][]edit{nil, {noGuard}} {
			_, err := m.installer().Reconcile(policy("a", edits...))
			equal(t, "reported", problem.Is(err, CodeNoExec), true)
			equal(t, "activated", exists(m.hooksFile()), false)
		}
		for _, store := range []string{m.SpareStoreDir, m.StoreDir} {
			m.must(syscall.Mount("", store, "", syscall.MS_REMOUNT, ""))
			result := m.install(policy("a"))
			equal(t, "uses "+store, platform.Within(result.Findings.Paths.Guard, store), true)
			equal(t, "drift", changesOf(result.Drift), "")
		}
	})
}

func TestImmutableFiles(t *testing.T) {
	testenv.Tool(t, "chattr")
	onTmpfs(t, "size=1m", func(m *machine) {
		b := policy("a")
		added := filepath.Join(m.install(b).Findings.Paths.PolicyDir, "added")
		for _, stuck := range []string{m.hooksFile(), added} {
			m.put(stuck, "{}")
			m.run("chattr", "+i", stuck)
			m.must(os.Remove(m.SettingsFile))
			result, err := m.installer().Reconcile(b)
			equal(t, "reported", problem.Is(err, platform.CodePermission), true)
			equal(t, "the server sees it", examine(b, result).Drift != "", true)
			equal(t, "claimed as repaired", !result.Drift[0].Repaired.IsZero(), false)
			equal(t, "the rest is repaired", content(m.SettingsFile), `{"model":"a"}`)
			m.run("chattr", "-i", stuck)
			m.install(b)
		}
	})
}

func TestACLs(t *testing.T) {
	testenv.Tool(t, "setfacl")
	m, b := newMachine(t), policy("a")
	dir := m.install(b).Findings.Paths.PolicyDir
	for _, c := range []struct{ acl, path, want string }{
		{"u:nobody:rw", m.hooksFile(), hooksName + " can be changed by ordinary users"},
		{"u:nobody:-", m.SettingsFile, "managed-settings.json cannot be read by every user"},
		{"g:65534:r", filepath.Join(dir, "scripts/check.sh"), "check.sh cannot be run by every user"},
		{"u:nobody:-", m.HooksDir, "policy.d cannot be read by every user"},
		{"d:u:nobody:rwx", m.HooksDir, "policy.d has a default ACL that would spoil new files"},
		{"u:nobody:r", m.hooksFile(), ""},
	} {
		m.run("setfacl", "-m", c.acl, c.path)
		equal(t, c.acl, changesOf(m.install(b).Drift), c.want)
	}

	// What a default ACL above our folders hands down is removed.
	m.run("setfacl", "-m", "d:u:nobody:rwx", filepath.Dir(m.StoreDir))
	m.must(os.RemoveAll(m.StoreDir))
	m.install(b)
	if acls, err := exec.Command("getfacl", "-Rs", m.StoreDir).Output(); err != nil || len(acls) > 0 {
		t.Fatalf("%v\n%s", err, acls)
	}
}
