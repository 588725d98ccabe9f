package normalize

import (
	"iter"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/util/keyedheap"
	"github.com/taskwire/taskwire/pkg/events"
)

// queueTracker holds the queue entries. They say why a task waits before it has any
// pods to say so.
type queueTracker struct {
	neverExpires
	step             *step
	schedulerReasons scheduling.Table
	// taskIDOf returns the id of the task that an owner belongs to, or is.
	taskIDOf func(owner events.ObjectRef) string
	// afterSave is called when an entry has changed or has been dropped.
	afterSave func(*queueEntry)

	byUID map[string]*queueEntry
	// byAbout holds the entries that have the same About, in the order of compareQueueEntries.
	byAbout map[string]*keyedheap.Map[string, *queueEntry]
}

func newQueueTracker(
	step *step,
	schedulerReasons scheduling.Table,
	taskIDOf func(owner events.ObjectRef) string,
	afterSave func(*queueEntry),
) *queueTracker {
	return &queueTracker{
		step:             step,
		schedulerReasons: schedulerReasons,
		taskIDOf:         taskIDOf,
		afterSave:        afterSave,
		byUID:            map[string]*queueEntry{},
		byAbout:          map[string]*keyedheap.Map[string, *queueEntry]{},
	}
}

// get returns an entry, or nil.
func (q *queueTracker) get(uid string) *queueEntry { return q.byUID[uid] }

// entryFor returns the entry that best says why a task waits, among those that it owns and the
// one that its pods name. It returns nil if there is none.
func (q *queueTracker) entryFor(taskID, gang string) *queueEntry {
	owned, _ := q.byAbout[taskID].First()
	named, _ := q.byAbout[gang].First()
	if owned == nil || (named != nil && named.hold() < owned.hold()) {
		return named
	}
	return owned
}

// whyHeldBack is why an entry's task has to wait, or nil. hints are those about the entry.
func (q *queueTracker) whyHeldBack(entry *queueEntry, hints *diagnose.Hints) *events.Cause {
	// Volcano tells of a full queue only in a Normal Event.
	queueIsFull := hints.Find(events.CauseUnschedulable, "")
	if queueIsFull == nil || entry.Admitted {
		return entry.Cause
	}
	parsed := q.schedulerReasons.Parse(queueIsFull.Message)
	cause := diagnose.SchedulingCause(parsed, queueIsFull.Reason, queueIsFull.Message)
	cause.At = queueIsFull.First
	return cause
}

func (q *queueTracker) observe(obj *unstructured.Unstructured, deleted bool) {
	entry := readQueueEntry(obj, q.schedulerReasons)
	entry.Dropped = deleted

	old := q.get(entry.UID)
	entry.checkTimes(obj, old, q.step.now)
	if old == nil {
		if !deleted {
			entry.About = q.subjectOf(obj)
			q.save(entry)
		}
		return
	}
	if Older(entry.ResourceVersion, old.ResourceVersion) {
		return
	}

	entry.About = old.About
	if isUnschedulable(old.Cause) && isUnschedulable(entry.Cause) {
		entry.Cause.At = old.Cause.At // Volcano stamps its condition anew at every try.
	}
	if deleted || entry.Admitted != old.Admitted || !sameState(entry.Cause, old.Cause) {
		q.save(entry)
	}
}

func isUnschedulable(cause *events.Cause) bool {
	return cause != nil && cause.Code == events.CauseUnschedulable
}

// subjectOf chooses a new entry's About.
func (q *queueTracker) subjectOf(obj *unstructured.Unstructured) string {
	if controller := workloadController(obj); controller != nil {
		return q.taskIDOf(*controller)
	}
	return obj.GetNamespace() + "/" + obj.GetName()
}

func (q *queueTracker) save(entry *queueEntry) {
	q.step.writePrivate(storedState{QueueEntry: entry})
	q.put(entry)
	q.afterSave(entry)
}

func (q *queueTracker) put(entry *queueEntry) {
	if q.byAbout[entry.About] == nil {
		q.byAbout[entry.About] = keyedheap.New[string](compareQueueEntries)
	}
	entries := q.byAbout[entry.About]
	if !entry.Dropped {
		q.byUID[entry.UID] = entry
		entries.Put(entry.UID, entry)
		return
	}

	delete(q.byUID, entry.UID)
	entries.Delete(entry.UID)
	if _, anyLeft := entries.First(); !anyLeft {
		delete(q.byAbout, entry.About)
	}
}

func (q *queueTracker) markGone(object KnownObject) {
	if old := q.get(object.UID); old != nil {
		entry := new(*old)
		entry.Dropped = true
		q.save(entry)
	}
}

func (q *queueTracker) resetVersion(object KnownObject) {
	if old := q.get(object.UID); old != nil {
		entry := new(*old)
		entry.ResourceVersion = ""
		q.save(entry)
	}
}

func (q *queueTracker) apply(state *storedState, _ events.Data) {
	if state.QueueEntry != nil {
		q.put(state.QueueEntry)
	}
}

func (q *queueTracker) dump() iter.Seq[record.Record] {
	return dumpEach(q.byUID, func(entry *queueEntry) record.Record {
		return privateRecord(storedState{QueueEntry: entry})
	})
}

func (q *queueTracker) known(_ objectFilter, yield func(KnownObject)) {
	for uid, entry := range q.byUID {
		yield(KnownObject{
			Kind:            schema.ParseGroupKind(entry.Kind),
			Namespace:       entry.Namespace,
			UID:             uid,
			ResourceVersion: entry.ResourceVersion,
		})
	}
}
