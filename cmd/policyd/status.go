package main

import (
	"encoding/json"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"example.com/policyd/daemon"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/problem"
)

func init() {
	var format string
	cmd := &cobra.Command{
		Use: "status", Short: "Say whether this machine is protected, and if not, why; needs no privileges", Args: cli.Args(0, 0),
		RunE: func(cmd *cobra.Command, _ []string) error {
			status, err := statusOf(cmd)
			if err != nil {
				return err
			}
			if format != "" {
				settings := map[string]any{
					"PolicydProtected": status.Protected, "PolicydState": status.State, "PolicydRelease": status.Release, "PolicydEnforcing": status.Protected && !status.OnlyLogs(),
				}
				result := string(status.State)
				if status.OnlyLogs() && status.State.Good() {
					result = "logging"
				}
				return writeForMDM(cmd.OutOrStdout(), format, settings, result)
			}
			report := struct {
				*daemon.Status
				ForUser userRules `json:"forUser"`
			}{status, readUserRules(status)}
			write := func(w io.Writer) {
				fmt.Fprintln(w, headline(status))
				table := display.NewTable(w)
				defer table.Flush()
				writeStatus(table, status)
				report.ForUser.write(table)
			}
			if err := cli.Print(cmd, report, write); err != nil || status.Protected {
				return err
			}
			return cli.ErrFound
		},
	}
	cmd.Flags().StringVar(&format, "format", "", "print for an MDM, and exit 0 in any state: intune or jamf")
	root.AddCommand(cli.JSONFlag(cmd))
}

// writeForMDM prints the settings for Intune's compliance rules, or the extension attribute for Jamf.
func writeForMDM(w io.Writer, format string, settings map[string]any, attribute string) (err error) {
	switch strings.ToLower(format) {
	case "intune":
		err = json.NewEncoder(w).Encode(settings)
	case "jamf":
		_, err = fmt.Fprintf(w, "<result>%s</result>\n", attribute)
	default:
		err = problem.New("usage", "choose intune or jamf, or use --json", "there is no format %q", format)
	}
	return err
}

func headline(status *daemon.Status) string {
	if status.Protected && status.OnlyLogs() {
		return fmt.Sprintf("Only logging under release %d (%s): the guard blocks nothing.", status.Release, status.State)
	}
	if status.Protected {
		return fmt.Sprintf("Protected by release %d (%s).", status.Release, status.State)
	}
	return fmt.Sprintf("Not protected (%s).", status.State)
}

var uploadTexts = map[event.Upload]string{
	event.UploadNone:    "no commands or prompts, only counts",
	event.UploadMatches: "the agents' calls that meet a rule, with secrets redacted, and the names of MCP servers and tools",
	event.UploadAll:     "all that the audit log records of agents' sessions and calls, with secrets redacted",
}

func writeStatus(table display.Table, status *daemon.Status) {
	row := func(label, text string) {
		if text != "" {
			table.Row("  "+label, text)
		}
	}
	row("why", status.Cause)
	row("warning", status.Clients.Note())
	row("code", string(status.Code))
	row("hint", status.Remedy)
	row("exception", strings.Join(status.Exceptions, ", "))
	for _, trouble := range status.Problems {
		row("problem", trouble.Cause)
		row("hint", trouble.Remedy)
	}
	if status.Stopped {
		row("service", "not running, so repairs and new releases wait for policyd sync, and no audit log is kept")
	}
	if status.ReportOnly {
		row("mode", "report-only: nothing is installed or repaired")
	}
	for _, item := range status.Findings.Items {
		row(string(item.Kind), item.Path)
	}
	for _, other := range status.Findings.Foreign {
		row("not ours", other.Path)
	}
	for _, c := range status.Clients {
		if c.SeenRunning {
			row(c.Name, c.Description()+", "+display.Time(c.LastSession))
		} else {
			row(c.Name, c.Description())
		}
	}
	if status.Device != "" {
		row("device", fmt.Sprintf("%s, group %s", status.Device, status.Group))
		row("server", status.Server)
		row("uploads", uploadTexts[status.Upload])
		row("checked", display.Time(status.Checked))
	}
}
