package store

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/pressly/goose/v3/lock"
)

const (
	// channel carries a notice of every commit.
	channel = "policyd"
	// quietLimit is how long a listening connection goes unchecked.
	quietLimit = 30 * time.Second
	// connectionLifetime bounds how long a connection stays with a node that its address no longer names.
	connectionLifetime = 5 * time.Minute
)

// sessionSettings keep an acknowledged commit on disk whatever the database's default, and a frozen replica from holding locks.
const sessionSettings = `SELECT set_config('idle_in_transaction_session_timeout', '2min', false),
	set_config('synchronous_commit', coalesce(nullif(current_setting('synchronous_commit'), 'off'), 'on'), false)`

func openPostgres(ctx context.Context, s *Store, address string) error {
	config, err := pgx.ParseConfig(address)
	if err != nil {
		return err
	}
	if config.ConnectTimeout == 0 {
		config.ConnectTimeout = 10 * time.Second
	}
	otherNode := func(node *pgconn.FallbackConfig) bool { return node.Host != config.Host || node.Port != config.Port }
	if config.ValidateConnect == nil && slices.ContainsFunc(config.Fallbacks, otherNode) {
		config.ValidateConnect = pgconn.ValidateConnectTargetSessionAttrsReadWrite
	}
	watch := new(failoverWatch)
	config.Tracer = watch
	pool := func(connections int) *sql.DB {
		db := stdlib.OpenDB(*config, stdlib.OptionAfterConnect(watch.connected), stdlib.OptionResetSession(watch.beforeReuse))
		db.SetConnMaxLifetime(connectionLifetime)
		return limit(db, connections)
	}
	s.postgres, s.db, s.writer = true, pool(readers), pool(4)
	locker, err := lock.NewPostgresSessionLocker(lock.WithLockTimeout(1, 300)) // replicas may start together
	if err != nil {
		return err
	}
	return s.migrate(ctx, goose.DialectPostgres, goose.WithSessionLocker(locker))
}

// failoverWatch replaces every pooled connection once a write finds its node read-only.
type failoverWatch struct{ refusals atomic.Int64 }

const (
	codeReadOnly = "25006"
	refusalsKey  = "refusals" // how many there had been when a connection was made
)

func (f *failoverWatch) connected(ctx context.Context, conn *pgx.Conn) error {
	conn.PgConn().CustomData()[refusalsKey] = f.refusals.Load()
	_, err := conn.Exec(ctx, sessionSettings)
	return err
}

func (f *failoverWatch) beforeReuse(_ context.Context, conn *pgx.Conn) error {
	if conn.PgConn().CustomData()[refusalsKey] != f.refusals.Load() {
		return driver.ErrBadConn
	}
	return nil
}

func (*failoverWatch) TraceQueryStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceQueryStartData) context.Context {
	return ctx
}

func (f *failoverWatch) TraceQueryEnd(_ context.Context, _ *pgx.Conn, query pgx.TraceQueryEndData) {
	f.note(query.Err)
}

func (*failoverWatch) TraceBatchStart(ctx context.Context, _ *pgx.Conn, _ pgx.TraceBatchStartData) context.Context {
	return ctx
}

func (*failoverWatch) TraceBatchQuery(context.Context, *pgx.Conn, pgx.TraceBatchQueryData) {}

func (f *failoverWatch) TraceBatchEnd(_ context.Context, _ *pgx.Conn, batch pgx.TraceBatchEndData) {
	f.note(batch.Err)
}

func (f *failoverWatch) note(err error) {
	if refusal, ok := errors.AsType[*pgconn.PgError](err); ok && refusal.Code == codeReadOnly {
		f.refusals.Add(1)
	}
}

// Listen calls changed once it is listening, and then after any replica's commit, until ctx ends or the connection fails.
// SQLite has no replicas, and gives no notices.
func (s *Store) Listen(ctx context.Context, changed func()) error {
	if !s.postgres {
		<-ctx.Done()
		return ctx.Err()
	}
	pooled, err := s.db.Conn(ctx)
	if err != nil {
		return err
	}
	defer pooled.Close()
	return pooled.Raw(func(raw any) error {
		conn := raw.(*stdlib.Conn).Conn()
		defer conn.Close(ctx) // it must not go back to the pool, listening
		_, err := conn.Exec(ctx, `LISTEN `+channel)
		for ; err == nil; err = awaitNotice(ctx, conn) {
			changed()
		}
		return err
	})
}

func awaitNotice(ctx context.Context, conn *pgx.Conn) error {
	wait, cancel := context.WithTimeout(ctx, quietLimit)
	defer cancel()
	if _, err := conn.WaitForNotification(wait); !errors.Is(err, context.DeadlineExceeded) {
		return err
	}
	ping, cancel := context.WithTimeout(ctx, quietLimit)
	defer cancel()
	return conn.Ping(ping)
}
