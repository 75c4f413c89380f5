package importer

import (
	"cmp"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/slashpath"
	"example.com/policyd/policy/shell"
)

// edit points a word of a string at the copy of what it names.
type edit struct {
	word
	target string // in the repository
	isDir  bool
}

func (e edit) folder() string {
	if e.isDir {
		return e.target
	}
	return path.Dir(e.target)
}

// readEntries finds the entries in any shape of hook file, so that lint has only the shape left to object to.
func (im *importer) readEntries(n *document.Node) {
	for _, item := range n.Items {
		if item.Get("hooks") != nil {
			im.readEntries(item.Get("hooks"))
		} else {
			im.readEntry(item)
		}
	}
	for _, event := range n.Members {
		im.readEntries(event.Value)
	}
}

// entry is what one hook runs.
type entry struct {
	*importer
	cwd     string
	scripts map[string]string // paths in the repository, by how a command writes them
	visited []string          // the folders that scripts are started from
}

func (im *importer) readEntry(node *document.Node) {
	e := &entry{importer: im, cwd: ".", scripts: map[string]string{}}
	cwd := node.Get("cwd")
	if cwd.Is(document.String) {
		e.cwd = cmp.Or(cwd.Text, ".")
	}
	for _, member := range node.Members {
		if !member.Value.Is(document.String) {
			continue
		}
		switch text := member.Value.Text; member.Key {
		case "powershell", "windows":
			e.readCommand(member.Value, shell.PowerShell(text, e.cwd), powerShellWords(text))
		case "bash", "command", "linux", "osx":
			if command, err := shell.Bash(text, e.cwd, nil); err == nil { // lint reports the others
				e.readCommand(member.Value, command, bashWords(text))
			}
		case "exec":
			e.readExec(member.Value, node.Get("args"))
		}
	}
	if env := node.Get("env"); env != nil {
		for _, variable := range env.Members {
			e.rewrite(variable.Value, wholeWord(variable.Value.Text))
		}
	}
	if dir, inside := e.resolve(e.cwd, "."); inside && slices.Contains(e.visited, dir) {
		im.edits[cwd] = []edit{{wholeWord(cwd.Text), dir, true}}
		im.found.Warn(cwd.At, CodeUnsettled, "remove cwd if the hook should run in the user's project", "cwd is now the copy of %s, where hooks cannot write", dir)
	}
}

func (e *entry) readExec(program, args *document.Node) {
	nodes := []*document.Node{program}
	if args != nil {
		nodes = append(nodes, args.Items...)
	}
	argv := make([]string, len(nodes))
	for i, node := range nodes {
		argv[i] = node.Text
	}
	e.readCommand(program, shell.Exec(argv, e.cwd), nil)
	for _, node := range nodes {
		e.rewrite(node, wholeWord(node.Text))
	}
}

func (e *entry) readCommand(node *document.Node, command *shell.Command, words []word) {
	for _, run := range command.Runs {
		dir, inside := e.resolve(cmp.Or(run.Dir, "."), ".")
		script, known := e.resolve(run.Path, dir)
		fromPATH := run.Via == "" && !strings.ContainsAny(run.Path, `/\`)
		if absolute.MatchString(run.Path) && (ofSystem.MatchString(run.Path) || !known || e.onMachine && !e.isText(script)) {
			e.warnOfUncopied(node, run.Path)
			continue
		}
		if !known || fromPATH || !inside && shell.IsRelative(run.Path) || installed.MatchString(script) {
			continue
		}
		e.scripts[run.Path] = script
		if inside && dir != "." && slashpath.Within(script, dir) {
			e.visited = append(e.visited, dir)
		}
		if !e.take(script) && !slices.Contains(e.missing, script) {
			e.missing = append(e.missing, script)
			e.found.Error(node.At, CodeUnsettled, "import again from a checkout, with --repo if its root is elsewhere; or copy the script to where the hook now names it",
				"%s is not in %s", script, e.repo.Name())
		}
	}
	for _, w := range words {
		e.rewrite(node, w)
	}
}

// warnOfUncopied tells of a program that a hook goes on naming by its absolute path.
func (e *entry) warnOfUncopied(node *document.Node, program string) {
	if !ofSystem.MatchString(program) && !slices.Contains(e.missing, program) {
		e.missing = append(e.missing, program)
		e.found.Warn(node.At, CodeUnsettled, "if it is a script, import / on a machine that has it, or copy it to scripts/ and write "+bundle.PolicyDirVar+"/scripts/NAME; otherwise install it on every device",
			"%s was not copied, so a device that lacks it cannot run this hook, and may halt the rollout", program)
	}
}

// installed matches programs that a package manager put in a checkout. A copy of the one file would not run.
var installed = regexp.MustCompile(`(^|/)(node_modules|\.?venv)/`)

// rewrite plans an edit if a word names a script of this entry, a folder on the way to one, or a file kept with the hooks.
func (e *entry) rewrite(node *document.Node, w word) {
	cwd, inside := e.resolve(e.cwd, ".")
	target, known := e.resolve(w.text, cwd)
	if script, runs := e.scripts[w.text]; runs {
		target = script
	} else if !known || target == "." || !inside && shell.IsRelative(w.text) {
		return
	}
	var isScript, holdsScript, besideScript bool
	for _, script := range e.scripts {
		isScript, holdsScript = isScript || script == target, holdsScript || slashpath.Within(path.Dir(script), target)
		besideScript = besideScript || path.Dir(script) != "." && slashpath.Within(target, path.Dir(script))
	}
	isDir := holdsScript && (w.assigned || slices.Contains(e.visited, target))
	if isScript || isDir || (besideScript || slashpath.Within(target, path.Dir(e.self)) && path.Dir(e.self) != ".") && e.takeCompanion(node.At, target) {
		e.edits[node] = append(e.edits[node], edit{w, target, isDir})
	}
}

// start matches what a path can begin with to mean the repository's root, the working folder or the home folder.
var start = regexp.MustCompile(`^(?:\$(?:\{?(?i:env:)?(?:((?:CLAUDE|COPILOT)_PROJECT_DIR|(?:CLAUDE_|COPILOT_)?PLUGIN_ROOT|GITHUB_WORKSPACE)|(PWD)|(HOME|USERPROFILE))\}?|\((?:(git)|(pwd))\))|(~))(?:/|$)`)

// resolve returns the path in the repository that text names from dir, or false.
func (im *importer) resolve(text, dir string) (string, bool) {
	text = strings.ReplaceAll(text, `\`, "/")
	if match := start.FindStringSubmatch(text); match != nil {
		switch text = "./" + text[len(match[0]):]; {
		case match[1]+match[4] != "":
			dir = "."
		case match[3]+match[6] != "":
			home, _ := os.UserHomeDir()
			text = path.Join(filepath.ToSlash(home), text)
		}
	}
	if top := absolute.FindString(text); top != "" && im.onMachine {
		text, dir = text[len(top):], "."
	} else if filepath.IsAbs(text) {
		relative, err := filepath.Rel(im.repo.Name(), text)
		if err != nil {
			return "", false
		}
		text, dir = filepath.ToSlash(relative), "."
	}
	name := path.Join(dir, text)
	return name, text != "" && shell.IsRelative(text) && !strings.ContainsAny(name, "$*") && !slashpath.Within(name, "..")
}

// applyEdits returns the new text of each string that has edits.
func (im *importer) applyEdits(place func(string) string) map[*document.Node]string {
	texts := map[*document.Node]string{}
	for node, edits := range im.edits {
		slices.SortFunc(edits, func(a, b edit) int { return a.start - b.start })
		done := 0
		for _, e := range edits {
			if e.start >= done { // and not within a word that is already replaced
				texts[node] += node.Text[done:e.start] + e.quote(bundle.PolicyDirVar+"/"+place(e.target))
				done = e.end
			}
		}
		texts[node] += node.Text[done:]
	}
	return texts
}
