package store

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const alertJSON = `alert || jsonb_strip_nulls(jsonb_build_object(
	'id', id, 'cluster', cluster, 'namespace', namespace, 'taskId', task_id, 'state', state)) || ` + causeJSON

// alertVisible includes the cluster-wide alerts that list a task in scope.
const alertVisible = `(` + inScope + ` OR namespace IS NULL AND
	jsonb_path_query_array(alert, '$.tasks[*].namespace') ?| @scope::text[])`

var alertListing = listing{
	from: "taskwire.alert_records", item: alertJSON, at: "coalesce(opened_at, 'epoch')", id: "id", visible: alertVisible,
	filters: home.and(conditions{
		"state": "state = @state", "task": "task_id = @task",
		"since": "coalesce(resolved_at, 'infinity') >= @since", "until": "coalesce(opened_at, 'epoch') < @until",
	}),
}

// Alerts lists items of type [api.Alert].
func (s *Store) Alerts(ctx context.Context, q Query) (Page, error) {
	page, err := s.list(ctx, alertListing, q, pgx.NamedArgs{})
	namespaces, limited := scopeOf(ctx)
	if err != nil || !limited {
		return page, err
	}
	for i, item := range page.Items {
		var alert api.Alert
		if err := json.Unmarshal(item, &alert); err != nil {
			return Page{}, err
		}
		if alert.Namespace == "" {
			if page.Items[i], err = json.Marshal(narrow(alert, namespaces)); err != nil {
				return Page{}, err
			}
		}
	}
	return page, nil
}

// narrow leaves of a cluster-wide alert only what concerns the namespaces.
func narrow(a api.Alert, namespaces []string) api.Alert {
	a.Title = strings.TrimSuffix(a.Title, affected(a.TaskCount))
	if c := a.Cause; c != nil && c.Pod != "" { // The pod, and so the wording, may be another team's.
		a.Cause = &events.Cause{Code: c.Code, Fault: c.Fault, At: c.At, Node: c.Node, Summary: "Pods are in trouble: " + string(c.Code) + "."}
		a.Title = a.Name + ": " + a.Cause.Summary
	}
	a.Tasks = slices.DeleteFunc(a.Tasks, func(t events.AlertTask) bool { return !slices.Contains(namespaces, t.Namespace) })
	a.TaskID, a.Sinks, a.Pods, a.TaskCount = "", nil, 0, len(a.Tasks)
	for _, task := range a.Tasks {
		a.Pods += task.Pods
	}
	a.Title += affected(a.TaskCount)
	return a
}

// affected is how the notifier ends the title of an alert that lists tasks.
func affected(tasks int) string {
	if tasks == 1 {
		return " 1 task is affected."
	}
	return fmt.Sprintf(" %d tasks are affected.", tasks)
}
