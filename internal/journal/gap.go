package journal

import (
	"context"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// GapSubject is where [Stream.ReportGap] publishes.
var GapSubject = events.Filter{
	Cluster:   events.AllClusters,
	Namespace: events.ClusterWide,
	Kind:      events.KindWatcher,
	Verb:      events.WatcherGap.Verb(),
}.Subject()

// ReportGap publishes a watcher.gap event for a reader, such as the archiver, that has
// missed the events between from and to.
//
// A reader has no fence, so one gap can be reported twice. Both events then have the same
// id, which is made from reader, resource and from.
func (s *Stream) ReportGap(ctx context.Context, reader, resource, reason string, from, to time.Time) error {
	gap := &events.Gap{
		Resource: resource,
		Reason:   reason,
		From:     from.UTC(),
		To:       to.UTC(),
		Seconds:  max(to.Sub(from).Seconds(), 0),
	}
	id := record.ID(reader, resource, gap.From.String())
	event := events.New(id, events.WatcherGap, to, events.Data{
		Cluster:    events.AllClusters,
		ObservedAt: time.Now().UTC(),
		Revision:   uint64(to.UnixMilli()),
		Watcher:    &events.Watcher{Name: reader, Gap: gap},
	})

	// No process leads this role, so no follower folds the event into its state.
	role := Role{Name: reader + "_gap"}
	msg, err := role.encodeEvent(&event)
	if err != nil {
		return err
	}
	_, err = s.js.PublishMsg(ctx, msg)
	return s.explainWriteError(ctx, err, []*nats.Msg{msg})
}
