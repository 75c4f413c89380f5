package installer

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/platform"
)

// story takes a machine from one state to another. A nil bundle stands for Uninstall.
type story struct {
	name     string
	before   func(m *machine)
	old, new *bundle.Bundle
	registry bool
}

func stories() []story {
	a, b, taking := policy("a", noGuard), policy("b", noGuard), policy("a", noGuard, takeover)
	first := a
	if platform.OS != bundle.Windows { // where the stand-in guard is large
		first = policy("a", moreFiles(8, 1))
	}
	withTheirs := func(m *machine) { m.put(m.SettingsFile, theirs) }
	return []story{
		{name: "install", new: first, before: func(*machine) {}},
		{name: "update", old: a, new: b, before: func(m *machine) { m.install(a) }},
		{name: "repair", old: a, new: a, before: func(m *machine) {
			dir := m.install(a).Findings.Paths.PolicyDir
			m.must(os.RemoveAll(filepath.Dir(m.HooksDir)))
			m.must(os.RemoveAll(filepath.Join(dir, "scripts")))
			m.put(filepath.Join(dir, "added", "file"), "")
		}},
		{name: "takeover", new: taking, before: withTheirs},
		{name: "uninstall", old: a, before: func(m *machine) { m.install(a) }},
		{name: "restore", old: taking, before: func(m *machine) { withTheirs(m); m.install(taking) }},
		{name: "to registry", old: a, new: b, registry: true, before: func(m *machine) { m.install(a); m.inRegistry(true, true) }},
		{name: "from registry", old: a, new: b, registry: true, before: func(m *machine) {
			m.inRegistry(true, true)
			m.install(a)
			m.inRegistry(false, false)
		}},
	}
}

func (s story) run(m *machine) (Result, error) {
	if s.new == nil {
		return Result{}, m.installer().Uninstall()
	}
	return m.installer().Reconcile(s.new)
}

// check holds at every moment: documents are whole, hooks can run, and no one's settings are lost.
func (s story) check(m *machine) {
	m.t.Helper()
	hooks, settings := map[string]*bundle.Bundle{}, []string{theirs}
	for _, b := range []*bundle.Bundle{s.old, s.new} {
		if b != nil {
			found, _ := m.installer().Inspect(b)
			rendered := b.Render(platform.OS, found.Findings.Paths)
			hooks[string(rendered.Documents[client.CopilotHooks])], settings = b, append(settings, string(rendered.Documents[client.CopilotSettings]))
		}
	}
	var documents []string
	loaded, _ := filepath.Glob(filepath.Join(m.HooksDir, "*.json"))
	for _, file := range loaded {
		documents = append(documents, content(file))
	}
	if s.registry && len(m.values(ourHooksKey)) > 0 {
		documents = append(documents, m.values(ourHooksKey)[policyValue].Text)
	}
	for _, document := range documents {
		if hooks[document] == nil {
			m.t.Fatalf("the hooks are neither old nor new: %q", document)
		}
		programs := programsOf(m.t, document)
		for i, f := range hooks[document].Files {
			m.checkFile(filepath.Join(programs[0], "../..", f.Path), string(hooks[document].Contents[i]), f.Executable)
		}
		for _, guard := range programs[1:] {
			m.checkFile(guard, content(m.options.GuardSource), true)
		}
	}
	if exists(m.SettingsFile) && !slices.Contains(settings, content(m.SettingsFile)) {
		m.t.Fatalf("the settings are neither old nor new: %q", content(m.SettingsFile))
	}
	if s.old != nil && s.new != nil && s.old != s.new {
		equal(m.t, "hooks in force", len(documents) > 0, true)
		equal(m.t, "settings in force", exists(m.SettingsFile) || s.registry && len(m.values(settingsKey)) >= 2, true)
	}
}

// finish requires that the next pass completes the job, blames no one, and leaves nothing behind.
func (s story) finish(m *machine) {
	m.t.Helper()
	if s.new != nil {
		if result := m.install(s.new); s.old != s.new {
			equal(m.t, "drift", changesOf(result.Drift), "")
			equal(m.t, "conflicts", len(result.Findings.Conflicts), 0)
		}
	}
	m.must(m.installer().Uninstall())
	want := ""
	if s.name == "takeover" || s.name == "restore" {
		want = theirs
	}
	equal(m.t, "settings in the end", content(m.SettingsFile), want)
	equal(m.t, "hooks in the end", exists(m.hooksFile()), false)
	m.must(filepath.WalkDir(m.Root, func(path string, _ fs.DirEntry, err error) error {
		if name := filepath.Base(path); platform.IsTemporary(name) && filepath.Dir(path) != m.StateDir || strings.HasPrefix(name, settingsName+".") {
			return fmt.Errorf("left behind: %s", path)
		}
		return err
	}))
}

// failingRegistry passes each write through a layout's Intercept.
type failingRegistry struct {
	platform.Registry
	intercept func(operation, path string) error
}

func (r failingRegistry) try(key string, call func() error) error {
	if err := r.intercept("registry", key); err != nil {
		return err
	}
	return call()
}

func (r failingRegistry) Secure(key string) error {
	return r.try(key, func() error { return r.Registry.Secure(key) })
}

func (r failingRegistry) Set(key, name string, value platform.Value) error {
	return r.try(key, func() error { return r.Registry.Set(key, name, value) })
}

func (r failingRegistry) Unset(key, name string) error {
	return r.try(key, func() error { return r.Registry.Unset(key, name) })
}

func (r failingRegistry) Delete(key string) error {
	return r.try(key, func() error { return r.Registry.Delete(key) })
}

// quickRoot returns a folder where syncs cost nothing, if there is one that allows programs.
func quickRoot(t *testing.T) string {
	dir, err := os.MkdirTemp("/dev/shm", "policyd-test-")
	if err != nil {
		return t.TempDir()
	}
	t.Cleanup(func() { _ = os.RemoveAll(dir) })
	m := machineAt(t, dir)
	if _, err := m.FindProgram(m.options.GuardSource, nil); err != nil {
		return t.TempDir()
	}
	return dir
}

// stride returns how many operations lie between two faults: one, or more under -short.
func stride(short int) int {
	if testing.Short() {
		return short
	}
	return 1
}

// TestFaultAtEveryOperation fails each operation in turn: alone, and with all after it, which is what a kill does.
func TestFaultAtEveryOperation(t *testing.T) {
	for _, s := range stories() {
		t.Run(s.name, func(t *testing.T) {
			top := quickRoot(t)
			for _, dead := range []bool{false, true} {
				at := 0
				for s.failAt(t, filepath.Join(top, "root"), at, dead) {
					at += stride(37)
				}
				equal(t, "any operations", at > 0, true)
			}
		})
	}
}

// failAt reports whether the story has that many operations. To die before a read is to die before the next write.
func (s story) failAt(t *testing.T, root string, at int, dead bool) bool {
	if err := errors.Join(os.RemoveAll(root), os.Mkdir(root, 0o755)); err != nil {
		t.Fatal(err)
	}
	m := machineAt(t, root)
	if s.registry {
		m.withRegistry(t)
		m.must(m.Registry.Delete("SOFTWARE"))
	}
	s.before(m)
	count, hit := 0, ""
	faulty := *m
	faulty.Intercept = func(operation, path string) error {
		if dead && platform.OnlyReads(operation) && hit == "" {
			return nil
		}
		if count++; count-1 == at {
			hit = operation + " " + path
		} else if hit == "" || !dead {
			return nil
		}
		return syscall.EIO
	}
	if s.registry {
		faulty.Registry = failingRegistry{m.Registry, faulty.Intercept}
	}
	result, err := s.run(&faulty)
	defer func() {
		if t.Failed() {
			t.Logf("at operation %d, %s: %v", at, hit, err)
		}
	}()
	s.check(m)
	if s.new != nil && !dead {
		truth, _ := m.installer().Inspect(s.new)
		if claimed := examine(s.new, result).Drift == ""; err == nil && !claimed || claimed && examine(s.new, truth).Drift != "" {
			t.Fatalf("reported %+v, but there is %+v", result.Findings, truth.Findings)
		}
	}
	s.finish(m)
	return hit != ""
}

const killedVariable = "INSTALLER_TEST_KILL"

type panicker struct{}

func (panicker) Helper()                           {}
func (panicker) Fatalf(format string, args ...any) { panic(fmt.Sprintf(format, args...)) }

// runUntilKilled is the child of TestRealKill. Its arguments are the root, the story and the write to die before.
func runUntilKilled() {
	m := machineAt(panicker{}, os.Args[1])
	number, _ := strconv.Atoi(os.Args[2])
	left, _ := strconv.Atoi(os.Args[3])
	m.Intercept = func(operation, _ string) error {
		if !platform.OnlyReads(operation) {
			if left--; left < 0 {
				self, _ := os.FindProcess(os.Getpid())
				m.must(self.Kill())
				select {}
			}
		}
		return nil
	}
	_, err := stories()[number].run(m)
	m.must(err)
}

func TestRealKill(t *testing.T) {
	unixOnly(t)
	executable, _ := os.Executable()
	for number, s := range stories() {
		for at, killed, top := 0, !s.registry, quickRoot(t); killed; at += stride(11) {
			root, _ := os.MkdirTemp(top, "")
			m := machineAt(t, root)
			s.before(m)
			child := exec.Command(executable, root, strconv.Itoa(number), strconv.Itoa(at))
			child.Env = append(os.Environ(), killedVariable+"=1")
			output, err := child.CombinedOutput()
			if killed = err != nil; killed && err.Error() != "signal: killed" || !killed && at == 0 {
				t.Fatalf("%s, write %d: %v\n%s", s.name, at, err, output)
			}
			s.check(m)
			s.finish(m)
		}
	}
}
