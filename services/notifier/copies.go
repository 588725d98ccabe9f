package notifier

// An old event that is published again would open a resolved alert, or resolve an open one. The core cannot tell, since
// it forgets an object once nothing is wrong with it. So this file keeps such copies from the core.

import (
	"maps"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// lastObservedPrefix is followed by a cluster's name. That position holds its entry in [copyFilter.lastObserved].
	lastObservedPrefix = "observed/"
	// maxPublishDelay is how long another program may take to publish a new event.
	maxPublishDelay = 2 * time.Second
)

// copyFilter recognizes an event that no watcher wrote, and that is from a time which the cluster's watcher has
// reported already. It never doubts a watcher's own message, so a watcher's wrong clock cannot cost an alert.
type copyFilter struct {
	// lastObserved has, by cluster, when the last event that its watcher wrote was observed.
	lastObserved map[string]time.Time
	// changed has the clusters whose entries are not among the positions yet.
	changed map[string]bool

	// Within maxPublishDelay, only its id tells a copy from another program's new event. recentIDs has the ids of the
	// watchers' latest events, but not those that an earlier leader read, which were observed by observedAtTakeover.
	recentIDs          recentIDs
	observedAtTakeover map[string]time.Time
}

// newCopyFilter goes on from the positions that the previous leader stored, which may be nil.
func newCopyFilter(stored journal.Positions) *copyFilter {
	f := &copyFilter{lastObserved: map[string]time.Time{}, changed: map[string]bool{}}
	for key, value := range stored {
		if cluster, found := strings.CutPrefix(key, lastObservedPrefix); found {
			f.lastObserved[cluster], _ = time.Parse(time.RFC3339Nano, value) // The zero time filters nothing.
		}
	}
	f.observedAtTakeover = maps.Clone(f.lastObserved)
	return f
}

// isCopy must be called for each event, in the stream's order.
func (f *copyFilter) isCopy(msg *journal.Message, event *events.Event) bool {
	cluster, observedAt := event.Data.Cluster, event.Data.ObservedAt
	if strings.HasPrefix(msg.Role(), journal.WatcherRolePrefix) {
		f.lastObserved[cluster] = observedAt
		f.changed[cluster] = true
		f.recentIDs.add(event.ID, msg.Stored())
		return false
	}
	if msg.Role() != "" || observedAt.IsZero() {
		return false
	}

	if observedAt.After(f.lastObserved[cluster]) {
		return false
	}
	isTooLateToBeNew := msg.Stored().Sub(observedAt) > maxPublishDelay
	isFromBeforeTakeover := !observedAt.After(f.observedAtTakeover[cluster])
	return isTooLateToBeNew || isFromBeforeTakeover || f.recentIDs.has(event.ID)
}

// addChanges adds to positions what the next leader must know.
func (f *copyFilter) addChanges(positions journal.Positions) {
	for cluster := range f.changed {
		positions[lastObservedPrefix+cluster] = f.lastObserved[cluster].Format(time.RFC3339Nano)
	}
	clear(f.changed)
}

// recentIDs remembers each id for at least maxPublishDelay. It keeps two sets, and drops the older one as a whole.
type recentIDs struct {
	current, previous map[string]bool
	currentSince      time.Time
}

func (r *recentIDs) add(id string, storedAt time.Time) {
	if r.current == nil || storedAt.Sub(r.currentSince).Abs() > maxPublishDelay {
		r.previous = r.current
		r.current = map[string]bool{}
		r.currentSince = storedAt
	}
	r.current[id] = true
}

func (r *recentIDs) has(id string) bool { return r.current[id] || r.previous[id] }
