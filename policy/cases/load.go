// Package cases puts tool calls to a compiled policy's hooks, and checks the verdicts.
//
// [Run] is "policyctl test": the cases in a folder's tests/*.yaml, and harmless
// calls that must make no hook fail. [Try] makes one call. [Suite.Smoke]
// prepares the calls that a device repeats before it activates a bundle.
package cases

import (
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"

	"example.com/policyd/policy/document"
	"example.com/policyd/policy/finding"
)

// CodeBadCase is the finding for a test that cannot be run as written.
const CodeBadCase finding.Code = "bad-test"

// file is one of tests/*.yaml.
type file struct {
	Skip  []document.Text `yaml:"skip" doc:"Hooks that have side effects or need a real user. They get no harmless call and no smoke test. Name a hook file without .json."`
	Cases []Case          `yaml:"cases" doc:"Calls, and the verdict that each must get."`
}

// Schema returns the JSON Schema of a test file.
func Schema() []byte { return document.Schema[file]("Policy tests (tests/*.yaml)") }

// Suite is the tests of a policy folder.
type Suite struct {
	layers map[string]map[string]*file // by group ("" for the base), then by file name
}

// Load reads tests/ and each group's tests/ in a policy folder.
func Load(dir string, found *finding.List) *Suite {
	folder := os.DirFS(dir)
	suite := &Suite{layers: map[string]map[string]*file{"": loadLayer(folder, "tests", found)}}
	groups, _ := fs.ReadDir(folder, "groups") // the compiler reports what is wrong with it
	for _, group := range groups {
		suite.layers[group.Name()] = loadLayer(folder, path.Join("groups", group.Name(), "tests"), found)
	}
	return suite
}

func loadLayer(folder fs.FS, dir string, found *finding.List) map[string]*file {
	files := map[string]*file{}
	entries, _ := fs.ReadDir(folder, dir)
	for _, entry := range entries {
		extension := strings.ToLower(path.Ext(entry.Name()))
		if (extension == ".yaml" || extension == ".yml") && !strings.HasPrefix(entry.Name(), ".") {
			files[entry.Name()] = loadFile(folder, path.Join(dir, entry.Name()), found)
		}
	}
	return files
}

func loadFile(folder fs.FS, name string, found *finding.List) *file {
	data, err := readStart(folder, name)
	if err != nil {
		found.Error(finding.Start(name), CodeBadCase, "make it a file that you can read", "%v", err)
		return new(file)
	}
	return parseFile(name, data, found)
}

// readStart reads enough of a file to tell that it is over the limit.
func readStart(folder fs.FS, name string) ([]byte, error) {
	if info, err := fs.Stat(folder, name); err == nil && !info.Mode().IsRegular() {
		return nil, errors.New("it is not a regular file")
	}
	f, err := folder.Open(name)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, document.MaxSize+1))
}

func parseFile(name string, data []byte, found *finding.List) *file {
	f := new(file)
	node, into := document.ReadYAML(name, data, found), any(f)
	if node.Is(document.Array) { // the cases alone
		into = &f.Cases
	}
	if !node.Decode(into, found) {
		return new(file)
	}
	f.Cases = slices.DeleteFunc(f.Cases, func(c Case) bool {
		fault, fix := c.fault()
		if fault != "" {
			found.Error(c.At, CodeBadCase, fix, "%s", fault)
		}
		return fault != ""
	})
	return f
}

// of merges a group's files. One with the same name as a base file replaces it.
func (s *Suite) of(group string) (merged file) {
	files := maps.Clone(s.layers[""])
	maps.Copy(files, s.layers[group])
	for _, name := range slices.Sorted(maps.Keys(files)) {
		merged.Skip, merged.Cases = append(merged.Skip, files[name].Skip...), append(merged.Cases, files[name].Cases...)
	}
	return merged
}

// skips reports whether an item of a skip list, such as "audit" or "hooks/audit.json", names a hook.
func skips(item document.Text, hook string) bool {
	name := strings.TrimSuffix(strings.TrimPrefix(item.Value, "hooks/"), ".json")
	rest, named := strings.CutPrefix(hook, name)
	return named && (rest == "" || rest[0] == '/' || rest[0] == '#')
}
