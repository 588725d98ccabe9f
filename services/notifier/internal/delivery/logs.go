package delivery

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// logsFollow is how long after an alert its log lines are waited for.
	logsFollow = 2 * time.Second
	// logsRead is how long a slow NATS may take to give the lines that it already has.
	logsRead = 10 * time.Second
	// logsBefore is how many messages before an alert they are looked for.
	logsBefore = 50_000
)

// lastLines looks on the stream for the last words of the container that an
// alert blames. They are never copied into the alert, since a grant may give
// alerts without logs. A message goes out without them rather than late.
func (c *Courier) lastLines(ctx context.Context, alert *events.Event) (lines []string) {
	d := &alert.Data
	if d.Cause == nil || d.Cause.Container == "" || d.Task == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, logsRead)
	defer cancel()
	expected, stopExpecting := context.WithTimeout(ctx, min(time.Until(alert.Time.Add(logsFollow)), logsFollow))
	defer stopExpecting()
	filter := events.Filter{Cluster: d.Cluster, Namespace: d.Namespace, Kind: events.KindLog}.Subject()
	from := journal.Cursor{Stream: c.read.Stream, Seq: max(c.read.Seq, logsBefore) - logsBefore}
	last, err := c.Stream.Last(ctx, filter)
	caughtUp := last.Seq <= from.Seq
	if err != nil || caughtUp && expected.Err() != nil {
		return nil
	}
	reader := c.Stream.Read(from, filter)
	defer reader.Close()
	for {
		patience := ctx
		if caughtUp {
			patience = expected
		}
		batch, err := reader.Next(patience, 256)
		if err != nil {
			return lines
		}
		for _, msg := range batch {
			e, err := events.Decode(msg.Data)
			if log := e.Data.Log; err == nil && log != nil && log.Name == d.Cause.Pod && log.Container == d.Cause.Container &&
				(e.Data.Task == nil || e.Data.Task.ID == d.Task.ID) {
				lines = log.Lines
			}
		}
		if caughtUp = batch[len(batch)-1].Cursor.Seq >= last.Seq; caughtUp && (lines != nil || expected.Err() != nil) {
			return lines
		}
	}
}
