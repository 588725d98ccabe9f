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
)

const selectTask = `SELECT pods, ` + taskJSON + ` FROM taskwire.task_records WHERE id = $1`

const selectPods = `
SELECT pod || jsonb_build_object('uid', uid, 'attempt', attempt) || ` + causeJSON + `
FROM (
	SELECT * FROM taskwire.pod_records WHERE task_id = $1
	ORDER BY cause IS NULL, created_at DESC NULLS LAST, uid LIMIT $2
) chosen
ORDER BY attempt, rank, created_at, name, uid`

// selectTimeline includes Kubernetes Events that name no task, because they
// came long before or after their object.
const selectTimeline = `
SELECT jsonb_build_object('specversion', '1.0', 'id', id, 'source', '/clusters/' || cluster, 'type', type,
	'subject', subject, 'time', (to_jsonb(time AT TIME ZONE 'UTC') #>> '{}') || 'Z',
	'datacontenttype', 'application/json', 'data', data, 'sequence', stream_seq)
FROM (
	SELECT * FROM (
		SELECT * FROM taskwire.event_log WHERE task_id = $1
		UNION ALL
		SELECT * FROM taskwire.event_log WHERE task_id IS NULL
			AND object_uid = ANY(ARRAY(SELECT uid FROM taskwire.pod_records WHERE task_id = $1) || $1::text)
	) mine
	ORDER BY time DESC, stored_at DESC, stream_seq DESC LIMIT $2
) latest
ORDER BY time, stored_at, stream_seq`

// Task returns the fields of an [api.TaskDetail], or [ErrNotFound].
func (s *Store) Task(ctx context.Context, id string) (map[string]any, error) {
	var (
		position       api.Position
		podTotal       int
		task           map[string]json.RawMessage
		pods, timeline []json.RawMessage
	)
	err := s.snapshot(ctx, &position, func(tx pgx.Tx) (err error) {
		if err = tx.QueryRow(ctx, selectTask, id).Scan(&podTotal, &task); err != nil {
			return err
		}
		if pods, err = documents(ctx, tx, selectPods, id, maxPods); err != nil {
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
	return detail, nil
}

func documents(ctx context.Context, tx pgx.Tx, sql string, args ...any) ([]json.RawMessage, error) {
	rows, err := tx.Query(ctx, sql, args...)
	if err != nil {
		return nil, err
	}
	return pgx.CollectRows(rows, pgx.RowTo[json.RawMessage])
}
