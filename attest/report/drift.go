package report

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/internal/times"
)

// findDrifts lists each drift that lasted into the period, once, however many reports mention it.
func (s *assessment) findDrifts() {
	open := map[string]attest.Drift{} // by path, which is empty for a drift that the device did not name
	for i := s.first; i < len(s.links); i++ {
		l, floor := s.links[i], s.row.Joined
		if i > s.first {
			floor = s.links[i-1].at
		}
		for _, d := range l.Drift {
			d = l.place(d, floor)
			for _, path := range []string{d.Path, ""} {
				if begun, ok := open[path]; ok {
					d.Found, d.Repeats, d.Fight = begun.Found, d.Repeats+begun.Repeats, d.Fight || begun.Fight
					delete(open, path)
				}
			}
			if d.Repaired.IsZero() {
				open[d.Path] = d
			} else {
				s.keepDrift(d)
			}
		}
		if !l.seen.Drifted() {
			s.closeDrifts(open, l.at)
		} else if len(open) == 0 {
			open[""] = attest.Drift{Change: l.seen.Drift, Found: l.at}
		}
	}
	s.closeDrifts(open, time.Time{})
	slices.SortStableFunc(s.row.Drifts, func(a, b Drift) int { return cmp.Or(a.Found.Compare(b.Found), cmp.Compare(a.Path, b.Path)) })
}

func (s *assessment) closeDrifts(open map[string]attest.Drift, repaired time.Time) {
	for _, d := range open {
		d.Repaired = repaired
		s.keepDrift(d)
	}
	clear(open)
}

func (s *assessment) keepDrift(d attest.Drift) {
	switch {
	case d.Found.After(s.enrolled.To):
	case d.Repaired.IsZero() || d.Repaired.After(s.enrolled.To):
		d.Repaired = time.Time{}
		s.row.Drifts = append(s.row.Drifts, Drift{Drift: d})
	case !d.Repaired.Before(s.options.recalls()):
		s.row.Drifts = append(s.row.Drifts, Drift{d, new(totalOf(d.Repaired.Sub(d.Found)))})
	}
}

// place moves a drift's times as its report's was moved, and keeps them between floor and the report.
func (l *link) place(d attest.Drift, floor time.Time) attest.Drift {
	shift := l.at.Sub(l.Time)
	d.Found = times.Earlier(times.Later(d.Found.Add(shift), floor), l.at).UTC()
	if !d.Repaired.IsZero() {
		d.Repaired = times.Earlier(times.Later(d.Repaired.Add(shift), d.Found), l.at).UTC()
	}
	return d
}

func (s *assessment) layOutDrifts() {
	from := s.enrolled.From
	for _, d := range s.row.Drifts {
		to := d.Repaired
		if to.IsZero() {
			to = s.enrolled.To
		}
		if from = times.Later(from, d.Found); from.Before(to) {
			s.drifted = append(s.drifted, Stretch{Period: Period{from, to}, Verdict: attest.Verdict{Cause: d.what()}})
			from = to
		}
	}
}

// driftAfter returns the first time of drift that ends after t, or nil.
func (s *assessment) driftAfter(t time.Time) *Stretch {
	if i := sort.Search(len(s.drifted), func(i int) bool { return s.drifted[i].To.After(t) }); i < len(s.drifted) {
		return &s.drifted[i]
	}
	return nil
}

func (d Drift) what() string {
	if d.Path == "" {
		return d.Change
	}
	return d.Path + ": " + d.Change
}
