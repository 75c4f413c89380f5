package dashboard

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/rollout"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
)

// subset is the devices behind a count on another page. The zero value is all of them.
type subset struct {
	title      string
	has        condition
	unenrolled bool // machines belong to it
}

type condition = func(*fleet.Member, attest.Verdict) bool

// subsetValues are the values of a query that choose a subset: "only" names it, and the others narrow it.
var subsetValues = []string{"only", "name", "content", "stage", "kind", "since", "device"}

// subset returns the one that a link asks for.
func (d *Dashboard) subset(v *visit, view fleet.View, clientName string) (subset, error) {
	name := v.FormValue("name")
	switch v.text("only") {
	case "stage":
		return d.stageSubset(v, view.Latest)
	case "failure":
		return d.failureSubset(v.text("kind"), problem.Code(name))
	case "coverage":
		return d.coverageSubset(v, clientName)
	case "agent":
		shown := d.Status(view).Agents
		return subset{title: "with policyd " + name, has: reported(func(s *store.Summary) bool { return countedAs(shown, s.Facts.Agent) == name })}, nil
	case "version":
		shown := cmp.Or(d.Status(view).Clients[clientName], new(attest.ClientTotals)).Versions
		running := func(c attest.ClientStatus) bool { return c.SeenRunning && countedAs(shown, c.Version) == name }
		return subset{title: fmt.Sprintf("seen running %s %s", clientName, name), has: withClient(clientName, running)}, nil
	}
	return pick(v, "only", rosterSubsets(view, clientName, name, bundle.Digest(v.text("content"))))
}

// pick returns the option that a value of the query names, or the zero value if it is empty.
func pick[T any](v *visit, name string, options map[string]T) (T, error) {
	chosen, err := choice(v, name, slices.Sorted(maps.Keys(options)))
	return options[chosen], err
}

// rosterSubsets are those that each device's summary decides. Some are about one client, or name a rule or a file.
func rosterSubsets(view fleet.View, clientName, name string, content bundle.Digest) map[string]subset {
	release := cmp.Or(view.Latest, new(bundle.Manifest)).Version
	reach := func(directed, undirectable bool) condition {
		return func(m *fleet.Member, _ attest.Verdict) bool {
			isDirected, isUndirectable := m.Reach(release)
			return isDirected == directed && isUndirectable == undirectable
		}
	}
	client := cmp.Or(clientName, "a client")
	return map[string]subset{
		"attention":  {title: "that need attention", unenrolled: true, has: (*fleet.Member).NeedsAttention},
		"good":       {title: "that run what was signed for them", has: func(_ *fleet.Member, v attest.Verdict) bool { return v.State.Good() }},
		"joined":     {title: "that joined", has: func(*fleet.Member, attest.Verdict) bool { return true }},
		"logging":    {title: "whose guard only logs", has: func(_ *fleet.Member, v attest.Verdict) bool { return v.OnlyLogs() }},
		"cloned":     {title: "whose key was seen on another machine", has: reported(func(s *store.Summary) bool { return s.Cloned })},
		"stale":      {title: "that refuse what the server offers", has: reported(func(s *store.Summary) bool { return s.Stale != nil })},
		"directed":   {title: "that hold the blocks and grants", has: reach(true, false)},
		"undirected": {title: "that have yet to get the blocks and grants", has: reach(false, false)},
		"unreached":  {title: "where blocks and grants miss some agent", has: reach(false, true)},
		"governed":   {title: "where " + client + " is governed", has: withClient(clientName, func(c attest.ClientStatus) bool { return c.Governed })},
		"ungoverned": {title: "where " + client + " is not governed", has: withClient(clientName, func(c attest.ClientStatus) bool { return !c.Governed })},
		"running":    {title: "where " + client + " was seen running", has: withClient(clientName, func(c attest.ClientStatus) bool { return c.SeenRunning })},
		"foreign": {title: "with " + name, has: reported(func(s *store.Summary) bool {
			return slices.ContainsFunc(s.Foreign, func(f attest.Source) bool { return f.Path == name && (content == "" || f.SHA256 == content) })
		})},
		"matched": {title: "that met the rule " + name, has: reported(func(s *store.Summary) bool {
			_, met := s.Activity.Rules[name]
			return met
		})},
	}
}

func reported(is func(*store.Summary) bool) condition {
	return func(m *fleet.Member, _ attest.Verdict) bool { return m.Summary != nil && is(m.Summary) }
}

// withClient tests the named client of a device, or any.
func withClient(name string, is func(attest.ClientStatus) bool) condition {
	return among(fleet.WithClient(func(c attest.ClientStatus) bool { return (name == "" || c.Name == name) && is(c) }))
}

func among(has func(*fleet.Member) bool) condition {
	return func(m *fleet.Member, _ attest.Verdict) bool { return has(m) }
}

// countedAs returns the entry of a trimmed list that counts a version.
func countedAs(shown attest.Versions, version string) string {
	if version = cmp.Or(version, attest.UnknownVersion); shown[version] > 0 {
		return version
	}
	return attest.OtherVersions
}

// figure is one of the counts in a T.
type figure[T any] struct {
	title string
	of    func(T) int
}

var stageFigures = map[string]figure[rollout.Tally]{
	"":          {"in", rollout.Tally.Total},
	"installed": {"that installed in", func(t rollout.Tally) int { return t.Installed }},
	"failed":    {"that failed in", func(t rollout.Tally) int { return t.Failed }},
	"conflict":  {"in conflict in", func(t rollout.Tally) int { return t.Conflict }},
	"without":   {"that do not run the policy in", func(t rollout.Tally) int { return t.Total() - t.Installed - t.Conflict }},
	"awaited":   {"yet to report in", func(t rollout.Tally) int { return t.Total() - t.Reported() }},
}

var errNoRollout = problem.New(wire.CodeNotFound, "see the releases", "no rollout is under way")

func (d *Dashboard) stageSubset(v *visit, latest *bundle.Manifest) (subset, error) {
	figure, err := pick(v, "name", stageFigures)
	stage := int(v.number("stage", 1))
	if err != nil || latest == nil || latest.Rollout == nil {
		return subset{}, cmp.Or(err, errNoRollout)
	}
	devices := d.RolloutDevices(func(_ rollout.Device, at rollout.Placement) bool {
		return at.Stage+1 == stage && figure.of(at.Tally) > 0
	})
	return subset{title: fmt.Sprintf("%s stage %d of release %d", figure.title, stage, latest.Rollout.Next.Version), has: among(devices.Has)}, nil
}

func (d *Dashboard) failureSubset(kind string, code problem.Code) (subset, error) {
	status := d.Rollout()
	if status == nil {
		return subset{}, errNoRollout
	}
	devices := d.RolloutDevices(func(device rollout.Device, at rollout.Placement) bool {
		return (at.TooOld || at.Tally.Failed > 0 && at.Stage <= status.Stage) && device.Seen.Failure.Code == code && at.Kind.String() == kind
	})
	return subset{title: fmt.Sprintf("on %s that cannot install release %d: %s", kind, status.Policy, code), has: among(devices.Has)}, nil
}

var coverageFigures = map[string]figure[*api.Coverage]{
	"":            {"that the search of events is about", func(c *api.Coverage) int { return c.Devices }},
	"all":         {"that upload every call", func(c *api.Coverage) int { return c.All }},
	"matches":     {"that upload only the calls that meet a rule", func(c *api.Coverage) int { return c.Matches }},
	"none":        {"that upload no events", func(c *api.Coverage) int { return c.Devices - c.All - c.Matches }},
	"ungoverned":  {"that upload, and have an ungoverned client", func(c *api.Coverage) int { return c.Ungoverned }},
	"late":        {"that began to upload later", func(c *api.Coverage) int { return c.Late }},
	"behind":      {"that may have more events to send", func(c *api.Coverage) int { return c.Behind }},
	"capped":      {"that are held back for sending too much", func(c *api.Coverage) int { return c.Capped }},
	"lossy":       {"that lost events", func(c *api.Coverage) int { return c.Lossy }},
	"interrupted": {"that were not listening for a time", func(c *api.Coverage) int { return c.Interrupted }},
}

func (d *Dashboard) coverageSubset(v *visit, clientName string) (subset, error) {
	figure, err := pick(v, "name", coverageFigures)
	if err = cmp.Or(err, v.require(api.EventReader)); err != nil {
		return subset{}, err
	}
	covered, err := d.CoveredDevices(v.Context(), api.EventFilter{Since: v.since(), Device: v.text("device"), Client: clientName}, figure.of)
	return subset{title: figure.title, has: among(covered.Has)}, err
}
