package notifier

import (
	"cmp"
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

const (
	// catchUpTimeout is how long the leader may take to reach the end of the stream before a ping is skipped.
	catchUpTimeout      = 5 * time.Second
	catchUpPollInterval = 20 * time.Millisecond
)

// pingDeadMansSwitch calls --dead-man-url regularly for as long as alerting works. The notifier cannot send an alert
// about its own failure, so an outside monitor does that when the calls stop.
func (t *term) pingDeadMansSwitch(ctx context.Context) error {
	if t.cfg.DeadManURL == "" {
		return nil
	}
	pinger, err := sink.NewPinger(t.cfg.DeadManURL)
	if err != nil {
		return err
	}
	interval := cmp.Or(t.cfg.DeadManEvery, DefaultDeadManEvery)

	lastPingFailed := false
	for ctx.Err() == nil {
		if t.isKeepingUp(ctx) {
			err := pinger.Ping(ctx)
			isNewFailure := err != nil && !lastPingFailed
			if isNewFailure && ctx.Err() == nil {
				t.cfg.Log.Warn().Err(err).Msg("could not call --dead-man-url")
			}
			lastPingFailed = err != nil
		}
		_ = retry.Sleep(ctx, interval) // Its error is ctx's, which ends the loop.
	}
	return nil
}

// isKeepingUp reports whether the leader soon reads up to where the stream ends now, and is able to store alerts.
func (t *term) isKeepingUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, catchUpTimeout)
	defer cancel()

	end, err := t.stream.End(ctx)
	if err != nil {
		return false
	}
	for !t.hasReadUpTo(end) {
		if err := retry.Sleep(ctx, catchUpPollInterval); err != nil {
			return false
		}
	}
	return t.writer.Check() == nil
}

// hasReadUpTo reports whether the core has been given the message at a sequence. A cursor left over from a stream
// that has since been created again does not count, however high its sequence is.
func (t *term) hasReadUpTo(seq uint64) bool {
	lastRead := t.lastRead.Load()
	return lastRead.Stream == t.writer.Since.Stream && lastRead.Seq >= seq
}
