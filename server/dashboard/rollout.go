package dashboard

import (
	"cmp"
	"context"
	"strings"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/rollout"
)

// Rollouts shows and steers the rollout under way.
type Rollouts interface {
	Rollout() *rollout.Status
	RolloutDevices(where func(rollout.Device, rollout.Placement) bool) fleet.Set
	SteerRollout(ctx context.Context, actor string, request rollout.Request) error
}

type rolloutPanel struct {
	*rollout.Status // nil if there is none
	Bars            [][]share
	MaySteer        bool
	Release         int64    // the newest
	Ending          []string // its effects, if it ended a rollout
}

// Sentence is the summary, in the zone of every other time on the page.
func (p rolloutPanel) Sentence() string { return p.SummaryIn(time.UTC) }

// Figure returns one of a stage's [stageFigures].
func (rolloutPanel) Figure(name string, stage rollout.StageStatus) int {
	return stageFigures[name].of(stage.Tally)
}

// example splits one of [rollout.Failure.Examples] into the device's name and the start of its id.
func example(text string) (device struct{ Name, ID string }) {
	if i := strings.LastIndex(text, " ("); i >= 0 {
		device.Name, device.ID = text[:i], strings.Trim(text[i:], " ()")
	}
	return device
}

func (d *Dashboard) rolloutPanel(v *visit) (rolloutPanel, error) {
	head, err := d.Store.Head(v.Context())
	if err != nil {
		return rolloutPanel{}, err
	}
	panel := rolloutPanel{Status: d.Rollout(), MaySteer: v.session.Role.Allows(api.Publisher), Release: head.Release}
	if panel.Status == nil {
		if before := d.Manifest(head.Release - 1); before != nil && before.Rollout != nil {
			panel.Ending = d.effects(head.Release)
		}
		return panel, nil
	}
	for _, stage := range panel.Stages {
		others := stage.Total() - stage.Installed - stage.Failed
		panel.Bars = append(panel.Bars, shares(map[attest.State]int{attest.Compliant: stage.Installed, attest.Failed: stage.Failed, attest.Unenrolled: others}))
	}
	return panel, nil
}

// rollout serves the panel alone, for live.js.
func (d *Dashboard) rollout(v *visit) error {
	panel, err := d.rolloutPanel(v)
	if err != nil {
		return err
	}
	return v.show("rollout", "Rollout", panel)
}

func (d *Dashboard) steer(v *visit) error {
	request := rollout.Request{
		Action: rollout.Action(v.PostFormValue("action")), Policy: v.number("policy", -1),
		Phase: rollout.Phase(cmp.Or(v.PostFormValue("phase"), "not given")), Revision: v.PostFormValue("revision"),
	}
	if err := d.SteerRollout(v.Context(), v.session.Name, request); err != nil {
		return err
	}
	return v.redirect("#rollout")
}
