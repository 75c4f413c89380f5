package main

import (
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"example.com/policyd/attest/report"
	"example.com/policyd/bundle"
	"example.com/policyd/evidence"
	"example.com/policyd/internal/cli"
	"example.com/policyd/internal/progress"
	"example.com/policyd/problem"
)

func init() {
	var flags reportFlags
	var pin pinFlag
	cmd := &cobra.Command{
		Use: "verify FILE", Short: "Check an evidence archive offline, and reproduce its report", Args: cli.Args(1, 1),
		RunE: func(cmd *cobra.Command, args []string) error {
			question, err := flags.question()
			if err != nil {
				return err
			}
			r, err := verifyArchive(cmd, args[0], pin, question)
			if err != nil {
				return archiveFault(err)
			}
			return flags.deliver(cmd, r)
		},
	}
	flags.add(cmd)
	pin.add(cmd)
	root.AddCommand(cmd)
}

func verifyArchive(cmd *cobra.Command, file string, pin pinFlag, question evidence.Question) (*report.Report, error) {
	archive, err := os.Open(file)
	if err != nil {
		return nil, err
	}
	defer archive.Close()
	stream, err := evidence.OpenArchive(archive)
	if err == nil && pin != "" {
		err = stream.CheckPin(bundle.Digest(pin))
	}
	if err != nil {
		return nil, err
	}
	bar := progress.New(cmd.ErrOrStderr(), "devices")
	stream.Progress = bar.Set
	r, err := stream.Verify(cmd.Context(), question)
	if bar.Clear(); err != nil {
		return nil, err
	}
	fmt.Fprintf(cmd.ErrOrStderr(), "Verified the seal, %s.\n", describeContents(stream.Contents()))
	pin.warnIfUnset(cmd.ErrOrStderr(), r.Source.Root)
	return r, nil
}

// archiveFault gives an archive that fails a check its own exit code.
func archiveFault(err error) error {
	if problem.Is(err, evidence.CodeAltered) || problem.Is(err, evidence.CodeOtherRoot) {
		return cli.Found(err)
	}
	return err
}

// pinFlag is the fingerprint of the trust root that an archive must have.
type pinFlag bundle.Digest

func (p *pinFlag) add(cmd *cobra.Command) {
	cmd.Flags().Func("root", "fail unless the archive has the trust root with this `FINGERPRINT`", func(text string) error {
		if *p = pinFlag(strings.TrimPrefix(strings.ToLower(strings.TrimSpace(text)), "sha256:")); !bundle.Digest(*p).Valid() {
			return errors.New("it is not a fingerprint: give all 64 hex digits that policyctl evidence export printed")
		}
		return nil
	})
}

func (p *pinFlag) warnIfUnset(w io.Writer, root string) {
	if *p == "" {
		fmt.Fprintf(w, "Trust root %s is not pinned: anyone can seal an archive under a root of their own. Pass --root.\n", root)
	}
}
