package main

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/spf13/cobra"

	"example.com/policyd/admin/staging"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/problem"
	"example.com/policyd/server/rollout"
	"example.com/policyd/sync/trust"
)

func init() {
	var wait waitFlags
	var message string
	var exact bool
	cmd := &cobra.Command{
		Use: "rollback [VERSION]", Short: "Give everyone an earlier policy at once: by default, the one before the newest", Args: cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			r, err := startRelease(cmd, message)
			if err != nil {
				return err
			}
			from, earlier, err := r.earlier(args)
			if err != nil {
				return err
			}
			changesNothing := func(p *bundle.Policy) bool {
				return r.draft.Rollout == nil && !r.repo.Behind() && staging.Same(&r.draft.Current, p, r.draft.Created)
			}
			if changesNothing(earlier) {
				r.say("No change: release %d already has that policy.", r.draft.Current.Version)
				return wait.follow(cmd, r.session, r.draft)
			}
			if !exact {
				if earlier = r.keepWithdrawals(earlier); changesNothing(earlier) {
					return cli.Found(problem.New("only-grants", "pass --exact, or name an earlier release",
						"nothing else differs in release %d; nothing was published", earlier.Version))
				}
			}
			if r.unfinished() && earlier.Version == r.rollout.Policy {
				return problem.New(rollout.CodeRefused, "name an earlier release, or none; policyctl rollout promote --all gives that policy to everyone",
					"release %d has the policy that is still being rolled out", from.Manifest.Version)
			}
			r.draft.Message = cmp.Or(message, fmt.Sprintf("Roll back to release %d", earlier.Version))
			if err := r.restore(from, earlier); err != nil {
				return err
			}
			return r.publish(&wait)
		},
	}
	wait.add(cmd)
	cmd.Flags().StringVarP(&message, "message", "m", "", "say why")
	cmd.Flags().BoolVar(&exact, "exact", false, "also bring back that release's assignments, and its exceptions that were withdrawn since")
	toFlag(cmd)
	root.AddCommand(yesFlag(cmd))
}

// earlier returns the policy that a rollback's arguments name, and a release that has it.
func (r *release) earlier(args []string) (*trust.Release, *bundle.Policy, error) {
	const remedy = "policyctl log lists the releases"
	latest, err := r.repo.Published()
	if err != nil {
		return nil, nil, err
	}
	version := latest.Manifest.Current.Replaces
	switch {
	case len(args) > 0:
		var isNumber bool
		if version, isNumber = releaseNumber(args[0]); !isNumber || version < 1 {
			return nil, nil, problem.New("usage", remedy, "%q is not the number of a release", args[0])
		}
	case latest.Manifest.Rollout != nil:
		return latest, &latest.Manifest.Current, nil
	case version == 0:
		return nil, nil, problem.New("no-earlier-policy", "name a release; "+remedy, "no policy came before that of release %d", latest.Manifest.Current.Version)
	}
	from, err := r.repo.Release(r.cmd.Context(), version)
	if err != nil {
		return nil, nil, err
	}
	return from, from.Manifest.Newest(), nil
}

// keepWithdrawals returns an earlier policy with today's assignments, and no more exceptions than today's. It says what that leaves out.
func (r *release) keepWithdrawals(earlier *bundle.Policy) *bundle.Policy {
	today := r.draft.Newest()
	if r.unfinished() {
		today = &r.draft.Current
	}
	kept, ended := staging.Limit(earlier, today, r.draft.Created)
	if ended {
		r.say("Exceptions that were withdrawn since release %d stay withdrawn; --exact brings them back.", earlier.Version)
	}
	if kept.Assignments = today.Assignments; !maps.Equal(kept.Assignments, earlier.Assignments) {
		r.say("Assignments stay as they are now; --exact brings back those of release %d.", earlier.Version)
	}
	return &kept
}

// restore drafts the return to a policy of an earlier release, and says what will happen.
func (r *release) restore(from *trust.Release, earlier *bundle.Policy) error {
	bundles, err := r.repo.Bundles(r.cmd.Context(), from, nil)
	if err != nil {
		return err
	}
	newest := r.repo.Latest.Manifest.Newest()
	groups := slices.AppendSeq(slices.Collect(maps.Keys(newest.Groups)), maps.Keys(r.fleet.Groups))
	rebased := staging.Restore(r.draft, earlier, groups)
	if err := r.showChange(newest, &r.draft.Current, bundles); err != nil {
		return err
	}
	r.say("Every device gets the policy of release %d at once.", earlier.Version)
	for _, group := range rebased {
		r.say("That release had no group %q, so its devices get the base policy.", group)
	}
	r.say("Revert the policy folder too, or the next push brings the change back.")
	return nil
}
