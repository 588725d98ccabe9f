package store

// This file records the periods of a node's own trouble, and the work that each node has done.

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/util/evidence"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// endNodeTrouble ends each node's lasting period, unless the node's next event goes on with it.
const endNodeTrouble = `
UPDATE taskwire.node_evidence old
SET ended_at = greatest(old.at, excluded.time), revision = ` + nextEvidenceRevision + `
FROM unnest($1::text[], $2::text[], $3::text[], $4::timestamptz[], $5::bigint[])
	AS excluded (cluster, node, key, time, stamp)
WHERE (old.cluster, old.node) = (excluded.cluster, excluded.node)
	AND old.ended_at = 'infinity'
	AND old.key <> excluded.key
	AND ` + mayOverwrite

// upsertNodeTrouble changes only the end of a period that is on record. Its first event says what it is.
const upsertNodeTrouble = `
INSERT INTO taskwire.node_evidence AS old (key, cluster, node, kind, at, ended_at, cause, summary, stamp)
SELECT key, cluster, node, kind, at, coalesce(ended_at, 'infinity'), cause, summary, stamp
FROM unnest(
	$1::text[], $2::text[], $3::text[], $4::text[], $5::timestamptz[], $6::timestamptz[],
	$7::text[], $8::text[], $9::bigint[]
) AS period (key, cluster, node, kind, at, ended_at, cause, summary, stamp)
ON CONFLICT (key) DO UPDATE SET ended_at = excluded.ended_at, stamp = excluded.stamp, revision = excluded.revision
WHERE old.ended_at <> excluded.ended_at AND ` + mayOverwrite

// endTroubleOfMissingNodes is for the nodes that a snapshot has shown to be gone.
const endTroubleOfMissingNodes = `
UPDATE taskwire.node_evidence e
SET ended_at = greatest(at, @time), revision = ` + nextEvidenceRevision + `
WHERE cluster = @cluster AND ended_at = 'infinity' AND NOT EXISTS (
	SELECT FROM taskwire.node_records WHERE cluster = e.cluster AND name = e.node AND deleted_at IS NULL
)`

// troublePeriod is a time in which a node had one kind of trouble.
type troublePeriod struct {
	first *Entry
	key   string
	kind  evidence.Kind
	// endedAt is zero while it lasts.
	at, endedAt time.Time
	stamp       int64
}

// troubleIn returns the period that a node's event is part of. Its key is empty if there is none.
func troubleIn(e *Entry) troublePeriod {
	kind, since := evidence.OfNode(e.event)
	if kind == evidence.None {
		return troublePeriod{}
	}
	node := e.event.Data.Node
	at := cmp.Or(since, e.event.Time)
	// Readiness tells a lost node from the device that it lost in the same second.
	key := fmt.Sprintf("node/%d/%t/%s/%s", at.UnixMicro(), node.Ready, e.event.Data.Cluster, node.Name)
	return troublePeriod{first: e, key: storable.Key(key), kind: kind, at: at}
}

// nodeTroubleRows returns the rows for endNodeTrouble and for upsertNodeTrouble.
func nodeTroubleRows(entries []*Entry) (ended, periods []row) {
	nameOf := func(e *Entry) nodeKey {
		if e.kind() != events.KindNode {
			return nodeKey{}
		}
		return nodeKey{cluster: e.event.Data.Cluster, name: e.event.Data.Node.Name}
	}
	ended = rowsByKey(entries, nameOf, func(h history) row {
		for _, period := range troublePeriods(h) {
			periods = append(periods, period.row())
		}
		e := h.first()
		name := storable.Key(e.event.Data.Node.Name)
		return row{e.cluster(), name, troubleIn(e).key, storable.Time(e.event.Time), e.Cursor.Stamp}
	})
	return ended, periods
}

// troublePeriods returns the periods that one node's events show.
func troublePeriods(h history) []*troublePeriod {
	var periods []*troublePeriod
	var lasting *troublePeriod
	for _, e := range h {
		next := troubleIn(e)
		if lasting != nil && lasting.key != next.key {
			lasting.endedAt = e.event.Time
			lasting = nil
		}
		if next.key == "" {
			continue
		}

		index := slices.IndexFunc(periods, func(p *troublePeriod) bool { return p.key == next.key })
		if index < 0 {
			index = len(periods)
			periods = append(periods, &next)
		}
		lasting = periods[index]
		lasting.stamp = e.Cursor.Stamp
		lasting.endedAt = e.event.Data.Node.DeletedAt
		if !lasting.endedAt.IsZero() {
			lasting = nil
		}
	}
	return periods
}

func (p *troublePeriod) row() row {
	data := &p.first.event.Data
	cause := cmp.Or(data.Cause, &events.Cause{})
	endedAt := p.endedAt
	if !endedAt.IsZero() {
		endedAt = times.Latest(endedAt, p.at)
	}
	return row{
		p.key,                        // key
		p.first.cluster(),            // cluster
		storable.Key(data.Node.Name), // node
		string(p.kind),               // kind
		storable.Time(p.at),          // at
		nullableTime(endedAt),        // ended_at
		causeName(cause),             // cause
		storable.Text(cause.Summary), // summary
		p.stamp,                      // stamp
	}
}

// addNodeWork shares each run that has ended among the nodes of its pods. It must run before
// the events are stored, so that it can pass over one that has come before.
const addNodeWork = `
INSERT INTO taskwire.node_work AS total (node, day, cluster, namespace, runs)
SELECT coalesce(node, ''), day, cluster, namespace, sum(share)
FROM (
	SELECT pod.*, (run.ended_at AT TIME ZONE 'UTC')::date AS day
	FROM unnest($1::text[], $2::text[], $3::integer[], $4::timestamptz[], $5::timestamptz[])
		AS run (event_id, task_id, attempt, alive_at, ended_at)
	CROSS JOIN LATERAL (
		SELECT node, cluster, namespace, 1::float8 / count(*) OVER () AS share
		FROM taskwire.pod_records
		WHERE task_id = run.task_id AND attempt = run.attempt AND node IS NOT NULL AND namespace IS NOT NULL
			AND ended_at >= run.alive_at AND scheduled_at <= run.ended_at
	) pod
	WHERE NOT EXISTS (SELECT FROM taskwire.event_ids WHERE id = run.event_id OFFSET 0)
) shares
GROUP BY GROUPING SETS ((node, day, cluster, namespace), (day, cluster, namespace))
ON CONFLICT (node, day, cluster, namespace) DO UPDATE SET runs = total.runs + excluded.runs`

// runEnds are the events that end a task's run.
var runEnds = []events.Type{events.TaskInterrupted, events.TaskSucceeded, events.TaskFailed, events.TaskStopped}

// endedRunRows returns the runs that the entries end. A run's pods are those that had not
// ended before the task's latest interruption.
func endedRunRows(entries []*Entry) []row {
	eventID := func(e *Entry) string {
		if !slices.Contains(runEnds, e.event.Type) {
			return ""
		}
		return e.event.ID
	}
	return rowsByKey(entries, eventID, func(h history) row {
		e := h.first()
		var aliveAt time.Time
		if interruption := e.event.Data.Interruption; interruption != nil {
			aliveAt = cmp.Or(interruption.ResumedAt, interruption.At)
			if e.event.Type == events.TaskInterrupted {
				aliveAt = interruption.At
			}
		}
		return row{
			storable.Key(e.event.ID),    // event_id
			e.taskID(),                  // task_id
			e.task().Attempt,            // attempt
			storable.Time(aliveAt),      // alive_at
			storable.Time(e.event.Time), // ended_at
		}
	})
}
