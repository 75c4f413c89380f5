// Package cases puts tool calls to a compiled policy's hooks, and checks the verdicts.
//
// [Run] is "policyctl test": the cases in a folder's tests/*.yaml, and harmless
// calls that must make no hook fail. [Try] makes one call. [Suite.Smoke]
// prepares the calls that a device repeats before it activates a bundle.
package cases

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"example.com/policyd/internal/document"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/folder"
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
	layers        map[string]map[string]*file // by group ("" for the base), then by file name
	namedOnDevice map[string]bool             // the groups that a base case for devices names
}

// Load reads the tests of the policy folder at dir.
func Load(dir string, found *finding.List) *Suite {
	files, err := folder.Read(dir, found)
	if err != nil {
		found.Error(finding.Start(folder.TestsDir), CodeBadCase, "check the folder's name and permissions", "%v", err)
	}
	return Read(cmp.Or(files, new(folder.Folder)), found)
}

// Read reads tests/ and each group's tests/.
func Read(files *folder.Folder, found *finding.List) *Suite {
	suite := &Suite{layers: map[string]map[string]*file{"": readLayer(files.Base, found)}, namedOnDevice: map[string]bool{}}
	for _, c := range suite.merge("", func(c *Case) bool { return c.Device }).Cases {
		for _, group := range c.Groups {
			suite.namedOnDevice[group] = true
		}
	}
	for group, layer := range files.Groups {
		suite.layers[group] = readLayer(layer, found)
	}
	return suite
}

func readLayer(layer folder.Layer, found *finding.List) map[string]*file {
	files := map[string]*file{}
	for name, f := range layer {
		switch extension := strings.ToLower(path.Ext(name)); {
		case !strings.HasPrefix(name, folder.TestsDir+"/") || folder.IsMarkdown(name):
		case extension == ".yaml" || extension == ".yml":
			files[name] = parseFile(f.Name, f.Data, found)
		default:
			found.Warn(finding.Start(f.Name), CodeBadCase, "end its name in .yaml, or move it", "this file is not read as a test")
		}
	}
	return files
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

// of returns a group's tests.
func (s *Suite) of(group string) file {
	return s.merge(group, func(c *Case) bool { return c.inGroup(group) })
}

// filesOf lists a group's files by name. One with the same name as a base file replaces it.
func (s *Suite) filesOf(group string) (sorted []*file) {
	files := maps.Clone(s.layers[""])
	maps.Copy(files, s.layers[group])
	for _, name := range slices.Sorted(maps.Keys(files)) {
		sorted = append(sorted, files[name])
	}
	return sorted
}

func (s *Suite) merge(group string, keep func(*Case) bool) (merged file) {
	for _, f := range s.filesOf(group) {
		merged.Skip = append(merged.Skip, f.Skip...)
		for i := range f.Cases {
			if keep(&f.Cases[i]) {
				merged.Cases = append(merged.Cases, f.Cases[i])
			}
		}
	}
	return merged
}

// SmokeOwner returns a name that the groups share whose devices get the same cases.
func (s *Suite) SmokeOwner(group string) string {
	if s.namedOnDevice[group] || len(s.layers[group]) > 0 {
		return group
	}
	return ""
}

// onDevice is [Suite.of] with only the cases that devices run.
func (s *Suite) onDevice(group string) file {
	return s.merge(group, func(c *Case) bool { return c.Device && c.inGroup(group) })
}

// skips reports whether an item of a skip list, such as "audit" or "hooks/audit.json", names a hook.
func skips(item document.Text, hook string) bool {
	rest, named := strings.CutPrefix(hook, folder.HookName(item.Value))
	return named && (rest == "" || rest[0] == '/' || rest[0] == '#')
}
