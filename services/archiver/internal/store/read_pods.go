package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// podJSON is an api.Pod: a few columns, and then the stored document without its
// opening brace. A line that is joined with || is NULL if its column is, and concat
// leaves it out. The brace is cut off with right, because ltrim would step through every
// character of the document.
//
// It is built as text so that the document is only copied. Merging it as jsonb
// would parse it and print it again, which on the archive of `make bench
// BENCH=Queries` takes 62 ms of CPU instead of 38 for a task with 1,000 pods.
const podJSON = `concat(
	'{"cluster": ', to_json(cluster),
	', "namespace": ' || to_json(namespace)::text,
	', "taskId": ' || to_json(task_id)::text,
	', "attempt": ' || attempt,
	', "cause": ' || cause::text,
	', ', right(pod::text, -1)
)`

var podListing = listing{
	table:    "taskwire.pod_records",
	alias:    "p",
	itemJSON: podJSON,
	sortTime: "coalesce(created_at, 'epoch')",
	sortID:   "uid",
	inScope:  namespaceInScope,
	filters: commonFilters.with(filterSQL{
		"state": "state = @state",
		"task":  "task_id = @task",
		"node":  "node = @node",
	}),
}

// Pods lists items of type api.Pod.
func (s *Store) Pods(ctx context.Context, q Query) (Page, error) {
	return s.list(ctx, podListing, q, pgx.NamedArgs{})
}

// PodDetail is the parts of an [api.PodDetail], whose fields describe them.
type PodDetail struct {
	Pod json.RawMessage
	// Log is nil if the archive has none.
	Log      json.RawMessage
	Position api.Position
}

// selectLatestLog is for a subquery about pod p. A pod that keeps crashing can have
// thousands of logs, so only the latest few are searched for the cause's container.
const selectLatestLog = `
SELECT ` + eventJSON + `
FROM (
	SELECT *
	FROM taskwire.event_log
	WHERE tier <> 'routine' AND type = 'taskwire.log.captured' AND object_uid = p.uid
	ORDER BY time DESC
	FETCH FIRST (@max_logs) ROWS WITH TIES
) latest
ORDER BY (data#>>'{log,container}' = p.cause->>'container') IS TRUE DESC, time DESC, stored_at DESC, stream_seq DESC
LIMIT 1`

// Pod returns one pod with its last log lines, or [ErrNotFound].
func (s *Store) Pod(ctx context.Context, uid string) (PodDetail, error) {
	args := pgx.NamedArgs{"uid": uid, "max_logs": maxLogsPerPod}
	sql := `
SELECT ` + podJSON + `, (` + selectLatestLog + `)
FROM taskwire.pod_records p
WHERE uid = @uid` + andInScope(ctx, namespaceInScope, args)

	var detail PodDetail
	err := s.read(ctx, &detail.Position, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, sql, args).Scan((*[]byte)(&detail.Pod), (*[]byte)(&detail.Log))
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return PodDetail{}, ErrNotFound
	}
	return detail, err
}
