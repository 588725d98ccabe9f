package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// A task can have any number of pods and events; an answer cannot.
const (
	maxPods     = 2000
	maxTimeline = 1000
	maxWarnings = 300 // in the timeline of a brief view
	maxLogs     = 8   // for each pod
	maxNodes    = 1000
)

// selectTask also gives the UIDs of the pod that failed first and of the one that the cause names.
const selectTask = `
SELECT pods, ` + taskJSON + `, array_remove(ARRAY[task->'firstFailure'->>'uid', coalesce(
	(SELECT uid FROM taskwire.pod_records WHERE task_id = t.id AND name = t.cause->>'pod' ORDER BY created_at DESC NULLS LAST LIMIT 1),
	(SELECT object_uid FROM taskwire.event_log_lasting WHERE task_id = t.id AND name = t.cause->>'pod' ORDER BY time DESC LIMIT 1)
)], NULL)
FROM taskwire.task_records t WHERE id = @task`

const allPods = ` FROM taskwire.pod_records WHERE task_id = @task`

// fromPods leaves out the least telling pods of a task that has too many.
func fromPods(total int, visible string) string {
	from := allPods + visible
	if total > maxPods {
		from = ` FROM (SELECT *` + from + ` ORDER BY uid = ANY(@culprits::text[]) DESC, cause IS NULL, created_at DESC NULLS LAST, uid LIMIT @pods) chosen`
	}
	// Sorted first, each row is sent as soon as it is made, and read while the next is.
	return ` FROM (SELECT *` + from + ` ORDER BY attempt, rank, created_at, name, uid OFFSET 0) sorted ORDER BY attempt, rank, created_at, name, uid`
}

// briefPod has the whole document and cause only for the pods that the story may quote.
const briefPod = `uid, name, state, coalesce(node, ''), rank, coalesce(role, ''), exit_code, restarts, coalesce(attempt, 0),
	cluster, coalesce(namespace, ''), created_at, scheduled_at, started_at, finished_at, deleted_at,
	cause_code, coalesce(cause_fault, ''), coalesce(cause->>'summary', ''), (cause->>'exitCode')::bigint,
	CASE WHEN uid = ANY(@culprits::text[]) THEN pod::jsonb || ` + causeJSON + `
		WHEN node IS NULL THEN jsonb_build_object('unscheduled', jsonb_build_object('reason', pod#>'{unscheduled,reason}')) END`

func scanBriefPod(row pgx.CollectableRow) (api.Pod, error) {
	p := api.Pod{Pod: events.Pod{Containers: []events.Container{}}}
	var times [5]*time.Time
	var code *string
	var cause events.Cause
	var more []byte
	err := row.Scan(&p.UID, &p.Name, (*string)(&p.State), &p.Node, &p.Rank, &p.Role, &p.ExitCode, &p.Restarts, &p.Attempt,
		&p.Cluster, &p.Namespace, &times[0], &times[1], &times[2], &times[3], &times[4],
		&code, (*string)(&cause.Fault), &cause.Summary, &cause.ExitCode, &more)
	for i, field := range []*time.Time{&p.CreatedAt, &p.ScheduledAt, &p.StartedAt, &p.FinishedAt, &p.DeletedAt} {
		if times[i] != nil {
			*field = times[i].UTC()
		}
	}
	if code != nil {
		cause.Code, p.Cause = events.CauseCode(*code), &cause
	}
	if err == nil && more != nil {
		err = json.Unmarshal(more, &p)
	}
	if p.Unscheduled != nil && p.Unscheduled.Reason == "" {
		p.Unscheduled = nil
	}
	return p, err
}

// selectTimeline orders by time alone at first, which the partitions' indexes can do.
func selectTimeline(chosen string) string {
	return `SELECT ` + eventJSON + ` FROM (
		SELECT * FROM (
			SELECT * FROM (
				SELECT * FROM taskwire.event_log WHERE task_id = @task` + chosen + ` ORDER BY time DESC FETCH FIRST (@events) ROWS WITH TIES
			) late ORDER BY time DESC, stored_at DESC, stream_seq DESC LIMIT @events
		) latest ORDER BY time, stored_at, stream_seq OFFSET 0
	) sorted ORDER BY time, stored_at, stream_seq`
}

const briefEvents = ` AND tier = 'trouble' AND type IN ('taskwire.event.warning', 'taskwire.pod.restarted')`

// selectLogs falls back on the last pod to leave any: one that was deleted while
// it kept crashing is nobody's cause.
func selectLogs(visible string) string {
	return `
WITH logs AS MATERIALIZED (
	SELECT * FROM taskwire.event_log WHERE task_id = @task AND type = 'taskwire.log.captured' AND tier <> 'routine'` + visible + `
		AND object_uid = ANY(coalesce(nullif(@culprits::text[], '{}'), ARRAY(
			SELECT object_uid FROM taskwire.event_log WHERE task_id = @task AND type = 'taskwire.log.captured' AND tier <> 'routine'
			ORDER BY time DESC LIMIT 1)))
)
SELECT ` + eventJSON + `
FROM (SELECT *, row_number() OVER (PARTITION BY object_uid ORDER BY stored_at DESC, stream_seq DESC) AS age FROM logs) ranked
WHERE age <= @logs ORDER BY stored_at, stream_seq`
}

const eventsOfNode = `SELECT * FROM taskwire.event_log_trouble WHERE type LIKE 'taskwire.node.%' AND cluster = stay.home AND name = stay.node`

// troubleBegan can be after the event's time: node.added is dated at the node's
// creation, and carries the cause that it has now.
const troubleBegan = `greatest(time, CASE WHEN data#>>'{cause,at}' LIKE '2%' THEN (data#>>'{cause,at}')::timestamptz END)`

// gravestFirst puts a node's loss before what led up to it.
const gravestFirst = `data#>>'{cause,code}' IN ('node_lost', 'node_shutdown') DESC, time`

// selectNodeTrouble first passes over the nodes that have never had a cause, which are most.
const selectNodeTrouble = `
SELECT ` + eventJSON + `
FROM (
	SELECT * FROM (
		SELECT cluster AS home, node, min(coalesce(scheduled_at, created_at, '-infinity')) AS came,
			max(coalesce(finished_at, deleted_at, 'infinity')) + @slack * interval '1 second' AS went
		` + allPods + ` AND node IS NOT NULL GROUP BY cluster, node
	) stay WHERE EXISTS (` + eventsOfNode + ` AND data->>'cause' IS NOT NULL AND time <= went OFFSET 0) OFFSET 0
) stay, LATERAL (
	SELECT * FROM (
		(` + eventsOfNode + ` AND time <= came ORDER BY time DESC, stored_at DESC, stream_seq DESC LIMIT 1)
		UNION ALL
		(` + eventsOfNode + ` AND time > came AND time <= went AND data->>'cause' IS NOT NULL ORDER BY ` + gravestFirst + ` LIMIT 1)
	) candidates WHERE data->>'cause' IS NOT NULL AND ` + troubleBegan + ` <= went ORDER BY ` + gravestFirst + ` LIMIT 1
) trouble
ORDER BY time, name LIMIT @nodes`

// Detail is the parts of an [api.TaskDetail].
type Detail struct {
	// Task is an [api.Task].
	Task json.RawMessage
	// A brief detail has BriefPods, and a whole one Pods.
	BriefPods                         []api.Pod
	Pods, Timeline, Logs, NodeTrouble []json.RawMessage
	PodsOmitted                       int
	TimelineTruncated                 bool
	Position                          api.Position
}

// Task returns one task, or [ErrNotFound].
func (s *Store) Task(ctx context.Context, id string, brief bool) (Detail, error) {
	var d Detail
	maxEvents := maxTimeline
	if brief {
		maxEvents = maxWarnings
	}
	args := pgx.NamedArgs{"task": id, "pods": maxPods, "events": maxEvents + 1, "logs": maxLogs, "nodes": maxNodes, "slack": api.NodeSlack.Seconds()}
	// A cluster-wide owner can have pods in more than one namespace.
	visible := scoped(ctx, inScope, args)
	err := s.view(ctx, &d.Position, func(tx pgx.Tx) (err error) {
		var total int
		var culprits []string
		if err = tx.QueryRow(ctx, selectTask+visible, args).Scan(&total, (*[]byte)(&d.Task), &culprits); err != nil {
			return err
		}
		args["culprits"] = culprits
		pods, timeline := fromPods(total, visible), visible
		if brief {
			timeline += briefEvents
			d.BriefPods, err = collectInto(ctx, tx, make([]api.Pod, 0, min(max(total, 0), maxPods)), scanBriefPod, "SELECT "+briefPod+pods, args)
		} else {
			d.Pods, err = collect(ctx, tx, scanDocument, "SELECT "+podJSON+pods, args)
		}
		if err != nil {
			return err
		}
		d.PodsOmitted = max(total-len(d.Pods)-len(d.BriefPods), 0)
		if d.Logs, err = collect(ctx, tx, scanDocument, selectLogs(visible), args); err != nil {
			return err
		}
		if d.NodeTrouble, err = collect(ctx, tx, scanDocument, selectNodeTrouble, args); err != nil {
			return err
		}
		d.Timeline, err = collect(ctx, tx, scanDocument, selectTimeline(timeline), args)
		return err
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return Detail{}, ErrNotFound
	}
	if len(d.Timeline) > maxEvents {
		d.Timeline, d.TimelineTruncated = d.Timeline[1:], true
	}
	return d, err
}

// scanDocument takes Postgres's word that the column is JSON.
func scanDocument(row pgx.CollectableRow) (json.RawMessage, error) {
	var doc []byte
	err := row.Scan(&doc)
	return doc, err
}
