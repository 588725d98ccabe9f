package store

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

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

var alertListing = listing{
	table:    "taskwire.alert_records",
	alias:    "a",
	itemJSON: alertJSON,
	sortTime: "coalesce(opened_at, 'epoch')",
	sortID:   "id",
	inScope:  alertInScope,
	filters: commonFilters.with(filterSQL{
		"state": "state = @state",
		"task":  "task_id = @task",
		// These two keep the alerts that were open at some time between them.
		"since": "coalesce(resolved_at, 'infinity') >= @since",
		"until": "coalesce(opened_at, 'epoch') < @until",
	}),
}

// Alerts lists items of type [api.Alert].
func (s *Store) Alerts(ctx context.Context, q Query) (Page, error) {
	page, err := s.list(ctx, alertListing, q, pgx.NamedArgs{})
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
	title := strings.TrimSuffix(alert.Title, alerting.TasksSuffix(alert.TaskCount))

	// A cause that names a pod may be another team's, and so may its wording.
	if cause := alert.Cause; cause != nil && cause.Pod != "" {
		alert.Cause = &events.Cause{
			Code:    cause.Code,
			Fault:   cause.Fault,
			At:      cause.At,
			Node:    cause.Node,
			Summary: "Pods are in trouble: " + string(cause.Code) + ".",
		}
		title = alert.Name + ": " + alert.Cause.Summary
	}

	alert.Tasks = slices.DeleteFunc(alert.Tasks, func(task events.AlertTask) bool {
		return !slices.Contains(namespaces, task.Namespace)
	})
	alert.TaskCount = len(alert.Tasks)
	alert.Pods = 0
	for _, task := range alert.Tasks {
		alert.Pods += task.Pods
	}

	alert.TaskID = ""
	alert.Sinks = nil
	alert.Title = title + alerting.TasksSuffix(alert.TaskCount)
	return alert
}
