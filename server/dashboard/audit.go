package dashboard

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"example.com/policyd/server/api"
	"example.com/policyd/server/store"
)

type auditPage struct {
	store.AuditQuery
	listPage[auditRow]
}

type auditRow struct {
	api.AuditEntry
	Release int64    // that it published
	Device  string   // whose standing it changed
	Effects []string // of that release, or of a change of keys
}

func (d *Dashboard) audit(v *visit) error {
	query := store.AuditQuery{
		Actor: v.text("who"), Text: v.text("q"), Skip: v.number("skip", 0), Limit: pageSize + 1,
		Until: time.UnixMilli(v.number("until", time.Now().AddDate(100, 0, 0).UnixMilli())),
	}
	entries, err := d.Store.SearchAudit(v.Context(), query)
	if err != nil {
		return err
	}
	page := auditPage{AuditQuery: query}
	for _, entry := range entries[:min(len(entries), pageSize)] {
		row := auditRow{AuditEntry: entry}
		switch entry.Action {
		case "change keys":
			var root int64
			_, _ = fmt.Sscanf(entry.Detail, "trust root %d", &root) // without one, the row says no more
			row.Effects = d.keyChanges(root-1, root)
		case "revoke device", "retire device", "reinstate device":
			row.Device = entry.Detail
		case "search events", "summarize events":
			row.Detail = filtersInWords(entry.Detail)
		case "publish":
			_, _ = fmt.Sscanf(entry.Detail, "release %d", &row.Release) // without one, the row says no more
			if !strings.Contains(entry.Detail, ": ") {                  // an entry may have been stored without them
				row.Effects = d.effects(row.Release)
			}
		}
		page.Rows = append(page.Rows, row)
		if !entry.Time.Equal(query.Until) {
			query.Until, query.Skip = entry.Time, 0
		}
		query.Skip++
	}
	page.Pager = v.cursorPager(len(entries) > pageSize, map[string]int64{"until": query.Until.UnixMilli(), "skip": query.Skip})
	return v.show("audit", "Audit trail", page)
}

// filtersInWords rewrites the JSON of a search of events.
func filtersInWords(detail string) string {
	var filters map[string]string
	if json.Unmarshal([]byte(detail), &filters) != nil {
		return detail
	}
	var words []string
	for _, name := range slices.Sorted(maps.Keys(filters)) {
		words = append(words, fmt.Sprintf("%s %q", name, filters[name]))
	}
	return cmp.Or(strings.Join(words, ", "), "with no filter")
}
