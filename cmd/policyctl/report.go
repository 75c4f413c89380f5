package main

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"example.com/policyd/attest/inventory"
	"example.com/policyd/attest/report"
	"example.com/policyd/evidence"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/privatefile"
	"example.com/policyd/internal/progress"
	"example.com/policyd/problem"
)

func init() {
	var flags reportFlags
	cmd := &cobra.Command{
		Use: "report", Short: "Say which machines have the policy, or had it at a date or over a period", Args: cli.Args(0, 0),
		Example: "  policyctl report --inventory intune.csv --fail-under 98\n  policyctl report --from 2026-10-01 --to 2026-12-31 -o q4.html",
		RunE: func(cmd *cobra.Command, _ []string) error {
			question, err := flags.question()
			if err != nil {
				return err
			}
			_, repo, err := openRepository(cmd)
			if err != nil {
				return err
			}
			bar := progress.New(cmd.ErrOrStderr(), "devices")
			r, err := repo.Report(cmd.Context(), question, bar.Set)
			if bar.Clear(); err != nil {
				return err
			}
			return flags.deliver(cmd, r)
		},
	}
	flags.add(cmd)
	root.AddCommand(cmd)
}

// reportFlags are those of the commands that print a report.
type reportFlags struct {
	when                                  evidence.When
	format, output, inventory, minCopilot string
	json                                  bool
	failUnder                             float64
}

func addWhenFlags(cmd *cobra.Command, when *evidence.When) {
	cmd.Flags().StringVar(&when.At, "at", "", "the state at the end of this `DATE` (UTC), or at a time such as 2026-10-31T17:00:00+01:00")
	cmd.Flags().StringVar(&when.From, "from", "", "the first `DATE` of a period")
	cmd.Flags().StringVar(&when.To, "to", "", "the last `DATE` of the period (default now)")
}

func (f *reportFlags) add(cmd *cobra.Command) {
	addWhenFlags(cmd, &f.when)
	flags := cmd.Flags()
	flags.StringVar(&f.format, "format", "", "text, json, csv, html or oscal (default by the extension of --output, else text)")
	flags.BoolVar(&f.json, "json", false, "the same as --format json")
	flags.StringVarP(&f.output, "output", "o", "", "write to `FILE`")
	flags.StringVar(&f.inventory, "inventory", "", "count the machines in this Intune or Jamf export `FILE`, in place of the stored list")
	flags.StringVar(&f.minCopilot, "min-copilot", "", "flag devices last seen with a Copilot below `VERSION`")
	flags.Func("fail-under", "exit 1 if less than this `PERCENT` of machines had the policy", f.setFailUnder)
	cli.Exclusive(cmd, "format", "json")
}

func (f *reportFlags) setFailUnder(text string) (err error) {
	f.failUnder, err = strconv.ParseFloat(strings.TrimSuffix(text, "%"), 64)
	if valid := err == nil && f.failUnder >= 0 && f.failUnder <= 100; !valid {
		return errors.New("it is not a percentage from 0 to 100")
	}
	return nil
}

func (f *reportFlags) question() (q evidence.Question, err error) {
	q = evidence.Question{When: f.when, MinCopilot: f.minCopilot}
	if f.json {
		f.format = "json"
	}
	q.Format, err = report.ParseFormat(cmp.Or(f.format, formatOf(f.output)))
	if err == nil && f.inventory != "" {
		q.Inventory, err = inventory.Read(f.inventory)
	}
	return q, err
}

// formatOf names the format that a file's name asks for. An unsupported one, such as PDF, is returned too, so that it is refused.
func formatOf(file string) string {
	switch extension := strings.ToLower(strings.TrimPrefix(filepath.Ext(file), ".")); {
	case strings.HasSuffix(strings.ToLower(file), ".oscal.json"):
		return "oscal"
	case extension == "htm":
		return "html"
	case slices.Contains([]string{"json", "csv", "html", "oscal", "pdf", "xlsx", "xls", "docx", "xml"}, extension):
		return extension
	}
	return "text"
}

// deliver prints a report, closes it, and applies --fail-under.
func (f *reportFlags) deliver(cmd *cobra.Command, r *report.Report) error {
	defer r.Close()
	var err error
	if f.output == "" || f.output == "-" {
		err = r.Write(cmd.OutOrStdout())
	} else {
		err = privatefile.Output(f.output, r.Write)
	}
	if err != nil {
		return err
	}
	return f.checkThreshold(&r.Fleet)
}

// checkThreshold also holds the listed machines alone to it, so that devices outside the list cannot make up for them.
func (f *reportFlags) checkThreshold(fleet *report.Fleet) error {
	share, what := fleet.Headline(), "machines"
	if fleet.Listed != nil && fleet.Listed.Percent() < share.Percent() {
		share, what = *fleet.Listed, "listed machines"
	}
	switch {
	case share.Percent() >= f.failUnder:
		return nil
	case fleet.NoRecords:
		return cli.Found(problem.New("below-threshold", "check the dates", "there are no records to show that %g%% of machines had the policy", f.failUnder))
	}
	return cli.Found(problem.New("below-threshold", "the report lists the devices that need attention first",
		"%d of %d %s (%s) had the policy, which is under %g%%", share.Count, share.Of, what, share, f.failUnder))
}
