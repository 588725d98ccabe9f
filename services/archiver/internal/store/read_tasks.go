package store

import (
	"context"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// taskJSON is an [api.Task]. The API uses "pods" for the number of pods on record,
// so the stored document's own "pods" moves to "podCounts".
const taskJSON = `task || jsonb_strip_nulls(jsonb_build_object(
	'id', id,
	'state', state,
	'cluster', cluster,
	'namespace', namespace,
	'pods', pods,
	'restarts', restarts,
	'podCounts', task->'pods',
	'cause', cause
))`

// taskMatches applies an [api.Match]. It is a union so that each part can use an
// index. @match is all that the user typed, and @match_name what follows its slash.
const taskMatches = `id = ANY(ARRAY(
	SELECT id
	FROM taskwire.task_records
	WHERE id = @match OR name = @match OR task->>'externalId' = @match
	UNION
	SELECT id
	FROM taskwire.task_records
	WHERE name = @match_name AND (namespace = @match_namespace OR lower(kind) = ANY(@match_kinds::text[]))
	UNION
	SELECT task_id
	FROM taskwire.pod_records
	WHERE name = @match OR (name = @match_name AND (@match_is_pod OR namespace = @match_namespace))
))`

var taskListing = listing{
	table:    "taskwire.task_records",
	alias:    "t",
	itemJSON: taskJSON,
	sortTime: "listed_at",
	sortID:   "id",
	inScope:  namespaceInScope,
	filters: commonFilters.with(filterSQL{
		"state": "state = @state",
		"kind":  "lower(kind) = lower(@kind)",
		"name":  "name = @name",
		"user":  "user_name = @user",
		"cause": "cause_code = @cause",
		"match": taskMatches,
		"node":  "id = ANY(ARRAY(SELECT task_id FROM taskwire.pod_records WHERE node = @node))",
		// These two keep the tasks that were alive at some time between them.
		"since": "ended_at >= @since",
		"until": "listed_at < @until",
	}),
}

// Tasks lists items of type [api.Task].
func (s *Store) Tasks(ctx context.Context, q Query) (Page, error) {
	tasks := taskListing
	// ANY is used only for several states, because a single state can be read in its index's order.
	if strings.Contains(q.Filters["state"], ",") {
		tasks.filters = tasks.filters.with(filterSQL{"state": "state = ANY(string_to_array(@state, ','))"})
	}

	match := api.ParseMatch(q.Filters["match"])
	var name *string // NULL matches no row.
	if match.Name != "" {
		name = &match.Name
	}
	return s.list(ctx, tasks, q, pgx.NamedArgs{
		"match_name":      name,
		"match_namespace": match.Namespace,
		"match_kinds":     match.Kinds,
		"match_is_pod":    match.Pod,
	})
}
