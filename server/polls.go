package server

import (
	"context"
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/listen"
	"example.com/policyd/server/load"
	"example.com/policyd/sync/wire"
)

// pollService holds each device's poll until there is an offer for it.
type pollService struct {
	replica      *replica
	auth         *deviceAuth
	attestations *attestationService
	offers       *offers
	queue        *load.Queue
	limits       *load.Devices
	workers      *load.Workers
	waiting      *waitingPolls
	witnesses    *witnesses
	stopping     <-chan struct{}
}

// maxPollSize bounds what a waiting device keeps in memory. It has room for the digests of 1,900 bundles.
const maxPollSize = 128 << 10

// openPoll is a poll that has yet to be answered.
type openPoll struct {
	wire.Poll
	device bundle.DeviceID
	round  int64 // of [waitingPolls], when it was opened
	woken  signal
	offer  *encodedOffer // nil while there is nothing new
}

// serve takes a poll that is signed, or that carries a report.
func (s *pollService) serve(w http.ResponseWriter, r *http.Request) error {
	if id, ok := strings.CutPrefix(r.Header.Get("Authorization"), wire.ReportScheme); ok {
		return s.pollWithReport(w, r, bundle.DeviceID(id))
	}
	return s.auth.fromDevice(s.signedPoll)(w, r)
}

func (s *pollService) signedPoll(w http.ResponseWriter, r *http.Request, device *fleet.Member, body []byte) error {
	if len(body) > maxPollSize {
		return badRequest("a poll may have at most %d bytes", maxPollSize)
	}
	var poll *openPoll
	err := s.workers.Run(func() error {
		request, err := decode[wire.Poll](body)
		if request.Report != nil {
			return badRequest("a signed poll carries no report")
		}
		if err == nil {
			poll, err = s.open(r.Context(), device.ID, request)
		}
		return err
	})
	if err != nil {
		return err
	}
	if err := s.hold(r, poll); err != nil {
		if _, full := errors.AsType[load.Overload](err); full {
			w.Header().Set("Connection", "close")
		}
		return err
	}
	if poll.offer == nil {
		w.WriteHeader(http.StatusNoContent)
		return nil
	}
	reply := poll.offer.body(setOfferHeaders(w, r))
	w.Header().Set("Content-Length", strconv.Itoa(len(reply)))
	_, _ = deadlineWriter{w}.Write(reply) // the device has gone
	return nil
}

// setOfferHeaders reports whether the reply is to be compressed.
func setOfferHeaders(w http.ResponseWriter, r *http.Request) (gzipped bool) {
	w.Header().Set("Content-Type", "application/x-tar")
	if gzipped = r.Header.Get("Accept-Encoding") == "gzip"; gzipped { // as the agent writes it
		w.Header().Set("Content-Encoding", "gzip")
	}
	return gzipped
}

// open looks for an offer at once. It catches up before it makes one, because the device may have had a newer one from another replica.
func (s *pollService) open(ctx context.Context, id bundle.DeviceID, request wire.Poll) (*openPoll, error) {
	poll, repo := &openPoll{Poll: request, device: id, round: s.waiting.round.Load(), woken: newSignal()}, s.replica.repository.Load()
	device, err := s.replica.fleet.Get(ctx, id)
	if err != nil {
		return nil, err
	}
	if advance, _ := s.replica.advance(repo, device, &poll.Poll); poll.Tag != repo.tag(advance).whole || lacksReport(device, poll.Head) {
		err := s.queue.Continue(0, func() error {
			if err := s.replica.catchUp(ctx); err != nil {
				return err
			}
			return s.replica.checkTag(ctx, poll.Tag)
		})
		if err != nil {
			return nil, err
		}
	}
	s.witnesses.add(id, s.replica.fleet.Len())
	poll.offer, err = s.offer(ctx, poll, poll.Head, poll.WaitSeconds <= 0)
	return poll, err
}

// hold waits until a poll has an offer, or its time is up.
func (s *pollService) hold(r *http.Request, poll *openPoll) (err error) {
	if poll.offer != nil || poll.WaitSeconds <= 0 {
		return nil
	}
	if err := s.limits.Wait(listen.Room(r)); err != nil {
		return err
	}
	defer s.limits.Woken()
	defer s.waiting.add(poll)()
	timeout := time.NewTimer(min(time.Duration(poll.WaitSeconds)*time.Second, wire.MaxWait))
	defer timeout.Stop()
	for ending := false; poll.offer == nil && err == nil && !ending; {
		select {
		case <-poll.woken:
		case <-timeout.C:
			ending = true
		case <-s.stopping:
			return nil
		case <-r.Context().Done():
			return nil
		}
		err = s.workers.Run(func() (err error) {
			poll.offer, err = s.offer(r.Context(), poll, "", ending)
			return err
		})
	}
	return err
}

// due reports whether a waiting poll has an offer or a refusal.
func (s *pollService) due(poll *openPoll) bool {
	news, err := s.news(context.Background(), poll, "", false)
	return news != nil || err != nil
}

// offer returns nil if there is no [pollService.news].
func (s *pollService) offer(ctx context.Context, poll *openPoll, head bundle.Digest, ending bool) (*encodedOffer, error) {
	news, err := s.news(ctx, poll, head, ending)
	if news == nil {
		return nil, err
	}
	return s.offers.encode(ctx, news.repo, poll.Poll, news.device, news.advance, news.wantReport)
}

// news is what an offer is made from.
type news struct {
	repo                *repository
	device              bundle.Device
	advance, wantReport bool
}

// news returns nil if there is nothing new for a device, and the server has the report that head names.
// A checkpoint alone counts as new only for a witness, or a poll that is ending.
func (s *pollService) news(ctx context.Context, poll *openPoll, head bundle.Digest, ending bool) (*news, error) {
	repo := s.replica.repository.Load()
	device, err := s.replica.fleet.Get(ctx, poll.device)
	if err != nil {
		return nil, err
	}
	if err := s.replica.checkStanding(device); err != nil {
		return nil, err
	}
	advance, known := s.replica.advance(repo, device, &poll.Poll)
	tag, wantReport := repo.tag(advance), lacksReport(device, head)
	tellCheckpoint := ending || isWitness(poll.device, s.replica.fleet.Len())
	current := poll.Tag == tag.whole || !tellCheckpoint && strings.HasPrefix(poll.Tag, tag.beforeCheckpoint)
	if !known || repo.withholds(device, &poll.Poll) || current && !wantReport {
		return nil, nil
	}
	return &news{repo, device.Device, advance, wantReport}, nil
}

// lacksReport reports whether the server has lost a report that it acknowledged, as it has after a restore.
func lacksReport(device *fleet.Member, head bundle.Digest) bool {
	// Machines that share a key replace each other's head, so asking them would never end.
	return head != "" && (device.Summary == nil || device.Summary.Head != head && !device.Summary.Cloned)
}
