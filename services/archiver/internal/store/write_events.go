package store

import (
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/taskwire/taskwire/services/archiver/internal/storable"
	"github.com/taskwire/taskwire/services/archiver/internal/terms"
)

// insertEvents adds the entries to the event log, and returns how many were new.
// Only the first event with each id is stored. One that names no task gets the task
// of its object, if that is known.
func insertEvents(ctx context.Context, tx pgx.Tx, entries []*Entry) (int, error) {
	taskByObject := map[string]*string{}
	err := execBulk(ctx, tx, bulkStatement{
		sql:      selectObjectTasks,
		rows:     tasklessObjectRows(entries),
		onResult: func(columns [][]byte) { taskByObject[string(columns[0])] = new(string(columns[1])) },
	})
	if err != nil {
		return 0, err
	}

	unstored := slices.DeleteFunc(slices.Clone(entries), func(e *Entry) bool { return e.isRepeat })
	if len(unstored) == 0 {
		return 0, nil
	}
	// Each row is made while Postgres stores the ones before it.
	rows := pgx.CopyFromSlice(len(unstored), func(i int) ([]any, error) {
		return eventRow(unstored[i], taskByObject), nil
	})
	_, err = tx.CopyFrom(ctx, pgx.Identifier{"taskwire", "event_log"}, eventColumns, rows)
	return len(unstored), err
}

// eventColumns are the columns of an [eventRow].
var eventColumns = []string{
	"id", "tier", "stream", "stream_seq", "stored_at",
	"type", "subject", "cluster", "namespace", "name",
	"task_id", "object_uid", "time", "terms", "data", "segment",
}

func eventRow(e *Entry, taskByObject map[string]*string) row {
	name := e.event.Name()
	if name == "" {
		// For a kind of object that this version does not know, only the subject has the name.
		name = strings.TrimPrefix(e.event.Subject, e.event.Data.Namespace+"/")
	}
	taskID := e.taskID()
	if taskID == nil {
		taskID = taskByObject[storable.Key(e.objectUID())]
	}

	return row{
		storable.Key(e.event.ID),           // id
		tierOf(e.event.Type),               // tier
		e.Cursor.Stream,                    // stream
		e.Cursor.Seq,                       // stream_seq
		e.Stored(),                         // stored_at
		storable.Key(string(e.event.Type)), // type
		storable.Text(e.event.Subject),     // subject
		e.cluster(),                        // cluster
		e.namespace(),                      // namespace
		nullableKey(name),                  // name
		taskID,                             // task_id
		nullableKey(e.objectUID()),         // object_uid
		storable.Time(e.event.Time),        // time
		eventTerms(e),                      // terms
		e.rawData(),                        // data
		e.segment,                          // segment
	}
}

// eventTerms returns the words by which a Kubernetes Event can be found. Other
// events cannot be searched, and get NULL.
func eventTerms(e *Entry) *pgtype.TSVector {
	event := e.event.Data.Event
	if event == nil {
		return nil
	}
	return new(terms.BinaryVector(event.Reason, event.Object.Kind, event.Object.Name, event.Node, event.Message))
}
