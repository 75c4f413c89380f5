package fleet

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
)

func pick[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

func randomView(r *rand.Rand) View {
	v := View{Now: time.Now(), Limits: attest.DefaultThresholds()}
	hours := func(n int) time.Time { return v.Now.Add(time.Duration(n) * time.Hour) }
	anyBundle := func() bundle.Digest { return pick[bundle.Digest](r, "a", "b", "c") }
	for i := range 600 {
		seen := attest.Observation{Policy: r.Int64N(5), Bundle: anyBundle(), Drift: pick(r, "", "", "", "edited"), Conflict: pick(r, "", "", "", "outranked")}
		v.Members = append(v.Members, &Member{
			Device: bundle.Device{ID: bundle.DeviceID(bundle.Sum(fmt.Append(nil, i))[:32]), Group: pick(r, "default", "pilot", "gone")}, Standing: api.Active,
			Heard: hours(-r.IntN(200)), Summary: pick(r, nil, &store.Summary{Seen: seen, Facts: attest.Facts{Name: fmt.Sprint(r.IntN(99))}}, &store.Summary{Seen: seen}),
		})
	}
	policy := func(version int64) bundle.Policy {
		special := bundle.Override{Devices: []bundle.DeviceID{pick(r, v.Members...).ID}, Timeline: bundle.Timeline{{Bundle: anyBundle(), Exceptions: []string{"x"}}}}
		return bundle.Policy{Version: version, Assignments: map[bundle.DeviceID]string{pick(r, v.Members...).ID: "pilot"}, Groups: map[string]bundle.Group{
			"default": {Timeline: bundle.Timeline{{Bundle: anyBundle()}}, Special: []bundle.Override{special}}, "pilot": {Timeline: bundle.Timeline{{Bundle: anyBundle()}}},
		}}
	}
	for version := range int64(4) {
		m := &bundle.Manifest{Version: version + 1, Created: hours(int(version)*10 - 35), Current: policy(version + 1)}
		if r.IntN(2) == 0 {
			m.Rollout = &bundle.Rollout{Next: policy(version + 1), Settles: hours(r.IntN(80) - 40), Stages: []bundle.Stage{
				{Percent: r.Float64() * 100, Groups: []string{"pilot"}}, {Percent: 100, NotBefore: hours(r.IntN(80) - 40)},
			}}
		}
		v.Earlier = append(v.Earlier, m)
	}
	v.Earlier, v.Latest = v.Earlier[:3], v.Earlier[3]
	return v
}

func TestShortcutsGiveWhatJudgingAndSortingEveryDeviceGives(t *testing.T) {
	for seed := range uint64(100) {
		r := rand.New(rand.NewPCG(seed, 0))
		v := randomView(r)
		var all []api.Device
		panel := v.panel()
		for _, m := range v.Members {
			if all = append(all, v.Describe(m)); !reflect.DeepEqual(panel.judge(m), v.Judge(m)) {
				t.Fatalf("seed %d: %+v, want %+v", seed, panel.judge(m), v.Judge(m))
			}
		}
		rank := func(d api.Device) int { return slices.Index(attest.States(), d.State) }
		slices.SortFunc(all, func(a, b api.Device) int {
			return cmp.Or(rank(a)-rank(b), cmp.Compare(a.Name, b.Name), cmp.Compare(a.ID, b.ID))
		})
		q := Query{Offset: pick(r, 0, r.IntN(700)), Limit: r.IntN(60)}
		if page := v.Search(q); page.Total != 600 || !reflect.DeepEqual(page.Devices, all[min(q.Offset, 600):min(q.Offset+q.Limit, 600)]) {
			t.Fatalf("seed %d: wrong page for %+v", seed, q)
		}
	}
}

func TestAClaimOfANewerReleaseNeedsSeveralDevicesOrARestore(t *testing.T) {
	for _, c := range []struct {
		releases []int64
		restored bool
		highest  int64
		ahead    int
	}{
		{[]int64{2, 9}, false, 2, 0},
		{[]int64{2, 9}, true, 9, 1},
		{[]int64{2, 9e18}, true, 2, 0},
		{[]int64{1, 2, 3, 9e18}, false, 3, 2},
		{append(slices.Repeat([]int64{2}, 100), 5, 5, 5), false, 2, 0},
		{append(slices.Repeat([]int64{2}, 100), 5, 5, 5, 5), false, 5, 4},
	} {
		v := View{Latest: &bundle.Manifest{Version: 2}}
		if c.restored {
			v.Restore.Noticed = time.Now()
		}
		for _, release := range c.releases {
			v.Members = append(v.Members, &Member{Standing: api.Active, Summary: &store.Summary{Seen: attest.Observation{Release: release}}})
		}
		if status := v.Status(); status.Ahead != c.ahead || status.Highest != c.highest {
			t.Errorf("%+v: %+v", c, status)
		}
	}
}

func TestOnlyAMachineThatJoinedAgainIsReplaced(t *testing.T) {
	now := time.Now()
	ago := func(hours int) time.Time { return now.Add(-time.Duration(hours) * time.Hour) }
	device := func(name, serial string, joined, heard int) Member {
		return Member{Name: name, Serial: serial, Joined: ago(joined), Heard: ago(heard), Standing: api.Active}
	}
	for name, c := range map[string]struct {
		devices  []Member
		replaced int
	}{
		"reinstalled twice":    {[]Member{device("a", "SN12", 9, 8), device("a", "sn-12", 7, 6), device("A", "SN12", 5, 0)}, 2},
		"renamed as well":      {[]Member{device("a", "SN12", 9, 8), device("b", "SN12", 7, 0)}, 1},
		"dual boot":            {[]Member{device("a", "SN12", 9, 3), device("a", "SN12", 7, 0)}, 0},
		"a blade that is off":  {[]Member{device("a", "SN12", 9, 8), device("b", "SN12", 7, 0), device("c", "SN12", 6, 0)}, 0},
		"a blade just added":   {[]Member{device("a", "SN12", 9, 1), device("b", "SN12", 0, 0)}, 0},
		"a placeholder serial": {[]Member{device("a", "Default string", 9, 8), device("a", "Default string", 7, 0)}, 0},
	} {
		f := New(nil, nil)
		for i, m := range c.devices {
			m.ID = bundle.DeviceID(fmt.Sprint(i))
			f.Keep(&m)
		}
		if replaced := f.Replaced(nil, now); slices.Index(replaced, false) != c.replaced || slices.Contains(replaced[c.replaced:], true) {
			t.Errorf("%s: %v", name, replaced)
		}
	}
}
