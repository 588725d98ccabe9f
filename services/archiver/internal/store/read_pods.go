package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// ended is the SQL list of the states for which events.State.Ended is true.
const ended = `('succeeded', 'failed', 'stopped', 'unknown')`

const podJSON = `concat('{"cluster": ', to_json(cluster), ', "namespace": ' || to_json(namespace)::text, ', "taskId": ' || to_json(task_id)::text,
	', "attempt": ' || attempt, ', "cause": ' || cause::text, ', ', ltrim(pod::text, '{'))`

var podListing = listing{
	from: "taskwire.pod_records", item: podJSON, at: "coalesce(created_at, 'epoch')", id: "uid", visible: inScope,
	filters: home.and(conditions{"state": "state = @state", "task": "task_id = @task", "node": "node = @node"}),
}

// Pods lists items of type api.Pod.
func (s *Store) Pods(ctx context.Context, q Query) (Page, error) {
	return s.list(ctx, podListing, q, pgx.NamedArgs{})
}
