package store_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/guard/event"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
	"example.com/policyd/sync/wire"
	"example.com/policyd/testkit/testenv"
)

func init() {
	suite = append(suite, testEventsAreStoredOnce, testOutcomesLeaveTextAlone, testEventSearchAgreesWithAScan, testEventsAreErasedAndExpire,
		testErasedEventsStayErasedThroughARestore, testASearchCanCoverSeveralDevices, testEventsAreReadInOrderWhileTheyArrive)
}

const someRun = "000000000000"

// call returns the nth record of a run.
func call(n int, user, command string, rules ...string) event.Record {
	r := event.Record{Time: start.Add(time.Duration(n) * time.Second), User: user, Upload: event.Serial{Run: someRun, Number: int64(n)}}
	r.Event = event.Event{Kind: event.Tool, ID: fmt.Sprintf("%012d", n), Command: command, Outcome: event.Unknown}
	for _, rule := range rules {
		r.Matches, r.Decision = append(r.Matches, event.Match{Rule: rule, Action: event.Log}), event.Log
	}
	return r
}

func upload(device string, received time.Time, records ...event.Record) store.Upload {
	return store.Upload{
		Events: wire.Events{Upload: event.UploadAll, Sent: received, Records: records},
		Device: bundle.DeviceID(device), Name: "Host-" + device, Received: received, Retention: 1000 * time.Hour,
	}
}

// found pages through a search.
func found(t *testing.T, data *store.Store, query api.EventQuery) (all []api.Event) {
	for more := true; more; {
		page := must(store.Decoded(data.SearchEvents(t.Context(), query)))
		all, more, query.Cursor = append(all, page.Events...), page.More, page.Cursor
	}
	return all
}

func testEventsAreStoredOnce(t *testing.T, data *store.Store) {
	add := func(records ...event.Record) { must(data.AddEvents(t.Context(), upload("a", hour(1), records...))) }
	result := func(n, of int) event.Record {
		r := call(n, "ann", "")
		r.Kind, r.ResultOf, r.Outcome = event.Result, call(of, "", "").ID, event.Ran
		return r
	}
	add(call(1, "ann", "one\x00", "r"), call(2, "ann", "two", "r"))
	add(call(2, "ann", "two", "r"), result(3, 2), call(4, "ann", "four"), result(5, 4))
	add(call(9, "ann", "nine"))
	fromSnapshot := call(9, "ann", "another nine")
	fromSnapshot.Time = fromSnapshot.Time.Add(time.Minute)
	add(fromSnapshot)
	add(call(1, "ann", "one\x00", "r"), call(9, "ann", "nine"), fromSnapshot)

	var got []string
	for _, e := range found(t, data, api.EventQuery{Forward: true, Limit: 2}) {
		got = append(got, fmt.Sprintf("%s %s %s %d", e.Kind, e.Command, e.Outcome, e.DroppedBefore))
	}
	want := []string{"tool one\x00 unknown 0", "tool two ran 0", "tool four ran 0", "loss   3", "tool nine unknown 0", "tool another nine unknown 0"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	usage := must(data.Usage(t.Context(), api.SummaryQuery{Topic: api.TopicRules, Name: "r"}))
	if len(usage) != 1 || usage[0].RuleCount != (attest.RuleCount{Logged: 2}) || usage[0].Users != 1 || len(usage[0].Samples) != 2 || len(usage[0].Latest) != 1 {
		t.Errorf("%+v", usage)
	}
	sources := map[bundle.DeviceID]store.EventSource{}
	if must(data.UpdateEventSources(t.Context(), sources, 0)); sources["a"].Lost.IsZero() || !sources["a"].Complete.Equal(hour(1)) {
		t.Errorf("%+v", sources)
	}

	ahead := upload("a", hour(2), call(21, "ann", "after a restore"))
	ahead.After = event.Serial{Run: someRun, Number: 20}
	if reply := must(data.AddEvents(t.Context(), ahead)); !reply.Resend || reply.Held[someRun] != 9 || len(found(t, data, api.EventQuery{Limit: 100})) != len(want) {
		t.Errorf("%+v", reply)
	}
}

func testEventSearchAgreesWithAScan(t *testing.T, data *store.Store) {
	random := rand.New(rand.NewPCG(1, 2))
	users, words := []string{"ann", `CORP\Ann`, "an", "bo_b"}, []string{"git push", "100%", "a_b", "axb", "ÜBER", "rm\n-rf", "x!y", "\x1fuser=ann\n"}
	const calls = 3300
	var records []event.Record
	for n := 1; n <= calls; n++ {
		command := fmt.Sprintf("%s build-%d %s", words[random.IntN(len(words))], random.IntN(calls), words[random.IntN(len(words))])
		records = append(records, call(n, users[random.IntN(len(users))], command, []string{"rule", "rule-2"}[:random.IntN(20)/9]...))
	}
	for some := range slices.Chunk(records, wire.MaxEvents) {
		must(data.AddEvents(t.Context(), upload("a", hour(1), some...)))
	}
	for range 60 {
		command := records[random.IntN(calls)].Command
		from := random.IntN(len(command))
		filter := api.EventFilter{Text: strings.ToValidUTF8(strings.ToUpper(command[from:from+random.IntN(len(command)-from+1)]), "")}
		filter.Text = strings.TrimSpace(strings.Map(blankControls, filter.Text))
		filter.User, filter.Rule = []string{"", "ANN", "an", `corp\ann`}[random.IntN(4)], []string{"", "", "rule-2"}[random.IntN(3)]
		if random.IntN(2) == 0 {
			filter.Since = records[random.IntN(calls)].Time
			filter.Until = filter.Since.Add(20 * time.Minute)
		}
		var want, got []string
		for _, r := range records {
			user := strings.ToLower(r.User)
			if strings.Contains(strings.ToUpper(strings.Map(blankControls, r.Command)), filter.Text) && (filter.Rule == "" || len(r.Matches) == 2) &&
				(filter.User == "" || strings.EqualFold(user, filter.User) || strings.HasSuffix(user, `\`+strings.ToLower(filter.User))) &&
				!r.Time.Before(filter.Since) && (filter.Until.IsZero() || r.Time.Before(filter.Until)) {
				want = append(want, r.ID)
			}
		}
		query := api.EventQuery{EventFilter: filter, Forward: random.IntN(2) == 0, Limit: 1 + len(want)/3}
		for _, e := range found(t, data, query) {
			got = append(got, e.ID)
		}
		if !query.Forward {
			slices.Reverse(got)
		}
		if !slices.Equal(got, want) {
			t.Fatalf("%+v found %d events, and a scan %d", query, len(got), len(want))
		}
	}
}

func testASearchCanCoverSeveralDevices(t *testing.T, data *store.Store) {
	const each = 1100 // so that they span indexed segments
	for _, device := range []string{"a", "b", "c"} {
		var records []event.Record
		for n := 1; n <= each; n++ {
			records = append(records, call(n, "ann", "ls"))
		}
		must(data.AddEvents(t.Context(), upload(device, hour(1), records...)))
	}
	query := api.EventQuery{EventFilter: api.EventFilter{Device: "host-c", User: "ann"}, Limit: 3 * each}
	byDevice := map[string]int{}
	for _, e := range must(store.Decoded(data.SearchEvents(t.Context(), query, "a", "gone"))).Events {
		byDevice[e.Device]++
	}
	if diff := cmp.Diff(map[string]int{"a": each, "c": each}, byDevice); diff != "" {
		t.Error(diff)
	}
}

func blankControls(r rune) rune { return max(r, ' ') }

func testEventsAreErasedAndExpire(t *testing.T, data *store.Store) {
	var records []event.Record
	for n := 1; n <= 1100; n++ {
		records = append(records, call(n, []string{"ann", "bob"}[min(n%25, 1)], "make", "r"))
	}
	count := func(filter api.EventFilter) int {
		return len(found(t, data, api.EventQuery{EventFilter: filter, Limit: 2000}))
	}
	must(data.AddEvents(t.Context(), upload("a", hour(1), records[:500]...)))
	must(data.AddEvents(t.Context(), upload("a", hour(5), records[500:]...)))
	if erased := must(data.EraseEvents(t.Context(), "admin", api.Erasure{User: "Ann"})) + must(data.EraseEvents(t.Context(), "admin", api.Erasure{ID: records[0].ID})); erased != 45 {
		t.Errorf("erased %d", erased)
	}
	must(data.AddEvents(t.Context(), upload("a", hour(6), records...)))
	usage := must(data.Usage(t.Context(), api.SummaryQuery{Topic: api.TopicRules}))
	if count(api.EventFilter{User: "ann"}) != 0 || count(api.EventFilter{Text: "make"}) != 1055 || usage[0].Users != 1 || usage[0].Logged != 1055 {
		t.Errorf("after the erasure: %+v", usage)
	}
	for _, step := range []struct{ hour, left int }{{2, 576}, {7, 0}} {
		if err := data.PruneEvents(t.Context(), hour(step.hour)); err != nil || count(api.EventFilter{User: "bob"}) != step.left {
			t.Errorf("%d are left at hour %d: %v", count(api.EventFilter{}), step.hour, err)
		}
	}
	must(data.AddEvents(t.Context(), upload("a", hour(2000), records...)))
	if n := count(api.EventFilter{}); n != 0 {
		t.Errorf("%d expired events came back", n)
	}
}

func testErasedEventsStayErasedThroughARestore(t *testing.T, data *store.Store) {
	ctx := t.Context()
	testenv.Check(t, data.MakeServerKey(ctx, 1))
	backUp := func() (restore func(left ...string)) {
		path := filepath.Join(t.TempDir(), "backup.db")
		testenv.Check(t, data.Backup(ctx, path))
		return func(left ...string) {
			t.Helper()
			testenv.Check(t, data.Restore(ctx, bytes.NewReader(must(os.ReadFile(path))), t.TempDir()))
			var got []string
			for _, e := range found(t, data, api.EventQuery{Limit: 10, Forward: true}) {
				got = append(got, e.Command)
			}
			if !slices.Equal(got, left) {
				t.Errorf("the restored events are %q, and not %q", got, left)
			}
		}
	}
	secret := call(2, "bob", "a secret")
	first := upload("a", hour(1), call(1, "ann", "ann's first"), secret, call(3, "bob", "bob's"))
	restoreEmpty := backUp()
	must(data.AddEvents(ctx, first))
	restoreEarlier := backUp()
	must(data.EraseEvents(ctx, "admin", api.Erasure{User: "Ann"}))
	must(data.EraseEvents(ctx, "admin", api.Erasure{ID: secret.ID}))
	next := call(4, "ann", "ann's next")
	next.Time = time.Now().Add(time.Second)
	must(data.AddEvents(ctx, upload("a", next.Time, next)))
	restoreLater := backUp()

	restoreEarlier("bob's")
	restoreEarlier("bob's")
	restoreLater("bob's", "ann's next")
	restoreEmpty()
	must(data.AddEvents(ctx, first))
	if again := found(t, data, api.EventQuery{Limit: 10}); len(again) != 1 || again[0].Command != "bob's" {
		t.Errorf("once the device has sent them again: %+v", again)
	}
}

func testEventsAreReadInOrderWhileTheyArrive(t *testing.T, data *store.Store) {
	const devices, each = 8, 20
	var senders sync.WaitGroup
	defer senders.Wait()
	for device := range devices {
		senders.Go(func() {
			for n := 1; n <= each; n++ {
				must(data.AddEvents(t.Context(), upload(fmt.Sprint(device), hour(1), call(n, "ann", "ls"))))
			}
		})
	}
	for seq := int64(0); seq < devices*each; time.Sleep(time.Millisecond) {
		for _, e := range must(data.EventsAfter(t.Context(), seq, 7)) {
			if seq++; e.Seq != seq {
				t.Fatalf("read %d in place of %d", e.Seq, seq)
			}
		}
	}
}

func TestAnErasedEventLeavesTheFile(t *testing.T) {
	dir := t.TempDir()
	data, secret := open(t, filepath.Join(dir, "policy.db")), call(1, "ann", "login an-unknown-secret"+strings.Repeat(" an-unknown-secret", 500))
	must(data.AddEvents(t.Context(), upload("a", hour(1), secret, call(2, "ann", "ls"))))
	must(data.EraseEvents(t.Context(), "admin", api.Erasure{ID: secret.ID}))
	for _, file := range must(os.ReadDir(dir)) {
		if !strings.HasSuffix(file.Name(), "-shm") && strings.Contains(string(must(os.ReadFile(filepath.Join(dir, file.Name())))), "an-unknown-secret") {
			t.Errorf("%s still has it", file.Name())
		}
	}
}

// A late outcome is written into the stored JSON, which must not take a user's text for the place.
func testOutcomesLeaveTextAlone(t *testing.T, data *store.Store) {
	const text = `{"seq":0,"outcome":"unknown"}`
	first := call(1, text, text, text)
	first.Args, first.Context.Branches = text, map[string]string{"outcome": "unknown"}
	result := call(2, "ann", "")
	result.Kind, result.ResultOf, result.Outcome = event.Result, first.ID, event.Failed
	must(data.AddEvents(t.Context(), upload("a", hour(1), first, result)))

	first.Device, first.Outcome = "a", event.Failed
	want := []api.Event{{Seq: 1, Received: hour(1), DeviceName: "Host-a", Record: first}}
	if diff := cmp.Diff(want, found(t, data, api.EventQuery{Limit: 10})); diff != "" {
		t.Error(diff)
	}
}
