package store

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// taskJSON is an [api.Task]. It starts from the stored document, so that it has
// the fields that a newer watcher adds.
const taskJSON = `task || jsonb_strip_nulls(jsonb_build_object('id', id, 'state', state, 'cluster', cluster, 'namespace', namespace,
	'pods', pods, 'restarts', restarts, 'podCounts', task->'pods', 'cause', cause))`

const causeJSON = `CASE WHEN cause IS NULL THEN '{}' ELSE jsonb_build_object('cause', cause) END`

// matchTasks is [api.Match], in parts that each have an index.
const matchTasks = `id = ANY(ARRAY(
	SELECT id FROM taskwire.task_records WHERE id = @match OR name = @match OR task->>'externalId' = @match
	UNION SELECT id FROM taskwire.task_records WHERE name = @short AND (namespace = @prefix OR lower(kind) = ANY(@kinds::text[]))
	UNION SELECT task_id FROM taskwire.pod_records WHERE name = @match OR name = @short AND (@pod OR namespace = @prefix)))`

var taskListing = listing{
	from: "taskwire.task_records", item: taskJSON, at: "listed_at", id: "id", visible: inScope,
	filters: home.and(conditions{
		"state": "state = @state", "kind": "lower(kind) = lower(@kind)", "name": "name = @name", "user": "user_name = @user",
		"cause": "cause_code = @cause", "match": matchTasks, "since": "ended_at >= @since", "until": "listed_at < @until",
		"node": "id = ANY(ARRAY(SELECT task_id FROM taskwire.pod_records WHERE node = @node))",
	}),
}

// Tasks lists items of type [api.Task].
func (s *Store) Tasks(ctx context.Context, q Query) (Page, error) {
	m := api.ParseMatch(q.Filters["match"])
	var short *string // NULL matches nothing.
	if m.Name != "" {
		short = &m.Name
	}
	l := taskListing
	if strings.Contains(q.Filters["state"], ",") { // A single state can be read in its index's order.
		l.filters = l.filters.and(conditions{"state": "state = ANY(string_to_array(@state, ','))"})
	}
	return s.list(ctx, l, q, pgx.NamedArgs{"short": short, "prefix": m.Namespace, "kinds": m.Kinds, "pod": m.Pod})
}
