package report

import (
	"fmt"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/times"
)

// FaultKind is a way in which a device's record is irregular.
type FaultKind string

// The kinds of fault.
const (
	Missing   FaultKind = "missing"
	Reordered FaultKind = "reordered"
	Forked    FaultKind = "forked"
	NewEpoch  FaultKind = "new-epoch"
	Clock     FaultKind = "clock"
)

// Fault is an irregularity in a device's chain. It casts doubt on the record, and changes no state.
type Fault struct {
	Kind     FaultKind `json:"kind"`
	Received time.Time `json:"received"` // of the attestation that shows it
	Detail   string    `json:"detail"`
}

// clockTolerance is how far two clocks may differ without remark.
const clockTolerance = 5 * time.Minute

// link is a report, placed in the chain and in time.
type link struct {
	*attest.Report
	received time.Time
	at       time.Time // the device's time, held within what the server's clock and the chain allow
	follows  bool      // it names the link before it
	beats    []beat
	seen     attest.Observation
}

// beat is a heartbeat, placed in time.
type beat struct {
	*attest.Heartbeat
	received, from, to time.Time
}

type place struct {
	epoch string
	seq   int64
}

// chain is a device's attestations in order.
type chain struct {
	links    []*link
	faults   []Fault
	byDigest map[bundle.Digest]*link
	byPlace  map[place]*link
}

// newChain orders and checks a device's attestations. The chain may begin above 1 before from.
func newChain(receipt *attest.Receipt, id bundle.DeviceID, stored []attest.Stored, from time.Time) (*chain, error) {
	c := &chain{byDigest: map[bundle.Digest]*link{}, byPlace: map[place]*link{}}
	var beats []beat
	for i, s := range stored {
		a, err := s.Envelope.Attestation()
		if err != nil {
			return nil, fmt.Errorf("attestation %d: %w", i+1, err)
		}
		if a.Device != id {
			return nil, fmt.Errorf("attestation %d speaks for device %s", i+1, a.Device)
		}
		ahead := max(a.Time.Sub(s.Received), 0)
		if ahead > clockTolerance {
			c.fault(Clock, s.Received, "the device's clock was %s ahead of the server's", totalOf(ahead))
		}
		if late := s.Received.Sub(a.Time); i == len(stored)-1 && late > attest.MaxGap {
			c.fault(Clock, s.Received, "the newest attestation is dated %s before the server received it: a slow clock, or evidence that came by file", totalOf(late))
		}
		if at := times.Earlier(a.Time, s.Received).UTC(); a.Report != nil {
			c.add(&link{Report: a.Report, received: s.Received, at: at}, s.Envelope.Digest())
		} else {
			beats = append(beats, beat{a.Heartbeat, s.Received, times.Earlier(a.Heartbeat.Since.Add(-ahead), at).UTC(), at})
		}
	}
	c.checkLinks(receipt.Joined, from)
	for _, b := range beats {
		c.attach(b)
	}
	c.checkBeats()
	slices.SortStableFunc(c.faults, func(a, b Fault) int { return a.Received.Compare(b.Received) })
	return c, nil
}

func (c *chain) fault(kind FaultKind, received time.Time, format string, args ...any) {
	c.faults = append(c.faults, Fault{kind, received, fmt.Sprintf(format, args...)})
}

// add appends a link, or moves a late one back to its place. Both sides of a fork stay in order of receipt.
func (c *chain) add(l *link, digest bundle.Digest) {
	if c.byDigest[digest] != nil {
		return
	}
	at, i := place{l.Epoch, l.Seq}, len(c.links)
	if c.byPlace[at] != nil {
		c.fault(Forked, l.received, "two different reports are both link %d: a restored snapshot, or a copied key", l.Seq)
	} else {
		for i > 0 && c.links[i-1].Epoch == l.Epoch && c.links[i-1].Seq > l.Seq {
			i--
		}
	}
	if i < len(c.links) {
		c.fault(Reordered, l.received, "link %d arrived after link %d", l.Seq, c.links[len(c.links)-1].Seq)
	}
	c.links = slices.Insert(c.links, i, l)
	c.byDigest[digest], c.byPlace[at] = l, l
}

func (c *chain) checkLinks(joined, from time.Time) {
	highest, floor := map[string]int64{}, joined
	for i, l := range c.links {
		before, known := highest[l.Trunk()]
		prev := c.byDigest[l.Prev]
		l.follows = i > 0 && prev == c.links[i-1] && prev.Trunk() == l.Trunk() && prev.Seq == l.Seq-1
		if i > 0 && !known {
			c.fault(NewEpoch, l.received, "the device lost its chain after link %d, and began a new one", c.links[i-1].Seq)
		}
		switch {
		case i == 0 && !l.received.After(from):
		case l.Seq > before+1:
			c.fault(Missing, l.received, "%s not on record", linkRange(before+1, l.Seq-1))
		case l.Seq == before+1 && known && (prev == nil || prev.Trunk() != l.Trunk() || prev.Seq != before):
			c.fault(Forked, l.received, "link %d follows another link %d than the one on record", l.Seq, before)
		}
		highest[l.Trunk()] = max(before, l.Seq)

		if back := floor.Sub(l.at); back > clockTolerance {
			c.fault(Clock, l.received, "link %d is dated %s before what preceded it", l.Seq, totalOf(back))
		}
		l.at = times.Later(l.at, floor)
		floor = l.at
	}
}

func linkRange(first, last int64) string {
	if first == last {
		return fmt.Sprintf("link %d is", first)
	}
	return fmt.Sprintf("links %d to %d are", first, last)
}

// attach gives a heartbeat to its report. Without one it vouches for nothing.
func (c *chain) attach(b beat) {
	switch head := c.byDigest[b.Head]; {
	case head != nil:
		b.from, b.to = times.Later(b.from, head.at), times.Later(b.to, head.at)
		head.beats = append(head.beats, b)
	case c.byPlace[place{b.Epoch, b.Seq}] != nil:
		c.fault(Forked, b.received, "a heartbeat names another link %d than the one on record", b.Seq)
	case len(c.links) > 0 && (!b.received.After(c.links[0].received) || b.Trunk() == c.links[0].Trunk() && b.Seq < c.links[0].Seq):
	// Its report is from before the part of the chain that we have.
	default:
		c.fault(Missing, b.received, "a heartbeat names link %d, which is not on record", b.Seq)
	}
}

// checkBeats orders each link's heartbeats, and ends them where the next link begins.
func (c *chain) checkBeats() {
	for i, l := range c.links {
		slices.SortStableFunc(l.beats, func(a, b beat) int { return a.from.Compare(b.from) })
		if i == len(c.links)-1 {
			break
		}
		next := c.links[i+1]
		for j := range l.beats {
			b := &l.beats[j]
			if next.follows && b.to.Sub(next.at) > attest.MaxGap && b.received.After(next.received) {
				c.fault(Forked, b.received, "a heartbeat says that link %d still held after link %d", l.Seq, next.Seq)
			}
			b.from, b.to = times.Earlier(b.from, next.at), times.Earlier(b.to, next.at)
		}
	}
}

// runs returns the stretches for which link i is known to have held, in order. The first starts with the report itself.
func (c *chain) runs(i int) []Period {
	l := c.links[i]
	runs := []Period{{l.at, l.at}}
	extend := func(from, to time.Time) bool {
		last := &runs[len(runs)-1]
		near := from.Sub(last.To) <= attest.MaxGap
		if near {
			last.To = times.Later(last.To, to)
		}
		return near
	}
	for _, b := range l.beats {
		if !extend(b.from, b.to) {
			runs = append(runs, Period{b.from, b.to})
		}
	}
	if i+1 < len(c.links) && c.links[i+1].follows {
		extend(c.links[i+1].at, c.links[i+1].at)
	}
	return runs
}
