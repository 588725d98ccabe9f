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

// migrations are applied by goose, in the order of their numbers. Never edit one
// that has been released: add another.
//
//go:embed migrations/*.sql
var migrations embed.FS

const (
	versionTable = "taskwire.schema_versions"
	// migrationLockKey identifies the advisory lock. It is "taskwire" in ASCII.
	migrationLockKey int64 = 0x7461736b77697265
	lockPollInterval       = 100 * time.Millisecond
)

// Migrate brings the schema up to date. Archivers that start together take turns.
func (s *Store) Migrate(ctx context.Context) error {
	if err := s.migrateSchema(ctx); err != nil {
		return err
	}
	s.markMigrated()
	return s.backfillEvidence(ctx)
}

// AwaitMigrated returns once Migrate has brought the schema up to date, or ctx has ended. Work in the background
// calls it first, because a query and a migration that lock the same tables can deadlock.
func (s *Store) AwaitMigrated(ctx context.Context) {
	select {
	case <-s.migrated:
	case <-ctx.Done():
	}
}

func (s *Store) migrateSchema(ctx context.Context) error {
	db := stdlib.OpenDB(*s.writer.Config().ConnConfig)
	defer func() { _ = db.Close() }()
	provider, err := newGooseProvider(db, s.log)
	if err != nil {
		return err
	}
	sources := provider.ListSources()
	latest := sources[len(sources)-1].Version

	upToDate, err := isUpToDate(ctx, db, latest)
	if err != nil || upToDate {
		return err
	}

	lock, err := lockMigrations(ctx, db)
	if err != nil {
		return err
	}
	defer func() { _ = lock.Rollback() }()

	// Another archiver may have migrated while this one waited for the lock.
	upToDate, err = isUpToDate(ctx, db, latest)
	if err != nil || upToDate {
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

func newGooseProvider(db *sql.DB, log zerolog.Logger) (*goose.Provider, error) {
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return nil, err
	}
	return goose.NewProvider(goose.DialectPostgres, db, files,
		goose.WithTableName(versionTable),
		goose.WithDisableGlobalRegistry(true),
		goose.WithLogger(gooseLogger{log: log}),
		goose.WithVerbose(true),
	)
}

// isUpToDate reports whether the schema is at the latest version that this program
// knows. It returns a usage error if the version is unknown or later.
func isUpToDate(ctx context.Context, db *sql.DB, latest int64) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	var tableExists bool
	err := db.QueryRowContext(ctx, `SELECT to_regclass($1) IS NOT NULL`, versionTable).Scan(&tableExists)
	if err != nil || !tableExists {
		return false, err
	}

	var version sql.NullInt64
	if err := db.QueryRowContext(ctx, `SELECT max(version_id) FROM `+versionTable).Scan(&version); err != nil {
		return false, err
	}
	if !version.Valid {
		return false, usage.Errorf("--database-url: table %s has been emptied, so the schema's version is unknown: "+
			"restore it, or run DROP SCHEMA taskwire CASCADE to refill the archive from the stream", versionTable)
	}
	if version.Int64 > latest {
		return false, usage.Errorf("--database-url: a newer Taskwire has migrated this database to schema version %d, "+
			"and this one knows only %d: upgrade Taskwire, or name another database", version.Int64, latest)
	}
	return version.Int64 == latest, nil
}

// lockMigrations takes a lock that is held until the returned transaction ends.
// goose has a lock of its own, but that needs a session, which PgBouncer does not give.
//
// It polls instead of blocking. Waiters that each held a connection could leave
// PgBouncer with none for the migration itself.
func lockMigrations(ctx context.Context, db *sql.DB) (*sql.Tx, error) {
	for {
		tx, err := db.BeginTx(ctx, nil)
		if err != nil {
			return nil, err
		}
		var locked bool
		err = tx.QueryRowContext(ctx, `SELECT pg_try_advisory_xact_lock($1)`, migrationLockKey).Scan(&locked)
		if locked {
			return tx, nil
		}
		if err := errors.Join(err, tx.Rollback()); err != nil {
			return nil, err
		}
		if err := retry.Sleep(ctx, lockPollInterval); err != nil {
			return nil, err
		}
	}
}

// createSchema looks before it creates. CREATE SCHEMA IF NOT EXISTS would demand
// the right to create schemas even from a role that has been given this one.
func createSchema(ctx context.Context, db *sql.DB) error {
	var exists bool
	err := db.QueryRowContext(ctx, `SELECT to_regnamespace('taskwire') IS NOT NULL`).Scan(&exists)
	if err != nil || exists {
		return err
	}
	_, err = db.ExecContext(ctx, `CREATE SCHEMA taskwire`)
	return err
}

// gooseLogger logs at debug level, because goose prints every statement.
type gooseLogger struct{ log zerolog.Logger }

func (g gooseLogger) Printf(format string, args ...any) { g.log.Debug().Msgf(format, args...) }
func (g gooseLogger) Fatalf(format string, args ...any) { g.log.Error().Msgf(format, args...) }
