package importer

import (
	"bytes"
	"io/fs"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/slashpath"
	"example.com/policyd/internal/textfile"
	"example.com/policyd/policy/shell"
)

var (
	// mention matches what could be a file's name, in any language. A leading variable is part of it.
	mention = regexp.MustCompile(`[$%]?[\pL\pN_.@/\\-]+`)
	// module matches the start of a line that may name files without their extension.
	module  = regexp.MustCompile(`^\s*(import|from|export|use|\})\s|\b(require|require_relative|import)\b`)
	comment = regexp.MustCompile(`^\s*(#|//)`)
	secret  = regexp.MustCompile(`(?i)^(\.env(\..*)?|id_[a-z0-9]+|\.netrc|\.npmrc|\.pypirc|credentials(\..*)?|secrets?\.(json|ya?ml|toml|env|txt)|.*\.(env|pem|key|p12|pfx))$`)

	leftovers = []string{".git", "__pycache__", "logs"}
)

// take copies a file of the repository, and then what that file uses. It reports whether the file could be had.
func (im *importer) take(name string) bool {
	if _, taken := im.files[name]; taken {
		return true
	}
	info, err := im.repo.Stat(name) // fails for a link that leaves the repository
	if err != nil || !info.Mode().IsRegular() {
		return false
	}
	if im.size += info.Size(); im.size > bundle.MaxSize || len(im.files) >= bundle.MaxFiles {
		im.tooLarge = true
		return true
	}
	data, err := im.repo.ReadFile(name)
	if err != nil {
		return false
	}
	im.files[name] = bundle.Source{Data: data, Executable: info.Mode()&0o111 != 0}
	if text, err := textfile.Decode(data); err == nil && isCode(name, text) {
		im.takeCompanions(name, string(text))
	}
	return true
}

func isCode(name string, text []byte) bool {
	return bytes.HasPrefix(text, []byte("#!")) || shell.IsScript(name)
}

// takeCompanions follows each name in a script that is a file or folder, seen from the script's own folder.
func (im *importer) takeCompanions(script, text string) {
	at := finding.Position{File: path.Join(filepath.ToSlash(im.repo.Name()), script), Column: 1}
	for line := range strings.Lines(text) {
		if at.Line++; comment.MatchString(line) {
			continue
		}
		for _, word := range mention.FindAllString(line, -1) {
			word = strings.ReplaceAll(word, `\`, "/")
			name := word
			if strings.ContainsAny(word[:1], "$%/") { // after a variable, or after a call that gives the script's folder
				_, name, _ = strings.Cut(word, "/")
			}
			if !im.takeBeside(at, script, name, word, module.MatchString(line)) {
				im.takeFromRoot(at, script, path.Clean(name))
			}
		}
	}
}

// takeBeside reports whether name is something in reach of the script.
func (im *importer) takeBeside(at finding.Position, script, name, word string, isModule bool) (found bool) {
	dir := path.Dir(script)
	target := path.Join(dir, name)
	if strings.Trim(name, "./") == "" {
		return false
	}
	if info, err := im.repo.Stat(target); err == nil && info.IsDir() && strings.Contains(word, "/") && dir != "." && strings.HasPrefix(target, dir+"/") {
		im.takeFolder(at, target)
		return true
	}
	candidates := []string{target}
	if isModule {
		candidates = append(candidates, modulesAt(script, name)...)
	}
	for _, candidate := range candidates {
		found = im.takeCompanion(at, candidate) || found
	}
	if climb := strings.Count(name, "../"); found && climb > 0 {
		if top := path.Join(dir, strings.Repeat("../", climb)); !slashpath.Within(top, "..") {
			im.climbed = append(im.climbed, top)
		}
	}
	return found
}

// modulesAt lists the files that importing name could load.
func modulesAt(script, name string) (files []string) {
	dir := path.Dir(script)
	for _, suffix := range []string{".js", ".mjs", ".cjs", ".ts", ".json", "/index.js", "/index.ts", ".rb", ".pm"} {
		if path.Ext(script) != ".py" {
			files = append(files, path.Join(dir, strings.TrimSuffix(name, ".js"))+suffix)
		}
	}
	if strings.HasPrefix(name, "..") && !strings.Contains(name, "/") {
		dir = path.Dir(dir)
	}
	for part := range strings.SplitSeq(strings.TrimLeft(name, "."), ".") { // a Python package
		dir = path.Join(dir, part)
		files = append(files, dir+".py", dir+"/__init__.py")
	}
	return files
}

// takeFromRoot notices a script that runs another by its path in the repository, which no copy can put right.
func (im *importer) takeFromRoot(at finding.Position, script, name string) {
	inAgentFolder := slices.ContainsFunc(agentFolders, func(folder string) bool { return strings.HasPrefix(name, folder+"/") })
	nearby := inAgentFolder || strings.HasPrefix(name, path.Dir(script)+"/")
	if nearby && name != script && im.takeCompanion(at, name) {
		fault := "by its place in the repository, so on a device the open repository would supply it"
		if im.onMachine {
			fault = "by its place on this machine, which other devices may lack"
		}
		im.found.Error(at, CodeUnsettled, `in the copy, find it from the script's own folder, as with "$(dirname "$0")"`,
			"the script names %s %s", name, fault)
	}
}

func (im *importer) takeFolder(at finding.Position, dir string) {
	_ = fs.WalkDir(im.repo.FS(), dir, func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || im.tooLarge || entry.IsDir() && slices.Contains(leftovers, entry.Name()):
			return fs.SkipDir
		case !entry.IsDir():
			im.takeCompanion(at, name)
		}
		return nil
	})
}

// takeCompanion is take for a file that no hook runs, and so may be a log or a secret.
func (im *importer) takeCompanion(at finding.Position, name string) bool {
	if info, err := im.repo.Stat(name); err != nil || !info.Mode().IsRegular() || path.Ext(name) == ".log" || path.Ext(name) == ".jsonl" || name == im.self {
		return false
	}
	if im.onMachine && path.Base(path.Dir(name)) == "bin" && !shell.IsScript(name) { // a program that the script finds on PATH
		return false
	}
	if secret.MatchString(path.Base(name)) {
		im.found.Warn(at, CodeUnsettled, "if the hook needs it and it is no secret, copy it yourself", "%s was not copied: it may hold a secret, and every user can read a policy's files", name)
		return false
	}
	return im.take(name)
}
