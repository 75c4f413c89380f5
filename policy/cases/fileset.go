package cases

import (
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"example.com/policyd/bundle"
	"example.com/policyd/client/hookrun"
	"example.com/policyd/guard/live"
	"example.com/policyd/guard/rules"
	"example.com/policyd/internal/plainjson"
)

// fileSet is the files that some bundles share.
type fileSet struct {
	from  *bundle.Bundle
	dir   string
	place func() error // writes them to dir, once; not while a hook starts, which would inherit an open script and make it busy
	// forHooks is the first set that differs only in the guard's own files. Lint lets no other hook name those,
	// and the guard reads them from memory, so its folder serves this set too.
	forHooks *fileSet
	rules    string
	index    func() *rules.Index // of those

	differences sync.Map // by another set: the rules that only one of the two has

	once      sync.Once
	runner    *hookrun.Runner
	runnerErr error
}

func (w *workspace) filesOf(b *bundle.Bundle) *fileSet {
	var list *bundle.File
	if len(b.Files) > 0 {
		list = &b.Files[0]
	}
	if set := w.byList[list]; set != nil {
		return set
	}
	identify := func(files []bundle.File) bundle.Digest { return bundle.Sum([]byte(plainjson.Line(files))) }
	id := identify(b.Files)
	if w.fileSets[id] == nil {
		isGuards := func(f bundle.File) bool { return strings.HasPrefix(f.Path, path.Dir(live.RulesName)+"/") }
		encoded, _ := b.Content(live.RulesName)
		set := &fileSet{from: b, dir: filepath.Join(w.dir, id.Short()), rules: string(encoded)}
		set.forHooks = w.forHooks.Get(identify(slices.DeleteFunc(slices.Clone(b.Files), isGuards)), func() *fileSet { return set })
		set.index = sync.OnceValue(func() *rules.Index { return rules.NewIndex(set.rules) })
		set.place, w.fileSets[id] = sync.OnceValue(set.write), set
	}
	w.byList[list] = w.fileSets[id]
	return w.fileSets[id]
}

func (s *fileSet) write() error {
	if err := os.Mkdir(s.dir, 0o755); err != nil {
		return err
	}
	for i, f := range s.from.Files {
		name, mode := filepath.Join(s.dir, filepath.FromSlash(f.Path)), fs.FileMode(0o444)
		if f.Executable {
			mode = 0o555
		}
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o755), os.WriteFile(name, s.from.Contents[i], mode), os.Chmod(name, mode)); err != nil {
			return err
		}
	}
	return filepath.WalkDir(s.dir, func(name string, entry fs.DirEntry, err error) error {
		if err == nil && entry.IsDir() { // whatever the umask, as the Copilot CLI may run as nobody
			err = os.Chmod(name, 0o755)
		}
		return err
	})
}

// rulesApart returns the rules that only s has, and those that only other has.
func (s *fileSet) rulesApart(other *fileSet) [2]*rules.Index {
	apart, known := s.differences.Load(other)
	if !known {
		apart = [2]*rules.Index{rules.NewIndex(rules.Subtract(s.rules, other.rules)), rules.NewIndex(rules.Subtract(other.rules, s.rules))}
		s.differences.Store(other, apart)
	}
	return apart.([2]*rules.Index)
}
