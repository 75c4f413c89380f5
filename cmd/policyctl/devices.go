package main

import (
	"cmp"
	"fmt"
	"io"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/attest"
	"example.com/policyd/attest/inventory"
	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/problem"
	"example.com/policyd/server/api"
)

type deviceSearch struct {
	standing, state string
	group, via      string
	version, client string
	ungoverned      bool
	limit           uint
}

func init() {
	var search deviceSearch
	devices := listGroup("devices [TEXT]", "List devices, or search by name, serial number, owner or id; revoke and retire them", func(cmd *cobra.Command) {
		cmd.Args, cmd.RunE = cli.Args(0, 1), search.list
		cmd.Flags().StringVar(&search.standing, "standing", string(api.Active), "active, revoked, retired, or replaced by a reinstall")
		cmd.Flags().StringVar(&search.state, "state", "", "list only the machines in this state, such as unenrolled")
		cmd.Flags().StringVar(&search.group, "group", "", "list only the devices in this group")
		cmd.Flags().StringVar(&search.via, "via", "", "instead, list all that the join token `ID` enrolled; or receipt, or file")
		cmd.Flags().UintVarP(&search.limit, "limit", "n", 50, "how many to list, up to 10000")
		cmd.Flags().StringVar(&search.version, "version", "", "list only the devices with this version of policyd; 1.2 stands for every 1.2.x")
		cmd.Flags().StringVar(&search.client, "client", "", "list only the devices that have the coding agent `NAME`")
		cmd.Flags().BoolVar(&search.ungoverned, "ungoverned", false, "list only the devices on which that agent, or any, is not governed")
		for _, filter := range []string{"state", "group", "version", "client", "ungoverned"} {
			cli.Exclusive(cmd, "via", filter)
		}
	})
	devices.AddCommand(
		cli.JSONFlag(&cobra.Command{Use: "files", Short: "List the hooks and settings files on devices that policyd did not install", Args: cli.Args(0, 0), RunE: listForeignFiles}),
		yesFlag(&cobra.Command{Use: "revoke DEVICE...", Short: "Shut out a lost or stolen device for good; it keeps its policy", Args: cli.Args(1, 10_000), RunE: revokeDevices}),
		standingCommand("retire", "Stop serving and counting a device that is no longer in use; it keeps its policy", api.Retired, api.Active, api.Replaced),
		standingCommand("reinstate", "Take back a device that was retired", api.Active, api.Retired),
		&cobra.Command{Use: "import FILE...", Short: "Store what policyd export wrote on machines with no network", Args: cli.Args(1, 10_000), RunE: importAttestations},
	)
	root.AddCommand(devices)
}

func (s *deviceSearch) list(cmd *cobra.Command, args []string) error {
	standing := api.Standing(strings.ToLower(s.standing))
	if !slices.Contains([]api.Standing{api.Active, api.Revoked, api.Retired, api.Replaced}, standing) {
		return problem.New("usage", "choose active, revoked, retired or replaced", "there is no standing %q", s.standing)
	}
	session, err := admin.Open()
	if err != nil {
		return err
	}
	target := api.DevicesPath + "?" + url.Values{
		"q": args, "standing": {string(standing)}, "group": {s.group}, "limit": {strconv.Itoa(int(s.limit))},
		"state": {strings.ToLower(s.state)}, "agent": {s.version}, "client": {s.client}, "ungoverned": {strconv.FormatBool(s.ungoverned)},
	}.Encode()
	if s.via != "" {
		target = api.EnrolledPath + url.PathEscape(s.via)
	}
	page, err := admin.Get[api.Devices](cmd.Context(), session, target)
	if err != nil {
		return err
	}
	return cli.Print(cmd, page, func(w io.Writer) {
		if page.Total+page.Machines == 0 {
			fmt.Fprintln(w, "No device matches.")
		}
		if len(page.Devices) > 0 {
			writeRoster(w, page.Devices)
		}
		if len(page.Devices) > 0 && len(page.Unenrolled) > 0 {
			fmt.Fprintln(w)
		}
		if len(page.Unenrolled) > 0 {
			writeUnenrolled(w, page.Unenrolled)
		}
		if more := notShown(page); more > 0 {
			fmt.Fprintf(w, "and %d more; search, or see --limit\n", more)
		}
	})
}

// notShown counts the machines that match a search and are not on its first page.
func notShown(page api.Devices) int { return page.Machines - len(page.Devices) - len(page.Unenrolled) }

func writeUnenrolled(w io.Writer, machines []inventory.Machine) {
	table := display.NewTable(w, "NAME", "SERIAL", "STATE", "OWNER")
	defer table.Flush()
	for _, m := range machines {
		table.Row(cmp.Or(m.Name, "-"), cmp.Or(m.Serial, "-"), attest.Unenrolled, cmp.Or(m.Owner, "-"))
	}
}

// writeRoster prints full ids, which is what policy.yaml needs.
func writeRoster(w io.Writer, devices []api.Device) {
	table := display.NewTable(w, "NAME", "SERIAL", "ID", "GROUP", "STATE", "HEARD", "NOTE")
	defer table.Flush()
	for _, d := range devices {
		notes := d.Notes()
		if d.Owner != "" {
			notes = append(notes, "owner: "+d.Owner)
		}
		table.Row(d.Name, cmp.Or(d.Serial, "-"), d.ID, d.Group, d.State, display.Time(d.Heard), strings.Join(notes, "; "))
	}
}

// findDevices shows the devices that arguments name, and returns their ids.
func findDevices(cmd *cobra.Command, session *admin.Session, args []string, standings ...api.Standing) (ids []bundle.DeviceID, err error) {
	devices := make([]api.Device, len(args))
	for i, arg := range args {
		if devices[i], err = session.FindDevice(cmd.Context(), arg, standings...); err != nil {
			return nil, err
		}
		ids = append(ids, devices[i].ID)
	}
	writeRoster(cmd.OutOrStdout(), devices)
	return ids, nil
}

func standingCommand(verb, short string, to api.Standing, from ...api.Standing) *cobra.Command {
	return yesFlag(&cobra.Command{
		Use: verb + " DEVICE...", Short: short, Args: cli.Args(1, 10_000),
		RunE: func(cmd *cobra.Command, args []string) error {
			session, err := admin.Open()
			if err != nil {
				return err
			}
			ids, err := findDevices(cmd, session, args, from...)
			if err != nil {
				return err
			}
			if err := confirm(cmd, fmt.Sprintf("Mark %s as %s?", display.Count(len(ids), "device"), to)); err != nil {
				return err
			}
			changed, err := session.SetStanding(cmd.Context(), to, ids)
			if err == nil {
				fmt.Fprintf(cmd.OutOrStdout(), "Marked %s as %s.\n", display.Count(len(changed), "device"), to)
			}
			return err
		},
	})
}

// revokeDevices tells the server first, which needs no key, and then signs the revocation, so that it outlives a restore.
func revokeDevices(cmd *cobra.Command, args []string) error {
	session, repo, err := openPublished(cmd)
	if err != nil {
		return err
	}
	ids, err := findDevices(cmd, session, args, api.Active, api.Replaced, api.Retired, api.Revoked)
	if err != nil {
		return err
	}
	count := display.Count(len(ids), "device")
	if err := confirm(cmd, "Revoke "+count+" for good?"); err != nil {
		return err
	}
	if _, err := session.SetStanding(cmd.Context(), api.Revoked, ids); err != nil {
		return err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Revoked %s. What is installed there stays.\n", count)
	draft := repo.Draft("Revoke " + count)
	if draft.Revoked = slices.Compact(slices.Sorted(slices.Values(slices.Concat(draft.Revoked, ids)))); slices.Equal(draft.Revoked, repo.Latest.Manifest.Revoked) {
		return nil
	}
	if _, err := publishDraft(cmd, repo, draft, nil); err != nil {
		return fmt.Errorf("the revocation is not signed, so a restore could undo it: %w", err)
	}
	return nil
}
