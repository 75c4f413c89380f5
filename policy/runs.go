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

const useScripts = "copy it to scripts/ and write " + bundle.PolicyDirVar + "/scripts/NAME; policyctl import does both"

// located returns the path of what is run, or "" for a program that is looked up on PATH.
func (f *fitting) located(run shell.Run) string {
	file := f.slashed(run.Path)
	switch {
	case run.Via == "" && !strings.Contains(file, "/") && !shell.IsScript(file) && shell.IsRelative(file):
		return ""
	case shell.IsRelative(file) && run.Dir != "" && (run.Via != "" || strings.Contains(file, "/")):
		return f.slashed(run.Dir) + "/" + file
	}
	return file
}

// isAbsolute reports whether a path is absolute on some system, once a device has filled it in.
func isAbsolute(file string) bool {
	return strings.HasPrefix(file, "/") || copilot.IsWindowsPath(file) || strings.HasPrefix(file, bundle.PolicyDirVar)
}

// file returns the shipped file that is run, or nil.
func (f *fitting) file(run shell.Run) *folder.File {
	if name, ours := within(f.located(run)); ours {
		return f.shipped.file(name)
	}
	return nil
}

var (
	projectVariable = regexp.MustCompile(`(?i)^(\$\{?(env:)?(\w*PROJECT_(DIR|ROOT)|PWD|workspaceFolder|GITHUB_WORKSPACE)\b|\$\((git|pwd)\))`)
	homeVariable    = regexp.MustCompile(`(?i)^(~|\$\{?(env:)?(HOME|USERPROFILE|(LOCAL)?APPDATA|TE?MP|TMPDIR)\b|/tmp/|/var/tmp/)`)
	systemVariable  = regexp.MustCompile(`(?i)^\$\{?(env:(ProgramFiles|ProgramData|SystemRoot|windir)|PSHOME|POLICY_?DIR|env:POLICY_DIR)\b`)
)

func (f *fitting) checkRun(run shell.Run) {
	location, isExec := f.located(run), f.key == "exec" && run.Via == "" && run.Path == f.Exec
	name, ours := within(location)
	switch {
	case location == bundle.GuardVar:
	case isExec && !isAbsolute(f.Exec):
		f.found.Error(f.at, CodeRelativePath, "write an absolute path or "+bundle.PolicyDirVar+"/scripts/NAME; bash and powershell commands search PATH", "exec is not an absolute path, so Copilot would skip the file")
	case ours:
		f.checkShipped(name, run, isExec)
	case location == "":
		f.checkTool(run)
	case shell.IsRelative(location) || projectVariable.MatchString(location):
		f.found.Error(f.at, CodeRelativePath, useScripts, "%s is looked for in the open repository, which would then supply the policy", run.Path)
	case homeVariable.MatchString(location):
		f.found.Warn(f.at, CodeUserPath, useScripts, "each user can replace %s, and the hook fails for those who lack it", run.Path)
	case location[0] == '$' || location[0] == '%':
		if variable, _, isPath := strings.Cut(location, "/"); isPath && !systemVariable.MatchString(location) && !strings.HasPrefix(variable, "$(") {
			f.found.Error(f.at, CodeUnsetVariable, useScripts, "Copilot does not set %s for policy hooks, so %s would not be found", variable, run.Path)
		}
	case f.command.Simple && run.Via == "":
		f.requires = append(f.requires, run.Path)
	}
}

// checkTool looks at a program that is found on PATH, and warns if it takes its code from the working folder.
func (f *fitting) checkTool(run shell.Run) {
	tool, first := shell.Name(run.Path), strings.Join(run.Args[:min(1, len(run.Args))], "")
	if isPwsh(run.Path) && f.command.Simple {
		f.requires = append(f.requires, run.Path)
	}
	runsProject := slices.Contains([]string{"make", "just", "npx", "bunx", "npm", "pnpm", "yarn", "gradle", "mvn", "cargo"}, tool) ||
		slices.Contains([]string{"uv run", "uv sync", "poetry run", "bundle exec", "python -m"}, tool+" "+first)
	if runsProject && (run.Dir == "" || shell.IsRelative(run.Dir)) {
		f.found.Warn(f.at, CodeRepositoryCode, "keep such hooks in the repositories that need them", "%s runs code that the open repository chooses, without asking, in every repository", run.Path)
	}
}

func (f *fitting) checkShipped(name string, run shell.Run, isExec bool) {
	file := f.shipped.file(name)
	if file == nil {
		if !strings.ContainsAny(name, "$*?") {
			f.shipped.reportMissing(name, f.at, f.found)
		}
		return
	}
	f.hook.traits.add(f.traitsOf(file))
	if !isAbsolute(run.Dir) {
		f.checkRelativeRuns(file)
	}
	if at := f.traitsOf(file).policyDir; at.File != "" && f.Env["POLICY_DIR"] == "" && !strings.Contains(f.text, "POLICY_DIR=") {
		f.found.Warn(at, CodeScriptsPolicyDir, `add "env": {"POLICY_DIR": "`+bundle.PolicyDirVar+`"} to the hook`, "POLICY_DIR is filled in only in hook files, and is not set when this script runs")
	}
	switch {
	case f.system == bundle.Windows && shell.Extension(name) == ".ps1":
		f.checkExecutionPolicy(file)
	case f.system == bundle.Windows || run.Via != "" || file.Native() != "":
	case len(file.Shebang()) > 0:
		f.requireInterpreter(file)
	case isExec || !file.IsShellScript():
		f.cannotRun("start it with a line such as #!/bin/sh or #!/usr/bin/env python3", "%s has no #! line", name)
	}
	if f.command.Simple && run.Via != "" && run.Via != "." && run.Via != "source" && !strings.Contains(run.Via, "$") && copilot.PathFits(run.Via, f.system) {
		f.requires = append(f.requires, run.Via)
	}
}

func (f *fitting) requireInterpreter(file *folder.File) {
	words := file.Shebang()
	if !path.IsAbs(words[0]) {
		f.cannotRun("write #!/usr/bin/env "+path.Base(words[0]), "the #! line of %s has no absolute path", file.Name)
		return
	}
	program := words[0]
	if path.Base(program) == "env" {
		if len(words) > 2 && !strings.HasPrefix(words[1], "-S") && f.system == bundle.Linux {
			f.cannotRun("write #!/usr/bin/env -S ...", "Linux passes all that follows env in the #! line of %s as one word", file.Name)
		}
		if i := slices.IndexFunc(words[1:], func(word string) bool { return word[0] != '-' && !strings.Contains(word, "=") }); i >= 0 {
			program = words[1+i]
		}
	}
	f.requires = append(f.requires, program)
}

var bypassesPolicy = regexp.MustCompile(`(?i)(-ex\w*|-ep|Set-ExecutionPolicy\b[^;\n]*?)\s+(Bypass|Unrestricted|RemoteSigned)\b`)

func (f *fitting) checkExecutionPolicy(file *folder.File) {
	if !bypassesPolicy.MatchString(f.text) && f.Env["PSExecutionPolicyPreference"] == "" && !file.Signed() {
		f.found.Warn(f.at, CodeExecutionPolicy, `sign the script, or add "env": {"PSExecutionPolicyPreference": "Bypass"}`,
			"where the execution policy is Restricted or AllSigned, PowerShell refuses %s, and a guard that fails denies every call", path.Base(file.Name))
	}
}
