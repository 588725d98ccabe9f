package retry_test

import (
	"context"
	"errors"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
)

var errRefused = errors.New("connection refused")

func TestAnOutageIsLoggedOnceAndSoIsItsEnd(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		log := zerolog.New(&logged).Level(zerolog.InfoLevel)
		attempts := 0

		err := retry.Until(t.Context(), log, "NATS", func() error {
			attempts++
			if attempts < 5 {
				return errRefused
			}
			return nil
		})

		const want = `{"level":"warn","error":"connection refused","message":"waiting for NATS"}
{"level":"info","message":"done waiting for NATS"}
`
		if err != nil || logged.String() != want {
			t.Errorf("got error %v and this log:\n%s", err, &logged)
		}
	})
}

func TestALongOutageIsLoggedAgainEveryMinuteWithItsLatestError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var logged strings.Builder
		log := zerolog.New(&logged).Level(zerolog.WarnLevel)
		ctx, cancel := context.WithTimeout(t.Context(), 210*time.Second)
		defer cancel()
		failure := errRefused

		_ = retry.Until(ctx, log, "NATS", func() error {
			err := failure
			failure = errors.New("no space left")
			return err
		})

		reminders := strings.Count(logged.String(), `"error":"no space left","message":"still waiting for NATS after `)
		if lines := strings.Count(logged.String(), "\n"); reminders != 3 || lines != 4 {
			t.Errorf("want one warning and three reminders:\n%s", &logged)
		}
	})
}

func TestUsageErrorsAndPermanentErrorsAreNotRetried(t *testing.T) {
	for _, failure := range []error{usage.Errorf("%w", errRefused), backoff.Permanent(errRefused)} {
		attempts := 0
		err := retry.Until(t.Context(), zerolog.Nop(), "NATS", func() error {
			attempts++
			return failure
		})
		if attempts != 1 || !errors.Is(err, errRefused) {
			t.Errorf("%T: got %v after %d attempts", failure, err, attempts)
		}
	}
}

func TestTheLastFailureIsKeptWhenTheContextEnds(t *testing.T) {
	for _, tc := range []struct {
		name          string
		laterAttempts func(context.Context) error
	}{
		{
			name:          "during a pause",
			laterAttempts: func(context.Context) error { return errRefused },
		},
		{
			name:          "during an attempt",
			laterAttempts: func(ctx context.Context) error { return retry.Sleep(ctx, time.Hour) },
		},
	} {
		synctest.Test(t, func(t *testing.T) {
			ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
			defer cancel()
			attempts := 0

			err := retry.Until(ctx, zerolog.Nop(), "NATS", func() error {
				attempts++
				if attempts == 1 {
					return errRefused
				}
				return tc.laterAttempts(ctx)
			})

			interrupted, ok := errors.AsType[*retry.InterruptedError](err)
			if !ok || interrupted.What != "NATS" {
				t.Fatalf("%s: got %#v", tc.name, err)
			}
			if !errors.Is(err, context.DeadlineExceeded) || !errors.Is(err, errRefused) {
				t.Errorf("%s: the error wraps %v", tc.name, interrupted.Unwrap())
			}
			if err.Error() != context.DeadlineExceeded.Error() {
				t.Errorf("%s: the message is %q, want the context's own", tc.name, err)
			}
		})
	}
}
