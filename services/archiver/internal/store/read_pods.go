package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// podJSON is an api.Pod: a few columns, and then the stored document without its
// opening brace. A line that is joined with || is NULL if its column is, and concat
// leaves it out.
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
	', ', ltrim(pod::text, '{')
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
