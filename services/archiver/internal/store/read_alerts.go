package store

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// alertJSON is an [api.Alert].
const alertJSON = `alert || jsonb_strip_nulls(jsonb_build_object(
	'id', id,
	'cluster', cluster,
	'namespace', namespace,
	'taskId', task_id,
	'state', state
)) || ` + causeJSON

// alertInScope also shows a cluster-wide alert, such as a lost node's, if it lists
// a task in scope.
const alertInScope = `(
	` + namespaceInScope + `
	OR (namespace IS NULL AND jsonb_path_query_array(alert, '$.tasks[*].namespace') ?| @scope::text[])
)`

// alertFilters returns the filters by cluster, namespace and task. A cluster-wide alert
// passes those by namespace and task through a task that it lists. That task must be in
// scope, or the filter would tell a caller who else an alert has hit.
func alertFilters(ctx context.Context, args pgx.NamedArgs) filterSQL {
	listsTask := func(condition string) string {
		return `a.namespace IS NULL AND EXISTS (
			SELECT FROM jsonb_to_recordset(a.alert->'tasks') AS listed (id text, namespace text)
			WHERE ` + condition + andInScope(ctx, "listed."+namespaceInScope, args) + `
		)`
	}
	return commonFilters.with(filterSQL{
		"namespace": `(a.namespace = @namespace OR ` + listsTask("listed.namespace = @namespace") + `)`,
		"task":      `(a.task_id = @task OR ` + listsTask("listed.id = @task") + `)`,
	})
}

// alertListing lacks the filters of alertFilters, which depend on the caller.
var alertListing = listing{
	table:    "taskwire.alert_records",
	alias:    "a",
	itemJSON: alertJSON,
	sortTime: "coalesce(opened_at, 'epoch')",
	sortID:   "id",
	inScope:  alertInScope,
	filters: filterSQL{
		"state": "state = @state",
		// These two keep the alerts that were open at some time between them.
		"since": "coalesce(resolved_at, 'infinity') >= @since",
		"until": "coalesce(opened_at, 'epoch') < @until",
	},
}

// Alerts lists items of type [api.Alert].
func (s *Store) Alerts(ctx context.Context, q Query) (Page, error) {
	args := pgx.NamedArgs{}
	alerts := alertListing
	alerts.filters = alerts.filters.with(alertFilters(ctx, args))
	page, err := s.list(ctx, alerts, q, args)
	if err != nil {
		return Page{}, err
	}
	namespaces, limited := scopeOf(ctx)
	if !limited {
		return page, nil
	}

	for i, item := range page.Items {
		var alert api.Alert
		if err := json.Unmarshal(item, &alert); err != nil {
			return Page{}, err
		}
		if alert.Namespace != "" {
			continue
		}
		page.Items[i], err = json.Marshal(redactAlert(alert, namespaces))
		if err != nil {
			return Page{}, err
		}
	}
	return page, nil
}

// redactAlert removes from a cluster-wide alert all that concerns other namespaces.
// At least one task remains, or alertInScope would have hidden the alert.
func redactAlert(alert api.Alert, namespaces []string) api.Alert {
	// A cause that names a pod may be another team's, and so may its wording.
	if cause := alert.Cause; cause != nil && cause.Pod != "" {
		alert.Cause = &events.Cause{
			Code:    cause.Code,
			Fault:   cause.Fault,
			At:      cause.At,
			Node:    cause.Node,
			Summary: "Pods are in trouble: " + string(cause.Code) + ".",
		}
		alert.Title = alert.Name + ": " + alert.Cause.Summary
	}

	alerting.NarrowTasks(&alert.Alert, func(task events.AlertTask) bool {
		return slices.Contains(namespaces, task.Namespace)
	})
	alert.TaskID = ""
	alert.Sinks = nil
	alert.NodeSinks = nil
	return alert
}
