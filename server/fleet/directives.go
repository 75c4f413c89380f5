package fleet

import (
	"maps"
	"slices"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
)

// maxLostBlocks bounds the blocks that one device can have the server keep, and maxBlockSize each of them.
const (
	maxLostBlocks = 16
	maxBlockSize  = 2048
)

// maxOlderSessions bounds what one device adds to the count.
const maxOlderSessions = 256

// lostBlocks returns those of a device's blocks whose release the server lacks.
func lostBlocks(releases attest.Releases, live attest.LiveRules) bundle.Directives {
	lost := live.Blocks.Blocks().Where(func(d bundle.Directive) bool {
		return d.Check() == nil && releases.Manifest(d.Release) == nil && len(plainjson.Line(d)) <= maxBlockSize
	})
	return lost[:min(len(lost), maxLostBlocks)]
}

// directable reports whether blocks and grants can reach every agent on a device.
// One whose bundle is not on record, as after a restore, is not known to be out of reach.
func directable(s *store.Summary, ungoverned bool) bool {
	switch seen := &s.Seen; {
	case s.LiveRelease == 0 || s.ReportOnly:
		return false
	case seen.Guard == "":
		return seen.Unexamined
	default:
		return seen.Conflict == "" && !ungoverned
	}
}

// Reach reports whether a release's blocks and grants are in force on a device, and whether they cannot reach all its agents.
func (m *Member) Reach(release int64) (directed, undirectable bool) {
	s := m.Summary
	if s == nil {
		return false, false
	}
	reachable := m.derived().directable
	return reachable && s.LiveRelease == release && s.Seen.Drift == "", !reachable
}

// directiveCounts sums up what blocks and grants have reached.
type directiveCounts struct {
	lost    map[string]bundle.Directive // by content
	holders map[string]int
}

func (c *directiveCounts) add(v *View, m *Member, status *api.Status) {
	online := v.Now.Sub(m.Heard) < attest.MaxGap
	status.Offline += count(!online)
	s := m.Summary
	if s == nil {
		return
	}
	directed, undirectable := m.Reach(status.Release)
	status.Directed += count(directed)
	status.Undirectable += count(undirectable)
	if online {
		status.OlderSessions += min(max(s.Activity.OlderSessions, 0), maxOlderSessions)
	}
	if !v.Restore.AwaitsRelease() {
		return
	}
	if c.lost == nil {
		c.lost, c.holders = map[string]bundle.Directive{}, map[string]int{}
	}
	own := map[string]bundle.Directive{}
	for _, d := range s.LostBlocks {
		own[plainjson.Line(d)] = d
	}
	for content, d := range own {
		c.lost[content] = d
		c.holders[content]++
	}
}

// believed returns the lost blocks that enough devices hold, since a device's owner can make it lie.
func (c *directiveCounts) believed(fleetSize int) (blocks bundle.Directives) {
	for _, content := range slices.Sorted(maps.Keys(c.lost)) {
		if c.holders[content] >= min(witnessesNeeded(fleetSize), fleetSize) {
			blocks = append(blocks, c.lost[content])
		}
	}
	return blocks
}
