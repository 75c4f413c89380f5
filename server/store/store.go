// Package store keeps the server's data, with one set of queries for SQLite and PostgreSQL.
package store

import (
	"context"
	"crypto/rand"
	"database/sql"
	"database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/pressly/goose/v3"

	"example.com/policyd/problem"
)

// Errors that callers act on.
var (
	ErrNotFound = sql.ErrNoRows
	ErrConflict = errors.New("someone else changed it first")
)

//go:embed migrations/*.sql
var migrations embed.FS

// readers is how many queries run at once.
const readers = 16

// Store is an open database.
type Store struct {
	db       *sql.DB
	writer   *sql.DB // apart from db, so that reads cannot starve commits
	postgres bool
	edits    edits
	uploads  edits // of events, which wait apart so that they never hold up an attestation for long

	fileOrigin string // of a SQLite file
}

// IsPostgres reports whether a location is a PostgreSQL URL rather than a SQLite file.
func IsPostgres(location string) bool {
	return strings.HasPrefix(location, "postgres://") || strings.HasPrefix(location, "postgresql://")
}

// Open connects to a database, creating and migrating it as needed.
func Open(ctx context.Context, location string) (*Store, error) {
	open := openSQLite
	if IsPostgres(location) {
		open = openPostgres
	}
	s := &Store{edits: edits{gather: maxGather}}
	if err := open(ctx, s, location); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the database: %w", err), s.Close())
	}
	return s, nil
}

func limit(db *sql.DB, connections int) *sql.DB {
	db.SetMaxOpenConns(connections)
	db.SetMaxIdleConns(connections)
	return db
}

func (s *Store) migrate(ctx context.Context, dialect goose.Dialect, options ...goose.ProviderOption) error {
	files, _ := fs.Sub(migrations, "migrations")
	provider, err := goose.NewProvider(dialect, s.writer, files, options...)
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return err
	}
	have, know, err := provider.GetVersions(ctx)
	if err == nil && have > know {
		return problem.New("database-too-new", "upgrade policy-server", "it has schema %d, and this server knows %d", have, know)
	}
	return err
}

// Close releases the connections.
func (s *Store) Close() (err error) {
	for _, db := range []*sql.DB{s.db, s.writer} {
		if db != nil {
			err = errors.Join(err, db.Close())
		}
	}
	return err
}

// CheckWritable commits about as much as a sign-in or an attestation does.
func (s *Store) CheckWritable(ctx context.Context) error {
	_, err := s.writer.ExecContext(ctx, `UPDATE probe SET data = $1`, strings.Repeat(rand.Text(), 1000))
	return err
}

// write runs change in one transaction, which is durable, and announced to the replicas, when write returns nil.
func (s *Store) write(ctx context.Context, change func(*sql.Tx) error) error {
	return s.writeOn(ctx, s.writer.BeginTx, change)
}

// writeOn is [Store.write] with a choice of connection.
func (s *Store) writeOn(ctx context.Context, begin func(context.Context, *sql.TxOptions) (*sql.Tx, error), change func(*sql.Tx) error) error {
	tx, err := begin(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit
	if err := change(tx); err != nil {
		return err
	}
	if s.postgres {
		if _, err := tx.ExecContext(ctx, `NOTIFY `+channel); err != nil {
			return err
		}
	}
	return tx.Commit()
}

// changeOne runs a statement, and returns otherwise if it matched no row.
func changeOne(ctx context.Context, tx *sql.Tx, otherwise error, query string, args ...any) error {
	result, err := tx.ExecContext(ctx, query, args...)
	if err != nil {
		return err
	}
	if n, err := result.RowsAffected(); err != nil || n > 0 {
		return err
	}
	return otherwise
}

// statementContext lets SQLite's statements, which never wait on a network, run to their end: watching a context costs it time at every row.
func (s *Store) statementContext(ctx context.Context) context.Context {
	if s.postgres {
		return ctx
	}
	return context.WithoutCancel(ctx)
}

// scanner is a row of a result.
type scanner interface{ Scan(...any) error }

// each passes every row of a query to visit.
func each(ctx context.Context, s *Store, visit func(scanner) error, query string, args ...any) error {
	if err := ctx.Err(); err != nil {
		return err
	}
	rows, err := s.db.QueryContext(s.statementContext(ctx), query, args...)
	if err != nil {
		return err
	}
	defer rows.Close()
	for rows.Next() {
		if err := visit(rows); err != nil {
			return err
		}
	}
	return rows.Err()
}

// list returns every row of a query.
func list[T any](ctx context.Context, s *Store, scan func(scanner) (T, error), query string, args ...any) ([]T, error) {
	all := []T{}
	err := each(ctx, s, func(row scanner) error {
		item, err := scan(row)
		all = append(all, item)
		return err
	}, query, args...)
	return all, err
}

// places returns count parameters, numbered from after+1.
func places(after, count int) string {
	names := make([]string, count)
	for i := range names {
		names[i] = "$" + strconv.Itoa(after+i+1)
	}
	return strings.Join(names, ", ")
}

func scanValue[T any](row scanner) (value T, err error) {
	err = row.Scan(&value)
	return value, err
}

// millis is a time as the tables hold it.
type millis time.Time

func (m millis) Value() (driver.Value, error) {
	if time.Time(m).IsZero() {
		return int64(0), nil
	}
	return time.Time(m).UnixMilli(), nil
}

func (m *millis) Scan(value any) error {
	n, ok := value.(int64)
	if !ok {
		return fmt.Errorf("a time column holds %T", value)
	}
	if *m = (millis{}); n != 0 {
		*m = millis(time.UnixMilli(n).UTC())
	}
	return nil
}
