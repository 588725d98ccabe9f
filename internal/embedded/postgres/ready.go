package postgres

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

const (
	readyPollInterval = 25 * time.Millisecond
	// codeCannotConnectNow is the SQLSTATE with which a server answers while it starts.
	codeCannotConnectNow = "57P03"
)

// waitReady waits until the server accepts clients, and then creates our database if it is
// missing. It has no deadline of its own, since recovery after a crash can take long.
func (s *Server) waitReady(ctx context.Context, output *outputLog) error {
	polling := backoff.WithContext(backoff.NewConstantBackOff(readyPollInterval), ctx)
	conn, err := backoff.RetryWithData(func() (*pgx.Conn, error) { return s.tryConnect(ctx, output) }, polling)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close(ctx) }()

	if err := createDatabaseIfMissing(ctx, conn); err != nil {
		return fmt.Errorf("create the database %s: %w", databaseName, err)
	}
	return nil
}

// tryConnect connects to the database "postgres", which always exists. It marks an error as
// permanent unless the server may still be starting.
func (s *Server) tryConnect(ctx context.Context, output *outputLog) (*pgx.Conn, error) {
	select {
	case <-s.process.Done():
		err := fmt.Errorf("the private Postgres did not start (%w): %s", s.process.Wait(), output.tail())
		return nil, backoff.Permanent(err)
	default:
	}

	// Our URL is sound, but ParseConfig also reads variables such as PGSSLMODE.
	cfg, err := pgx.ParseConfig(s.socket.url("postgres"))
	if err != nil {
		return nil, backoff.Permanent(fmt.Errorf("check the PG* environment variables: %w", err))
	}
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if isRefusal(err) {
		return nil, backoff.Permanent(fmt.Errorf("the private Postgres refused to connect: %w", err))
	}
	return conn, err
}

// isRefusal reports whether err comes from a server that has started and rejects us.
func isRefusal(err error) bool {
	serverErr, fromServer := errors.AsType[*pgconn.PgError](err)
	return fromServer && serverErr.Code != codeCannotConnectNow
}

func createDatabaseIfMissing(ctx context.Context, conn *pgx.Conn) error {
	const query = "SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)"
	var exists bool
	if err := conn.QueryRow(ctx, query, databaseName).Scan(&exists); err != nil {
		return err
	}
	if exists {
		return nil
	}
	_, err := conn.Exec(ctx, "CREATE DATABASE "+databaseName)
	return err
}
