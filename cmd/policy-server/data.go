package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"example.com/policyd/server/store"
)

// dataFlags say where the server's data is.
type dataFlags struct{ dir, database string }

func (d *dataFlags) add(cmd *cobra.Command) {
	cmd.Flags().StringVar(&d.dir, "data", "", "keep the database and the first admin token in `DIR`")
	cmd.Flags().StringVar(&d.database, "database", "", "use PostgreSQL at `URL` instead of SQLite; also POLICY_SERVER_DATABASE, which keeps a password out of the process list")
	_ = cmd.MarkFlagRequired("data")
}

func (d *dataFlags) location() string {
	return cmp.Or(d.database, os.Getenv("POLICY_SERVER_DATABASE"), filepath.Join(d.dir, "policy.db"))
}

func (d *dataFlags) open(ctx context.Context) (*store.Store, error) {
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return nil, err
	}
	return store.Open(ctx, d.location())
}
