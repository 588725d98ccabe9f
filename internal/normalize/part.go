package normalize

import (
	"iter"
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// part is the owner of one kind of stored state. Core calls each of these methods on
// every part, and a part ignores what is not its own.
type part interface {
	// apply takes in a stored record during a fold. data is the data of the record's
	// event. It must add no records, and report no change to Core.
	apply(state *storedState, data events.Data)

	// dump returns records from which apply rebuilds the part. They show the state at
	// the time of the call, though they are read later and from another goroutine.
	dump() iter.Seq[record.Record]

	// known yields the Kubernetes objects that still exist as far as the part knows.
	// It may leave out those that the filter excludes, but need not.
	known(filter objectFilter, yield func(KnownObject))

	// expire forgets something for which the part has called timers.expireAt.
	expire(key timerKey)
}

// objectFilter is what a caller of Core.FindAmong is looking for.
type objectFilter struct {
	// kind is empty to stand for every kind.
	kind schema.GroupKind
	// listed holds the UIDs to leave out.
	listed map[string]bool
}

func (f objectFilter) wantsKind(kind schema.GroupKind) bool {
	return f.kind.Empty() || f.kind == kind
}

// neverExpires is embedded in a part that forgets an object as soon as it is deleted.
type neverExpires struct{}

func (neverExpires) expire(timerKey) {}

// holdsNoObjects is embedded in a part whose state is no copy of Kubernetes objects.
type holdsNoObjects struct{}

func (holdsNoObjects) known(objectFilter, func(KnownObject)) {}

// dumpEach is the dump of a part that keeps its state in a map.
func dumpEach[T any](values map[string]*T, toRecord func(*T) record.Record) iter.Seq[record.Record] {
	records := make([]record.Record, 0, len(values))
	for _, value := range values {
		records = append(records, toRecord(value))
	}
	return slices.Values(records)
}
