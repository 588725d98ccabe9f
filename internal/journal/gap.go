package journal

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// ReportGap publishes a watcher.gap for a reader, such as the archiver, that
// has lost its place. A reader has no fence, so a report can be stored twice;
// its id is the same if the reader, the resource and From are.
func (s *Stream) ReportGap(ctx context.Context, reader, resource, reason string, from, to time.Time) error {
	gap := &events.Gap{Resource: resource, Reason: reason, From: from.UTC(), To: to.UTC(), Seconds: max(to.Sub(from).Seconds(), 0)}
	e := events.New(record.ID(reader, resource, gap.From.String()), events.WatcherGap, to, events.Data{
		Cluster: events.AllClusters, ObservedAt: time.Now().UTC(), Revision: uint64(to.UnixMilli()), Watcher: &events.Watcher{Name: reader, Gap: gap},
	})
	messages, err := Role{Name: reader + "_gap"}.encode(record.Record{Event: &e})
	if err == nil {
		_, err = s.js.PublishMsg(ctx, messages[0])
	}
	return err
}
