package policy

import (
	"regexp"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/folder"
	"example.com/policyd/policy/shell"
)

// fitting makes one command entry's form for one system.
type fitting struct {
	*group
	form
	shipped *shipped // the group's, noting what is looked up
	hook    *hook
	system  bundle.OS
	found   *finding.List

	key     string           // of the entry, that holds the command
	at      finding.Position // of the command
	text    string
	command *shell.Command
}

// fit reports whether the entry works on the system.
func (f *fitting) fit() bool {
	if !f.read() || !copilot.PathFits(f.Cwd, f.system) {
		return false
	}
	if program := f.foreignProgram(); program != "" {
		switch f.key {
		case "exec":
		case "command":
			f.warnOfPOSIX(program)
		default:
			if f.command.Simple && (f.system == bundle.Windows || !f.isNative(program)) {
				f.cannotRun("use a program for that system here", "%s cannot run under %q", program, f.key)
			}
		}
		return false
	}
	f.checkSurroundings()
	f.checkWords()
	for _, run := range f.command.Runs {
		f.checkRun(run)
	}
	f.addCalls(f.command.Runs, map[*folder.File]bool{})
	f.checkPowerShellVersion()
	f.hook.traits.add(traitsOf(f.text, func(int) finding.Position { return f.at }))
	return true
}

// read parses the command that the entry has for the system, and reports whether there is one.
func (f *fitting) read() bool {
	if f.Exec != "" {
		f.key, f.at, f.text = "exec", f.hook.Node.Get("exec").At, strings.Join(f.Args, " ")
		argv := append([]string{f.Exec}, f.Args...)
		f.command = shell.Exec(argv, f.Cwd)
		return f.checkLength(argv...)
	}
	key, script := f.hook.Script(f.system)
	if script == nil {
		return false
	}
	f.key, f.at, f.text = key, script.At, script.Text
	if !f.checkLength(f.text) {
		return false
	}
	command, err := shell.Bash(f.text, f.Cwd, f.Env)
	if f.system != bundle.Windows {
		if err != nil {
			f.cannotRun(`correct it; PowerShell belongs under "powershell"`, "bash cannot parse the command (%v)", err)
		}
		f.command, f.Bash, f.requires = command, f.text, []string{"/bin/bash"}
		return err == nil
	}
	if key == "command" && (err != nil || command.POSIXOnly != "") {
		f.warnOfPOSIX(command.POSIXOnly)
		return false
	}
	f.command, f.PowerShell = shell.PowerShell(f.text, f.Cwd), f.text
	return true
}

func (f *fitting) warnOfPOSIX(what string) {
	if f.system == bundle.Windows && what != "" {
		f.found.Warn(f.at, CodePOSIXOnly, `rename "command" to "bash", and add "powershell" for Windows`, "%s would fail in PowerShell, so this hook is left out on Windows", what)
	}
}

// blockedOnFailure says what a policy hook blocks when it fails. Under other events a failure is only logged.
var blockedOnFailure = map[copilot.Event]string{
	copilot.PreToolUse:          "deny every call that reaches this hook",
	copilot.PermissionRequest:   "deny every call that reaches this hook",
	copilot.PostToolUse:         "withhold every result that reaches this hook",
	copilot.UserPromptSubmitted: "refuse every prompt",
	copilot.AgentStop:           "keep the agent from stopping",
}

// cannotRun reports an entry that fails every time.
func (f *fitting) cannotRun(fix, format string, args ...any) {
	if blocked := blockedOnFailure[f.hook.Event.Camel()]; blocked != "" {
		f.found.Error(f.at, CodeBlocksEveryCall, fix, format+", so Copilot would "+blocked, args...)
	} else {
		f.found.Error(f.at, CodeCannotRun, fix, format+", so this hook would always fail", args...)
	}
}

// foreignProgram returns the program that shows the entry to be meant for other systems, or "".
// Where the author chose the shell and wrote more than one call, the command may well choose for itself.
func (f *fitting) foreignProgram() string {
	if !f.command.Simple && f.key != "command" {
		return ""
	}
	for _, run := range f.command.Runs {
		if run.Via == "" && !f.startsHere(run) {
			return run.Path
		}
	}
	return ""
}

var cmdlet = regexp.MustCompile(`^(Add|ConvertFrom|ConvertTo|Get|Invoke|New|Out|Remove|Select|Set|Start|Test|Write)-[A-Z][A-Za-z]+$`)

func (f *fitting) startsHere(run shell.Run) bool {
	file, extension := f.file(run), shell.Extension(run.Path)
	forWindows := slices.Contains([]string{".exe", ".ps1", ".bat", ".cmd"}, extension)
	switch {
	case !copilot.PathFits(run.Path, f.system):
		return false
	case file != nil && file.Native() != "":
		return file.Native() == f.system
	case f.system != bundle.Windows:
		windowsOnly := forWindows || cmdlet.MatchString(run.Path) || run.Path == "powershell" || run.Path == "&"
		return !windowsOnly || file != nil && len(file.Shebang()) > 0
	case file != nil && f.key == "exec":
		return extension == ".exe"
	}
	return extension != ".sh" && file == nil || forWindows
}

func (f *fitting) isNative(program string) bool {
	file := f.file(shell.Run{Path: program, Dir: f.Cwd})
	return file != nil && file.Native() != ""
}

// slashed lets paths for Windows use either separator.
func (f *fitting) slashed(text string) string {
	if f.system == bundle.Windows {
		return strings.ReplaceAll(text, `\`, "/")
	}
	return text
}

func (f *fitting) checkSurroundings() {
	if cwd := f.hook.Node.Get("cwd"); cwd != nil {
		name, ours := within(f.slashed(cwd.Text))
		switch relative := shell.IsRelative(cwd.Text) && strings.Trim(cwd.Text, `./\`) != ""; {
		case ours && !f.shipped.hasFolder(name):
			f.shipped.reportMissing(name, cwd.At, f.found)
		case relative || !ours && strings.IndexAny(cwd.Text, "$~%") == 0:
			f.cannotRun("remove cwd, or use a folder under "+bundle.PolicyDirVar, "Copilot looks for the cwd %s in the open repository, and most have no such folder", cwd.Text)
		}
	}
	for _, variable := range f.hook.Node.Get("env").Each() {
		f.shipped.checkReferences(strings.ReplaceAll(variable.Value.Text, `\`, "/"), variable.Value.At, f.found)
	}
	for _, name := range []string{"PATH", "PYTHONPATH", "NODE_PATH", "RUBYLIB", "PERL5LIB", "BASH_ENV"} {
		if value := f.hook.Node.Get("env", name); value != nil {
			f.checkSearchPath(name, value.Text, value.At)
		}
		if value := f.command.Variables[name]; value != f.Env[name] {
			f.checkSearchPath(name, value, f.at)
		}
	}
}

// checkSearchPath checks a variable that says where code is loaded from.
func (f *fitting) checkSearchPath(name, value string, at finding.Position) {
	separator := ':'
	if copilot.IsWindowsPath(value) || strings.Contains(value, ";") {
		separator = ';'
	}
	for _, dir := range strings.FieldsFunc(value, func(r rune) bool { return r == separator }) {
		if shell.IsRelative(dir) || projectVariable.MatchString(dir) {
			f.found.Error(at, CodeRelativePath, "use a path under "+bundle.PolicyDirVar, "%s has %s in it, so the open repository would supply the hook's code", name, dir)
		} else if homeVariable.MatchString(dir) {
			f.found.Warn(at, CodeUserPath, "use folders that only root can write", "%s has %s in it, where each user can replace the hook's programs", name, dir)
		}
	}
}

var (
	looseDirVar = regexp.MustCompile(`(?i)\$\{?(env:)?POLICY_?DIR\b\}?|%POLICY_DIR%`)
	onlyFails   = regexp.MustCompile(`^\s*(false|exit\s+[1-9]\d*)\s*;?\s*$`)
)

func (f *fitting) checkWords() {
	for _, word := range f.command.Words {
		f.shipped.checkReferences(f.slashed(word), f.at, f.found)
	}
	for _, spelling := range looseDirVar.FindAllString(f.Exec+" "+f.text, -1) {
		if spelling != bundle.PolicyDirVar && (f.Env["POLICY_DIR"] == "" || f.key == "exec") {
			f.found.Error(f.at, CodeUnsetVariable, "write exactly "+bundle.PolicyDirVar, "%s is not set: the device replaces only the text %s", spelling, bundle.PolicyDirVar)
		}
	}
	for _, script := range f.command.Printed {
		f.found.Error(f.at, CodeCannotRun, "put & before the quoted path", "PowerShell would print the path %s, and never run it", script)
	}
	if f.hook.Event.Guards() && f.Matcher == "" && f.key != "exec" && onlyFails.MatchString(f.text) {
		f.cannotRun("add a matcher for the tools to block", "the command always fails")
	}
	if f.system == bundle.Windows && f.key != "exec" && strings.Contains(f.text, "/dev/null") {
		f.cannotRun("write $null", "Windows has no /dev/null")
	}
}
