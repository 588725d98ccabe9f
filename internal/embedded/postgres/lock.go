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

// lockPatience is how long a killed predecessor's server may take to shut down.
const lockPatience = 30 * time.Second

// lockDir takes dir's lock. Every program that we start inherits the returned
// file, so the lock is free only when the last of their processes is gone.
func lockDir(ctx context.Context, dir string, log zerolog.Logger) (*os.File, error) {
	file, err := os.OpenFile(filepath.Join(dir, "lock"), os.O_CREATE|os.O_RDWR, 0o600)
	if err != nil {
		return nil, fmt.Errorf("the private Postgres needs a directory it can write to: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	err = retry.Until(ctx, log, "an earlier Postgres to exit", func() error {
		err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX|syscall.LOCK_NB)
		if errors.Is(err, syscall.EWOULDBLOCK) {
			return fmt.Errorf("%s is locked", dir)
		}
		return backoff.Permanent(err)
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
