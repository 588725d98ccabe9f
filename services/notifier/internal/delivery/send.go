package delivery

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// LastRefusalKey is the key in a sink's state under which its last refusal is described, for `taskwire check`.
const LastRefusalKey = "refusal"

// The values of the label of [Worker.Results].
const (
	resultSent    = "sent"
	resultFailed  = "failed"
	resultRefused = "refused"
)

const (
	// maxBackoff is about the longest pause between tries, unless the service asks for a longer one.
	maxBackoff = 30 * time.Second
	// leaderCheckInterval is how often a worker with a message to send checks whether it leads again.
	leaderCheckInterval = 100 * time.Millisecond
	// staleReaderAfter is the length of pause after which the reader is replaced.
	staleReaderAfter = 2 * time.Second

	// These bound the description of a refusal in the log and in the sink's state.
	maxLoggedRefusalBytes = 400
	maxStoredRefusalBytes = 800
)

// initResultCounters exports each counter at zero. Otherwise Prometheus would not see its first increment as a rise.
func (w *Worker) initResultCounters() {
	for _, result := range []string{resultSent, resultFailed, resultRefused} {
		w.Results.WithLabelValues(result)
	}
}

// deliver adds the link, the thread and the log lines to a message, and sends it.
func (w *Worker) deliver(ctx, sendCtx context.Context, msg *sink.Message) error {
	if msg.Digest != nil { // A digest has none of the three.
		return w.sendWithRetries(ctx, sendCtx, msg)
	}

	alert := msg.Event.Data.Alert
	isOpen := alert.Resolution == ""
	msg.Link = w.taskLink(msg.Event)
	msg.Thread = w.Leader.SinkState(w.sinkName(), alert.ID)
	if isOpen && w.Target.Settings.ShowsLogs() {
		attachLog(msg, w.findLog(ctx, msg.Event))
	}

	if err := w.sendWithRetries(ctx, sendCtx, msg); err != nil {
		return err
	}
	if isOpen && msg.Thread != "" {
		w.stateChanges[alert.ID] = msg.Thread
	}
	return nil
}

// taskLink returns the URL of the page of an alert's task, or "" if there is none.
func (w *Worker) taskLink(event *events.Event) string {
	if w.WebURL == "" || event.Data.Task == nil {
		return ""
	}
	return strings.TrimRight(w.WebURL, "/") + "/tasks/" + url.PathEscape(event.Data.Task.ID)
}

// sendWithRetries tries until the sink accepts the message or refuses it for good, and returns nil either way. It
// returns an error only if ctx ends first.
func (w *Worker) sendWithRetries(ctx, sendCtx context.Context, msg *sink.Message) error {
	w.progress.SetObstacle(errSending)
	defer w.progress.Advance()

	backoff := retry.Backoff(maxBackoff)
	hasFailed := false
	var pause time.Duration
	for {
		if err := w.waitUntilAllowed(ctx, pause); err != nil {
			return err
		}
		err := w.Target.Send(sendCtx, msg)

		throttled, isThrottled := errors.AsType[*sink.Throttled](err)
		if isThrottled && throttled.HeldBack {
			pause = throttled.Wait
			continue
		}
		w.RateLimiter.recordCall(time.Now())

		if err == nil {
			w.Results.WithLabelValues(resultSent).Inc()
			if hasFailed {
				w.Log.Info().Msg("the sink takes alerts again")
			}
			return nil
		}
		if partial, isPartial := errors.AsType[*sink.Partial](err); isPartial {
			w.recordPartial(msg, partial)
			return nil
		}
		if refusal, isRefusal := errors.AsType[*sink.Refusal](err); isRefusal {
			w.recordRefusal(msg, refusal)
			return nil
		}

		// Only the first failure is logged here, and not even that if a shutdown may have caused it. The watchdog logs
		// the latest one for as long as the sink is down.
		w.progress.SetObstacle(err)
		if !hasFailed && ctx.Err() == nil {
			w.Log.Warn().Err(err).Msg("waiting for the sink; its alerts are kept")
		}
		w.Results.WithLabelValues(resultFailed).Inc()
		hasFailed = true
		w.readerStale = true

		pause = backoff.NextBackOff()
		if isThrottled {
			pause = max(pause, throttled.Wait)
		}
	}
}

// waitUntilAllowed waits for at least a given pause, until the rate limits allow a call, and until this replica is
// sure that it still leads. It returns an error if ctx ends first.
func (w *Worker) waitUntilAllowed(ctx context.Context, pause time.Duration) error {
	for {
		pause = max(pause, w.RateLimiter.delay(w.Target.Limits, time.Now()))
		if pause > staleReaderAfter {
			w.readerStale = true
		}
		if pause > 0 {
			_ = retry.Sleep(ctx, pause) // Its error is ctx's, which is checked next.
		}
		if err := ctx.Err(); err != nil {
			return err
		}

		// This must be the last step before the call. Another replica may have taken over during the pause, and may
		// be sending the same message.
		if w.Leader.Check() == nil {
			return nil
		}
		pause = leaderCheckInterval
	}
}

// recordRefusal counts, logs and stores the fact that a message will never be delivered.
func (w *Worker) recordRefusal(msg *sink.Message, refusal *sink.Refusal) {
	what := "a digest"
	if msg.Event != nil {
		what = "alert " + msg.Event.Data.Alert.ID + " (" + msg.Event.Subject + ")"
	}

	w.Results.WithLabelValues(resultRefused).Inc()
	w.Log.Error().Err(refusal).
		Msgf("the sink refused %s; check its address and credentials", text.Line(what, maxLoggedRefusalBytes))

	description := fmt.Sprintf("at %s it refused %s: %s", time.Now().UTC().Format(time.RFC3339), what, refusal)
	w.stateChanges[LastRefusalKey] = text.Line(description, maxStoredRefusalBytes)
}
