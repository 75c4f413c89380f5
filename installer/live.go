package installer

import (
	"os"
	"path/filepath"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/level"
	"example.com/policyd/guard/live"
	"example.com/policyd/problem"
)

// SetDirectives gives the blocks and grants that later passes write into the live rules, and apply to the clients' copies of rules.
func (in *Installer) SetDirectives(directives bundle.Directives) {
	in.mu.Lock()
	defer in.mu.Unlock()
	in.directives = directives
}

// liveFile is the live rules in one store.
type liveFile struct {
	path   string
	folder folder // as last read
}

func (f *liveFile) name() string { return filepath.Base(f.path) }

// readLive reads the live rules that the bundle needs, and any that an open session may still follow.
func (p *pass) readLive() error {
	p.live = nil
	for _, store := range p.layout.Stores() {
		f := liveFile{path: live.Path(store)}
		if _, err := os.Lstat(f.path); err != nil && !p.needsLive(f.path) {
			continue
		}
		var err error
		if f.folder, err = readFolder(p.layout, filepath.Dir(f.path), nil, f.name()); err != nil {
			return err
		}
		p.live = append(p.live, f)
	}
	return nil
}

func (p *pass) needsLive(path string) bool {
	return p.bundle.GuardMode != "" && path == live.Path(p.store)
}

// liveContent is empty without a policy: sessions then keep the rules that they started with.
func (p *pass) liveContent() []byte {
	if p.bundle.Digest == "" {
		return nil
	}
	return p.bundle.Live(p.paths(), p.directives)
}

func (p *pass) planLive() (steps []step) {
	for _, f := range p.live {
		steps = append(steps, planFolders(p.layout, attest.Live, f.folder.flaws, p.record.Active != nil)...)
		steps = append(steps, planLeftovers(attest.Live, f.folder)...)
		steps = append(steps, planFile(attest.Live, f.folder, f.name(), p.liveContent(), p.record.Active)...)
	}
	return steps
}

// placeLive writes the live rules, and notes their digest so that a later difference shows as drift.
func (p *pass) placeLive() error {
	err := p.converge(p.readLive, p.planLive)
	if err == nil {
		p.noteLive()
	}
	return err
}

func (p *pass) noteLive() {
	if active := p.record.Active; active != nil && active.Sums != nil {
		for _, f := range p.live {
			active.Sums[f.path] = bundle.Sum(p.liveContent())
		}
	}
}

func (p *pass) liveItems() (items []attest.Item) {
	for _, f := range p.live {
		if p.needsLive(f.path) && f.folder.has(f.name()) {
			items = append(items, f.folder.item(attest.Live, f.name()))
		}
	}
	return items
}

// checkDirectives says why the guard would ignore the directives, or returns nil.
func (p *pass) checkDirectives() error {
	if len(p.directives) == 0 || p.bundle.GuardMode == "" || p.program.Level != level.First {
		return nil
	}
	return problem.New(bundle.CodeAgentTooOld, remedyForGuard, "policy-guard %s is too old for blocks and grants", p.program.Version)
}
