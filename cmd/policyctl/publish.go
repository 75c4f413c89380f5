package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"example.com/policyd/admin"
	"example.com/policyd/bundle"
)

// toFlag adds --to, which [openRepository] honours.
func toFlag(cmd *cobra.Command) *cobra.Command {
	cmd.Flags().String("to", "", "use the repository in `DIR`, for a static host, instead of a server")
	return cmd
}

// publishDraft signs a draft, sends it, and says what became of it. It is not published if it waits for approval.
func publishDraft(cmd *cobra.Command, repo *admin.Repository, draft *bundle.Manifest, bundles map[bundle.Digest]*bundle.Bundle) (published bool, err error) {
	if err := repo.Publish(cmd.Context(), draft, bundles, passphrase); err != nil {
		return false, err
	}
	fmt.Fprintf(cmd.OutOrStdout(), "Published release %d.\n", draft.Version)
	return true, nil
}
