package store

// This file records the failures that count against a node. write_evidence_nodes.go records
// the nodes' own trouble, and evidence_cost.go what each failure has cost.

import (
	"cmp"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/util/evidence"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// evidenceStatements bring the evidence up to date. They must run after the pods are written.
func evidenceStatements(entries []*Entry, costs *staleCosts) []bulkStatement {
	endedTrouble, trouble := nodeTroubleRows(entries)
	return []bulkStatement{
		{sql: endNodeTrouble, rows: endedTrouble},
		{sql: upsertNodeTrouble, rows: trouble},
		{sql: upsertFailureEvidence, rows: failureEvidenceRows(entries)},
		{sql: selectStaleCosts, rows: setbackRows(entries), onResult: costs.note},
		{sql: addNodeWork, rows: endedRunRows(entries)},
	}
}

const nextEvidenceRevision = `nextval('taskwire.evidence_revisions')`

// upsertFailureEvidence stores a failure that counts for nothing only if it corrects one that counted.
const upsertFailureEvidence = `
INSERT INTO taskwire.node_evidence AS old (
	key, cluster, node, kind, at, ended_at, cause, summary, stamp,
	task_id, namespace, task_name, attempt, number, origin, pod_started_at
)
SELECT
	key, cluster, node, kind, at, at, cause, summary, stamp,
	task_id, namespace, task_name, attempt, number, origin,
	(SELECT coalesce(started_at, scheduled_at, created_at) FROM taskwire.pod_records WHERE uid = pod_uid)
FROM unnest(
	$1::text[], $2::text[], $3::text[], $4::text[], $5::timestamptz[], $6::text[], $7::text[], $8::bigint[],
	$9::text[], $10::text[], $11::text[], $12::integer[], $13::integer[], $14::text[], $15::text[]
) AS failure (
	key, cluster, node, kind, at, cause, summary, stamp,
	task_id, namespace, task_name, attempt, number, origin, pod_uid
)
WHERE kind <> '' OR EXISTS (SELECT FROM taskwire.node_evidence WHERE key = failure.key OFFSET 0)
ON CONFLICT (key) DO UPDATE SET
	node = excluded.node,
	kind = excluded.kind,
	at = excluded.at,
	ended_at = excluded.ended_at,
	cause = excluded.cause,
	summary = excluded.summary,
	origin = excluded.origin,
	pod_started_at = coalesce(excluded.pod_started_at, old.pod_started_at),
	stamp = excluded.stamp,
	revision = excluded.revision
WHERE (old.node, old.kind, old.at, old.summary) <> (excluded.node, excluded.kind, excluded.at, excluded.summary)
	AND ` + mayOverwrite

// failure is a root cause that an entry reports.
type failure struct {
	entry *Entry
	// key and number are the columns of those names.
	key    string
	number *int
	cause  *events.Cause
	podUID string
	// at is its time, if the cause has none.
	at time.Time
}

// failureEvidenceRows returns the latest account of each failure among the entries.
func failureEvidenceRows(entries []*Entry) []row {
	var rows []row
	for _, failureIn := range []func(*Entry) *failure{finalFailure, interruptionFailure, servicePodFailure} {
		keyOf := func(e *Entry) string {
			if e.task() == nil {
				return ""
			}
			if f := failureIn(e); f != nil {
				return f.key
			}
			return ""
		}
		rows = append(rows, rowsByKey(entries, keyOf, func(h history) row { return failureIn(h.latest()).row() })...)
	}
	return rows
}

// finalFailure returns the failure that ended a task's attempt, or nil.
func finalFailure(e *Entry) *failure {
	task, cause := e.task(), e.event.Data.Cause
	if e.kind() != events.KindTask || task.State != events.StateFailed || cause == nil {
		return nil
	}
	f := &failure{
		entry:  e,
		key:    fmt.Sprintf("attempt/%d/%s", task.Attempt, task.ID),
		number: new(0),
		cause:  cause,
		at:     task.FinishedAt,
	}
	if task.FirstFailure != nil {
		f.podUID = task.FirstFailure.UID
	}
	return f
}

// interruptionFailure returns the root cause of the interruption that a task's event carries, or nil.
func interruptionFailure(e *Entry) *failure {
	interruption := e.event.Data.Interruption
	if e.kind() != events.KindTask || interruption == nil || interruption.Number < 1 || interruption.Cause == nil {
		return nil
	}
	return &failure{
		entry:  e,
		key:    fmt.Sprintf("interruption/%d/%s", interruption.Number, e.task().ID),
		number: &interruption.Number,
		cause:  interruption.Cause,
		podUID: interruption.PodUID,
		at:     interruption.At,
	}
}

// servicePodFailure returns the failure of a pod whose task is not meant to finish, and so has
// no root causes, or nil. Of the crashes in a pod that lives on, only those beyond doubt count.
func servicePodFailure(e *Entry) *failure {
	pod, cause := e.event.Data.Pod, e.event.Data.Cause
	if e.kind() != events.KindPod || !e.task().LongRunning || cause == nil || cause.At.IsZero() {
		return nil
	}
	kind := evidence.OfFailure(cause)
	crashedOfNode := cause.Container != "" && kind != evidence.None && !kind.IsDoubtful()
	if pod.State != events.StateFailed && !crashedOfNode {
		return nil
	}
	return &failure{
		entry:  e,
		key:    fmt.Sprintf("pod/%d/%s", pod.Restarts, pod.UID),
		cause:  cause,
		podUID: pod.UID,
	}
}

func (f *failure) row() row {
	e, cause, task := f.entry, f.cause, f.entry.task()
	kind := evidence.OfFailure(cause)
	if cause.Node == "" {
		kind = evidence.None // No single pod is to blame.
	}
	at := cmp.Or(cause.At, f.at, e.event.Time)
	origin := evidence.Origin(e.event.Data.Namespace, task, cause)
	return row{
		storable.Key(f.key),          // key
		e.cluster(),                  // cluster
		storable.Key(cause.Node),     // node
		string(kind),                 // kind
		storable.Time(at),            // at
		causeName(cause),             // cause
		storable.Text(cause.Summary), // summary
		e.Cursor.Stamp,               // stamp
		e.taskID(),                   // task_id
		e.namespace(),                // namespace
		storable.Key(task.Name),      // task_name
		task.Attempt,                 // attempt
		f.number,                     // number
		storable.Key(origin),         // origin
		nullableKey(f.podUID),        // pod_uid
	}
}

func causeName(cause *events.Cause) string {
	return storable.Key(vocabulary.CauseName(cause.Code, cause.Signature))
}
