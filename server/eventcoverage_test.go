package server

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/load"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/testfleet"
)

func TestCoverageNamesEachReasonToDoubtAnAnswer(t *testing.T) {
	s, now := newTestServer(t), time.Now().UTC()
	weekAgo, since := now.Add(-7*24*time.Hour), now.Add(-24*time.Hour)
	upload := func(id bundle.DeviceID, upload event.Upload, at time.Time, kinds ...event.Kind) {
		events := wire.Events{Upload: upload, Sent: at}
		for i, kind := range kinds {
			events.Records = append(events.Records, event.Record{Time: at, Event: event.Event{Kind: kind}, Upload: event.Serial{Run: "run", Number: int64(i + 1)}})
		}
		testfleet.Must(s.store.AddEvents(t.Context(), store.Upload{Events: events, Device: id, Received: at, Retention: time.Hour}))
	}
	members := map[bundle.DeviceID]*fleet.Member{}
	for _, id := range []bundle.DeviceID{"silent", "stopped", "asleep", "new", "lossy", "flood", "with-claude"} {
		members[id] = &fleet.Member{Device: bundle.Device{ID: id}, Standing: api.Active}
		s.replica.fleet.Keep(members[id])
	}
	members["with-claude"].Summary = &store.Summary{Seen: attest.Observation{Present: []string{"claude"}, Governed: []string{"copilot"}}}
	for _, id := range []bundle.DeviceID{"stopped", "asleep", "lossy", "flood", "with-claude"} {
		upload(id, event.UploadAll, weekAgo)
	}
	upload("stopped", event.UploadNone, now)
	upload("new", event.UploadMatches, now)
	upload("lossy", event.UploadAll, now, event.Loss, event.NotListening)
	upload("with-claude", event.UploadAll, now)

	padded := []byte(`{"upload": "all"}` + strings.Repeat(" ", wire.MaxRequestSize))
	var err error
	for sent := 0; err == nil && sent < 100; sent++ {
		err = s.eventUploads.receive(httptest.NewRecorder(), httptest.NewRequest(http.MethodPost, wire.EventsPath, nil), members["flood"], padded)
	}
	if _, refused := errors.AsType[load.Overload](err); !refused {
		t.Errorf("a flood got %v", err)
	}

	want := api.Coverage{Since: since, Devices: 7, All: 4, Matches: 1, Ungoverned: 1, Late: 1, Behind: 1, Capped: 1, Lossy: 1, Interrupted: 1}
	want.LateUntil = now.Truncate(time.Millisecond)
	got := testfleet.Must(s.eventSearch.coverage.of(t.Context(), api.EventFilter{Since: since}))
	if want.Until = got.Until; !cmp.Equal(want, got) {
		t.Error(cmp.Diff(want, got))
	}
	got = testfleet.Must(s.eventSearch.coverage.of(t.Context(), api.EventFilter{Device: "with-claude", Client: "copilot"}))
	if got.Devices != 1 || got.Ungoverned != 0 || got.Until.Sub(got.Since) != DefaultEventRetention {
		t.Errorf("%+v", got)
	}
}
