package feed

import (
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// AnnounceElected publishes that this process has become the leader.
func (f *Feed) AnnounceElected() { f.announce(events.WatcherElected, nil) }

// AnnounceGap publishes that the changes to a resource between a time and now could not be read, or were lost. If that
// time is unknown or in the future, the gap has no length.
func (f *Feed) AnnounceGap(resource, reason string, from time.Time) {
	to := eventTime(time.Now())
	from = eventTime(from)
	if from.Unix() <= 0 || from.After(to) {
		from = to
	}
	gap := &events.Gap{
		Resource: resource,
		Reason:   reason,
		From:     from,
		To:       to,
		Seconds:  to.Sub(from).Seconds(),
	}

	f.Log.Warn().
		Str("resource", resource).
		Float64("seconds", gap.Seconds).
		Str("reason", reason).
		Msg("a gap; publishing the net changes")
	f.Metrics.gaps.WithLabelValues(resource).Inc()
	f.announce(events.WatcherGap, gap)
}

// announce publishes an event about the watcher itself. Such events do not pass through the core.
func (f *Feed) announce(eventType events.Type, gap *events.Gap) {
	f.mu.Lock()
	defer f.mu.Unlock()

	now := eventTime(time.Now())
	revision := f.revision.Add(1)
	id := record.ID(f.Cluster, f.Name, string(eventType), strconv.FormatUint(revision, 10))
	event := events.New(id, eventType, now, events.Data{
		Cluster:    f.Cluster,
		ObservedAt: now,
		Revision:   revision,
		Watcher:    &events.Watcher{Name: f.Name, Gap: gap},
	})

	records := []record.Record{{Event: &event}}
	f.Metrics.countEvents(records)
	f.appender.Append(records, nil)
}

// eventTime gives a time the zone and the precision that events use.
func eventTime(t time.Time) time.Time { return t.UTC().Truncate(time.Millisecond) }
