// Package importer brings hooks and settings into a policy folder: from a file, a folder or a whole machine.
//
// [Import] copies the scripts that hooks run, with the files that those use, and points
// the hooks at the copies. It merges settings, changes no value that is there, and reports what it could not settle.
package importer

import (
	"cmp"
	"fmt"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/client/compilers"
	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/internal/slashpath"
	"example.com/policyd/policy"
	"example.com/policyd/policy/folder"
	"example.com/policyd/problem"
)

// CodeUnsettled is the finding for what an import leaves to the admin.
const CodeUnsettled finding.Code = "import-unsettled"

// Options are what cannot always be told from a file's path.
type Options struct {
	Repository string // where the hooks' relative paths start
	Name       string // of the hook file, and of its folder under scripts
	Client     string // that the files are for
}

// Result is what an import did.
type Result struct {
	Files    []string     `json:"files"`    // in the policy folder
	Findings finding.List `json:"findings"` // what is left to do, then what lint says of those files
	// Retire lists the imported files that their client would go on loading beside the policy.
	Retire []bundle.Retired `json:"retire,omitempty"`
}

// batch collects what all the files of one import give.
type batch struct {
	Options
	outputs  []bundle.Source
	settings []settings
	names    []string // that hook files and folders of scripts have taken
	retire   []bundle.Retired
	found    finding.List
}

// settings are to be merged into a file of the policy folder.
type settings struct {
	source, target string
	json           []byte
}

// importer converts one file.
type importer struct {
	*batch
	repo      *os.Root
	self      string // the imported file, in repo
	onMachine bool   // repo is the root of a machine, where absolute paths start

	files    map[string]bundle.Source // to copy, by path in repo
	climbed  []string                 // folders that scripts pass through with ..
	missing  []string
	size     int64
	tooLarge bool
	edits    map[*document.Node][]edit
}

// Import brings a file, or the policy files in a folder, into the policy folder dir, which it makes if need be.
func Import(source, dir string, opts Options) (*Result, error) {
	if opts.Client != "" && !slices.Contains(compilers.Names(), opts.Client) {
		return nil, problem.New("usage", finding.Suggest(opts.Client, compilers.Names()), "there is no client %q", opts.Client)
	}
	if opts.Name != plainName(opts.Name) {
		return nil, problem.New("usage", "use letters, digits, - and _", "%q cannot name a hook file", opts.Name)
	}
	if parent := filepath.Dir(filepath.Clean(dir)); slices.Contains([]string{folder.HooksDir, folder.ScriptsDir}, filepath.Base(dir)) && isPolicy(parent) {
		return nil, problem.New("usage", "pass --into "+parent, "%s is a part of a policy folder, not the folder itself", dir)
	}
	files, err := listSources(source, dir)
	if err != nil {
		return nil, err
	}
	b := &batch{Options: opts}
	for _, file := range files {
		if err := b.add(file); err != nil {
			return nil, err
		}
	}
	written, err := b.write(dir)
	if err != nil {
		return nil, err
	}
	linted, err := lint(dir, written)
	return &Result{Files: append([]string{}, written...), Findings: append(append(finding.List{}, b.found.Sorted()...), linted...), Retire: b.retire}, err
}

const sourceFix = "give a hook file, a client's settings file, a folder of them, or / for this machine"

func listSources(source, into string) ([]string, error) {
	info, err := os.Stat(source)
	if err != nil {
		return nil, problem.New("usage", sourceFix, "%w", err)
	}
	if !info.IsDir() {
		return []string{source}, nil
	}
	if source, err = filepath.Abs(source); err != nil {
		return nil, err
	}
	if into, err = filepath.Abs(into); err != nil {
		return nil, err
	}
	files, err := findSources(source, into)
	if err == nil && len(files) == 0 {
		return nil, problem.New("nothing-to-import", sourceFix, "%s has no hooks or managed settings", source)
	}
	return files, err
}

func (b *batch) add(file string) error {
	data, err := readDocument(file)
	if err != nil {
		return problem.New("usage", sourceFix, "%w", err)
	}
	root := parse(filepath.ToSlash(file), data, &b.found)
	if root == nil {
		return nil
	}
	if file, err = filepath.Abs(file); err != nil {
		return err
	}
	from := originOf(file)
	if from.spec.Slot == client.GeminiPolicies {
		b.found.Warn(root.At, CodeUnsettled, "write its rules in guard.yaml, or leave it on the devices", "%s was not imported, as a policy folder has no place for Gemini's own rules", filepath.Base(file))
		return nil
	}
	if from.beside {
		b.retire = append(b.retire, bundle.Retired{File: filepath.Base(file), SHA256: bundle.Sum(data)})
	}
	im := &importer{batch: b, onMachine: from.root != "", files: map[string]bundle.Source{}, edits: map[*document.Node][]edit{}}
	return im.convert(file, root, cmp.Or(b.Repository, from.root, findRepository(file)))
}

func isPolicy(dir string) bool {
	compiled, err := policy.Compile(dir, time.Now())
	return err == nil && !compiled.Empty
}

// convert adds a file, and the scripts that its hooks run, to the batch.
func (im *importer) convert(file string, root *document.Node, repository string) error {
	if other := compilers.For(cmp.Or(im.Client, clientOf(file))); other != nil {
		_, converted, err := im.copyScripts(file, root, repository)
		im.settings = append(im.settings, settings{file, path.Join(folder.ClientsDir, other.Info().Name, other.Info().SettingsFile), converted})
		return err
	}
	hooks := im.hookFile(root)
	if hooks == nil && filepath.Base(filepath.Dir(file)) == ".claude" {
		return problem.New("nothing-to-import", "pass --client claude to make them Claude Code's managed settings", "%s has no hooks, and Claude Code's other settings are not Copilot's", file)
	} else if hooks == nil {
		im.settings = append(im.settings, settings{file, folder.SettingsFile, encode(im.unwrapped(root), nil)})
		return nil
	}
	name, converted, err := im.copyScripts(file, hooks, repository)
	im.outputs = append(im.outputs, bundle.Source{Path: folder.HooksDir + "/" + name + ".json", Data: converted})
	return err
}

// copyScripts returns the name of the scripts' folder, and the document with its hooks pointed at the copies.
func (im *importer) copyScripts(file string, root *document.Node, repository string) (name string, converted []byte, err error) {
	if root.Get("hooks") == nil {
		return "", encode(root, nil), nil
	}
	if repository, err = filepath.Abs(repository); err != nil {
		return "", nil, err
	}
	if im.repo, err = os.OpenRoot(repository); err != nil {
		return "", nil, err
	}
	defer im.repo.Close()
	self, _ := filepath.Rel(repository, file) // empty if it is on another drive
	im.self = filepath.ToSlash(self)
	if im.readEntries(root.Get("hooks")); im.tooLarge {
		return "", nil, problem.New(bundle.CodeTooLarge, folder.TooLargeFix,
			"the scripts and what they use are over the limit of %d files and %d MB", bundle.MaxFiles, bundle.MaxSize>>20)
	}
	name = im.claim(cmp.Or(im.Name, nameOf(file)))
	place := im.placer(folder.ScriptsDir + "/" + name)
	for _, source := range slices.Sorted(maps.Keys(im.files)) {
		im.outputs = append(im.outputs, bundle.Source{Path: place(source), Data: im.files[source].Data, Executable: im.files[source].Executable})
	}
	return name, encode(root, im.applyEdits(place)), nil
}

// claim returns wanted, numbered if another file of the batch has that name.
func (b *batch) claim(wanted string) string {
	name := wanted
	for n := 2; slices.Contains(b.names, strings.ToLower(name)); n++ {
		name = fmt.Sprintf("%s-%d", wanted, n)
	}
	b.names = append(b.names, strings.ToLower(name))
	return name
}

// placer says where a path of the repository goes. Files keep their places relative to each other.
func (im *importer) placer(into string) func(string) string {
	var dirs []string
	for name := range im.files {
		dirs = append(dirs, path.Dir(name))
	}
	for _, edits := range im.edits {
		for _, e := range edits {
			dirs = append(dirs, e.folder())
		}
	}
	shared := "."
	for i, dir := range append(dirs, im.climbed...) {
		if i == 0 {
			shared = dir
		}
		for !slashpath.Within(dir, shared) {
			shared = path.Dir(shared)
		}
	}
	return func(name string) string { return path.Join(into, strings.TrimPrefix(name+"/", shared+"/")) }
}

// lint returns the findings in the given files, by their paths from the working folder.
func lint(dir string, files []string) (found finding.List, err error) {
	if len(files) == 0 {
		return nil, nil
	}
	compiled, err := policy.Compile(dir, time.Now())
	if err != nil {
		return nil, err
	}
	for _, f := range compiled.Findings {
		if slices.Contains(files, f.File) {
			found = append(found, f)
		}
	}
	return found.In(dir), nil
}
