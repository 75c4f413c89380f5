package policy

import (
	"slices"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/shell"
)

func isPwsh(program string) bool { return shell.Name(program) == "pwsh" }

// checkPowerShellVersion reports what Windows PowerShell 5.1 lacks in the code that it may run.
// Copilot runs an entry with 5.1 on a PC that has no pwsh on its PATH, and powershell.exe is always 5.1.
func (f *fitting) checkPowerShellVersion() {
	if f.system != bundle.Windows {
		return
	}
	report := func(feature *shell.Feature, at finding.Position, named bool) {
		level, remedy, where := f.found.Warn, `add "windows: {requires: [pwsh]}" to policy.yaml`, "on a PC without pwsh"
		if feature.Fatal {
			level = f.found.Error
		}
		if named {
			remedy, where = "call pwsh in place of powershell, and "+remedy, "in powershell.exe"
		}
		level(at, CodeNeedsPwsh, "rewrite it for 5.1, or "+remedy, "Windows PowerShell 5.1 lacks %s, so this hook would fail %s", feature.Name, where)
	}
	required := slices.ContainsFunc(f.requires, isPwsh) || f.hasPwsh
	var launched *shell.Feature
	for _, run := range f.command.Runs {
		if feature := shell.NeedsPowerShell7(shell.WindowsPowerShellCode(run.Path, run.Args)); feature != nil {
			launched = feature
			report(feature, f.at, true)
		}
		named := shell.Name(run.Via) == "powershell"
		if file := f.file(run); file != nil && (named || !required && !isPwsh(run.Via)) {
			if feature := f.traitsOf(file).needsPwsh; feature != nil {
				report(feature, finding.Position{File: file.Name, Line: feature.Line, Column: 1}, named)
			}
		}
	}
	if feature := shell.NeedsPowerShell7(f.PowerShell); feature != nil && !required && (launched == nil || launched.Name != feature.Name) {
		report(feature, f.at, false)
	}
}
