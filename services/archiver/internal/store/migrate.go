package store

import (
	"context"
	"database/sql"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/jackc/pgx/v5/stdlib"
	"github.com/pressly/goose/v3"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
)

//go:embed migrations/*.sql
var migrations embed.FS

const (
	versionTable = "taskwire.schema_versions"
	// migrationLock is "taskwire" in ASCII.
	migrationLock int64 = 0x7461736b77697265
	lockPoll            = 100 * time.Millisecond
)

// Migrate brings the schema up to date. Archivers that start together take turns.
func (s *Store) Migrate(ctx context.Context) error {
	db := stdlib.OpenDB(*s.writer.Config().ConnConfig)
	defer func() { _ = db.Close() }()
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectPostgres, db, files,
		goose.WithTableName(versionTable), goose.WithDisableGlobalRegistry(true),
		goose.WithLogger(gooseLog{s.log}), goose.WithVerbose(true))
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	latest := sources[len(sources)-1].Version
	if current, err := upToDate(ctx, db, latest); current || err != nil {
		return err
	}

	lock, err := lockMigrations(ctx, db)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()
	if current, err := upToDate(ctx, db, latest); current || err != nil {
		return err
	}
	if err := createSchema(ctx, db); err != nil {
		return fmt.Errorf("create schema taskwire: %w", err)
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("migrate schema taskwire: %w", err)
	}
	s.log.Info().Int64("version", latest).Msg("migrated the database")
	return nil
}

// upToDate compares the schema with the latest that this program knows.
func upToDate(ctx context.Context, db *sql.DB, latest int64) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookTimeout)
	defer cancel()
	var exists bool
	if err := db.QueryRowContext(ctx, `SELECT to_regclass($1) IS NOT NULL`, versionTable).Scan(&exists); err != nil || !exists {
		return false, err
	}
	var version sql.NullInt64
	switch err := db.QueryRowContext(ctx, `SELECT max(version_id) FROM `+versionTable).Scan(&version); {
	case err != nil:
		return false, err
	case !version.Valid:
		return false, usage.Errorf("--database-url: table %s has been emptied, so the schema's version is unknown: "+
			"restore it, or run DROP SCHEMA taskwire CASCADE to refill the archive from the stream", versionTable)
	case version.Int64 > latest:
		return false, usage.Errorf("--database-url: a newer Taskwire has migrated this database to schema version %d, "+
			"and this one knows only %d: upgrade Taskwire, or name another database", version.Int64, latest)
	}
	return version.Int64 == latest, nil
}

// lockMigrations holds a lock until the returned transaction ends; goose's own
// lock needs a session. It polls, because waiters that each held a connection
// could leave a pooler none for the migration.
func lockMigrations(ctx context.Context, db *sql.DB) (*sql.Tx, error) {
	for {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return nil, err
		}
		var won bool
		if err = tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($1)`, migrationLock).Scan(&won); won {
			return tx, nil
		}
		if err := errors.Join(err, tx.Rollback()); err != nil {
			return nil, err
		}
		if err := retry.Sleep(ctx, lockPoll); err != nil {
			return nil, err
		}
	}
}

// createSchema looks first: IF NOT EXISTS would demand the right to create
// schemas even of a role that has been given this one.
func createSchema(ctx context.Context, db *sql.DB) error {
	var exists bool
	if err := db.QueryRowContext(ctx, `SELECT to_regnamespace('taskwire') IS NOT NULL`).Scan(&exists); err != nil || exists {
		return err
	}
	_, err := db.ExecContext(ctx, `CREATE SCHEMA taskwire`)
	return err
}

// gooseLog logs at debug level, because goose prints every statement.
type gooseLog struct{ log zerolog.Logger }

func (g gooseLog) Printf(format string, args ...any) { g.log.Debug().Msgf(format, args...) }
func (g gooseLog) Fatalf(format string, args ...any) { g.log.Error().Msgf(format, args...) }
