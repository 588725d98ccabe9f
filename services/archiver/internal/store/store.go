// Package store is the archive in Postgres: its schema, its writes and its queries.
//
// Read migrations/0001_records.sql first, which explains the tables. The archive has
// a log of events, and a record with the latest state of each task, interruption,
// pod, node and alert. Then:
//
//   - write.go stores a batch of messages, using a write_*.go file for each table.
//   - write_repeats.go first leaves out the events that are no news, by the rules of versions.go.
//   - losses.go then decides which hours were lost, and to what.
//   - write_evidence.go notes what counts against each node.
//   - read.go has what the queries share, and each read_*.go file answers a question.
//   - gaps.go and repair.go record lost events and recover from them.
//   - segments.go orders the log across gaps, and log_reader.go reads it for followers.
//   - fleet_gauges.go and fleet_counters.go feed the fleet's metrics.
//   - prune.go removes what is past its retention.
//
// A stamp, here as in the journal, is the time at which NATS stored a message, in
// Unix nanoseconds.
//
// Nothing here outlives a transaction (no named prepared statement, setting or
// session lock), so it works through PgBouncer in transaction mode.
package store

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"strings"
	"sync"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgproto3"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	exampleURL = "postgres://user:password@host:5432/taskwire"
	day        = 24 * time.Hour
)

// These time-outs make a server that hangs count as unavailable.
const (
	connectTimeout = 5 * time.Second
	// lookupTimeout is for a statement that touches about one row.
	lookupTimeout = 10 * time.Second
	// writeTimeout is for a transaction that writes a whole batch.
	writeTimeout = 30 * time.Second
	closeTimeout = 500 * time.Millisecond
)

// Store is one database. It is safe for concurrent use.
type Store struct {
	// writer is one connection reserved for ingestion, so that slow queries cannot starve it.
	writer *pgxpool.Pool
	// tail and backlog are reserved for followers. See [LogReader].
	tail    *pgxpool.Pool
	backlog *pgxpool.Pool
	// pool is for everything else: queries, repairs and pruning.
	pool *pgxpool.Pool
	log  zerolog.Logger
	// evidence holds what the repair list is made from. See assessments.go.
	evidence *cache.LRUExpireCache
	// migrated is closed by markMigrated, once the schema has been found up to date.
	migrated     chan struct{}
	markMigrated func()
}

// Open checks the URL. It does not connect: each method does so when it needs to.
func Open(databaseURL string, log zerolog.Logger) (*Store, error) {
	poolConfig, err := parseURL(databaseURL)
	if err != nil {
		return nil, err
	}

	s := &Store{log: log, evidence: cache.NewLRUExpireCache(maxKeptWindows), migrated: make(chan struct{})}
	s.markMigrated = sync.OnceFunc(func() { close(s.migrated) })
	var writerErr, tailErr, backlogErr, poolErr error
	s.writer, writerErr = newReservedPool(poolConfig, 1)
	s.tail, tailErr = newReservedPool(poolConfig, 1)
	s.backlog, backlogErr = newReservedPool(poolConfig, 2)
	s.pool, poolErr = pgxpool.NewWithConfig(context.Background(), poolConfig)
	if err := errors.Join(writerErr, tailErr, backlogErr, poolErr); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// newReservedPool returns a pool of a fixed size, whatever the URL says. It opens a connection only when needed.
func newReservedPool(shared *pgxpool.Config, size int32) (*pgxpool.Pool, error) {
	cfg := shared.Copy()
	cfg.MinConns = 0
	cfg.MinIdleConns = 0
	cfg.MaxConns = size
	return pgxpool.NewWithConfig(context.Background(), cfg)
}

// parseURL never quotes the URL or the parser's error, because either may show a password.
func parseURL(databaseURL string) (*pgxpool.Config, error) {
	if strings.TrimSpace(databaseURL) == "" {
		return nil, usage.Errorf("--database-url is missing: give one like %s", exampleURL)
	}
	cfg, err := pgxpool.ParseConfig(databaseURL)
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, usage.Errorf("--database-url names a file that cannot be read (%w): "+
			"correct its path or permissions", pathErr)
	}
	if err != nil || hasMisparsedPassword(cfg.ConnConfig) {
		return nil, usage.Errorf("--database-url is not a valid Postgres URL: write it like %s?sslmode=prefer, "+
			"and percent-encode any punctuation in the password", exampleURL)
	}

	conn := cfg.ConnConfig
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec // The default mode keeps prepared statements.
	conn.BuildFrontend = newFrontend
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "taskwire"
	}
	return cfg, nil
}

// newFrontend is pgx's own reader of a connection, with a limit on the size of a row.
func newFrontend(r io.Reader, w io.Writer) *pgproto3.Frontend {
	frontend := pgproto3.NewFrontend(r, w)
	frontend.SetMaxBodyLen(maxRowBytes)
	return frontend
}

// hasMisparsedPassword detects a password with unescaped punctuation, whose end the
// parser has taken for part of the host or the database's name. Connection errors
// would then show it.
func hasMisparsedPassword(conn *pgx.ConnConfig) bool {
	isUnixSocket := strings.HasPrefix(conn.Host, "/")
	return !isUnixSocket && strings.Contains(conn.Host+conn.Database, "@")
}

// Address is the server's address without credentials, for logs.
func (s *Store) Address() string {
	conn := s.writer.Config().ConnConfig
	_, address := pgconn.NetworkAddress(conn.Host, conn.Port)
	return address
}

// Close ends the connections. It waits only briefly, because a server that has
// stopped answering would hold up a shutdown for 15 seconds.
func (s *Store) Close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		for _, pool := range []*pgxpool.Pool{s.writer, s.tail, s.backlog, s.pool} {
			if pool != nil {
				pool.Close()
			}
		}
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}

// transact runs work in a transaction, which the SQL in begin opens. It commits if
// work returns nil.
func transact(ctx context.Context, pool *pgxpool.Pool, begin string, work func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, pool, pgx.TxOptions{BeginQuery: begin}, work)
}
