package notifier

import (
	"cmp"
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// catchUp is how long the decider has to reach the end of the stream for a ping to go out.
const catchUp = 5 * time.Second

// pingDeadMan tells an outside monitor that alerts are being decided. Its
// silence is the one alert that we cannot send ourselves.
func (t *term) pingDeadMan(ctx context.Context) error {
	if t.cfg.DeadManURL == "" {
		return nil
	}
	ping, _ := sink.NewPing(t.cfg.DeadManURL) // It has been checked.
	for failing := false; ctx.Err() == nil; _ = retry.Sleep(ctx, cmp.Or(t.cfg.DeadManEvery, DefaultDeadManEvery)) {
		if !t.keepsUp(ctx) {
			continue
		}
		err := ping(ctx)
		if err != nil && !failing && ctx.Err() == nil {
			t.cfg.Log.Warn().Err(err).Msg("could not call --dead-man-url")
		}
		failing = err != nil
	}
	return nil
}

// keepsUp reports whether the decider soon gets to where the stream ends now,
// and can store what it decides.
func (t *term) keepsUp(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, catchUp)
	defer cancel()
	end, err := t.stream.End(ctx)
	for err == nil && (t.read.Load().Seq < end || t.read.Load().Stream != t.Since.Stream) {
		err = retry.Sleep(ctx, 20*time.Millisecond)
	}
	return err == nil && t.Check() == nil
}
