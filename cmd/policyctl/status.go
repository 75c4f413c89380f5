package main

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"example.com/policyd/admin"
	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/server/rollout"
)

type fleetStatus struct {
	api.Status
	Rollout    *rollout.Status     `json:"rollout,omitempty"`
	Warnings   []string            `json:"warnings,omitempty"`
	Matching   int                 `json:"matching"`
	Devices    []api.Device        `json:"devices"`
	Unenrolled []inventory.Machine `json:"unenrolled,omitempty"`
	more       int                 // machines that match and are not shown
}

func init() {
	var state, group, since string
	var limit uint
	var rules bool
	cmd := &cobra.Command{
		Use: "status", Short: "Show the fleet's state, and the devices that need attention first", Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			session, err := admin.Open()
			if err != nil {
				return err
			}
			query := url.Values{"state": {strings.ToLower(state)}, "group": {group}}
			if since != "" && (!rules || state+group != "") {
				return problem.New("usage", "for one group, search with policyctl events --group GROUP --rule RULE", "--since goes with --rules, for the whole fleet")
			} else if since != "" {
				return printUsage(cmd, session, api.SummaryQuery{Topic: api.TopicRules}, since, writeRuleUsage)
			}
			if rules {
				return printRules(cmd, session, query)
			}
			query.Set("limit", strconv.Itoa(int(limit)))
			// Each of these takes the server a pass over the fleet.
			var status api.Status
			var page api.Devices
			var staged *rollout.Status
			var reminders []string
			requests, ctx := errgroup.WithContext(cmd.Context())
			requests.Go(func() (err error) { status, err = session.Status(ctx); return err })
			requests.Go(func() (err error) {
				page, err = admin.Get[api.Devices](ctx, session, api.DevicesPath+"?"+query.Encode())
				return err
			})
			requests.Go(func() (err error) { staged, err = session.Rollout(ctx); return err })
			requests.Go(func() (err error) { reminders, err = session.Reminders(ctx); return err })
			if err := requests.Wait(); err != nil {
				return err
			}
			result := fleetStatus{status, staged, append(status.Warnings(time.Now()), reminders...), page.Total, page.Devices, page.Unenrolled, notShown(page)}
			return cli.Print(cmd, result, result.write)
		},
	}
	cmd.Flags().StringVar(&state, "state", "", "list only the devices in this state, or count only their --rules")
	cmd.Flags().StringVar(&group, "group", "", "list only the devices in this group, or count only their --rules")
	cmd.Flags().UintVarP(&limit, "limit", "n", 50, "how many devices to list, up to 10000")
	cmd.Flags().BoolVar(&rules, "rules", false, "show how often each guard rule matched")
	cmd.Flags().StringVar(&since, "since", "", "with --rules: count the uploaded events of a period, such as 7d, with users and samples")
	root.AddCommand(cli.JSONFlag(cmd))
}

func (s fleetStatus) write(w io.Writer) {
	if s.Release == 0 {
		fmt.Fprintln(w, "Nothing has been published yet. Next: policyctl push DIR, or policyctl recover if this server replaces a lost one")
		return
	}
	release := fmt.Sprint("Release ", s.Release)
	if s.Rollout != nil && s.Rollout.Phase == rollout.Halted {
		release += fmt.Sprint(", halted and back at the policy of release ", s.Rollout.Current)
	} else if s.Policy != s.Release { // a renewal or a change of keys. The rows give the release that published a device's policy.
		release += fmt.Sprint(", with the policy of release ", s.Policy)
	}
	fmt.Fprintf(w, "%s. %s\n", release, summarize(s.Status))
	if s.Rollout != nil && s.Rollout.Phase != rollout.Complete {
		fmt.Fprintln(w, display.Text(s.Rollout.Summary()))
	}
	if s.OlderSessions > 0 {
		fmt.Fprintf(w, "%s started under an older policy: the guard's rules are current there, and other hooks and settings are not.\n", display.Count(s.OlderSessions, "open session"))
	}
	for _, warning := range s.Warnings {
		fmt.Fprintf(w, "warning: %s\n", display.Text(warning))
	}
	if len(s.Agents) > 0 {
		fmt.Fprintf(w, "policyd: %s.\n", display.Text(s.Agents.String()))
	}
	writeClients(w, s.Clients)
	if len(s.Devices) > 0 {
		fmt.Fprintln(w)
		writeDevices(w, s.Devices)
	}
	if len(s.Unenrolled) > 0 {
		fmt.Fprintln(w)
		writeUnenrolled(w, s.Unenrolled)
	}
	if s.more > 0 {
		fmt.Fprintf(w, "and %d more; see --state, --group and --limit\n", s.more)
	}
}

// summarize counts the devices by state, in one sentence.
func summarize(s api.Status) string {
	whole := display.Count(s.Total, "device")
	if s.Machines > s.Total {
		whole = display.Count(s.Machines, "machine")
	} else if s.Total == 0 {
		return "No device has joined yet."
	}
	var counts []string
	for _, state := range slices.Backward(attest.States()) {
		if n := s.States[state]; n > 0 {
			counts = append(counts, fmt.Sprintf("%d %s", n, state))
		}
	}
	summary := fmt.Sprintf("%s: %s.", whole, strings.Join(counts, ", "))
	if s.OnlyLogging > 0 {
		summary += fmt.Sprintf(" On %d the guard only logs, and blocks nothing.", s.OnlyLogging)
	}
	if s.Ungoverned > 0 {
		summary += fmt.Sprintf(" On %d a coding agent is not governed.", s.Ungoverned)
	}
	return summary
}

func writeDevices(w io.Writer, devices []api.Device) {
	table := display.NewTable(w, "NAME", "ID", "OS", "GROUP", "STATE", "RELEASE", "HEARD", "NOTE")
	defer table.Flush()
	for _, d := range devices {
		table.Row(d.Name, admin.ShortID(string(d.ID)), cmp.Or(d.OS, "-"), d.Group, d.State, d.Release, display.Time(d.Heard), strings.Join(d.Notes(), "; "))
	}
}

// printRules sums each guard rule over the devices that a query selects.
func printRules(cmd *cobra.Command, session *admin.Session, query url.Values) error {
	status, err := admin.Get[api.Status](cmd.Context(), session, api.StatusPath+"?"+query.Encode())
	if err != nil {
		return err
	}
	return cli.Print(cmd, status.Rules, func(w io.Writer) {
		if status.Total == 0 {
			fmt.Fprintln(w, "No device matches.")
		} else {
			writeRules(w, status.Rules)
		}
	})
}

const onlyLogged = "A call is only logged in log mode, by a rule that logs, or under a grant. policyctl replay shows what deny mode would stop."

func writeRules(w io.Writer, rules map[string]api.RuleTotals) {
	if len(rules) == 0 {
		fmt.Fprintln(w, "No device has reported a guard rule matching.")
		return
	}
	table := display.NewTable(w, "RULE", "DENIED", "ASKED", "ONLY LOGGED", "DEVICES")
	for _, name := range slices.Sorted(maps.Keys(rules)) {
		rule := rules[name]
		table.Row(name, rule.Denied, rule.Asked, rule.Logged, rule.Devices)
	}
	table.Flush()
	fmt.Fprintln(w, "\n"+onlyLogged+"\nCounts run from when each device joined; for a period, with users and sample commands, add --since 7d.")
}
