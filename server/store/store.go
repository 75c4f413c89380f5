// Package store keeps the server's data, with one set of queries for SQLite and PostgreSQL.
package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib" // driver "pgx"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
	_ "modernc.org/sqlite" // driver "sqlite"

	"example.com/policyd/problem"
)

// Errors that callers act on.
var (
	ErrNotFound = sql.ErrNoRows
	ErrConflict = errors.New("someone else changed it first")
)

//go:embed migrations/*.sql
var migrations embed.FS

// Store is an open database.
type Store struct {
	db *sql.DB
	// writer is db on PostgreSQL. SQLite takes one writer at a time, and a pool of one queues them fairly.
	writer *sql.DB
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
	s := new(Store)
	if err := open(ctx, s, location); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot open the database: %w", err), s.Close())
	}
	return s, nil
}

func openSQLite(ctx context.Context, s *Store, path string) error {
	// The file holds the server's key, and SQLite gives its journals the same mode.
	file, err := os.OpenFile(path, os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return err
	}
	_ = file.Close()
	source := "file:" + (&url.URL{Path: filepath.ToSlash(path)}).EscapedPath() +
		"?_txlock=immediate&_pragma=busy_timeout(10000)&_pragma=journal_mode(WAL)&_pragma=synchronous(FULL)&_pragma=foreign_keys(1)"
	if s.db, err = sql.Open("sqlite", source); err != nil {
		return err
	}
	if s.writer, err = sql.Open("sqlite", source); err != nil {
		return err
	}
	s.limitConnections(16)
	s.writer.SetMaxOpenConns(1)
	return s.migrate(ctx, goose.DialectSQLite3)
}

func openPostgres(ctx context.Context, s *Store, address string) (err error) {
	if s.db, err = sql.Open("pgx", address); err != nil {
		return err
	}
	s.writer = s.db
	s.limitConnections(16)
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300)) // replicas may start together
	if err != nil {
		return err
	}
	return s.migrate(ctx, goose.DialectPostgres, goose.WithSessionLocker(locker))
}

func (s *Store) limitConnections(n int) {
	s.db.SetMaxOpenConns(n)
	s.db.SetMaxIdleConns(n)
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

// Ping checks that the database answers.
func (s *Store) Ping(ctx context.Context) error { return s.db.PingContext(ctx) }

// write runs change in one transaction, which is durable when write returns nil.
func (s *Store) write(ctx context.Context, change func(*sql.Tx) error) error {
	tx, err := s.writer.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer tx.Rollback() //nolint:errcheck // does nothing after a commit
	if err := change(tx); err != nil {
		return err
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

// scanner is a row of a result.
type scanner interface{ Scan(...any) error }

// each passes every row of a query to visit.
func each(ctx context.Context, s *Store, visit func(scanner) error, query string, args ...any) error {
	rows, err := s.db.QueryContext(ctx, query, args...)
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
