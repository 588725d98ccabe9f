package normalize

import (
	"cmp"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/taskwire/taskwire/pkg/events"
)

// queueEntry is a task's place in a queue: a Volcano PodGroup or a Kueue Workload.
type queueEntry struct {
	UID             string `json:"uid"`
	Kind            string `json:"kind"`
	Namespace       string `json:"namespace"`
	ResourceVersion string `json:"rv,omitempty"`
	// About is a task's id. If the object has no owner, it is the object's own
	// namespace/name, which pods give as their gang.
	About    string `json:"about"`
	Admitted bool   `json:"admitted,omitempty"`
	// Cause is why the task is held back, or nil.
	Cause *events.Cause `json:"cause,omitempty"`
	// CheckedTimes holds the time of the cause.
	CheckedTimes []checkedTime `json:"times,omitempty"`
	// Dropped marks the record that forgets the entry.
	Dropped bool `json:"dropped,omitempty"`
}

// queueHold says how an entry holds its task back. A lower one says more.
type queueHold int

const (
	holdEvicted queueHold = iota
	holdExplained
	holdUnexplained
	holdNone
)

func (e *queueEntry) hold() queueHold {
	switch {
	case isUnschedulable(e.Cause):
		return holdExplained
	case e.Cause != nil:
		return holdEvicted
	case !e.Admitted:
		return holdUnexplained
	}
	return holdNone
}

// compareQueueEntries puts first the entry that best explains a task. That is the latest eviction,
// so that each is seen, or else the longest wait.
func compareQueueEntries(a, b *queueEntry) int {
	if a.hold() != b.hold() {
		return cmp.Compare(a.hold(), b.hold())
	}

	byTime := 0
	switch a.hold() {
	case holdEvicted:
		byTime = b.Cause.At.Compare(a.Cause.At)
	case holdExplained:
		byTime = a.Cause.At.Compare(b.Cause.At)
	}
	return cmp.Or(byTime, cmp.Compare(a.UID, b.UID))
}

// checkTimes corrects the time of the cause of an entry that has just been read. old may be nil.
func (e *queueEntry) checkTimes(obj *unstructured.Unstructured, old *queueEntry, now time.Time) {
	if e.Cause == nil {
		return
	}
	var earlier []checkedTime
	if old != nil {
		earlier = old.CheckedTimes
	}
	checker := newTimeChecker(obj, earlier, now)
	e.Cause.At = checker.check(e.Cause.At, 0)
	e.CheckedTimes = checker.checked
}
