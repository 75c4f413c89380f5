package bundle

import (
	"maps"
	"reflect"
	"slices"
	"time"

	"example.com/policyd/problem"
)

// MaxManifestSize bounds an encoded manifest: room for an assignment for each of 250,000 devices.
const MaxManifestSize = 16 << 20

// DefaultGroup runs the base policy.
const DefaultGroup = "default"

// Manifest is one release: who may run which bundle, and when.
type Manifest struct {
	Format   int       `json:"format"`
	Version  int64     `json:"version"`
	Created  time.Time `json:"created"`
	MinAgent int       `json:"minAgent"` // the lowest AgentLevel that can run it
	// Previous is the digest of the manifest before this one, so that a gap in the history shows.
	Previous Digest `json:"previous,omitempty"`

	Message   string `json:"message,omitempty"`
	GitCommit string `json:"gitCommit,omitempty"`

	Current Policy   `json:"current"`
	Rollout *Rollout `json:"rollout,omitempty"`

	// Directives apply to every device at once, whichever policy it runs.
	Directives Directives `json:"directives,omitempty"`

	// Revoked devices are refused by every server, even one restored from an old backup.
	Revoked []DeviceID `json:"revoked,omitempty"`
	// Server, if set, is the address that devices should move to.
	Server string `json:"server,omitempty"`
}

// Policy is one compiled policy folder.
type Policy struct {
	Version     int64               `json:"version"` // the release that published this content
	Groups      map[string]Group    `json:"groups"`
	Assignments map[DeviceID]string `json:"assignments,omitempty"` // wins over the group a device joined
	Exceptions  []Exception         `json:"exceptions,omitempty"`
	// Replaces is the version of the policy that was in force before this content: where a rollback leads.
	Replaces int64 `json:"replaces,omitempty"`
}

// Group says what a group's devices run.
type Group struct {
	Timeline Timeline   `json:"timeline"`
	Special  []Override `json:"special,omitempty"`
}

// Override is the timeline of the devices that exceptions name.
type Override struct {
	Devices  []DeviceID `json:"devices"` // sorted
	Timeline Timeline   `json:"timeline"`
}

// Timeline lists bundles in the order they apply. The last has no end and no exceptions.
type Timeline []Span

// Span is one bundle, and when it stops applying.
type Span struct {
	Bundle     Digest    `json:"bundle"`
	Until      time.Time `json:"until,omitzero"`
	Exceptions []string  `json:"exceptions,omitempty"` // names in Policy.Exceptions
}

// Exception records what was lifted, and why.
type Exception struct {
	Name   string    `json:"name"`
	Lifts  []string  `json:"lifts"`
	Reason string    `json:"reason"`
	Until  time.Time `json:"until"`
}

// Rollout brings in the next policy by stages. The server may hold or halt it, but not hurry it.
type Rollout struct {
	Next   Policy  `json:"next"`
	Stages []Stage `json:"stages"` // each includes those before it, and the last is everyone
	// Settles is the date from which only a new release takes a device back from Next.
	Settles time.Time `json:"settles"`
	// Promoted is the index of the last stage that an admin has opened.
	Promoted int `json:"promoted,omitempty"`
	// Manual keeps the stages after that one closed, whatever the server says.
	Manual bool `json:"manual,omitempty"`
}

// Stage is the devices of some groups, and a share of all others.
type Stage struct {
	Name      string    `json:"name"`
	Groups    []string  `json:"groups,omitempty"`
	Percent   float64   `json:"percent,omitempty"`
	NotBefore time.Time `json:"notBefore"`
	// SoakSeconds is how long the stage stays open before the next may.
	SoakSeconds int64 `json:"soakSeconds"`
	// FailureBudget is the percentage of reporting devices that may fail without a halt.
	FailureBudget float64 `json:"failureBudget"`
	// DenialBudget is nil unless the policy sets it; see [Stage.DenialLimit].
	DenialBudget *float64 `json:"denialBudget,omitempty"`
}

// DenialLimit returns by how many percentage points the share of denied tool calls may rise without a halt.
func (s Stage) DenialLimit() float64 {
	if s.DenialBudget == nil {
		return 5
	}
	return *s.DenialBudget
}

// ParseManifest decodes a manifest and checks that it is whole. For one that is too new, the error is an [Unusable].
func ParseManifest(data []byte) (*Manifest, error) {
	m, err := parseManifest(data)
	if problem.Is(err, CodeAgentTooOld) {
		return nil, tooNew(data, err)
	}
	return m, err
}

func parseManifest(data []byte) (*Manifest, error) {
	if _, err := formatOf("manifest", data, MaxManifestSize); err != nil {
		return nil, err
	}
	m := new(Manifest)
	if err := decode("manifest", data, m); err != nil {
		return nil, err
	}
	if m.MinAgent > AgentLevel {
		return nil, tooOld("release %d needs agent level %d, and this program has level %d", m.Version, m.MinAgent, AgentLevel)
	}
	if m.Version < 1 {
		return nil, malformed("the manifest has no version")
	}
	if r := m.Rollout; r != nil && (r.Promoted < 0 || r.Promoted >= len(r.Stages)) {
		return nil, malformed("the rollout has no stage %d", r.Promoted+1)
	}
	for _, d := range m.Directives {
		if err := d.Check(); err != nil {
			return nil, err
		}
	}
	slices.Sort(m.Revoked)
	for _, policy := range m.Policies() {
		if policy.Version > m.Version { // it would outrank the rollouts of later releases
			return nil, malformed("release %d has a policy of release %d", m.Version, policy.Version)
		}
		if err := policy.check(); err != nil {
			return nil, err
		}
	}
	return m, nil
}

// Revokes reports whether a parsed release revokes a device.
func (m *Manifest) Revokes(id DeviceID) bool {
	_, revoked := slices.BinarySearch(m.Revoked, id)
	return revoked
}

// Policies returns the current policy and, during a rollout, the next.
func (m *Manifest) Policies() []*Policy {
	if m.Rollout == nil {
		return []*Policy{&m.Current}
	}
	return []*Policy{&m.Current, &m.Rollout.Next}
}

// Newest returns the policy that the fleet runs, or is moving to.
func (m *Manifest) Newest() *Policy {
	policies := m.Policies()
	return policies[len(policies)-1]
}

// Aborts reports whether the release withdraws the policy that an earlier one was rolling out, for the one that the other devices run.
func (m *Manifest) Aborts(earlier *Manifest) bool {
	if earlier.Rollout == nil || m.Rollout != nil {
		return false
	}
	next := earlier.Rollout.Next.Version
	return m.Current.Version != next && m.Current.Replaces != next && reflect.DeepEqual(m.Current.Groups, earlier.Current.Groups)
}

// Bundles lists every bundle that the release names, sorted.
func (m *Manifest) Bundles() []Digest {
	named := map[Digest]bool{}
	for _, policy := range m.Policies() {
		for _, timeline := range policy.timelines() {
			for _, span := range timeline {
				named[span.Bundle] = true
			}
		}
	}
	return slices.Sorted(maps.Keys(named))
}

func (p *Policy) timelines() (all []Timeline) {
	for _, group := range p.Groups {
		all = append(all, group.Timeline)
		for _, override := range group.Special {
			all = append(all, override.Timeline)
		}
	}
	return all
}

func (p *Policy) check() error {
	if _, ok := p.Groups[DefaultGroup]; !ok {
		return malformed("the manifest has no default group")
	}
	for name, group := range p.Groups {
		for _, override := range group.Special {
			if !slices.IsSorted(override.Devices) {
				return malformed("the devices of an exception in group %q are out of order", name)
			}
		}
	}
	for _, timeline := range p.timelines() {
		if len(timeline) == 0 {
			return malformed("the manifest has an empty timeline")
		}
		for i, span := range timeline {
			last := i == len(timeline)-1
			if !span.Bundle.Valid() || span.Until.IsZero() != last || last && len(span.Exceptions) > 0 {
				return malformed("the manifest has a timeline that names no bundle, or does not end in the plain policy")
			}
		}
	}
	return nil
}
