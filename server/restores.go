package server

import (
	"context"
	"strconv"
	"sync"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/server/fleet"
	"example.com/policyd/sync/wire"
)

// checkTag notices a restore from a device that carries a checkpoint which the database lacks. The caller has caught up.
func (s *replica) checkTag(ctx context.Context, text string) error {
	repo := s.repository.Load()
	t, ok := parseTag(text)
	if !ok || t.checkpoint == repo.head.Checkpoint || t.checkpoint <= max(repo.head.Restore.Noticed.UnixMilli(), 0) || !repo.issued(t) {
		return nil
	}
	if known, err := s.archive.checkpoints.get(ctx, t.checkpoint); known != nil || err != nil {
		return err
	}
	if err := s.store.NoteRestore(ctx, "a device has heard of a change that the database lacks", time.UnixMilli(t.checkpoint)); err != nil {
		return err
	}
	return s.catchUp(ctx)
}

// keptAdvance returns the word on a rollout that leaves a device with the policy that it has, if that is known.
func keptAdvance(plan *bundle.Rollout, device *fleet.Member, poll *wire.Poll) (advance, known bool) {
	if device.Summary != nil && device.Summary.Head == poll.Head {
		return device.Summary.Seen.Policy == plan.Next.Version, true
	}
	t, ok := parseTag(poll.Tag)
	return ok && t.advancedTo == plan.Next.Version, ok || poll.Manifest == ""
}

// withholds reports whether a device must not get a restored server's release, which a lost one may have withdrawn.
func (r *repository) withholds(device *fleet.Member, poll *wire.Poll) bool {
	return r.head.Restore.AwaitsRelease() && poll.Manifest != "" && poll.Manifest != r.release.Digest &&
		device.Summary != nil && device.Summary.Seen.Release < r.head.Release
}

// witnessSample is about how many waiting devices are told of a checkpoint at once. The rest hear of it as their polls end, at no extra request.
const witnessSample = 1000

// isWitness reports whether a device is in the sample. Ids are digests, so their first digits are evenly spread.
func isWitness(id bundle.DeviceID, fleetSize int) bool {
	place, _ := strconv.ParseUint(string(id[:4]), 16, 16)
	return int(place)*fleetSize < witnessSample<<16
}

// A server that has just started waits for the polls of this many witnesses, or this long after the first poll, before it moves a rollout.
const (
	startupWitnesses = 3
	startupPatience  = time.Minute
)

// witnesses are the first devices of the sample to poll after a start. Their tags would have shown a restore.
type witnesses struct {
	mu      sync.Mutex
	first   time.Time
	devices map[bundle.DeviceID]bool
}

func (w *witnesses) add(id bundle.DeviceID, fleetSize int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.devices == nil {
		w.first, w.devices = time.Now(), map[bundle.DeviceID]bool{}
	}
	if len(w.devices) < startupWitnesses && isWitness(id, fleetSize) {
		w.devices[id] = true
	}
}

func (w *witnesses) enough(fleetSize int) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.devices) >= min(startupWitnesses, fleetSize) || w.devices != nil && time.Since(w.first) > startupPatience
}
