// Package retry waits for servers: with backoff, and saying so once.
package retry

import (
	"context"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/usage"
)

// Backoff grows from 100 ms to longest and never gives up.
func Backoff(longest time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(100*time.Millisecond),
		backoff.WithMaxInterval(longest),
		backoff.WithMaxElapsedTime(0),
	)
}

// Until calls try until it succeeds, ctx ends, or it returns a usage error or
// one wrapped by backoff.Permanent. It logs the first failure as "waiting for
// <what>", and the recovery.
func Until(ctx context.Context, log zerolog.Logger, what string, try func() error) error {
	waited := false
	err := backoff.RetryNotify(func() error {
		err := try()
		if usage.Is(err) {
			return backoff.Permanent(err)
		}
		return err
	}, backoff.WithContext(Backoff(2*time.Second), ctx), func(err error, _ time.Duration) {
		level := zerolog.DebugLevel
		if !waited {
			waited, level = true, zerolog.WarnLevel
		}
		log.WithLevel(level).Err(err).Msg("waiting for " + what)
	})
	if err == nil && waited {
		log.Info().Msg("done waiting for " + what)
	}
	return err
}

// Sleep waits for d, or returns ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-timer.C:
		return nil
	}
}
