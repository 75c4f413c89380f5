package main

import (
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/admin/staging"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/display"
	"example.com/policyd/policy/diff"
	"example.com/policyd/server/api"
	"example.com/policyd/server/rollout"
)

// release is a draft that changes what devices run, and what is known of the fleet that it is for.
type release struct {
	cmd     *cobra.Command
	session *admin.Session
	repo    *admin.Repository
	draft   *bundle.Manifest
	bundles map[bundle.Digest]*bundle.Bundle
	// checkout is the folder that is pushed, or nil.
	checkout *admin.Checkout

	// A static host knows neither.
	status  api.Status
	rollout *rollout.Status
}

func startRelease(cmd *cobra.Command, message string) (r *release, err error) {
	r = &release{cmd: cmd}
	if r.session, r.repo, err = openRepository(cmd); err != nil {
		return nil, err
	}
	if r.draft = r.repo.Draft(message); r.repo.Static() {
		return r, nil
	}
	if r.draft.Rollout != nil {
		if r.rollout, err = r.session.Rollout(cmd.Context()); err != nil {
			return nil, err
		}
	}
	r.status, err = r.session.Status(cmd.Context())
	return r, err
}

// fleet is what staging needs to know of the devices.
func (r *release) fleet() staging.Fleet {
	return staging.Fleet{
		Static: r.repo.Static(), Devices: r.status.Total, Groups: slices.Collect(maps.Keys(r.status.Groups)), Rollout: r.rollout,
		Behind: r.repo.Behind(),
	}
}

func (r *release) say(format string, args ...any) {
	fmt.Fprintln(r.cmd.OutOrStdout(), display.Text(fmt.Sprintf(format, args...)))
}

// loadBundles gathers the bundles of the newest release, and those that the draft adds.
func (r *release) loadBundles(added map[bundle.Digest]*bundle.Bundle) (err error) {
	r.bundles = map[bundle.Digest]*bundle.Bundle{}
	if r.repo.Latest != nil {
		if r.bundles, err = r.repo.Bundles(r.cmd.Context(), r.repo.Latest, added); err != nil {
			return err
		}
	}
	maps.Copy(r.bundles, added)
	return nil
}

// writeChange prints the difference between two policies whose bundles are loaded. before may be nil.
func (r *release) writeChange(before, after *bundle.Policy) {
	diff.Policies(diff.Side{Policy: before, Bundles: r.bundles}, diff.Side{Policy: after, Bundles: r.bundles}).WriteText(r.cmd.OutOrStdout())
}

// publish asks, and then signs and sends the draft.
func (r *release) publish(wait *waitFlags) error {
	if err := r.checkBlocksHold(); err != nil {
		return err
	}
	if err := r.confirm(); err != nil {
		return err
	}
	return r.send(wait)
}

func (r *release) confirm() error {
	writeInForce(r.cmd.OutOrStdout(), r.draft.Directives.Where(func(d bundle.Directive) bool { return d.Release < r.draft.Version }))
	return confirm(r.cmd, fmt.Sprintf("Publish release %d?", r.draft.Version))
}

func (r *release) send(wait *waitFlags) error {
	published, err := publishDraft(r.cmd, r.repo, r.draft, r.bundles)
	if err == nil && r.checkout != nil {
		r.repo.NotePush(*r.checkout, r.draft.Newest())
	}
	if err != nil || !published {
		return err
	}
	r.say("Open sessions follow the guard's rules from their next call, and keep other hooks and settings until they restart.")
	if r.repo.Static() {
		return nil
	}
	return wait.follow(r.cmd, r.session, r.draft)
}
