package api

import (
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/guard/event"
)

// The routes of events. Each takes a POST, which keeps what is searched for out of URLs and their logs.
const (
	EventSearchPath  = "/v1/events/search"
	EventSummaryPath = "/v1/events/summary"
	EventErasePath   = "/v1/events/erase"
)

// Limits of an [EventQuery].
const (
	DefaultEventLimit = 100
	MaxEventLimit     = 5000
)

// Event is a record as the server keeps it.
type Event struct {
	// Seq numbers events in the order of their arrival. No event is ever stored below one that has been read.
	Seq        int64     `json:"seq"`
	Received   time.Time `json:"received"`
	DeviceName string    `json:"deviceName,omitempty"` // when it arrived, as is Group
	Group      string    `json:"group,omitempty"`
	event.Record
}

// EventFilter selects the events that meet all of its fields. Letter case never matters.
type EventFilter struct {
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
	Text  string    `json:"text,omitempty"` // part of the tool, command, paths, URLs, arguments or prompt

	ID      string        `json:"id,omitempty"`
	Kind    event.Kind    `json:"kind,omitempty"` // without it, all but mcp-use and the results that their calls show
	Rule    string        `json:"rule,omitempty"`
	Verdict event.Action  `json:"verdict,omitempty"` // or [NoVerdict]; with Rule, what that rule did
	Outcome event.Outcome `json:"outcome,omitempty"`
	User    string        `json:"user,omitempty"`   // a name, with or without its domain, or a uid
	Device  string        `json:"device,omitempty"` // an id or a name
	Group   string        `json:"group,omitempty"`
	Client  string        `json:"client,omitempty"`
	Session string        `json:"session,omitempty"`
	Server  string        `json:"mcpServer,omitempty"`
}

// NoVerdict selects the tool calls that met no rule.
const NoVerdict event.Action = "none"

// EventQuery asks for one page of events: the latest arrivals first, or with Forward the earliest.
type EventQuery struct {
	EventFilter
	Forward bool  `json:"forward,omitempty"`
	Cursor  int64 `json:"cursor,omitempty"` // from the page before
	Limit   int   `json:"limit,omitempty"`
}

// EventPage answers an [EventQuery].
type EventPage struct {
	Events []Event `json:"events"`
	PageEnd
}

// PageEnd is what a page of events says of its search.
type PageEnd struct {
	// More says that the search has not reached its end. A page may be short, or empty, and still have more.
	More bool `json:"more"`
	// Cursor continues the search. Going forward it also finds what arrives later.
	Cursor int64 `json:"cursor"`
	// Newest is the Seq of the latest arrival when the search ran: the cursor from which to follow.
	Newest   int64    `json:"newest"`
	Coverage Coverage `json:"coverage,omitzero"` // on the first page
}

// Coverage says how much of the fleet, and of the period, an answer speaks for.
// It counts the active devices that the filter's device and group select.
type Coverage struct {
	// Since and Until are the part of the period that retention has kept.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`

	Devices int `json:"devices"`
	All     int `json:"all"`     // of them now upload every call
	Matches int `json:"matches"` // upload only the calls that meet a rule; the rest upload nothing

	// These count among the devices that upload.
	Ungoverned  int `json:"ungoverned"`  // have a client, of those searched for, that the policy does not govern
	Late        int `json:"late"`        // began to upload as they do now after Since
	Behind      int `json:"behind"`      // may hold events of the period that they have yet to send
	Capped      int `json:"capped"`      // are held back for sending too much
	Lossy       int `json:"lossy"`       // have lost events since then
	Interrupted int `json:"interrupted"` // were not listening for a time since then

	LateUntil time.Time `json:"lateUntil,omitzero"` // when the last of the Late began
}

// Whole reports whether every call of the period has been uploaded, so that no match means that it did not happen.
func (c Coverage) Whole() bool {
	return c.Since.Before(c.Until) && c.All == c.Devices && c.Ungoverned+c.Late+c.Behind+c.Capped+c.Lossy+c.Interrupted == 0
}

// Topic is what an [EventSummary] is about.
type Topic string

// The topics.
const (
	TopicRules Topic = "rules"
	TopicMCP   Topic = "mcp-servers"
)

// SummaryQuery asks for the use of each rule or MCP server, from a time until now.
type SummaryQuery struct {
	Topic Topic     `json:"topic"`
	Since time.Time `json:"since,omitzero"` // is rounded down to the hour
	Name  string    `json:"name,omitempty"` // only this one, with its trend and its latest users
}

// EventSummary answers a [SummaryQuery].
type EventSummary struct {
	Usage    []Usage  `json:"usage"` // by name
	Coverage Coverage `json:"coverage"`
}

// Usage sums up one rule, or one MCP server. A server has no counts of calls.
type Usage struct {
	Name string `json:"name"`
	attest.RuleCount
	Devices int       `json:"devices"`
	Users   int       `json:"users"`
	Last    time.Time `json:"last"`
	Samples []Event   `json:"samples"` // recent, and all different

	Trend  []HourCount `json:"trend,omitempty"`
	Latest []UserUse   `json:"latest,omitempty"`
}

// HourCount is a rule's matches in one hour.
type HourCount struct {
	Hour time.Time `json:"hour"`
	attest.RuleCount
}

// UserUse is the last time that one user, on one device, met a rule or used a server.
type UserUse struct {
	User       string    `json:"user"`
	Device     string    `json:"device"`
	DeviceName string    `json:"deviceName,omitempty"`
	Last       time.Time `json:"last"`
}

// Erasure names the events to erase: a user's, or those with an id.
type Erasure struct {
	User string `json:"user,omitempty"`
	ID   string `json:"id,omitempty"`
}

// Erased answers an [Erasure].
type Erased struct {
	Events int `json:"events"`
}
