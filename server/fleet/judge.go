package fleet

import (
	"maps"
	"slices"
	"unique"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

// panel is [View.Judge] for a whole fleet, most of which falls into a few classes that no release tells apart.
type panel struct {
	View
	named    map[bundle.DeviceID]bool // by an assignment, an exception or a grant
	percents []float64                // of every stage, sorted
	verdicts map[class]attest.Verdict
}

// class is all that the verdict on a healthy device depends on, unless a release names it.
type class struct {
	traits unique.Handle[traits]
	band   int // among the percents
}

func (v View) panel() *panel {
	p := &panel{View: v, named: map[bundle.DeviceID]bool{}, verdicts: map[class]attest.Verdict{}}
	if v.Latest == nil {
		return p
	}
	for _, m := range append(slices.Clip(v.Earlier), v.Latest) {
		for _, policy := range m.Policies() {
			maps.Copy(p.named, policy.Named())
		}
		for _, d := range m.Directives {
			if d.Grant != nil {
				for _, id := range d.Grant.Devices {
					p.named[id] = true
				}
			}
		}
		if m.Rollout != nil {
			for _, stage := range m.Rollout.Stages {
				p.percents = append(p.percents, stage.Percent)
			}
		}
	}
	slices.Sort(p.percents)
	p.percents = slices.Compact(p.percents)
	return p
}

func (p *panel) judge(m *Member) attest.Verdict {
	if m.Summary == nil || p.Latest == nil || p.named[m.ID] || p.Now.Sub(m.Heard) > p.Limits.SilentAfter {
		return p.Judge(m)
	}
	seen := &m.Summary.Seen
	if seen.Failure != nil || seen.Drift != "" || seen.Conflict != "" || seen.Release > p.Latest.Version {
		return p.Judge(m)
	}
	derived := m.derived()
	c := class{traits: derived.traits}
	if len(p.percents) > 0 {
		band, exact := slices.BinarySearch(p.percents, derived.percentile)
		c.band = band + count(exact)
	}
	verdict, known := p.verdicts[c]
	if !known {
		verdict = p.Judge(m)
		p.verdicts[c] = verdict
	}
	return verdict
}
