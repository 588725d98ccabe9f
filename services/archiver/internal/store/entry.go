package store

import (
	"encoding/json"
	"fmt"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// Entry is a parsed message on its way into the archive.
type Entry struct {
	journal.Message
	// SetAsideReason, if set, is why the message cannot be archived. It is then
	// stored in the table set_aside.
	SetAsideReason error

	// event is nil for a message that only moves the position.
	event *events.Event
	// eventKind repeats the kind in the event's type, because each of a batch's statements asks every entry for it.
	eventKind events.Kind
	// watcherCluster is the cluster whose watcher sent the message, if a watcher did.
	watcherCluster string
	// segment is the part of the event log that the message belongs to. Write sets it.
	segment int32
	// isRepeat says that an event with the same id has been stored before. Write sets it.
	isRepeat bool
	// version is what the record of the event's object has once the event is written.
	version version
	// document is the event as it was published, changed only where Postgres would refuse it.
	// Parts of it are stored instead of event, which lacks the fields that a newer watcher adds.
	document []byte
}

// Parse reads a message. Private records and heartbeats give an entry that stores
// no event, and a malformed message gives one with a SetAsideReason.
func Parse(msg journal.Message) Entry {
	msg.Header = nil // Nothing of it is archived, and a large batch has no memory to spare.
	entry := Entry{Message: msg}
	if !msg.Private() {
		entry.SetAsideReason = entry.decode()
	}
	return entry
}

// maxEventBytes is far above what a watcher publishes, and twice what NATS allows by default.
const maxEventBytes = 2 << 20

func checkEventSize(doc []byte) error {
	if len(doc) > maxEventBytes {
		return fmt.Errorf("the event takes %d bytes, and the limit is %d MiB", len(doc), maxEventBytes>>20)
	}
	return nil
}

func (e *Entry) decode() error {
	if err := checkEventSize(e.Data); err != nil {
		return err
	}
	event, err := eventjson.Decode(e.Data)
	if err != nil {
		return err
	}
	fromWatcher := event.Type.Kind() != events.KindAlert && event.Data.Cluster != events.AllClusters
	if fromWatcher {
		e.watcherCluster = event.Data.Cluster
	}
	if event.Type == events.WatcherHeartbeat {
		return nil
	}

	e.document, err = storable.JSON(e.Data)
	if err != nil {
		return err
	}
	if err := checkEventSize(e.document); err != nil { // Escapes can make it grow.
		return err
	}
	e.setEvent(&event)
	return nil
}

func (e *Entry) setEvent(event *events.Event) {
	e.event = event
	e.eventKind = event.Type.Kind()
}

// The methods below are only for an entry that has an event.

// rawData returns the event's "data".
func (e *Entry) rawData() json.RawMessage { return eventjson.DataAs[json.RawMessage](e.document) }

// rawParts are the parts of an event's "data" that records hold.
type rawParts struct{ Task, Pod, Node, Alert, Cause, Interruption json.RawMessage }

// rawParts parses the document anew on each call. It is not kept, because most entries of a large
// batch are overtaken by a later one about the same object, and never need their parts.
func (e *Entry) rawParts() rawParts { return eventjson.DataAs[rawParts](e.document) }

// kind is what the event is about: a pod, a task, a node and so on.
func (e *Entry) kind() events.Kind { return e.eventKind }

// task returns the task that the event is about or refers to, or nil.
func (e *Entry) task() *events.Task {
	task := e.event.Data.Task
	if task == nil || task.ID == "" {
		return nil
	}
	return task
}

// objectUID identifies the Kubernetes object that the event concerns, other than
// its task. It is empty if there is none.
func (e *Entry) objectUID() string {
	data := &e.event.Data
	switch {
	case data.Event != nil:
		return data.Event.Object.UID
	case data.Log != nil:
		return data.Log.PodUID
	case data.Service != nil:
		return data.Service.UID
	case data.Resource != nil:
		return data.Resource.UID
	case data.Pod != nil:
		return data.Pod.UID
	case data.Node != nil:
		return data.Node.UID
	}
	return ""
}

// The rest give the values of columns that several tables have. Nil is NULL.

func (e *Entry) cluster() string { return storable.Key(e.event.Data.Cluster) }

func (e *Entry) namespace() *string { return nullableKey(e.event.Data.Namespace) }

func (e *Entry) taskID() *string {
	if task := e.task(); task != nil {
		return nullableKey(task.ID)
	}
	return nil
}

func (e *Entry) causeCode() *string {
	if cause := e.event.Data.Cause; cause != nil {
		return nullableKey(string(cause.Code))
	}
	return nil
}

func (e *Entry) causeFault() *string {
	if cause := e.event.Data.Cause; cause != nil {
		return nullableKey(string(cause.Fault))
	}
	return nil
}
