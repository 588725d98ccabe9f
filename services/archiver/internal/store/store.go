// Package store is the archive in Postgres: its schema, writes and queries.
//
// Nothing here outlives a transaction (no prepared statement, setting or
// session lock), so it works through PgBouncer in transaction mode.
package store

import (
	"context"
	"errors"
	"io/fs"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	exampleURL     = "postgres://user:password@host:5432/taskwire"
	connectTimeout = 5 * time.Second
	closeTimeout   = 500 * time.Millisecond
)

// Store is one database. It is safe for concurrent use.
type Store struct {
	// The writer has a connection of its own so that slow queries cannot starve it.
	writer, readers *pgxpool.Pool
	log             zerolog.Logger
}

// Open checks the URL. It does not connect: every call does so as needed.
func Open(databaseURL string, log zerolog.Logger) (*Store, error) {
	cfg, err := parseURL(databaseURL)
	if err != nil {
		return nil, err
	}
	single := cfg.Copy()
	single.MinConns, single.MinIdleConns, single.MaxConns = 0, 0, 1
	s := &Store{log: log}
	if s.writer, err = pgxpool.NewWithConfig(context.Background(), single); err != nil {
		return nil, err
	}
	if s.readers, err = pgxpool.NewWithConfig(context.Background(), cfg); err != nil {
		s.writer.Close()
		return nil, err
	}
	return s, nil
}

// parseURL never quotes the URL or the parser's error: either may show a password.
func parseURL(databaseURL string) (*pgxpool.Config, error) {
	if strings.TrimSpace(databaseURL) == "" {
		return nil, usage.Errorf("--database-url is missing: give one like %s", exampleURL)
	}
	cfg, err := pgxpool.ParseConfig(databaseURL)
	if file, ok := errors.AsType[*fs.PathError](err); ok {
		return nil, usage.Errorf("--database-url names a file that cannot be read (%w): correct its path or permissions", file)
	}
	if err != nil || spilledPassword(cfg.ConnConfig) {
		return nil, usage.Errorf("--database-url is not a valid Postgres URL: write it like %s?sslmode=prefer, "+
			"and percent-encode any punctuation in the password", exampleURL)
	}
	conn := cfg.ConnConfig
	conn.DefaultQueryExecMode = pgx.QueryExecModeExec
	if conn.ConnectTimeout == 0 {
		conn.ConnectTimeout = connectTimeout
	}
	if conn.RuntimeParams["application_name"] == "" {
		conn.RuntimeParams["application_name"] = "taskwire"
	}
	return cfg, nil
}

// spilledPassword spots a password whose unescaped punctuation has put its end
// into the host or the database's name, which errors would then show.
func spilledPassword(conn *pgx.ConnConfig) bool {
	socket := strings.HasPrefix(conn.Host, "/")
	return !socket && strings.Contains(conn.Host+conn.Database, "@")
}

// Address is the server's address without credentials, for logs.
func (s *Store) Address() string {
	conn := s.writer.Config().ConnConfig
	_, address := pgconn.NetworkAddress(conn.Host, conn.Port)
	return address
}

// Close ends the connections. It waits only briefly, because a server that has
// stopped answering would hold up a shutdown for a quarter of a minute.
func (s *Store) Close() {
	closed := make(chan struct{})
	go func() {
		defer close(closed)
		s.writer.Close()
		s.readers.Close()
	}()
	select {
	case <-closed:
	case <-time.After(closeTimeout):
	}
}
