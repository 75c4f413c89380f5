package api

import (
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/bundle"
	"example.com/policyd/problem"
)

// The routes of rollouts and groups. A POST below RolloutPath names an action.
const (
	RolloutPath = "/v1/rollout"
	GroupsPath  = "/v1/groups/"
)

// Standing says whether a device still belongs to the fleet.
type Standing string

// A revoked or retired device keeps its policy, but is no longer served or counted.
const (
	Active  Standing = "active"
	Revoked Standing = "revoked"
	Retired Standing = "retired"
	// Replaced is an active device that has not been heard since its machine joined again. It is served, but not counted.
	Replaced Standing = "replaced"
)

// MaxClaimedLead bounds how far above the server's release one device's claim is taken seriously.
const MaxClaimedLead = 1000

// Device is one device, as judged now.
type Device struct {
	ID bundle.DeviceID `json:"id"`
	attest.Facts
	attest.Verdict
	Standing   Standing         `json:"standing"`
	Owner      string           `json:"owner,omitempty"` // by the device list
	Group      string           `json:"group"`           // after assignments
	Release    int64            `json:"release"`         // that published the policy it runs
	Joined     time.Time        `json:"joined"`
	Heard      time.Time        `json:"heard"`
	Unblocked  bool             `json:"unblocked,omitempty"` // a block is in force, and cannot reach all its agents
	ReportOnly bool             `json:"reportOnly,omitempty"`
	Cloned     bool             `json:"cloned,omitempty"` // its key was seen on two machines
	Stale      *problem.Summary `json:"stale,omitempty"`
	Seen       *attest.Sighting `json:"seenRunning,omitempty"`
	Clients    attest.Clients   `json:"clients,omitempty"`
}

// Devices is one page of a search.
type Devices struct {
	Total   int      `json:"total"` // of the devices that match
	Devices []Device `json:"devices"`
	// Machines adds the listed machines that match and have no device. Pages run on into those.
	Machines   int                 `json:"machines"`
	Unenrolled []inventory.Machine `json:"unenrolled,omitempty"`
}

// Status sums up the active devices.
type Status struct {
	Release int64                `json:"release"`
	Policy  int64                `json:"policy"` // the release that published the newest policy
	Total   int                  `json:"total"`
	States  map[attest.State]int `json:"states"`
	Groups  map[string]int       `json:"groups"` // by the group that devices joined
	// Machines is Total, and the listed machines that have no device. States adds up to it.
	Machines int `json:"machines"`
	// Reached counts the devices that have verified the newest release.
	Reached int `json:"reached"`
	// Failed counts those of them that could not install it.
	Failed int `json:"failed"`
	// Unapplied counts those of them that stay drifted, or are in conflict unless the release is known to leave their settings alone.
	Unapplied int `json:"unapplied"`
	// Awaited counts the others that were heard from lately, and so should follow.
	Awaited int `json:"awaited"`
	Overdue int `json:"overdue"`
	Stale   int `json:"stale"`
	Cloned  int `json:"cloned"`
	// OnlyLogging counts the devices whose guard blocks nothing, whatever their state.
	OnlyLogging int `json:"onlyLogging"`
	// Ungoverned counts the devices with a coding agent that the policy does not govern, whatever their state.
	Ungoverned int                 `json:"ungoverned"`
	Clients    attest.FleetClients `json:"clients,omitempty"`
	Agents     attest.Versions     `json:"agents,omitempty"` // the versions of policyd
	// Directed counts the devices on which the newest blocks and grants are in force. Undirectable counts those on which
	// they miss some agent: for no guard hook, a conflict, an ungoverned agent, report-only mode or an older policyd.
	// Offline counts those not heard from lately.
	Directed     int `json:"directed"`
	Undirectable int `json:"undirectable"`
	Offline      int `json:"offline"`
	// LostBlocks are those that several devices hold, and that a restored server lacks.
	LostBlocks bundle.Directives `json:"lostBlocks,omitempty"`
	// OlderSessions counts the sessions that ran lately with the hooks and settings of an earlier policy.
	OlderSessions int `json:"olderSessions"`
	// Replaced counts the devices that are left out because their machine has joined again.
	Replaced int     `json:"replaced"`
	Restore  Restore `json:"restore,omitzero"`
	// Claimed is the newest release that any one device says it has, if that is within [MaxClaimedLead].
	Claimed int64 `json:"claimed"`
	// Highest is the newest release that devices have. Above the server's, it takes the word of several, or a restore.
	Highest int64                 `json:"highest"`
	Ahead   int                   `json:"ahead"` // devices that say they have a release above the server's, if they are believed
	Rules   map[string]RuleTotals `json:"rules,omitempty"`
	Expires map[string]time.Time  `json:"expires,omitempty"` // of the root, the release and the timestamp
}

// RuleTotals sums one guard rule over the fleet.
type RuleTotals struct {
	attest.RuleCount
	Devices int `json:"devices"`
}
