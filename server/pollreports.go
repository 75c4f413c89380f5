package server

import (
	"cmp"
	"net/http"
	"time"

	"example.com/policyd/bundle"
	"example.com/policyd/problem"
	"example.com/policyd/server/listen"
	"example.com/policyd/sync/wire"
)

// pollWithReport serves a poll whose proof is the report that it carries. Status 200 says that the report is on disk.
func (s *pollService) pollWithReport(w http.ResponseWriter, r *http.Request, id bundle.DeviceID) error {
	body, err := s.auth.read(w, r, maxPollSize)
	if err != nil {
		return err
	}
	var poll *openPoll
	err = s.queue.Admit(r.Context(), len(body), func() error {
		return s.workers.Run(func() error {
			request, err := s.storeReport(r, id, body)
			if err == nil {
				poll, err = s.open(r.Context(), id, request)
			}
			return err
		})
	})
	if err != nil {
		return err
	}
	if err := s.limits.Open(id); err != nil {
		return err
	}
	defer s.limits.Close(id)
	gzipped := setOfferHeaders(w, r)
	if poll.offer == nil {
		_ = http.NewResponseController(w).Flush() // the device has gone
		_ = s.hold(r, poll)                       // the status is sent, so the device hears of an error in its next poll
	}
	_, _ = deadlineWriter{w}.Write(cmp.Or(poll.offer, noOffer()).body(gzipped))
	return nil
}

// storeReport stores a poll's report, and returns the poll if the report proves who sent it.
// That takes a recent report which the database has never had, so that it works once among all replicas.
func (s *pollService) storeReport(r *http.Request, id bundle.DeviceID, body []byte) (wire.Poll, error) {
	refuse := func(cause string) (wire.Poll, error) {
		return wire.Poll{}, problem.New(wire.CodeUnauthorized, "send the report apart, and sign the poll", "the poll's report %s", cause)
	}
	poll, err := decode[wire.Poll](body)
	if err != nil {
		return poll, err
	}
	if poll.Report == nil || !id.Valid() {
		return refuse("is missing")
	}
	device, err := s.auth.member(r.Context(), id)
	if err != nil {
		return poll, err
	}
	now := time.Now()
	report, err := open(*poll.Report, device, now)
	if err != nil || report.Report == nil {
		return refuse("is not one that this device signed")
	}
	poll.Head, poll.Report = report.Envelope.Digest(), nil
	if !s.auth.nonces.admit(&wire.Proof{Device: id, Time: report.Time, Nonce: string(poll.Head)}, now) {
		return refuse("is too old, or was sent before")
	}
	if err := s.replica.checkStanding(device); err != nil {
		return poll, err
	}
	listen.Keep(r)
	added := false
	err = s.limits.Deliver(id, len(body), func() (err error) {
		added, err = s.attestations.deliver(r.Context(), device, report)
		return err
	})
	if err == nil && !added {
		return refuse("was sent before")
	}
	return poll, err
}
