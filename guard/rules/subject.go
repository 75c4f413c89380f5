package rules

import (
	"cmp"
	"path"
	"slices"
	"strings"

	"example.com/policyd/guard/effect"
	"example.com/policyd/internal/slashpath"
)

// Machine answers what the text of a call does not say. An empty answer matches no rule.
type Machine interface {
	// WorkingTree returns the top folder of the project that the call runs in.
	WorkingTree() string
	// Branch returns the git branch that is checked out in a folder.
	Branch(dir string) string
	// KubeContext returns the current context for a program in dir. Config is its KUBECONFIG, or "" for the session's.
	KubeContext(dir, config string) string
}

// subject is a step, with what rules have needed to work out about it so far.
type subject struct {
	*effect.Step
	machine Machine

	line       *commandLine
	spacedText string
	sql        [][]word
	updated    []string // branches
}

// subjectsOf also lists the steps' programs, each once.
func subjectsOf(steps []effect.Step, machine Machine) (subjects []subject, programs []string) {
	for i := range steps {
		subjects = append(subjects, subject{Step: &steps[i], machine: machine})
		programs = append(programs, steps[i].Program, steps[i].Alias)
	}
	slices.Sort(programs)
	return subjects, slices.DeleteFunc(slices.Compact(programs), func(name string) bool { return name == "" })
}

func (s *subject) commandLine() *commandLine {
	if s.line == nil {
		s.line = parseCommandLine(s.Program, s.Args)
	}
	return s.line
}

func (s *subject) text() string {
	if s.spacedText == "" {
		s.spacedText = spaced(strings.Join(s.Args, " ")+" "+s.Input, "")
	}
	return s.spacedText
}

// statements reads the input, and each argument of more than one word, as SQL.
func (s *subject) statements() [][]word {
	if s.sql != nil {
		return s.sql
	}
	s.sql = append([][]word{}, sqlStatements(s.Input)...)
	for _, arg := range s.Args {
		first, _, isSentence := strings.Cut(strings.ReplaceAll(arg, "\n", " "), " ")
		if equals := strings.IndexByte(first, '='); equals > 0 && first[0] == '-' { // --command=SQL
			arg = arg[equals+1:]
		} else if len(first) > 2 && first[0] == '-' && first[1] != '-' { // -eSQL
			arg = arg[2:]
		}
		if isSentence {
			s.sql = append(s.sql, sqlStatements(arg)...)
		}
	}
	return s.sql
}

func (s *subject) has(hazard effect.Hazard) bool {
	if hazard != effect.DeletesWorkingTree {
		return slices.Contains(s.Hazards, hazard)
	}
	return slices.ContainsFunc(s.Files, func(f effect.File) bool {
		if !f.Deleted || !f.Tree || s.machine.WorkingTree() == "" {
			return false
		}
		top, target := effect.NewPlace(s.machine.WorkingTree(), "").Dir, effect.Whole(f.Path)
		return slashpath.Within(top, target) || path.Dir(target) == top && (path.Base(target) == ".git" || couldName(path.Base(target), ".git"))
	})
}

// branches returns those that a git push updates, and for any other step the one that is checked out.
// A name may hold a *. It is empty for what is no branch, or an unknown one.
func (s *subject) branches() []string {
	if s.updated != nil {
		return s.updated
	}
	if s.Program == "git" {
		if line := s.commandLine(); len(line.operands) > 0 && line.operands[0].text == "push" {
			for _, refspec := range line.operands[min(2, len(line.operands)):] {
				s.updated = append(s.updated, s.destination(refspec.text))
			}
			if hasArg("--al*|--br*|--mi*", line.args) {
				s.updated = append(s.updated, "*")
			}
			if hasArg("--ta*", line.args) {
				s.updated = append(s.updated, "")
			}
		}
	}
	if s.updated == nil {
		s.updated = []string{s.destination("HEAD")}
	}
	return s.updated
}

// destination returns the branch that a refspec updates.
func (s *subject) destination(refspec string) string {
	if refspec = strings.TrimPrefix(refspec, "+"); refspec == ":" { // all that both sides have
		return "*"
	}
	name := strings.TrimPrefix(strings.TrimPrefix(refspec[strings.LastIndexByte(refspec, ':')+1:], "refs/"), "heads/")
	if name == "HEAD" || name == "@" {
		name = cmp.Or(s.Branch, effect.StartingBranch)
	}
	if name == effect.StartingBranch && !s.Remote {
		return s.machine.Branch(s.Dir)
	}
	return name
}

func (s *subject) context() string {
	last := func(names string) string {
		values := append([]string{""}, optionValues(names, s.Args)...)
		return values[len(values)-1]
	}
	if chosen := cmp.Or(last("--context|--kube-context"), s.Getenv("HELM_KUBECONTEXT"), s.Context); chosen != "" || s.Remote {
		return chosen
	}
	return s.machine.KubeContext(s.Dir, cmp.Or(last("--kubeconfig"), s.Getenv("KUBECONFIG")))
}
