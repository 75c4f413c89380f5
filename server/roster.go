package server

import (
	"errors"
	"math"
	"net/http"
	"slices"
	"strings"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
	"example.com/policyd/server/store"
)

// rosterService sums up and searches the devices, and revokes or retires them.
type rosterService struct {
	store       *store.Store
	replica     *replica
	inventories *inventoryService
}

// maxPage bounds the devices in one reply.
const maxPage = 10_000

// filteredStatus sums up the devices of one group or state, if the request names any.
func (s *rosterService) filteredStatus(r *http.Request) (api.Status, error) {
	state, err := stateParameter(r)
	if err != nil {
		return api.Status{}, err
	}
	view, err := s.inventories.currentView(r.Context())
	if err != nil {
		return api.Status{}, err
	}
	group, unenrolled := r.URL.Query().Get("group"), view.Unenrolled
	if err := checkGroup(view, group); err != nil {
		return api.Status{}, err
	}
	if group != "" || state != "" {
		view = view.Only(func(m *fleet.Member) bool {
			return (group == "" || view.Group(m) == group) && (state == "" || view.Judge(m).State == state)
		})
	}
	if group == "" && state == attest.Unenrolled {
		view.Unenrolled = unenrolled
	}
	return s.replica.statusOf(view), nil
}

// checkGroup keeps a misspelt group from being taken for an empty one.
func checkGroup(view fleet.View, group string) error {
	if group == "" {
		return nil
	}
	if groups := view.Groups(); !slices.Contains(groups, group) {
		return badRequest("there is no group %q: choose one of %v", group, groups)
	}
	return nil
}

func stateParameter(r *http.Request) (attest.State, error) {
	state := attest.State(r.URL.Query().Get("state"))
	if state != "" && !slices.Contains(attest.States(), state) {
		return "", badRequest("there is no state %q: choose one of %v", state, attest.States())
	}
	return state, nil
}

func (s *rosterService) searchDevices(r *http.Request) (api.Devices, error) {
	offset, offsetErr := number(r, "offset", 0, math.MaxInt32)
	limit, limitErr := number(r, "limit", 50, maxPage)
	state, stateErr := stateParameter(r)
	if err := errors.Join(offsetErr, limitErr, stateErr); err != nil {
		return api.Devices{}, err
	}
	values := r.URL.Query()
	query := fleet.Query{
		Text: values.Get("q"), State: state, Group: values.Get("group"), OS: bundle.OS(values.Get("os")),
		Standing: api.Standing(values.Get("standing")), Offset: int(offset), Limit: int(limit),
		Agent: values.Get("agent"), Client: strings.ToLower(values.Get("client")), Ungoverned: values.Get("ungoverned") == "true",
	}
	if known := client.KnownNames(); query.Client != "" && !slices.Contains(known, query.Client) {
		return api.Devices{}, badRequest("there is no client %q: choose one of %v", query.Client, known)
	}
	view, err := s.inventories.currentView(r.Context())
	if err != nil {
		return api.Devices{}, err
	}
	return view.Search(query), checkGroup(view, query.Group)
}

func (s *rosterService) foreignFiles(*http.Request) ([]api.ForeignFile, error) {
	return s.replica.View().ForeignFiles(), nil
}

// setStanding returns the devices whose standing it changed.
func (s *rosterService) setStanding(r *http.Request, change api.StandingChange) ([]bundle.DeviceID, error) {
	if !slices.Contains([]api.Standing{api.Active, api.Revoked, api.Retired}, change.Standing) {
		return nil, badRequest("there is no standing %q: choose active, revoked or retired", change.Standing)
	}
	changed, err := s.store.SetStanding(r.Context(), caller(r).Name, change)
	if err != nil {
		return nil, err
	}
	return changed, s.replica.catchUp(r.Context())
}

func (s *rosterService) enrolledVia(r *http.Request) (api.Devices, error) {
	ids, err := s.store.EnrolledVia(r.Context(), r.PathValue("via"))
	if err != nil {
		return api.Devices{}, err
	}
	view, page := s.replica.View(), api.Devices{Total: len(ids), Machines: len(ids), Devices: []api.Device{}}
	for _, id := range ids {
		member, err := s.replica.fleet.Get(r.Context(), id)
		if err != nil {
			return page, err
		}
		page.Devices = append(page.Devices, view.Describe(member))
	}
	return page, nil
}

// listGroup returns the active devices that joined a group, whatever they were assigned since.
func (s *rosterService) listGroup(r *http.Request) ([]bundle.DeviceID, error) {
	ids, view, group := []bundle.DeviceID{}, s.replica.View(), r.PathValue("name")
	for _, m := range view.Members {
		if m.Group == group && fleet.Standing(m, view.Latest) == api.Active {
			ids = append(ids, m.ID)
		}
	}
	return ids, nil
}
