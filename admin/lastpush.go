package admin

import (
	"context"
	"encoding/json"
	"os"
	"path/filepath"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/atomicfile"
	"example.com/policyd/internal/plainjson"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/trust"
)

// lastPushFile stands in for the history of a policy folder outside git. It is in the folder, so that a copy has it too.
const lastPushFile = ".policyctl-last-push"

// lastPush has, by fleet, the version of the policy that was last pushed from a folder.
type lastPush map[string]int64

func (c Checkout) lastPush() lastPush {
	var pushed lastPush
	if data, err := os.ReadFile(filepath.Join(c.dir, lastPushFile)); err != nil || json.Unmarshal(data, &pushed) != nil || pushed == nil {
		return lastPush{} // the folder counts as new
	}
	return pushed
}

// NotePush records in a folder outside git that a policy came from it. A folder that takes no writes goes without.
func (r *Repository) NotePush(c Checkout, policy *bundle.Policy) {
	if c.commit != "" || len(r.Roots) == 0 {
		return
	}
	pushed := c.lastPush()
	pushed[r.Roots.Latest().Fleet] = policy.Version
	_ = atomicfile.Write(filepath.Join(c.dir, lastPushFile), atomicfile.Public, []byte(plainjson.File(pushed)))
}

// checkNotStale refuses a folder whose policy has since been replaced by a push from outside git.
// A folder that has never been pushed passes, as nothing tells what it builds on.
func (r *Repository) checkNotStale(ctx context.Context, checkout Checkout, compilesTo CompilesTo) error {
	latest, own := r.Latest.Manifest, checkout.lastPush()[r.Roots.Latest().Fleet]
	live, since := latest.Newest(), latest.Created
	if checkout.commit != "" {
		if err := r.History(ctx, func(_ api.Release, release *trust.Release) bool {
			m := release.Manifest
			if m.GitCommit != "" {
				own = max(own, m.Newest().Version)
			} else if m.Version >= live.Version {
				since = m.Created
			}
			return m.GitCommit == ""
		}); err != nil {
			return err
		}
	}
	// A rollback passes, as the policy that it brings back replaces an earlier one than ours.
	replaced := live.Replaces >= own || latest.Rollout != nil && live.Version > own
	if own == 0 || !replaced || checkout.committedSince(ctx, since, live, compilesTo) {
		return nil
	}
	return problem.New(CodeNotInHistory, "bring what policyctl diff shows of that release into the folder; then, or to discard it, pass --overwrite",
		"release %d was pushed from another folder after %s gave release %d, so this could undo it; nothing was published", live.Version, checkout.dir, own)
}
