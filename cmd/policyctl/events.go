package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/attest/report"
	"example.com/policyd/guard/event"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/internal/duration"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
	"example.com/policyd/sync/wire"
)

// followInterval is the pause between searches for new events.
const followInterval = time.Second

type eventFlags struct {
	api.EventFilter
	since, until string
	limit        uint
	cursor       int64
	follow, csv  bool
}

func init() {
	var f eventFlags
	cmd := &cobra.Command{
		Use: "events [ID]", Short: "Search what agents did, on the devices that upload events", Args: cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			session, err := admin.Open()
			if err != nil {
				return err
			}
			query, err := f.query(args)
			if err != nil {
				return err
			}
			return f.run(cmd, session, query)
		},
	}
	flags := cmd.Flags()
	flags.StringVar(&f.since, "since", "", "from this long ago, such as 7d, or from a date or time in UTC (default: all that is kept)")
	flags.StringVar(&f.until, "until", "", "up to this long ago, or to the end of a date or a time in UTC")
	flags.StringVar(&f.Text, "text", "", "part of a command, path, URL, tool or argument, in any letter case")
	flags.StringVar(&f.Rule, "rule", "", "only calls that met this rule")
	flags.StringVar((*string)(&f.Verdict), "verdict", "", "the guard's, or with --rule that rule's: deny, ask, log, or none")
	flags.StringVar((*string)(&f.Outcome), "outcome", "", "what became of the call: denied, ran, failed or unknown")
	flags.StringVar((*string)(&f.Kind), "kind", "", "one of "+strings.Join(display.Strings(event.Kinds()), ", "))
	flags.StringVar(&f.User, "user", "", "an account's name")
	flags.StringVar(&f.Device, "device", "", "a device's name, id or serial number")
	flags.StringVar(&f.Group, "group", "", "the device's group at the time")
	(*clientFlag)(&f.Client).add(cmd, "the coding agent")
	flags.StringVar(&f.Session, "session", "", "a session's id")
	flags.StringVar(&f.Server, "mcp", "", "only calls to this MCP server")
	flags.UintVarP(&f.limit, "limit", "n", 50, "how many of the latest to list; 0 for all")
	flags.Int64Var(&f.cursor, "cursor", 0, "list those before an earlier answer, which gives the cursor")
	flags.BoolVarP(&f.follow, "follow", "f", false, "go on listing events as they arrive; with --json, one a line")
	flags.BoolVar(&f.csv, "csv", false, "print CSV")
	cli.Exclusive(cli.JSONFlag(cmd), "json", "csv")
	cli.Exclusive(cmd, "follow", "cursor")
	cmd.AddCommand(mcpServersCommand(), eraseEventsCommand())
	root.AddCommand(cmd)
}

// parseMoment reads a time ago, a date or a time. A date is its start, or with end its end. No text is no time.
func parseMoment(flag, text string, end bool) (time.Time, error) {
	if text == "" {
		return time.Time{}, nil
	}
	if ago, ok := duration.Parse(text); ok {
		return time.Now().Add(-ago).UTC().Truncate(time.Millisecond), nil
	}
	at, length, err := report.ParseTime(text)
	if err != nil {
		return at, problem.New("usage", "write 12h, 7d, 2026-10-31 or 2026-10-31T17:00:00+01:00", "cannot read %s %q as a time", flag, text)
	}
	if end {
		at = at.Add(length)
	}
	return at, nil
}

func (f *eventFlags) query(args []string) (api.EventQuery, error) {
	query := api.EventQuery{EventFilter: f.EventFilter, Cursor: f.cursor}
	for _, word := range []*string{(*string)(&query.Verdict), (*string)(&query.Outcome), (*string)(&query.Kind)} {
		*word = strings.ToLower(*word)
	}
	if len(args) > 0 {
		if query.ID = strings.ToLower(args[0]); !event.ValidID(query.ID) {
			return query, problem.New("usage", "to search for text, use --text", "%q is not an event's id, such as z1r9a7cbs9zy", args[0])
		}
	}
	var err error
	if query.Since, err = parseMoment("--since", f.since, false); err != nil {
		return query, err
	}
	query.Until, err = parseMoment("--until", f.until, true)
	return query, err
}

// latestEvents joins pages until it has limit events, or all if that is 0. It returns them in the order of their times.
func latestEvents(ctx context.Context, session *admin.Session, query api.EventQuery, limit int) (all api.EventPage, err error) {
	for first := true; first || all.More && (limit == 0 || len(all.Events) < limit); first = false {
		if query.Limit = api.MaxEventLimit; limit > 0 {
			query.Limit = min(query.Limit, limit-len(all.Events))
		}
		page, err := session.Events(ctx, query)
		if err != nil {
			return all, err
		}
		if first {
			all = page
		} else {
			all.Events, all.More, all.Cursor = append(all.Events, page.Events...), page.More, page.Cursor
		}
		query.Cursor = page.Cursor
	}
	slices.SortFunc(all.Events, func(a, b api.Event) int { return cmp.Or(a.Time.Compare(b.Time), cmp.Compare(a.Seq, b.Seq)) })
	return all, nil
}

func (f *eventFlags) run(cmd *cobra.Command, session *admin.Session, query api.EventQuery) error {
	found, err := latestEvents(cmd.Context(), session, query, int(f.limit))
	if err != nil {
		return err
	}
	if len(found.Events) == 0 && query.Rule != "" {
		if err := warnOfUnknownRule(cmd, session, query.Rule, found.Coverage.Since); err != nil {
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: cannot tell whether that rule exists: %s\n", display.Text(err.Error()))
		}
	}
	out, notes, write := cmd.OutOrStdout(), cmd.ErrOrStderr(), writeEventTable
	switch asJSON, _ := cmd.Flags().GetBool("json"); {
	case asJSON && !f.follow:
		return cli.Print(cmd, found, nil)
	case asJSON:
		write = writeEventLines
	case f.csv:
		write = writeEventCSV
	case query.ID != "":
		notes, write = out, writeEventDetails
	default:
		notes = out
	}
	if err := write(out, found.Events, true); err != nil {
		return err
	}
	if len(found.Events) == 0 && found.Coverage.Whole() {
		fmt.Fprintln(notes, "No stored event matches.")
	} else if len(found.Events) == 0 {
		fmt.Fprintln(notes, "No stored event matches. It may still have happened, since not every call is stored.")
	}
	if query.Device != "" && query.Cursor == 0 && found.Coverage.Devices == 0 {
		fmt.Fprintf(cmd.ErrOrStderr(), "warning: no active device is called %q; policyctl devices lists them\n", f.Device)
	}
	if found.More && !f.follow {
		fmt.Fprintf(notes, "There are earlier ones: add --cursor %d, or --limit 0 for all.\n", found.Cursor)
	}
	if writeCoverage(notes, found.Coverage); !f.follow {
		return nil
	}
	query.Forward, query.Cursor, query.Limit = true, found.Newest, api.MaxEventLimit
	return followEvents(cmd, session, query, func(events []api.Event) error { return write(out, events, false) })
}

// followEvents goes on through outages of the server, until it is interrupted or refused.
func followEvents(cmd *cobra.Command, session *admin.Session, query api.EventQuery, write func([]api.Event) error) error {
	for failing := false; ; {
		page, err := session.Events(cmd.Context(), query)
		switch {
		case cmd.Context().Err() != nil:
			return nil //nolint:nilerr // an interrupt is how following ends
		case problem.Is(err, wire.CodeUnauthorized) || problem.Is(err, wire.CodeForbidden):
			return err
		case err == nil:
			if err := write(page.Events); err != nil {
				return err
			}
			query.Cursor = page.Cursor
		case !failing:
			fmt.Fprintf(cmd.ErrOrStderr(), "warning: %s; trying again\n", display.Text(err.Error()))
		}
		if failing = err != nil; !page.More {
			select {
			case <-cmd.Context().Done():
			case <-time.After(followInterval):
			}
		}
	}
}

func eraseEventsCommand() *cobra.Command {
	var erasure api.Erasure
	cmd := &cobra.Command{
		Use: "erase ID | --user USER", Short: "Erase one event, or all of a user's, from the server", Args: cli.Args(0, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			if (len(args) == 0) == (erasure.User == "") {
				return problem.New("usage", "policyctl events shows both", "give either an event's id or --user")
			}
			what := fmt.Sprintf("every event of the user %q, on all devices", erasure.User)
			if len(args) > 0 {
				erasure.ID, what = args[0], fmt.Sprintf("the event %q", args[0])
			}
			session, err := admin.Open()
			if err != nil {
				return err
			}
			if err := confirm(cmd, "Erase "+what+"? This cannot be undone."); err != nil {
				return err
			}
			erased, err := session.EraseEvents(cmd.Context(), erasure)
			if err != nil {
				return err
			}
			if erased.Events == 0 {
				return problem.New(wire.CodeNotFound, "find the id or the user's name with policyctl events", "no stored event matches, so nothing was erased")
			}
			return cli.Print(cmd, erased, func(w io.Writer) {
				fmt.Fprintf(w, "Erased %s. Copies stay in devices' own logs, in earlier backups, and wherever they were forwarded.\n", display.Count(erased.Events, "event"))
			})
		},
	}
	cmd.Flags().StringVar(&erasure.User, "user", "", "an account's name; without a domain, in every domain")
	return cli.JSONFlag(yesFlag(cmd))
}
