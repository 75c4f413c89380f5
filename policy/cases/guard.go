package cases

import (
	"bytes"
	"io"
	"io/fs"
	"os"
	"strings"
	"sync"

	"example.com/policyd/guard"
	"example.com/policyd/guard/effect"
	"example.com/policyd/guard/live"
	"example.com/policyd/guard/rules"
)

// sharedGuard runs the guard in this process on one set of files, and finds the other sets that would answer alike.
type sharedGuard struct {
	files *fileSet

	mu    sync.Mutex // a guard that misses its deadline goes on working
	alike map[*fileSet]bool
}

func (g *sharedGuard) main(args []string, getenv func(string) string, stdin io.Reader, stdout, stderr io.Writer) int {
	return guard.Host{Getenv: getenv, ReadFile: g.readFile, Match: g.match}.Main(args, stdin, stdout, stderr)
}

func (g *sharedGuard) answersFor(files *fileSet) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.alike[files]
}

// ruleOut drops the other sets that differ.
func (g *sharedGuard) ruleOut(differs func(other *fileSet) bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for other := range g.alike {
		if other != g.files && differs(other) {
			delete(g.alike, other)
		}
	}
}

func (g *sharedGuard) readFile(path string) (string, error) {
	name, inPolicy := strings.CutPrefix(path, g.files.forHooks.dir+"/")
	if !inPolicy {
		content, err := os.ReadFile(path)
		return string(content), err
	}
	if name == live.RulesName && g.files.rules != "" { // match compares them
		return g.files.rules, nil
	}
	content, found := g.files.from.Content(name)
	g.ruleOut(func(other *fileSet) bool {
		theirs, has := other.from.Content(name)
		return has != found || !bytes.Equal(theirs, content)
	})
	if !found {
		return "", &fs.PathError{Op: "open", Path: path, Err: fs.ErrNotExist}
	}
	return string(content), nil
}

// match rules out each set in which the steps meet a rule that the two do not share.
func (g *sharedGuard) match(file string, steps []effect.Step, machine rules.Machine) ([]rules.Hit, error) {
	meets := func(some *rules.Index) bool {
		hits, err := some.Match(steps, machine)
		return len(hits) > 0 || err != nil
	}
	g.ruleOut(func(other *fileSet) bool {
		apart := g.files.rulesApart(other)
		return meets(apart[0]) || meets(apart[1])
	})
	if file == g.files.rules {
		return g.files.index().Match(steps, machine)
	}
	return rules.Match(file, steps, machine)
}
