package dashboard

import "example.com/policyd/server/api"

type clientsPage struct {
	api.Status
	Names   []string
	Foreign []api.ForeignFile
	Pager   pager
}

func (d *Dashboard) clients(v *visit) error {
	view := d.View()
	status, foreign := d.Status(view), view.ForeignFiles()
	first := v.offset("page", len(foreign))
	return v.show("clients", "Clients", clientsPage{status, status.Clients.Names(), foreign[first:min(first+pageSize, len(foreign))], v.pager("page", len(foreign))})
}
