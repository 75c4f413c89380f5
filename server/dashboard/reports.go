package dashboard

import (
	"fmt"
	"net/http"
	"strings"
	"time"

	"example.com/policyd/attest/inventory"
	"example.com/policyd/attest/report"
	"example.com/policyd/problem"
)

type reportsPage struct {
	List         inventory.Info
	At, From, To string // as typed
	Refusal      *problem.Summary
}

func (d *Dashboard) reports(v *visit) error { return d.reportForms(v, http.StatusOK, nil) }

func (d *Dashboard) reportForms(v *visit, status int, refusal *problem.Summary) error {
	return v.render(status, "reports", "Reports", reportsPage{d.View().List, v.text("at"), v.text("from"), v.text("to"), refusal})
}

// download sends a report, or shows the forms again if the dates will not do.
func (d *Dashboard) download(v *visit) error {
	format, err := report.ParseFormat(v.FormValue("format"))
	if err != nil {
		return err
	}
	made, err := d.Report(v.Context(), v.URL.Query(), format)
	if problem.Is(err, report.CodeOptions) {
		return d.reportForms(v, http.StatusBadRequest, problem.Summarize(err))
	} else if err != nil {
		return err
	}
	defer made.Close()
	lastDay := made.To.Add(-time.Nanosecond).Format(time.DateOnly) // a day ends at the next one's midnight
	extension := strings.Replace(format.Name, "oscal", "oscal.json", 1)
	v.w.Header().Set("Content-Type", format.MediaType)
	v.w.Header().Set("Content-Disposition", fmt.Sprintf(`attachment; filename="agent-policy-%s.%s"`, lastDay, extension))
	return made.Write(d.WithDeadline(v.w))
}
