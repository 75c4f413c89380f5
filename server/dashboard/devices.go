package dashboard

import (
	"errors"
	"strings"

	"example.com/policyd/attest"
	"example.com/policyd/bundle"
	"example.com/policyd/client"
	"example.com/policyd/server/api"
	"example.com/policyd/server/fleet"
)

// byUrgency puts the devices that are known to be wrong before those that are only quiet or behind.
var byUrgency = []attest.State{attest.Failed, attest.Drifted, attest.Conflict, attest.Silent, attest.Pending, attest.Excepted, attest.Compliant}

type devicesPage struct {
	fleet.Query
	api.Devices
	Typed, OnlyTitle string
	Subset           map[string]string // the values of the query that choose it, which a search keeps
	Groups           []string
	Standings        []api.Standing
	Pager            pager
}

func (d *Dashboard) devices(v *visit) error {
	view := d.View()
	page := devicesPage{Typed: v.text("q"), Subset: map[string]string{}, Standings: []api.Standing{api.Active, api.Revoked, api.Retired, api.Replaced}}
	for _, name := range subsetValues {
		if value := v.FormValue(name); value != "" {
			page.Subset[name] = value
		}
	}
	page.Groups = view.Groups()
	q := fleet.Query{Text: strings.ToLower(page.Typed), Agent: v.text("agent"), Offset: v.offset("page", len(view.Members)+view.List.Count), Limit: pageSize, Order: byUrgency}
	var errs [6]error
	q.State, errs[0] = choice(v, "state", attest.States())
	q.Group, errs[1] = choice(v, "group", page.Groups)
	q.OS, errs[2] = choice(v, "os", bundle.Systems())
	q.Standing, errs[3] = choice(v, "standing", page.Standings)
	q.Client, errs[4] = choice(v, "client", client.KnownNames())
	var only subset
	only, errs[5] = d.subset(v, view, q.Client)
	if err := errors.Join(errs[:]...); err != nil {
		return err
	}
	q.Where, q.AnyStanding, page.OnlyTitle = only.has, q.Text != "" && q.Standing == "" && only.has == nil, only.title
	q.WhereUnenrolled = only.unenrolled
	page.Devices = view.Search(q)
	if last := v.offset("page", page.Machines); last < q.Offset {
		q.Offset = last
		page.Devices = view.Search(q)
	}
	page.Query = q
	page.Pager = v.pager("page", page.Machines)
	return v.show("devices", "Devices", page)
}
