package report

import (
	"slices"
	"sort"
	"time"

	"example.com/policyd/attest"
)

// conclude sums up the timeline.
func (s *assessment) conclude() {
	row, silent := s.row, false
	// Observed time behind the release, since the device was last level with it. A laptop that wakes
	// after the grace period is overdue at once, so it gets as long as a run may last to catch up.
	var behind, overdue time.Duration
	for _, stretch := range row.Timeline {
		length := stretch.To.Sub(stretch.From)
		row.Time.add(stretch.Verdict, length)
		switch stretch.State {
		case Unobserved:
		case attest.Silent:
			silent = true
		case attest.Compliant, attest.Excepted:
			behind, overdue = 0, 0
		case attest.Pending:
			if behind += length; stretch.Overdue {
				overdue += length
			}
			if overdue > attest.MaxGap || behind > s.options.Thresholds.Grace+attest.MaxGap {
				s.lapse(stretch)
			}
		default:
			s.lapse(stretch)
		}
	}
	s.lapseInInstants()
	seenInCompliance := row.Time.InCompliance().Count > 0 || row.State.Good() && row.Heard.After(s.options.From)
	switch {
	case len(row.Lapses) > 0 || len(row.Drifts) > 0:
		row.Outcome = Lapsed
	case silent || !seenInCompliance || row.incomplete:
		row.Outcome = Unknown
	case s.enrolled.From.After(s.options.From) || !row.Retired.IsZero():
		row.Outcome = Partial
	default:
		row.Outcome = Throughout
	}
}

// lapse records a stretch, as part of the last lapse if only unobserved time or a change of release lies between.
func (s *assessment) lapse(stretch Stretch) {
	if n := len(s.row.Lapses); n > 0 {
		last := &s.row.Lapses[n-1]
		if last.State == stretch.State && last.Cause == stretch.Cause && !s.observedBetween(last.To, stretch.From) {
			last.To = stretch.To
			return
		}
	}
	s.row.Lapses = append(s.row.Lapses, stretch)
}

func (s *assessment) observedBetween(from, to time.Time) bool {
	timeline := s.row.Timeline
	i := sort.Search(len(timeline), func(i int) bool { return !timeline[i].From.Before(from) })
	for ; i < len(timeline) && timeline[i].From.Before(to); i++ {
		if state := timeline[i].State; state != Unobserved && state != attest.Silent {
			return true
		}
	}
	return false
}

// lapseInInstants records the breaches that have no length: a device reported one, and was not heard again for a while.
func (s *assessment) lapseInInstants() {
	lasting := s.row.Lapses
	for _, l := range s.links[s.first:] {
		if l.at.Before(s.enrolled.From) || l.at.After(s.enrolled.To) {
			continue
		}
		verdict, _ := s.judge(&l.seen, l.at, l.at)
		i := sort.Search(len(lasting), func(i int) bool { return !lasting[i].To.Before(l.at) })
		known := i < len(lasting) && !lasting[i].From.After(l.at)
		if !verdict.State.Good() && verdict.State != attest.Pending && !known {
			s.row.Lapses = append(s.row.Lapses, Stretch{Period{l.at, l.at}, verdict, l.Policy})
		}
	}
	slices.SortStableFunc(s.row.Lapses, func(a, b Stretch) int { return a.From.Compare(b.From) })
}
