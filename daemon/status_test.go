package daemon

import (
	"testing"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
)

func TestAReleaseThatWasDraftedLongAgoMakesNoDeviceOverdue(t *testing.T) {
	groups := map[string]bundle.Group{bundle.DefaultGroup: {Timeline: bundle.Timeline{{Bundle: "new"}}}}
	release := &bundle.Manifest{Version: 2, Created: time.Now().AddDate(0, 0, -3), Current: bundle.Policy{Version: 2, Groups: groups}}
	var status Status
	status.judge(&state{manifest: release, enrolment: enrolment{Group: bundle.DefaultGroup}}, &attest.Observation{Release: 2, Policy: 1, Bundle: "old"})
	if status.State != attest.Pending || status.Overdue {
		t.Errorf("%+v", status.Verdict)
	}
}
