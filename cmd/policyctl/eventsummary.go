package main

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/server/api"
)

func mcpServersCommand() *cobra.Command {
	var since string
	cmd := &cobra.Command{
		Use: "mcp-servers [NAME]", Short: "List the MCP servers in use, or who uses one", Args: cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			session, err := admin.Open()
			if err != nil {
				return err
			}
			return printUsage(cmd, session, api.SummaryQuery{Topic: api.TopicMCP, Name: strings.Join(args, "")}, since, writeMCPServers)
		},
	}
	cmd.Flags().StringVar(&since, "since", "", "from this long ago, such as 7d, or from a date or time in UTC (default: all that is kept)")
	return cli.JSONFlag(cmd)
}

// printUsage sums up uploaded events from a time until now.
func printUsage(cmd *cobra.Command, session *admin.Session, query api.SummaryQuery, since string, write func(io.Writer, []api.Usage)) (err error) {
	if query.Since, err = parseMoment("--since", since, false); err != nil {
		return err
	}
	summary, err := session.EventSummary(cmd.Context(), query)
	if err != nil {
		return err
	}
	return cli.Print(cmd, summary, func(w io.Writer) {
		if len(summary.Usage) == 0 {
			fmt.Fprintln(w, "No stored event matches.")
		} else {
			write(w, summary.Usage)
		}
		writeCoverage(w, summary.Coverage)
	})
}

func writeMCPServers(w io.Writer, servers []api.Usage) {
	table := display.NewTable(w, "SERVER", "DEVICES", "USERS", "LAST USED", "SOME TOOLS")
	for _, server := range servers {
		var tools []string
		for i := range server.Samples {
			tools = append(tools, server.Samples[i].Tool)
		}
		slices.Sort(tools)
		table.Row(server.Name, server.Devices, server.Users, display.Time(server.Last), shortened(strings.Join(slices.Compact(tools), ", ")))
	}
	table.Flush()
	if latest := servers[0].Latest; len(latest) > 0 {
		fmt.Fprintln(w)
		table = display.NewTable(w, "USER", "DEVICE", "ID", "LAST USED")
		for _, use := range latest {
			table.Row(use.User, use.DeviceName, admin.ShortID(use.Device), display.Time(use.Last))
		}
		table.Flush()
	}
}

func writeRuleUsage(w io.Writer, rules []api.Usage) {
	table := display.NewTable(w, "RULE", "DENIED", "ASKED", "ONLY LOGGED", "DEVICES", "USERS", "SAMPLES")
	for _, rule := range rules {
		cells := []any{rule.Name, rule.Denied, rule.Asked, rule.Logged, rule.Devices, rule.Users}
		if len(rule.Samples) == 0 {
			table.Row(append(cells, "-")...)
		}
		for i := range rule.Samples {
			table.Row(append(cells, shortened(whatHappened(&rule.Samples[i])))...)
			cells = slices.Repeat([]any{""}, len(cells))
		}
	}
	table.Flush()
	fmt.Fprintln(w, "\n"+onlyLogged)
}
