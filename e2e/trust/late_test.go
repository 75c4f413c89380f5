package trust

import (
	"testing"
	"time"

	"example.com/policyd/admin/staging"
	"example.com/policyd/server/rollout"
	"example.com/policyd/testkit/rig"
)

func TestALateApprovalShortensNoStage(t *testing.T) {
	t.Parallel()
	company, second := twoSigners(t)
	expectModel(t, company.Join(), "a")
	rig.WriteFiles(t, company.Policy, map[string]string{"policy.yaml": "rollout: {stages: [{percent: 100, soak: 1h}]}\n"})
	proposeDaysAgo := func(days int) {
		company.Push(rig.Settings("b")).Expect(0, "waiting for approval")
		repo := repositoryOf(t, company, company.Admin)
		fresh := must(repo.Pending(t.Context()))
		fresh.Manifest.Created = fresh.Manifest.Created.AddDate(0, 0, -days)
		staging.Promote(fresh.Manifest, 0)
		must(must(repo.Propose(t.Context(), fresh.Manifest, fresh.Bundles, nil, testPassphrase)).Submit(t.Context(), testPassphrase))
	}

	proposeDaysAgo(15)
	second.Ctl("approve").Expect(2, "out of date", "run their command again")

	proposeDaysAgo(3)
	approved := time.Now().Truncate(time.Second)
	second.Ctl("approve", "--yes").Expect(0, "Published")
	if status := rig.Decode[rollout.Status](t, company.Ctl("rollout", "status", "--json").OK()); status.Opened.Before(approved) {
		t.Errorf("the stage counts as open since %s, so it no longer waits for its devices", status.Opened)
	}
}
