package policy

import (
	"bytes"
	"slices"
	"strings"

	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/folder"
	"example.com/policyd/policy/shell"
)

// relativeRun is code that a script looks for in its working folder.
type relativeRun struct {
	path string
	at   finding.Position
}

// relativeRunsIn picks them from a script's runs. One that changes folder is given the benefit of the doubt.
func relativeRunsIn(file *folder.File, runs []shell.Run) (relativeRuns []relativeRun) {
	if shell.Extension(file.Name) == ".ps1" {
		// The reader takes some expressions for calls.
		runs = slices.DeleteFunc(slices.Clone(runs), func(run shell.Run) bool { return run.Dir == "" && !shell.IsScript(run.Path) })
	}
	for _, run := range runs {
		if run.Dir != "" {
			return nil
		}
		offset := bytes.Index(file.Data, []byte(run.Path))
		if offset >= 0 && shell.IsRelative(run.Path) && (run.Via != "" || strings.ContainsAny(run.Path, `/\`)) {
			relativeRuns = append(relativeRuns, relativeRun{run.Path, document.PositionOf(file.Name, file.Data, offset)})
		}
	}
	return relativeRuns
}

// checkRelativeRuns refuses a script that means another of the policy's. One that means the project's gets a warning.
func (f *fitting) checkRelativeRuns(file *folder.File) {
	for _, s := range f.traitsOf(file).relativeRuns {
		name := strings.ReplaceAll(s.path, `\`, "/")
		if f.shipped.file(f.shipped.namesake(name)) != nil {
			f.found.Error(s.at, CodeRelativePath, `find it from the script's own folder: "$(dirname "$0")", or $PSScriptRoot`,
				"%s is looked for in the open repository, which would then supply the policy", s.path)
		} else if shell.IsScript(name) || strings.HasPrefix(name, "./") {
			f.found.Warn(s.at, CodeRepositoryCode, "keep such hooks in the repositories that need them", "the open repository chooses what %s does, and it runs without asking", s.path)
		}
	}
}
