package notifier

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/record"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// The keys of the notifier's positions, beside one for each sink.
const (
	cursorKey     = "events"
	firstStartKey = "first-start"
)

// oldNews is how long before the notifier's first start a failure must have
// been stored to page nobody.
const oldNews = time.Hour

// output takes the core's records: the journal's writer, or the log in a dry run.
type output interface {
	Append([]record.Record, journal.Positions)
	WaitForRoom(context.Context) error
	SnapshotIfDue(func() []record.Record)
}

// decide reads the stream into the core.
//
// Its only clock is the stored time of the message just read. Markers keep that
// within two seconds of the wall once it has caught up; while it is behind, no
// grace period runs out for trouble that had ended in time.
func (n *notifier) decide(ctx context.Context, core *alerting.Core, after journal.Cursor, firstStart time.Time, out output) error {
	reader := n.stream.Read(after)
	defer reader.Close()
	for {
		batch, err := reader.Next(ctx, 256)
		if err == nil {
			err = out.WaitForRoom(ctx)
		}
		if err != nil {
			return err
		}
		for i := range batch {
			msg := &batch[i]
			records := n.handle(core, msg, firstStart.Add(-oldNews))
			if len(records) > 0 || i == len(batch)-1 {
				out.Append(records, journal.Positions{cursorKey: msg.Cursor.String()})
			}
			n.metrics.count(records)
		}
		out.SnapshotIfDue(core.Dump)
		n.metrics.lag.Set(float64(batch[len(batch)-1].Pending))
	}
}

func (n *notifier) handle(core *alerting.Core, msg *journal.Message, newsFrom time.Time) []record.Record {
	if msg.Break != "" {
		n.metrics.breaks.Inc()
		n.cfg.Log.Warn().Str("reason", string(msg.Break)).Msg("some events may not have been read")
	}
	now := msg.Stored()
	old := now.Before(newsFrom)
	if old {
		now = newsFrom // The clock starts with the news, so old trouble that ended says nothing.
	}
	if msg.Private() {
		return core.Tick(now)
	}
	e, err := events.Decode(msg.Data)
	if err != nil {
		n.metrics.setAside.Inc()
		n.cfg.Log.Warn().Err(err).Str("subject", msg.Subject).Uint64("sequence", msg.Cursor.Seq).Msg("set aside a message that cannot be read")
		return core.Tick(now)
	}
	if old && e.Data.Pod != nil {
		e.Data.Pod.CrashLoop = false // If it still is, it will say so again.
	}
	e.Data.Initial = e.Data.Initial || old
	return core.Handle(&e, now)
}

// logOnly is a dry run's output.
type logOnly struct{ log sink.Sink }

func (l logOnly) Append(records []record.Record, _ journal.Positions) {
	for _, r := range records {
		if r.Event != nil {
			_ = l.log.Send(context.Background(), r.Event, nil) // The log takes everything.
		}
	}
}

func (logOnly) WaitForRoom(context.Context) error { return nil }

func (logOnly) SnapshotIfDue(func() []record.Record) {}
