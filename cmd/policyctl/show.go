package main

import (
	"fmt"
	"os"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"example.com/policyd/bundle"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/display"
	"example.com/policyd/policy"
	"example.com/policyd/policy/diff"
	"example.com/policyd/problem"
)

type showFlags struct {
	deviceFlags
	file    string
	client  clientFlag
	archive archiveFlags
}

func init() {
	var flags showFlags
	cmd := &cobra.Command{
		Use: "show [DIR | RELEASE]", Short: "Print what a device gets from a policy folder, a release or an evidence archive, by default the newest", Args: cli.Args(0, 1),
		RunE: flags.show,
	}
	flags.add(cmd)
	flags.archive.add(cmd)
	flags.client.add(cmd, "show only what this client gets")
	cmd.Flags().StringVar(&flags.file, "file", "", "print the content of one of the listed files")
	root.AddCommand(toFlag(cli.JSONFlag(cmd)))
	cli.Exclusive(cmd, "file", "json")
	cli.Exclusive(cmd, "evidence", "to")
}

func (f *showFlags) show(cmd *cobra.Command, args []string) error {
	source := &policySource{cmd: cmd, needsPolicy: true}
	side, err := f.load(source, args)
	if err != nil {
		return err
	}
	choice, err := f.choose(cmd, side)
	if err != nil {
		return err
	}
	if f.file == "" {
		view := diff.Show(side, choice, bundle.OS(f.system))
		view.Directives = f.directives(side, choice)
		if f.client != "" {
			view.Only(string(f.client))
		}
		locate(view, source.origins[choice.Group])
		return cli.Print(cmd, view, view.WriteText)
	}
	content, found := side.Bundles[choice.Bundle].Content(f.file)
	if !found {
		return problem.New("usage", "run the command without --file to list the files", "the bundle has no file %q", f.file)
	}
	if out, isFile := cmd.OutOrStdout().(*os.File); isFile && term.IsTerminal(int(out.Fd())) {
		content = []byte(display.Lines(string(content)))
	}
	_, err = cmd.OutOrStdout().Write(content)
	return err
}

func (f *showFlags) load(source *policySource, args []string) (diff.Side, error) {
	switch {
	case source.cmd.Flags().Changed("evidence"):
		return f.archive.load(source.cmd, args, &f.deviceFlags)
	case f.archive != archiveFlags{}:
		return diff.Side{}, problem.New("usage", "name the archive with --evidence", "--at and --root are for an evidence archive")
	}
	return source.loadOrNewest(args)
}

// locate gives each part the place where it was written.
func locate(view *diff.View, origins []policy.Origin) {
	places := map[string]string{}
	for _, origin := range origins {
		name, place := origin.Name, fmt.Sprintf("%s:%d", origin.At.File, origin.At.Line)
		switch origin.Kind {
		case policy.OfHook:
			event, hook, _ := strings.Cut(name, " ")
			name = diff.HookName(event, hook)
		case policy.OfFile:
			place = origin.At.File
		}
		if key := string(origin.Kind) + " " + name; places[key] == "" {
			places[key] = place
		} else { // entries that share a name, of which some may be for other systems
			places[key] = origin.At.File
		}
	}
	for i, part := range view.Parts {
		view.Parts[i].Source = places[string(part.Kind)+" "+part.Name]
	}
}
