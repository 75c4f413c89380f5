package main

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"example.com/policyd/problem"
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
	return cmp.Or(d.database, os.Getenv("POLICY_SERVER_DATABASE"), d.file())
}

func (d *dataFlags) file() string { return filepath.Join(d.dir, "policy.db") }

func (d *dataFlags) open(ctx context.Context) (*store.Store, error) {
	if err := os.MkdirAll(d.dir, 0o700); err != nil {
		return nil, err
	}
	return store.Open(ctx, d.location())
}

// openExisting does not make an empty database out of a mistyped name.
func openExisting(ctx context.Context, location string) (*store.Store, error) {
	if _, err := os.Stat(location); err != nil && !store.IsPostgres(location) {
		return nil, problem.New("no-database", "give the --data that the server runs with", "there is no database: %w", err)
	}
	return store.Open(ctx, location)
}

// untilStopped runs serve, and starts it afresh whenever a backup is restored under it.
func (d *dataFlags) untilStopped(ctx context.Context, serve func(context.Context) error) error {
	database, err := d.open(ctx)
	if err != nil {
		return err
	}
	defer database.Close()
	for ctx.Err() == nil {
		started, err := database.Restored(ctx)
		if err != nil {
			return err
		}
		current, restart := context.WithCancel(ctx)
		go func() {
			for ticks := time.Tick(time.Second); current.Err() == nil; <-ticks {
				if restored, err := database.Restored(current); err == nil && !restored.Equal(started) {
					restart()
				}
			}
		}()
		err = serve(current)
		if restart(); err != nil {
			return err
		}
	}
	return nil
}
