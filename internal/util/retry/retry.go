// Package retry waits for servers that are not up yet, or are away for a moment. [Until] repeats a call with
// exponential backoff, and logs the outage when it begins and then once a minute.
package retry

import (
	"context"
	"errors"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	// firstPause is where every backoff starts.
	firstPause = 100 * time.Millisecond
	// longestUntilPause is short, so that a service notices soon that its server is back.
	longestUntilPause = 2 * time.Second
	// remindEvery is how often an outage that lasts is logged again.
	remindEvery = time.Minute
	// longestRestartPause is about the longest pause of a [Restarts].
	longestRestartPause = 5 * time.Second
)

// Backoff returns pauses that grow from 100 ms to longest. It never gives up.
func Backoff(longest time.Duration) backoff.BackOff {
	return backoff.NewExponentialBackOff(
		backoff.WithInitialInterval(firstPause),
		backoff.WithMaxInterval(longest),
		backoff.WithMaxElapsedTime(0),
	)
}

// Until calls try until it succeeds. It logs the first failure as the warning "waiting for <what>", the latest one
// as a warning once a minute, the others at debug level, and then the recovery.
//
// It stops early if try returns a usage error or one wrapped by [backoff.Permanent], and returns that error. It also
// stops when ctx ends, with an error for which errors.Is(err, ctx.Err()) holds. If an attempt had failed before ctx
// ended, that error is an [*InterruptedError].
func Until(ctx context.Context, log zerolog.Logger, what string, try func() error) error {
	pauses := Backoff(longestUntilPause)
	var lastFailure error
	var began, warnedAt time.Time
	for {
		err := try()
		if err == nil {
			if lastFailure != nil {
				log.Info().Msg("done waiting for " + what)
			}
			return nil
		}
		if usage.Is(err) {
			return err
		}
		if permanent, ok := errors.AsType[*backoff.PermanentError](err); ok {
			return permanent.Err
		}
		if ctx.Err() != nil {
			// This attempt was probably cut short by ctx, so the one before it says more about the server.
			return interrupted(ctx, what, lastFailure)
		}

		switch {
		case lastFailure == nil:
			log.Warn().Err(err).Msg("waiting for " + what)
			began = time.Now()
			warnedAt = began
		case time.Since(warnedAt) >= remindEvery:
			log.Warn().Err(err).Msgf("still waiting for %s after %s", what, time.Since(began).Round(time.Second))
			warnedAt = time.Now()
		default:
			log.Debug().Err(err).Msg("waiting for " + what)
		}
		lastFailure = err

		if Sleep(ctx, pauses.NextBackOff()) != nil {
			return interrupted(ctx, what, lastFailure)
		}
	}
}

// InterruptedError says that the context ended while [Until] was still retrying. It wraps both the context's error
// and the last failure.
type InterruptedError struct {
	// What is the thing that was waited for, such as "NATS at nats://127.0.0.1:4222".
	What string
	// LastFailure is the error of the last attempt that failed before the context ended.
	LastFailure error

	contextErr error
}

// Error is the context's message alone, because Until has already logged the failure. A caller that keeps no log
// builds its own message from What and LastFailure.
func (e *InterruptedError) Error() string { return e.contextErr.Error() }

func (e *InterruptedError) Unwrap() []error { return []error{e.contextErr, e.LastFailure} }

// interrupted returns Until's error for a context that has ended.
func interrupted(ctx context.Context, what string, lastFailure error) error {
	if lastFailure == nil {
		return ctx.Err()
	}
	return &InterruptedError{What: what, LastFailure: lastFailure, contextErr: ctx.Err()}
}

// Restarts paces a loop that starts some work again whenever it ends, so that work which keeps failing at once does
// not spin. The zero value is ready to use.
type Restarts struct {
	pauses    backoff.BackOff
	startedAt time.Time
}

// Wait is called before each start. It returns at once the first time, and after work that lasted. Otherwise it pauses,
// for longer each time. If ctx ends first, it returns ctx's error.
func (r *Restarts) Wait(ctx context.Context) error {
	var pause time.Duration
	if time.Since(r.startedAt) > longestRestartPause {
		r.pauses = Backoff(longestRestartPause)
	} else {
		pause = r.pauses.NextBackOff()
	}
	err := Sleep(ctx, pause)
	r.startedAt = time.Now()
	return err
}

// Sleep waits for d. If ctx ends first, it returns ctx's error.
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
