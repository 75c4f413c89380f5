package policy

import (
	"path"
	"strings"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/finding"
	"example.com/policyd/policy/folder"
)

// shipped is the admin's files that a device has under ${POLICY_DIR}.
type shipped struct {
	files    map[string]*folder.File
	folders  map[string]bool
	byBase   map[string]string // every file of the group, shipped or not, by its last name in lower case
	badNames map[string]error
	asked    map[string]bool // if not nil, it collects the last name of each path that is looked up
}

// shippedFor shares one result between the groups that add the same names to the base, and no scripts.
func (c *compiler) shippedFor(g *group, base, own folder.Layer) *shipped {
	var added []string
	for _, name := range sortedKeys(own) {
		if isShipped(name) {
			added = append(added, own[name].Name)
		} else if base[name] == nil {
			added = append(added, name)
		}
	}
	s := c.shippedSets.Get(strings.Join(added, "\n"), func() *shipped { return newShipped(g.files) })
	for name, err := range s.badNames {
		c.found.Error(finding.Start(g.files[name].Name), folder.CodeBadName, "rename one of them", "%v", err)
	}
	return s
}

func isShipped(name string) bool { return strings.HasPrefix(name, folder.ScriptsDir+"/") }

func newShipped(layer folder.Layer) *shipped {
	s := &shipped{files: map[string]*folder.File{}, folders: map[string]bool{".": true}, byBase: map[string]string{}, badNames: map[string]error{}}
	var names bundle.Names
	for _, name := range sortedKeys(layer) {
		if err := names.Add(name); err != nil {
			s.badNames[name] = err
		}
		s.byBase[strings.ToLower(path.Base(name))] = name
		if isShipped(name) {
			s.files[name] = layer[name]
			for dir := path.Dir(name); !s.folders[dir]; dir = path.Dir(dir) {
				s.folders[dir] = true
			}
		}
	}
	return s
}

// lookUp notes that something depends on a path, and returns its last name in lower case.
func (s *shipped) lookUp(name string) string {
	last := strings.ToLower(path.Base(strings.ReplaceAll(name, `\`, "/")))
	if s.asked != nil {
		s.asked[last] = true
	}
	return last
}

// file returns the script at a path, or nil.
func (s *shipped) file(name string) *folder.File {
	s.lookUp(name)
	return s.files[name]
}

func (s *shipped) hasFolder(name string) bool {
	s.lookUp(name)
	return s.folders[name]
}

// within returns the clean path that follows ${POLICY_DIR}, and whether reference starts with that.
func within(reference string) (string, bool) {
	rest, ok := strings.CutPrefix(reference, bundle.PolicyDirVar)
	if rest != "" && rest[0] != '/' {
		return "../" + rest, ok // the folder's own name goes on
	}
	return path.Clean("." + rest), ok
}

func (s *shipped) has(name string) bool { return s.file(name) != nil || s.hasFolder(name) }

// namesake returns the group's file that has a path's last name, in any letter case, or "".
func (s *shipped) namesake(name string) string { return s.byBase[s.lookUp(name)] }

// checkReferences checks each path under ${POLICY_DIR} in a word, which may be an option or a piece of code.
func (s *shipped) checkReferences(word string, at finding.Position, found *finding.List) {
	for _, rest := range strings.Split(word, bundle.PolicyDirVar)[1:] {
		if whole, _ := within(bundle.PolicyDirVar + rest); s.has(whole) {
			continue
		}
		if end := strings.IndexAny(rest, " \t\n\"'`:;,|&<>()$*?[{"); end >= 0 {
			if strings.IndexByte("$*?[{", rest[end]) >= 0 { // the last name is not known yet
				end = max(strings.LastIndexByte(rest[:end], '/'), 0)
			}
			rest = rest[:end]
		}
		if name, _ := within(bundle.PolicyDirVar + rest); !s.has(name) {
			s.reportMissing(name, at, found)
		}
	}
}

func (s *shipped) reportMissing(name string, at finding.Position, found *finding.List) {
	fix := "add the file under scripts/, or correct the path"
	switch other := s.namesake(name); {
	case s.file(other) != nil:
		fix = "did you mean " + bundle.PolicyDirVar + "/" + other + "?"
	case other != "":
		fix = "move " + other + " into scripts/: only that folder is installed"
	}
	found.Error(at, CodeMissingScript, fix, "%s is not among the policy's scripts, so devices will not have it", name)
}
