package report

import (
	"slices"
	"sort"
	"time"

	"example.com/policyd/attest"
)

// drawTimeline divides the device's enrolled time into stretches, leaving nothing out.
func (s *assessment) drawTimeline() {
	heard := s.row.Joined
	var last *attest.Observation
	for i := s.first; i < len(s.links) && !heard.After(s.enrolled.To); i++ {
		for _, run := range s.runs(i) {
			s.draw(Period{heard, run.From}, last, false)
			last, heard = &s.links[i].seen, run.To
			s.draw(run, last, true)
		}
	}
	s.draw(Period{heard, s.enrolled.To}, last, false)
}

// draw adds a time that attestations cover, or one between such times, cut wherever the verdict may change.
func (s *assessment) draw(p Period, seen *attest.Observation, covered bool) {
	silentFrom := p.From.Add(s.options.Thresholds.SilentAfter)
	from, end := later(p.From, s.enrolled.From), earlier(p.To, s.enrolled.To)
	for from.Before(end) {
		to := s.nextTurn(from, end)
		if !covered && silentFrom.After(from) {
			to = earlier(to, silentFrom)
		}
		middle := from.Add(to.Sub(from) / 2)
		stretch := Stretch{Period: Period{from, to}}
		if observation := s.observationAt(middle, seen, covered); observation != nil {
			verdict, latest := s.judge(observation, middle, middle)
			stretch.Verdict, stretch.Release = verdict, observation.Policy
			s.noteExceptions(verdict.Exceptions, latest)
		} else if stretch.Verdict, _ = s.judge(nil, p.From, middle); stretch.State != attest.Silent {
			stretch.Verdict = attest.Verdict{State: Unobserved}
		}
		s.extend(stretch)
		from = to
	}
}

// nextTurn returns the first time after from, and at most end, at which a release or a drift may change the verdict.
func (s *assessment) nextTurn(from, end time.Time) time.Time {
	if i := sort.Search(len(s.turns), func(i int) bool { return s.turns[i].After(from) }); i < len(s.turns) {
		end = earlier(end, s.turns[i])
	}
	for _, d := range s.row.Drifts {
		for _, t := range [...]time.Time{d.Found, d.Repaired} {
			if t.After(from) {
				end = earlier(end, t)
			}
		}
	}
	return end
}

// observationAt returns what is known to have held at t, or nil. A drift that came and went between two reports overrides the first.
func (s *assessment) observationAt(t time.Time, seen *attest.Observation, covered bool) *attest.Observation {
	if !covered {
		return nil
	}
	for _, d := range s.row.Drifts {
		if seen.Drift == "" && !t.Before(d.Found) && (d.Repaired.IsZero() || t.Before(d.Repaired)) {
			drifted := *seen
			drifted.Drift = d.what()
			return &drifted
		}
	}
	return seen
}

func (d Drift) what() string {
	if d.Path == "" {
		return d.Change
	}
	return d.Path + ": " + d.Change
}

func (s *assessment) extend(next Stretch) {
	timeline := s.row.Timeline
	if n := len(timeline); n > 0 && timeline[n-1].same(next) {
		timeline[n-1].To = next.To
		return
	}
	s.row.Timeline = append(timeline, next)
}

func (a Stretch) same(b Stretch) bool {
	return a.State == b.State && a.Cause == b.Cause && a.Overdue == b.Overdue && a.Release == b.Release && slices.Equal(a.Exceptions, b.Exceptions)
}

// conclude sums up the timeline.
func (s *assessment) conclude() {
	row, silent := s.row, false
	// Observed time behind the release, since the device was last level with it. A laptop that wakes
	// after the grace period is overdue at once, so it gets as long as a run may last to catch up.
	var behind, overdue time.Duration
	for _, stretch := range row.Timeline {
		length := stretch.To.Sub(stretch.From)
		row.Time.add(stretch.State, length)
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
	switch {
	case len(row.Lapses) > 0 || len(row.Drifts) > 0:
		row.Outcome = Lapsed
	case silent || row.Time.InCompliance().Count == 0 && !(row.State.Good() && row.Heard.After(s.options.From)):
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
	for _, l := range s.links[s.first:] {
		if l.at.Before(s.enrolled.From) || l.at.After(s.enrolled.To) {
			continue
		}
		verdict, _ := s.judge(&l.seen, l.at, l.at)
		known := func(lapse Stretch) bool { return !l.at.Before(lapse.From) && !l.at.After(lapse.To) }
		if !verdict.State.Good() && verdict.State != attest.Pending && !slices.ContainsFunc(s.row.Lapses, known) {
			s.row.Lapses = append(s.row.Lapses, Stretch{Period{l.at, l.at}, verdict, l.Policy})
		}
	}
	slices.SortStableFunc(s.row.Lapses, func(a, b Stretch) int { return a.From.Compare(b.From) })
}
