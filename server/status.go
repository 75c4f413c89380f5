package server

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"time"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
)

// maxPage bounds the devices in one reply.
const maxPage = 10_000

func init() {
	addRoutes(func(s *Server) []route {
		return []route{
			{"GET " + api.StatusPath, api.Auditor, returning(func(*http.Request) (api.Status, error) { return s.Status(), nil })},
			{"GET " + api.DevicesPath, api.Auditor, returning(s.searchDevices)},
		}
	})
}

// Status sums up the fleet, and says when signed metadata expires.
func (s *Server) Status() api.Status {
	status := s.View().Status()
	if repo := s.repository.Load(); repo.release != nil {
		status.Expires = map[string]time.Time{
			"root": repo.roots.Latest().Expires(), "release": repo.release.Expires, "timestamp": repo.head.Online.Expires,
		}
	}
	return status
}

func (s *Server) searchDevices(r *http.Request) (api.Devices, error) {
	offset, offsetErr := number(r, "offset", 0, math.MaxInt32)
	limit, limitErr := number(r, "limit", 50, maxPage)
	if err := errors.Join(offsetErr, limitErr); err != nil {
		return api.Devices{}, err
	}
	values := r.URL.Query()
	query := fleet.Query{
		Text: values.Get("q"), State: attest.State(values.Get("state")), Group: values.Get("group"), OS: bundle.OS(values.Get("os")),
		Standing: api.Standing(values.Get("standing")), Offset: int(offset), Limit: int(limit),
	}
	if query.State != "" && !slices.Contains(attest.States(), query.State) {
		return api.Devices{}, badRequest("there is no state %q: choose one of %v", query.State, attest.States())
	}
	return s.View().Search(query), nil
}
