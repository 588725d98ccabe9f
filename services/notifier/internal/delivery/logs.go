package delivery

import (
	"context"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

const (
	// logArrivalWait is how long after an alert its log lines may still be published. The watcher fetches them only
	// once it has seen the container fail, so they often follow the alert.
	logArrivalWait = 2 * time.Second
	// logSearchTimeout is how long a slow NATS may take to deliver the log events that it already has.
	logSearchTimeout = 10 * time.Second
	// logLookBack is how many messages before the alert the search starts.
	logLookBack  = 50_000
	logBatchSize = 256
)

// findLog searches the stream for the last log lines of the container that an alert blames. It returns nil if
// they do not turn up in time, because a message without them is better than a late one.
//
// The lines are never copied into the alert event itself, since a user may be allowed to read alerts but not logs.
func (w *Worker) findLog(ctx context.Context, alert *events.Event) *events.Log {
	data := &alert.Data
	blamesContainer := data.Task != nil && data.Cause != nil && data.Cause.Container != ""
	if !blamesContainer {
		return nil
	}

	// There are two deadlines: searchCtx for reading what is already stored, and the shorter arrivalCtx for waiting
	// for more. An alert that is delivered late does not wait at all.
	searchCtx, cancelSearch := context.WithTimeout(ctx, logSearchTimeout)
	defer cancelSearch()
	arrivalWait := min(time.Until(alert.Time.Add(logArrivalWait)), logArrivalWait)
	arrivalCtx, cancelArrival := context.WithTimeout(searchCtx, arrivalWait)
	defer cancelArrival()

	filter := events.Filter{Cluster: data.Cluster, Namespace: data.Namespace, Kind: events.KindLog}.Subject()
	lastStored, err := w.Stream.Last(searchCtx, filter)
	if err != nil {
		return nil
	}
	start := w.logSearchStart()
	caughtUp := start.Seq >= lastStored.Seq
	if caughtUp && arrivalCtx.Err() != nil {
		return nil
	}

	reader := w.Stream.Read(start, filter)
	defer reader.Close()
	var found *events.Log
	foundExactExit := false
	for {
		readCtx := searchCtx
		if caughtUp {
			readCtx = arrivalCtx
		}
		batch, err := reader.Next(readCtx, logBatchSize)
		if err != nil {
			return found
		}

		// A container that is run again has several log events, each with the time of its exit. The one with the
		// cause's own time wins, and else the latest.
		for _, stored := range batch {
			event, err := events.Decode(stored.Data)
			if err == nil && !foundExactExit && isLogOfCause(&event, alert) {
				found = event.Data.Log
				foundExactExit = event.Time.Equal(data.Cause.At)
			}
		}

		caughtUp = batch[len(batch)-1].Cursor.Seq >= lastStored.Seq
		doneWaiting := found != nil || arrivalCtx.Err() != nil
		if caughtUp && doneWaiting {
			return found
		}
	}
}

// attachLog adds a log's lines to a message. log may be nil.
//
// A log can come too late for its alert, whose fault is then only a guess from the exit code. The message takes the
// fault of the log's error instead, so that it does not blame the user above the lines of a broken GPU.
func attachLog(msg *sink.Message, log *events.Log) {
	if log == nil {
		return
	}
	msg.Log = linesUpToError(log)

	cause := *msg.Event.Data.Cause
	isGuess := cause.Code == events.CauseExitCode && cause.Fault == events.FaultUser && cause.Signature == ""
	if isGuess && log.Signature != nil {
		cause.Fault = log.Signature.Fault
		msg.Event = new(*msg.Event) // Other sinks' messages share the event.
		msg.Event.Data.Cause = &cause
	}
}

// linesUpToError leaves out what follows the error and its message. A message has room for only a few last lines,
// and a launcher's summary would take all of it.
func linesUpToError(log *events.Log) []string {
	const messageLines = 2
	if log.Signature == nil {
		return log.Lines
	}
	index := slices.Index(log.Lines, log.Signature.Line)
	if index < 0 {
		return log.Lines
	}
	return log.Lines[:min(index+1+messageLines, len(log.Lines))]
}

// logSearchStart returns the cursor logLookBack messages before the last one read, or at the start of the stream.
func (w *Worker) logSearchStart() journal.Cursor {
	start := journal.Cursor{Stream: w.lastRead.Stream}
	if w.lastRead.Seq > logLookBack {
		start.Seq = w.lastRead.Seq - logLookBack
	}
	return start
}

// isLogOfCause reports whether an event holds log lines of the container that an alert blames.
func isLogOfCause(event, alert *events.Event) bool {
	log := event.Data.Log
	cause := alert.Data.Cause
	if log == nil || log.Name != cause.Pod || log.Container != cause.Container {
		return false
	}
	// Pod names are reused. So an exit from before the failure is that of an earlier run, and the task must match
	// too, if the event names one.
	if !event.Time.IsZero() && event.Time.Before(cause.At) {
		return false
	}
	return event.Data.Task == nil || event.Data.Task.ID == alert.Data.Task.ID
}
