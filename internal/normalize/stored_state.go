package normalize

import (
	"reflect"
	"strconv"

	"k8s.io/apimachinery/pkg/util/resourceversion"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

// storedStateVersion rises when an older build could misread a storedState.
const storedStateVersion = 1

// storedState is the private half of a record: the state that its event does not
// carry. A record is about one object, so one of the fields after Data is set. Hints
// can come as well, with the Event that gave them.
//
// Its JSON, and that of every type under it, is a stored format. Add to it, but never
// change a tag. That is why some tags differ from their fields' names.
type storedState struct {
	Version int `json:"v"`
	// Data stands in for the event's data in a record that has no event.
	Data *events.Data `json:"data,omitempty"`

	Pod               *podPrivate        `json:"pod,omitempty"`
	Task              *taskPrivate       `json:"task,omitempty"`
	Node              *nodePrivate       `json:"node,omitempty"`
	IntermediateOwner *intermediateOwner `json:"link,omitempty"`
	SeenEvent         *seenEvent         `json:"occurrence,omitempty"`
	QueueEntry        *queueEntry        `json:"ticket,omitempty"`
	ScheduledRun      *scheduledRun      `json:"run,omitempty"`
	Namespace         *namespace         `json:"namespace,omitempty"`
	Service           *servicePrivate    `json:"service,omitempty"`
	EndpointSlice     *endpointSlice     `json:"slice,omitempty"`
	MetadataObject    *metadataPrivate   `json:"plain,omitempty"`
	Hints             *diagnose.Hints    `json:"clues,omitempty"`
	Stall             *taskDetector      `json:"stall,omitempty"`
	Claim             *claim             `json:"claim,omitempty"`
}

// newRecord pairs an event, which may be nil, with its private state.
func newRecord(event *events.Event, state storedState) record.Record {
	state.Version = storedStateVersion
	return record.Record{Event: event, Private: state}
}

// privateRecord is a record that subscribers do not see.
func privateRecord(state storedState) record.Record { return newRecord(nil, state) }

// snapshotEvent is the event that stands for an object in a snapshot.
func snapshotEvent(eventType events.Type, objectID string, data events.Data) *events.Event {
	id := objectID + "@" + strconv.FormatUint(data.Revision, 10)
	return new(events.New(id, eventType, data.ObservedAt, data))
}

// originOf is the origin of the step that wrote some data.
func originOf(data *events.Data) Origin {
	return Origin{Initial: data.Initial, Reconstructed: data.Reconstructed}
}

// sameState compares two pieces of state. Every time in a state is in UTC with no
// monotonic reading, and every empty list or map is nil, so that a value still
// equals itself after a trip through JSON.
func sameState(a, b any) bool { return reflect.DeepEqual(a, b) }

// Older reports whether resourceVersion a comes before b. It is false if
// either cannot be ordered.
func Older(a, b string) bool {
	order, err := resourceversion.CompareResourceVersion(a, b)
	return err == nil && order < 0
}
