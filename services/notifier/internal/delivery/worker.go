// Package delivery reads alert events from the stream and gets them to a sink, in order.
//
// The leading notifier runs one [Worker] for each sink. Each worker has its own cursor on the stream, so a sink that
// is down delays no other, and its backlog waits on the stream and not in memory. The cursor moves only after the
// send, so a crash in between repeats a message but never loses one.
//
// Read worker.go first: it has the loop and moves the cursor. send.go retries one message, ratelimit.go spaces the
// calls out, digest.go turns a burst of alerts into one message, and logs.go finds the log lines to show.
// deferred.go retries a mail for the recipients that its server put off.
// progress.go tells a worker that is stuck from one that waits for its sink.
package delivery

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/progress"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// pollInterval is how long a worker waits for a message before it checks whether a digest or a refresh is due.
const pollInterval = 250 * time.Millisecond

// The subjects that a worker reads. It needs only the alerts, but the notifier's markers arrive every two seconds and
// keep the cursor moving. Without them, retention would pass the cursor in a week with no alerts, and that would look
// like a gap.
var (
	alertFilter  = events.Filter{Kind: events.KindAlert}.Subject()
	markerFilter = journal.Role{Name: journal.NotifierRole}.MarkerFilter()
)

// Leader is what a worker needs from the notifier that runs it.
//
// A sink's state is a set of small values that must survive a restart, such as the id of each alert's Slack thread.
// Their keys are alert ids, and [LastRefusalKey].
type Leader interface {
	// Check returns an error if another replica may have become the leader.
	Check() error
	// Advance queues a sink's new cursor to be stored, together with changes to the sink's state. An empty value
	// removes its key. Advance must not keep the map.
	Advance(sinkName string, to journal.Cursor, stateChanges map[string]string)
	// Sync waits until everything that Advance has queued is stored.
	Sync(ctx context.Context) error
	// SinkState returns one value of a sink's state, or "" if there is none.
	SinkState(sinkName, key string) string
	// OpenAlerts returns the open alerts that are addressed to a sink.
	OpenAlerts(sinkName string) []*events.Event
	// ReportSinkGap reports that retention removed messages before the sink's worker had read them.
	ReportSinkGap(ctx context.Context, sinkName string, from, to time.Time) error
}

// Worker delivers alerts to one sink. Set its exported fields, and then call Run once.
type Worker struct {
	Target *sink.Target
	Leader Leader
	Stream Stream
	// WebURL, if set, is the address of the web page. Messages link to their task there.
	WebURL string
	Log    zerolog.Logger
	// Results counts the calls to the sink. Its one label is the result: sent, failed or refused.
	Results *prometheus.CounterVec
	// RateLimiter is handed on to the sink's next worker, so that reloading the rules does not reset the limits.
	RateLimiter *RateLimiter

	reader Reader
	// readerStale is set when the worker has not read for a while, as when the sink was down. See reopenStaleReader.
	readerStale bool
	// lastRead is the last message read. The stored cursor is behind it while a send or a digest is unfinished.
	lastRead journal.Cursor
	// stateChanges are the changes to the sink's state that will be stored with the next cursor.
	stateChanges map[string]string
	pending      pendingDigest
	nextRefresh  time.Time
	// deferred are the mails that some recipients are still to get, in the order in which they will be tried.
	deferred        []deferredMail
	nextDeferredTry time.Time

	// doneUpToNanos is when the last message that the worker has finished with was stored.
	doneUpToNanos atomic.Int64
	// progress counts the messages that have been read or sent. While one is being sent, it says why that is not over.
	progress progress.Counter
}

// Run delivers the alerts that follow a cursor, until ctx ends or there is an error that waiting cannot fix.
//
// Calls to the sink use sendCtx, which should outlast ctx. A call that is in progress when ctx ends can then finish
// and move the cursor, so that the next worker does not repeat it.
func (w *Worker) Run(ctx, sendCtx context.Context, after journal.Cursor) error {
	w.lastRead = after
	w.stateChanges = map[string]string{}
	w.doneUpToNanos.Store(after.Stamp)
	w.initResultCounters()
	defer w.giveUpAllDeferred()

	w.openReader()
	defer func() { w.reader.Close() }() // The reader may have been replaced by then.

	for {
		stored, err := w.poll(ctx)
		if err != nil {
			return err
		}
		if stored != nil {
			w.progress.Advance()
			if err := w.handle(ctx, sendCtx, stored); err != nil {
				return err
			}
		}

		hasBacklog := stored != nil && stored.Pending > 0
		if w.pending.isDue(hasBacklog) {
			if err := w.sendDigest(ctx, sendCtx); err != nil {
				return err
			}
		}
		w.refreshIfDue(ctx)
		w.retryDeferredIfDue(sendCtx)
	}
}

// Lag is the age of the last message that the worker has finished with. It may be called from any goroutine.
func (w *Worker) Lag() time.Duration {
	storedAtNanos := w.doneUpToNanos.Load()
	if storedAtNanos == 0 {
		return 0
	}
	return max(time.Since(time.Unix(0, storedAtNanos)), 0)
}

func (w *Worker) sinkName() string { return w.Target.Settings.Name }

func (w *Worker) openReader() {
	w.reader = w.Stream.Read(w.lastRead, alertFilter, markerFilter)
	w.readerStale = false
}

// reopenStaleReader replaces a reader that has stood still. Retention may have removed messages in the meantime, and
// a filtered reader notices that only when it is opened.
func (w *Worker) reopenStaleReader() {
	if w.readerStale {
		w.reader.Close()
		w.openReader()
	}
}

// poll returns the next message, or nil if none arrives within pollInterval.
func (w *Worker) poll(ctx context.Context) (*journal.Message, error) {
	w.reopenStaleReader()

	pollCtx, cancel := context.WithTimeout(ctx, pollInterval)
	defer cancel()
	batch, err := w.reader.Next(pollCtx, 1)
	if errors.Is(err, context.DeadlineExceeded) {
		return nil, ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	return &batch[0], ctx.Err()
}

// handle deals with one message from the stream: it sends the alert, adds it to the digest, or skips it.
func (w *Worker) handle(ctx, sendCtx context.Context, stored *journal.Message) error {
	// The other discontinuities affect the whole stream, and the notifier reports those once for all readers.
	if stored.Discontinuity == journal.Expired {
		from := time.Unix(0, w.lastRead.Stamp)
		if err := w.Leader.ReportSinkGap(ctx, w.sinkName(), from, stored.Stored()); err != nil {
			return err
		}
	}
	w.lastRead = stored.Cursor

	event := decodeAlert(stored)
	if event == nil {
		w.advanceCursor()
		return nil
	}

	msg := w.messageFor(event, stored.Data)
	sent := false
	switch {
	case msg == nil: // The event is for other sinks.
	case w.needsDigest():
		w.addToDigest(msg.Event)
	default:
		if err := w.deliver(ctx, sendCtx, msg); err != nil {
			return err
		}
		sent = true
	}

	if event.Type == events.AlertResolved {
		w.stateChanges[event.Data.Alert.ID] = "" // Its thread is no longer needed.
	}
	w.advanceCursor()
	if sent {
		// Store the cursor before the next send, so that a crash repeats at most one message.
		return w.Leader.Sync(ctx)
	}
	return nil
}

// decodeAlert returns the alert event in a message, or nil if it is a marker or anything else. An alert that the
// notifier did not write, such as an old one that was published again, does not count.
func decodeAlert(stored *journal.Message) *events.Event {
	if stored.Private() || stored.Role() != journal.NotifierRole {
		return nil
	}
	event, err := events.Decode(stored.Data)
	if err != nil || event.Type.Kind() != events.KindAlert {
		return nil
	}
	return &event
}

// messageFor returns what the sink is to be told of an alert event, or nil if the event is not addressed to it.
func (w *Worker) messageFor(event *events.Event, storedBody []byte) *sink.Message {
	seesWholeEvent := w.Target.Unrouted || slices.Contains(event.Data.Alert.Sinks, w.sinkName())
	if seesWholeEvent {
		return &sink.Message{ID: event.ID, Event: event, Body: storedBody}
	}

	// An alert about a node lists the tasks of many teams. A team's sink sees only its own.
	view := alerting.View(event, w.sinkName())
	if view == nil {
		return nil
	}
	return &sink.Message{ID: event.ID, Event: view}
}

// advanceCursor moves the cursor to the last message read. It does nothing while alerts wait in a digest: the digest
// is only in memory, so after a crash they must be read again.
func (w *Worker) advanceCursor() {
	if w.pending.digest.Len() > 0 {
		return
	}
	w.Leader.Advance(w.sinkName(), w.lastRead, w.stateChanges)
	w.doneUpToNanos.Store(w.lastRead.Stamp)
	clear(w.stateChanges)
}

// refreshIfDue sends the open alerts again to a [sink.Refresher]. It does not retry, because the next refresh comes
// before the service ends them.
func (w *Worker) refreshIfDue(ctx context.Context) {
	refresher, needsRefresh := w.Target.Sink.(sink.Refresher)
	if !needsRefresh || time.Now().Before(w.nextRefresh) {
		return
	}
	if w.Leader.Check() != nil {
		return
	}

	var open []*sink.Message
	for _, event := range w.Leader.OpenAlerts(w.sinkName()) {
		open = append(open, &sink.Message{Event: event, Link: w.taskLink(event)})
	}
	err := refresher.Refresh(ctx, open)
	if err != nil && ctx.Err() == nil {
		w.Results.WithLabelValues(resultFailed).Inc()
		w.Log.Warn().Err(err).Msg("could not send the open alerts again")
	}
	w.nextRefresh = time.Now().Add(w.Target.Settings.Resend)
}
