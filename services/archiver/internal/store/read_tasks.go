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

	if q.Filters["failedOn"] != "" {
		tasks.filters = tasks.filters.with(filterSQL{"failedOn": hadPodFailOnNode(q)})
	}
	if q.Filters["sort"] == api.SortByEnd {
		tasks.table = "(SELECT * FROM taskwire.task_records WHERE ended_at < 'infinity')"
		tasks.sortTime = "ended_at"
	}

	match := api.ParseMatch(q.Filters["match"])
	var name *string // NULL matches no row.
	if match.Name != "" {
		name = &match.Name
	}
	args := pgx.NamedArgs{
		"match_name":      name,
		"match_namespace": match.Namespace,
		"match_kinds":     match.Kinds,
		"match_is_pod":    match.Pod,
	}
	tasks.alsoFound = hasSearchedPod(ctx, q, args)
	return s.list(ctx, tasks, q, args)
}

// hasSearchedPod returns the condition that a task has a pod whose whole name is the
// search, or "" if there is no search. Pods' names are not among a task's terms, because
// each new pod would then rewrite them.
func hasSearchedPod(ctx context.Context, q Query, args pgx.NamedArgs) string {
	name := strings.ToLower(strings.TrimSpace(q.Filters["q"]))
	if name == "" {
		return ""
	}
	args["pod_name"] = strings.TrimPrefix(name, "pod/") // That is how kubectl prints it.
	isPod := `name = @pod_name` + andInScope(ctx, namespaceInScope, args)
	condition := `id = ANY(ARRAY(SELECT task_id FROM taskwire.pod_records WHERE ` + isPod + `))`

	if len(q.Selector) > 0 {
		args["selector_terms"] = q.Selector.String()
		condition += ` AND ts_match_vq(terms, @selector_terms::tsquery)`
	}
	return condition
}
