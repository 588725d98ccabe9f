package postgres

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"syscall"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/retry"
)

// lockTimeout is how long we wait for the lock. If an earlier Taskwire was killed, its server
// may still be shutting down.
const lockTimeout = 30 * time.Second

// AwaitExit returns once no server is using dir, which need not exist.
func AwaitExit(ctx context.Context, dir string, log zerolog.Logger) error {
	if _, err := os.Stat(dir); errors.Is(err, os.ErrNotExist) {
		return nil
	}
	lock, err := lockDir(ctx, dir, log)
	if err != nil {
		return err
	}
	return lock.Close()
}

// lockDir takes an exclusive lock on dir, which is held until the returned file is closed.
//
// Every program that we start inherits that file. So even if this process is killed, the lock
// is free only once the last of the server's processes has gone.
func lockDir(ctx context.Context, dir string, log zerolog.Logger) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, unwritableDirError(err)
	}

	ctx, cancel := context.WithTimeout(ctx, lockTimeout)
	defer cancel()
	err = retry.Until(ctx, log, "an earlier Postgres to exit", func() error {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("%s is locked", dir)
		}
		if err != nil {
			return backoff.Permanent(err)
		}
		return nil
	})
	if err == nil {
		return file, nil
	}

	_ = file.Close()
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, fmt.Errorf("%s is in use by another process; stop it, or choose another data directory", dir)
	}
	return nil, fmt.Errorf("lock %s: %w", dir, err)
}
