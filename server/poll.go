package server

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/theupdateframework/go-tuf/v2/metadata"

	"example.com/policyd/bundle"
	"example.com/policyd/server/fleet"
	"example.com/policyd/sync/trust"
	"example.com/policyd/sync/wire"
)

func init() {
	addRoutes(func(s *Server) []route { return []route{{"POST " + wire.PollPath, "", s.fromDevice(s.poll)}} })
}

// news wakes every waiting poll, which then looks whether anything changed for its device.
type news struct {
	mu   sync.Mutex
	next chan struct{}
}

// wait returns a channel that the next announcement closes.
func (n *news) wait() <-chan struct{} {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next == nil {
		n.next = make(chan struct{})
	}
	return n.next
}

func (n *news) announce() {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.next != nil {
		close(n.next)
		n.next = nil
	}
}

// poll holds a device's request until there is something new for it.
func (s *Server) poll(w http.ResponseWriter, r *http.Request, device *fleet.Member, body []byte) error {
	poll, err := decode[wire.Poll](body)
	if err != nil {
		return err
	}
	wantReport, err := s.lacksReport(r.Context(), device, poll.Head)
	if err != nil {
		return err
	}
	if err := s.confirmTurn(r.Context(), device, poll.Tag); err != nil {
		return err
	}
	timeout := time.NewTimer(min(time.Duration(poll.WaitSeconds)*time.Second, wire.MaxWait))
	defer timeout.Stop()
	for {
		announced := s.news.wait()
		repo := s.repository.Load()
		if err := s.checkStanding(device); err != nil {
			return err
		}
		advance := s.advance(repo, device)
		if tag := repo.tag(advance); tag != poll.Tag || wantReport {
			offer := &wire.Offer{Tag: tag, Root: repo.roots.Latest().Version(), Advance: advance, WantReport: wantReport}
			offer.Files = repo.lacked(poll, device.Device, advance)
			w.Header().Set("Content-Type", "application/x-tar")
			return offer.Encode(w)
		}
		select {
		case <-announced:
			continue
		case <-timeout.C:
		case <-s.stopping:
		case <-r.Context().Done():
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
}

// tag names an offer.
func (r *repository) tag(advance bool) string { return fmt.Sprint(r.head.Online.Version, advance) }

// lacksReport reports whether the server has lost a report that it acknowledged, as it has after a restore.
func (s *Server) lacksReport(ctx context.Context, device *fleet.Member, head bundle.Digest) (bool, error) {
	lacks := func(m *fleet.Member) bool { return head != "" && (m.Summary == nil || m.Summary.Head != head) }
	if !lacks(device) {
		return false, nil
	}
	device, err := s.fleet.Reload(ctx, device.ID) // another replica may have taken it
	// Two machines that share a key would each be asked for ever.
	return err == nil && lacks(device) && (device.Summary == nil || !device.Summary.Cloned), err
}

// lacked returns the files that a device will need and does not have, as many as fit in an offer.
func (r *repository) lacked(poll wire.Poll, device bundle.Device, advance bool) map[string][]byte {
	manifest := r.release.Manifest
	names := []string{
		trust.TimestampFile,
		trust.MetadataFile(metadata.SNAPSHOT, r.head.Online.Version),
		trust.MetadataFile(metadata.TARGETS, manifest.Version),
	}
	for _, root := range r.roots {
		if root.Version() > poll.Root {
			names = append(names, trust.RootFile(root.Version()))
		}
	}
	if poll.Manifest != r.release.Digest {
		names = append(names, trust.ManifestFile(r.release.Digest))
	}
	selection, _ := bundle.Select(manifest, device, time.Now())
	for _, digest := range selection.Needed(selection.Pick(advance, 0)) {
		if !slices.Contains(poll.Bundles, digest) {
			names = append(names, trust.BundleFile(digest))
		}
	}

	files, room := map[string][]byte{}, wire.MaxOfferSize/2
	for _, name := range names {
		if data := r.files[name]; len(data) <= min(room, wire.MaxOfferedFile) {
			files[name] = data
			room -= len(data)
		}
	}
	return files
}
