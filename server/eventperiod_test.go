package server

import (
	"testing"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/testfleet"
)

func TestASearchAndASummaryCoverThePeriodThatTheyState(t *testing.T) {
	s, now := newTestServer(t), time.Now().UTC()
	upload := func(device bundle.DeviceID, happened, sent, received time.Time) {
		call := event.Event{Kind: event.Tool, Decision: event.Deny, Matches: []event.Match{{Rule: "watch", Action: event.Log}, {Rule: "stop", Action: event.Deny}}}
		records := []event.Record{{Time: happened, Event: call, Upload: event.Serial{Run: "run", Number: 1}}}
		events := wire.Events{Upload: event.UploadAll, Sent: sent, Records: records}
		testfleet.Must(s.store.AddEvents(t.Context(), store.Upload{Events: events, Device: device, Received: received, Retention: DefaultEventRetention}))
	}
	expired, weekAgo, yearAgo := now.Add(-DefaultEventRetention-time.Minute), now.AddDate(0, 0, -7), now.AddDate(-1, 0, 0)
	upload("not-deleted-yet", expired, expired, expired)
	upload("arrived-late", expired, weekAgo, weekAgo)
	upload("recent", weekAgo, weekAgo, weekAgo)
	upload("slow-clock", yearAgo, yearAgo, now)

	search := func(filter api.EventFilter) []api.Event {
		return testfleet.Must(store.Decoded(s.eventSearch.search(t.Context(), "admin", api.EventQuery{EventFilter: filter}))).Events
	}
	for _, since := range []time.Time{{}, yearAgo} {
		if found := search(api.EventFilter{Since: since}); len(found) != 2 || found[0].Device != "slow-clock" || found[1].Device != "recent" {
			t.Errorf("since %s: %+v", since, found)
		}
		summary := testfleet.Must(s.eventSearch.summarize(t.Context(), "admin", api.SummaryQuery{Topic: api.TopicRules, Since: since}))
		if len(summary.Usage) != 2 {
			t.Fatalf("since %s: %+v", since, summary.Usage)
		}
		for _, usage := range summary.Usage {
			for verdict, count := range map[event.Action]int64{event.Deny: usage.Denied, event.Ask: usage.Asked, event.Log: usage.Logged} {
				if listed := search(api.EventFilter{Since: summary.Coverage.Since, Rule: usage.Name, Verdict: verdict}); int64(len(listed)) != count {
					t.Errorf("%s counts %d as %s, and lists %d", usage.Name, count, verdict, len(listed))
				}
			}
		}
	}
}
