package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// dataVersion returns the major version that wrote data, or 0 if there is none yet.
func dataVersion(data string) (int, error) {
	if _, err := os.Stat(data); errors.Is(err, os.ErrNotExist) {
		return 0, nil
	}
	text, err := os.ReadFile(filepath.Join(data, "PG_VERSION"))
	if errors.Is(err, os.ErrPermission) {
		return 0, fmt.Errorf("%w; run as the user who created it, or choose another data directory", err)
	}
	major := 0
	if err == nil {
		major, err = strconv.Atoi(strings.TrimSpace(string(text)))
	}
	if err != nil {
		return 0, fmt.Errorf("%s is not a Postgres data directory (%w); move it away to start afresh", data, err)
	}
	return major, nil
}

// initData runs initdb beside data and renames the result, so that data either
// is complete or does not exist, however initdb is interrupted.
func initData(ctx context.Context, r *runner, data string) error {
	draft := data + ".new"
	if err := emptyDir(draft); err != nil {
		return err
	}
	if err := r.own(draft); err != nil {
		return err
	}
	// The C locale exists everywhere, and its order survives a libc upgrade.
	err := r.run(ctx, filepath.Join(r.bin, "initdb"), "-D", draft, "--username", role,
		"--encoding", "UTF8", "--locale", "C", "--auth-local", "trust", "--auth-host", "reject")
	if err != nil {
		return fmt.Errorf("create the database in %s: %w", data, err)
	}
	return os.Rename(draft, data)
}

func ensureDatabase(ctx context.Context, conn *pgx.Conn) error {
	var exists bool
	err := conn.QueryRow(ctx, "SELECT EXISTS (SELECT FROM pg_database WHERE datname = $1)", database).Scan(&exists)
	if err == nil && !exists {
		_, err = conn.Exec(ctx, "CREATE DATABASE "+database)
	}
	if err != nil {
		return fmt.Errorf("create the database %s: %w", database, err)
	}
	return nil
}

// refused tells a server that will not have us from one that is still starting.
func refused(err error) bool {
	const cannotConnectNow = "57P03"
	var answer *pgconn.PgError
	return errors.As(err, &answer) && answer.Code != cannotConnectNow
}

func emptyDir(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Mkdir(dir, 0o700)
}
