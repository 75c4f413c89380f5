package report

import (
	"bufio"
	"bytes"
	_ "embed" // for the page
	"fmt"
	"html"
	"html/template"
	"slices"
	"strings"
	"sync"

	"example.com/policyd/attest"
	"example.com/policyd/internal/display"
)

//go:embed page.html
var pageSource string

var page = sync.OnceValue(func() *template.Template {
	return template.Must(template.New("page").Funcs(template.FuncMap{"stamp": stamp, "join": strings.Join, "text": display.Text}).Parse(pageSource))
})

// rowsPerTable divides a long list, so that a browser lays out only the part in view.
const rowsPerTable = 500

func writeHTML(w *bufio.Writer, s *Summary, rows *spool) error {
	states := attest.States()
	slices.Reverse(states)
	data := struct {
		*Summary
		States, Outcomes []slice
		Chart            *chart
	}{s, slicesOf(states, s.Fleet.States), slicesOf(Outcomes(), s.Fleet.Outcomes), newChart(s)}
	if err := page().ExecuteTemplate(w, "top", data); err != nil {
		return err
	}
	var heading bytes.Buffer
	if err := page().ExecuteTemplate(&heading, "table", s); err != nil {
		return err
	}
	class, count, end := byte(0), 0, ""
	err := rows.each(func(key, row []byte) {
		if key[0] != class {
			title := map[byte]string{attentionKey: "Devices that need attention", remarksKey: "Devices with remarks", inOrderKey: "Devices in order"}[key[0]]
			fmt.Fprintf(w, "%s<h2>%s</h2>\n", end, title)
			class, count, end = key[0], 0, ""
		}
		if count%rowsPerTable == 0 {
			fmt.Fprintf(w, "%s%s", end, &heading)
			end = "</tbody></table></div>\n"
		}
		count++
		_, _ = w.Write(row) // Flush reports errors
	})
	fmt.Fprint(w, end, "</main></body></html>\n")
	return err
}

// runningClients lists each client that has had a session, with its version.
func (d *Device) runningClients() string {
	return strings.Join(describeEach(d.Clients, func(c attest.ClientStatus) string {
		if c.LastSession.IsZero() {
			return ""
		}
		return strings.TrimSpace(c.Name + " " + c.Version)
	}), ", ")
}

// htmlRow uses no template, which would take most of a large report's time.
func htmlRow(b *bytes.Buffer, d *Device, p Period) error {
	text := func(s string) string { return html.EscapeString(display.Text(s)) }
	session := "not intact"
	if d.Bundle == "" {
		session = "none"
	}
	if d.SeenRunning {
		session = "seen running"
	} else if d.Installed {
		session = "installed"
	}
	fmt.Fprintf(b, `<tr><th scope=row>%s<small>%s</small>`, text(d.Name), text(d.Serial))
	if d.Owner != "" {
		fmt.Fprintf(b, "<small>%s</small>", text(d.Owner))
	}
	if d.Retired.IsZero() {
		fmt.Fprintf(b, `</th><td><i class="%s"></i>%[1]s`, d.State)
	} else {
		fmt.Fprintf(b, `</th><td><i class=left></i>left<small>was %s</small>`, d.State)
	}
	fmt.Fprintf(b, `<td>%s<td>%s<small>%s</small>`,
		d.releaseText(), session, text(d.runningClients()))
	if !p.Instant() {
		fmt.Fprintf(b, `<td><i class="%s"></i>%[1]s<td>%s`, d.Outcome, d.complianceText())
		if d.ID != "" {
			fmt.Fprintf(b, "<small>%s unobserved</small>", d.Time.Unobserved)
		}
	}
	b.WriteString("<td>")
	if d.section() != inOrderKey {
		drawStrip(b, d.Timeline, p)
	}
	for _, note := range d.Notes(maxNotes) {
		b.WriteString("<p>" + text(note) + "</p>")
	}
	b.WriteString("</tr>\n")
	return nil
}
