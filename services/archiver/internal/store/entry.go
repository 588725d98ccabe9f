package store

import (
	"encoding/json"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// Entry is a message on its way into the archive.
type Entry struct {
	journal.Message
	// Refusal, if set, is why the message goes to the set-aside table instead.
	Refusal error

	// event is nil for a message that only moves the position.
	event *events.Event
	// heard is the cluster whose watcher sent the message, if one did.
	heard string
	// data and its parts are the JSON as published, with what this version's
	// types would drop.
	data  json.RawMessage
	parts struct{ Task, Pod, Node, Alert, Cause json.RawMessage }
}

// Parse reads a message. Private records and heartbeats give an entry that
// stores no event.
func Parse(msg journal.Message) Entry {
	entry := Entry{Message: msg}
	if !msg.Private() {
		entry.Refusal = entry.decode()
	}
	return entry
}

func (e *Entry) decode() error {
	event, err := eventjson.Decode(e.Data)
	if err != nil {
		return err
	}
	if event.Type.Kind() != events.KindAlert && event.Data.Cluster != events.AllClusters {
		e.heard = event.Data.Cluster
	}
	if event.Type == events.WatcherHeartbeat {
		return nil
	}
	var envelope struct{ Data json.RawMessage }
	if err := json.Unmarshal(e.Data, &envelope); err != nil {
		return err
	}
	if e.data, err = storable.JSON(envelope.Data); err != nil {
		return err
	}
	e.event = &event
	return json.Unmarshal(e.data, &e.parts)
}

// task is the task that the event is about or refers to, or nil.
func (e *Entry) task() *events.Task {
	if task := e.event.Data.Task; task != nil && task.ID != "" {
		return task
	}
	return nil
}

func (e *Entry) cluster() string    { return storable.Key(e.event.Data.Cluster) }
func (e *Entry) namespace() *string { return optionalKey(e.event.Data.Namespace) }

func (e *Entry) taskID() *string {
	if task := e.task(); task != nil {
		return optionalKey(task.ID)
	}
	return nil
}

func (e *Entry) causeCode() *string {
	if cause := e.event.Data.Cause; cause != nil {
		return optionalKey(string(cause.Code))
	}
	return nil
}

func (e *Entry) causeFault() *string {
	if cause := e.event.Data.Cause; cause != nil {
		return optionalKey(string(cause.Fault))
	}
	return nil
}
