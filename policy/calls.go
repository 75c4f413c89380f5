package policy

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/client/copilot"
	"example.com/policyd/policy/folder"
	"example.com/policyd/policy/shell"
)

// runsIn returns what a bash or PowerShell script starts.
func runsIn(file *folder.File) []shell.Run {
	if shell.Extension(file.Name) == ".ps1" {
		return shell.PowerShell(string(file.Data), "").Runs
	}
	if file.IsShellScript() || slices.ContainsFunc(file.Shebang(), func(word string) bool { return shell.Name(word) == "sh" || shell.Name(word) == "bash" }) {
		command, _ := shell.Bash(string(file.Data), "", nil) // a syntax error fails the harmless calls
		return command.Runs
	}
	return nil
}

// addCalls notes the machine's programs among runs, and among those of the policy's scripts that they lead to.
func (f *fitting) addCalls(runs []shell.Run, followed map[*folder.File]bool) {
	for _, run := range runs {
		location := f.located(run)
		if location == "" {
			f.addCallByName(run.Path)
		} else if run.Via == "" && isAbsolute(location) && copilot.PathFits(location, f.system) && !strings.Contains(location, "$") && !homeVariable.MatchString(location) {
			f.calls = append(f.calls, location)
		}
		script := f.file(run)
		if script == nil { // one script finds another from its own folder, so only the last name is known
			script = f.shipped.file(f.shipped.namesake(run.Path))
		}
		if script != nil && !followed[script] {
			followed[script] = true
			f.addCalls(slices.Concat(shell.Exec(script.Shebang(), "").Runs, f.traitsOf(script).runs), followed)
		}
	}
}

var programName = regexp.MustCompile(`^\w[\w.+-]*$`)

// addCallByName also notes the program in each folder of a PATH that the hook sets.
func (f *fitting) addCallByName(name string) {
	if !programName.MatchString(name) || cmdlet.MatchString(name) {
		return
	}
	f.calls = append(f.calls, name)
	if f.system == bundle.Windows {
		return
	}
	for dir := range strings.SplitSeq(f.Env["PATH"]+":"+f.command.Variables["PATH"], ":") {
		if path.IsAbs(dir) && !strings.Contains(dir, "$") && !homeVariable.MatchString(dir+"/") {
			f.calls = append(f.calls, path.Join(dir, name))
		}
	}
}
