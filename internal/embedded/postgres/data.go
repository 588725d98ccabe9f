package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// noVersion stands in for a major version where there is no data, or no server.
const noVersion = 0

// dataVersion returns the major version of Postgres that created dataDir, or noVersion if the
// directory does not exist yet.
func dataVersion(dataDir string) (int, error) {
	if _, err := os.Stat(dataDir); errors.Is(err, os.ErrNotExist) {
		return noVersion, nil
	}

	major, err := readVersionFile(dataDir)
	if errors.Is(err, os.ErrPermission) {
		return noVersion, fmt.Errorf("%w; run as the user who created it, or choose another data directory", err)
	}
	if err != nil {
		return noVersion, fmt.Errorf("%s is not a Postgres data directory (%w); move it away to start afresh",
			dataDir, err)
	}
	return major, nil
}

func readVersionFile(dataDir string) (int, error) {
	text, err := os.ReadFile(filepath.Join(dataDir, "PG_VERSION"))
	if err != nil {
		return noVersion, err
	}
	return strconv.Atoi(strings.TrimSpace(string(text)))
}

// createDataDir runs initdb in another directory and renames that to dataDir. So however
// initdb is interrupted, dataDir either is complete or does not exist.
func createDataDir(ctx context.Context, programs *runner, dataDir string) error {
	newDir := dataDir + ".new"
	if err := makeEmptyDir(newDir); err != nil {
		return err
	}
	if err := programs.chown(newDir); err != nil {
		return err
	}

	err := programs.run(ctx, filepath.Join(programs.binDir, "initdb"),
		"-D", newDir,
		"--username", superuser,
		"--encoding", "UTF8",
		// The C locale exists everywhere, and an upgrade of libc cannot change its sort order.
		"--locale", "C",
		"--auth-local", "trust",
		"--auth-host", "reject",
	)
	if err != nil {
		return fmt.Errorf("create the database in %s: %w", dataDir, err)
	}
	return os.Rename(newDir, dataDir)
}

// removeStalePIDFile removes the postmaster.pid of a server that crashed. The caller holds the
// directory's lock, which proves that the server is gone. Postgres itself would only check
// whether the process id exists, and a zombie or a reused id would keep it from starting.
func removeStalePIDFile(dataDir string) error {
	err := os.Remove(filepath.Join(dataDir, "postmaster.pid"))
	if errors.Is(err, os.ErrNotExist) {
		return nil
	}
	return err
}

// makeEmptyDir creates dir, and removes whatever was there before.
func makeEmptyDir(dir string) error {
	if err := os.RemoveAll(dir); err != nil {
		return err
	}
	return os.Mkdir(dir, ownerOnly)
}
