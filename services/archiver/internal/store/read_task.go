package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/api"
)

// A task can have any number of pods and events; an answer cannot.
const (
	maxPods     = 2000
	maxTimeline = 1000
	maxLogs     = 8 // for each pod
	maxNodes    = 1000
)

const selectTask = `SELECT pods, ` + taskJSON + ` FROM taskwire.task_records WHERE id = $1`

// culprits are the UIDs of the pod that failed first and of the one that the cause names.
const culprits = `ARRAY(
	SELECT task->'firstFailure'->>'uid' FROM taskwire.task_records WHERE id = $1 AND task->'firstFailure'->>'uid' IS NOT NULL
	UNION ALL
	(SELECT p.uid FROM taskwire.pod_records p JOIN taskwire.task_records t ON t.id = p.task_id AND p.name = t.cause->>'pod'
	WHERE t.id = $1 ORDER BY p.created_at DESC NULLS LAST LIMIT 1))`

const selectPods = `
SELECT ` + podJSON + `
FROM (
	SELECT * FROM taskwire.pod_records WHERE task_id = $1
	ORDER BY uid = ANY(` + culprits + `) DESC, cause IS NULL, created_at DESC NULLS LAST, uid LIMIT $2
) chosen
ORDER BY attempt, rank, created_at, name, uid`

const selectTimeline = `
SELECT ` + eventJSON + `
FROM (
	SELECT * FROM taskwire.event_log WHERE task_id = $1 ORDER BY time DESC, stored_at DESC, stream_seq DESC LIMIT $2
) latest
ORDER BY time, stored_at, stream_seq`

const selectLogs = `
SELECT ` + eventJSON + `
FROM (
	SELECT unnest(` + culprits + `) AS uid
	UNION -- A pod that was deleted while it kept crashing is nobody's cause.
	(SELECT object_uid FROM taskwire.event_log WHERE task_id = $1 AND type = 'taskwire.log.captured' AND NOT EXISTS (
		SELECT FROM unnest(` + culprits + `) AS named WHERE named IS NOT NULL
	) ORDER BY time DESC LIMIT 1)
) culprit, LATERAL (
	SELECT * FROM taskwire.event_log WHERE type = 'taskwire.log.captured' AND object_uid = culprit.uid
	ORDER BY stored_at DESC, stream_seq DESC LIMIT $2
) latest
ORDER BY stored_at, stream_seq`

const eventsOfNode = `SELECT * FROM taskwire.event_log WHERE type LIKE 'taskwire.node.%' AND cluster = stay.home AND name = stay.node`

// troubleBegan can be after the event's time: node.added is dated at the node's
// creation, and carries the cause that it has now.
const troubleBegan = `greatest(time, CASE WHEN data#>>'{cause,at}' LIKE '2%' THEN (data#>>'{cause,at}')::timestamptz END)`

// gravestFirst puts a node's loss before what led up to it.
const gravestFirst = `data#>>'{cause,code}' IN ('node_lost', 'node_shutdown') DESC, time`

const selectNodeTrouble = `
SELECT ` + eventJSON + `
FROM (
	SELECT cluster AS home, node, min(coalesce(scheduled_at, created_at, '-infinity')) AS came,
		max(coalesce(finished_at, deleted_at, 'infinity')) + $2 * interval '1 second' AS went
	FROM taskwire.pod_records WHERE task_id = $1 AND node IS NOT NULL GROUP BY cluster, node
) stay, LATERAL (
	SELECT * FROM (
		(` + eventsOfNode + ` AND time <= came ORDER BY time DESC, stored_at DESC, stream_seq DESC LIMIT 1)
		UNION ALL
		(` + eventsOfNode + ` AND time > came AND time <= went AND data->>'cause' IS NOT NULL ORDER BY ` + gravestFirst + ` LIMIT 1)
	) candidates WHERE data->>'cause' IS NOT NULL AND ` + troubleBegan + ` <= went ORDER BY ` + gravestFirst + ` LIMIT 1
) trouble
ORDER BY time, name LIMIT $3`

// Task returns the fields of an [api.TaskDetail], or [ErrNotFound].
func (s *Store) Task(ctx context.Context, id string) (map[string]any, error) {
	var (
		position                    api.Position
		podTotal                    int
		task                        map[string]json.RawMessage
		pods, timeline, logs, nodes []json.RawMessage
	)
	err := s.view(ctx, &position, func(tx pgx.Tx) (err error) {
		if err = tx.QueryRow(ctx, selectTask, id).Scan(&podTotal, &task); err != nil {
			return err
		}
		if pods, err = documents(ctx, tx, selectPods, id, maxPods); err != nil {
			return err
		}
		if logs, err = documents(ctx, tx, selectLogs, id, maxLogs); err != nil {
			return err
		}
		if nodes, err = documents(ctx, tx, selectNodeTrouble, id, api.NodeSlack.Seconds(), maxNodes); err != nil {
			return err
		}
		timeline, err = documents(ctx, tx, selectTimeline, id, maxTimeline+1)
		return err
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return nil, ErrNotFound
	}
	if err != nil {
		return nil, err
	}

	detail := map[string]any{}
	for name, value := range task {
		detail[name] = value
	}
	if podTotal > len(pods) {
		detail["podsOmitted"] = podTotal - len(pods)
	}
	if len(timeline) > maxTimeline {
		timeline, detail["timelineTruncated"] = timeline[1:], true
	}
	detail["pods"], detail["timeline"], detail["position"] = pods, timeline, position
	detail["logs"], detail["nodeTrouble"] = logs, nodes
	return detail, nil
}

func documents(ctx context.Context, tx pgx.Tx, sql string, args ...any) ([]json.RawMessage, error) {
	rows, err := tx.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[json.RawMessage])
}
