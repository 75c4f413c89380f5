package report

import (
	"slices"
	"sort"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/internal/times"
)

// drawTimeline divides the device's enrolled time into stretches, leaving nothing out.
func (s *assessment) drawTimeline() {
	s.layOutDrifts()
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
	from, end := times.Later(p.From, s.enrolled.From), times.Earlier(p.To, s.enrolled.To)
	for from.Before(end) {
		to := s.nextTurn(from, end)
		if !covered && silentFrom.After(from) {
			to = times.Earlier(to, silentFrom)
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
		end = times.Earlier(end, s.turns[i])
	}
	if drift := s.driftAfter(from); drift != nil && drift.From.After(from) {
		end = times.Earlier(end, drift.From)
	} else if drift != nil {
		end = times.Earlier(end, drift.To)
	}
	return end
}

// observationAt returns what is known to have held at t, or nil. A drift that came and went between two reports overrides the first.
func (s *assessment) observationAt(t time.Time, seen *attest.Observation, covered bool) *attest.Observation {
	if !covered {
		return nil
	}
	if drift := s.driftAfter(t); drift != nil && !drift.From.After(t) && !seen.Drifted() {
		drifted := *seen
		drifted.Drift, drifted.Unexamined = drift.Cause, false
		return &drifted
	}
	return seen
}

func (s *assessment) extend(next Stretch) {
	timeline := s.row.Timeline
	if n := len(timeline); n > 0 && timeline[n-1].same(next) {
		timeline[n-1].To = next.To
		return
	}
	s.row.Timeline = append(s.row.Timeline, next)
}

func (a Stretch) same(b Stretch) bool {
	return a.State == b.State && a.Cause == b.Cause && a.Overdue == b.Overdue && a.Guard == b.Guard &&
		a.Release == b.Release && slices.Equal(a.Exceptions, b.Exceptions)
}
