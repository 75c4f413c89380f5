package report

import (
	"slices"
	"time"

	"example.com/policyd/attest"
)

// findDrifts lists each drift that lasted into the period, once, however many reports mention it.
func (s *assessment) findDrifts() {
	var all []attest.Drift
	for i := s.first; i < len(s.links); i++ {
		l, floor := s.links[i], s.row.Joined
		if i > s.first {
			floor = s.links[i-1].at
		}
		for _, d := range l.Drift {
			all = mergeDrift(all, l.place(d, floor))
		}
		open := slices.ContainsFunc(all, func(d attest.Drift) bool { return d.Repaired.IsZero() })
		switch {
		case l.seen.Drift != "" && !open: // the device did not notice, or did not say
			all = append(all, attest.Drift{Change: l.seen.Drift, Found: l.at})
		case l.seen.Drift == "" && open:
			for j := range all {
				if all[j].Repaired.IsZero() {
					all[j].Repaired = l.at
				}
			}
		}
	}
	for _, d := range all {
		if d.Found.After(s.enrolled.To) || !d.Repaired.IsZero() && d.Repaired.Before(s.enrolled.From) {
			continue
		}
		drift := Drift{Drift: d}
		if d.Repaired.IsZero() || d.Repaired.After(s.enrolled.To) {
			drift.Repaired = time.Time{}
		} else {
			drift.ToRepair = new(totalOf(d.Repaired.Sub(d.Found)))
		}
		s.row.Drifts = append(s.row.Drifts, drift)
	}
}

// place moves a drift's times as its report's was moved, and keeps them between floor and the report.
func (l *link) place(d attest.Drift, floor time.Time) attest.Drift {
	shift := l.at.Sub(l.Time)
	d.Found = earlier(later(d.Found.Add(shift), floor), l.at)
	if !d.Repaired.IsZero() {
		d.Repaired = earlier(later(d.Repaired.Add(shift), d.Found), l.at)
	}
	return d
}

// mergeDrift adds a drift, or continues the open one at the same path.
func mergeDrift(all []attest.Drift, d attest.Drift) []attest.Drift {
	i := slices.IndexFunc(all, func(open attest.Drift) bool {
		return open.Repaired.IsZero() && (open.Path == d.Path || open.Path == "")
	})
	if i < 0 {
		return append(all, d)
	}
	d.Found, d.Repeats, d.Fight = all[i].Found, d.Repeats+all[i].Repeats, d.Fight || all[i].Fight
	all[i] = d
	return all
}
