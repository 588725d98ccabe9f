package store

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
)

// A node can have had any amount of everything, so an answer needs limits.
const (
	maxNodeIncidents = 200
	maxIncidentTasks = 50
	maxNodeEvents    = 500
	maxNodePods      = 2000
	maxNodeTasks     = 100
	maxNodeAlerts    = 20
)

// AmbiguousNodeError says that several clusters have a node of the name that was asked for.
type AmbiguousNodeError struct{ Clusters []string }

func (e *AmbiguousNodeError) Error() string {
	return "each of these clusters has a node of that name: " + strings.Join(e.Clusters, ", ")
}

// NodeHistory returns the history of the nodes that have had a name in one cluster. It returns
// [ErrNotFound] if there are none, and an [AmbiguousNodeError] if the query must name the cluster.
func (s *Store) NodeHistory(ctx context.Context, name string, q Query) (api.NodeHistory, error) {
	history := api.NodeHistory{Name: name, Until: cmp.Or(q.Until, q.Now)}
	history.Since = cmp.Or(q.Since, history.Until.Add(-defaultSuspectWindow))
	args := pgx.NamedArgs{"node": name, "cluster": q.Filters["cluster"], "since": history.Since, "until": history.Until}
	_, history.Partial = scopeOf(ctx)

	past := explain.NodePast{RecentSince: q.Now.Add(-api.HealthWindow)}
	err := s.read(ctx, &history.Position, func(tx pgx.Tx) error {
		reader := nodeReader{tx: tx, args: args, now: q.Now, history: &history, past: &past}
		return reader.readAll(ctx)
	})
	if err != nil {
		return history, err
	}

	suspect, incidents, err := s.nodeIncidents(ctx, q, history.Cluster, name)
	if err != nil {
		return history, err
	}
	history.Suspect = suspect
	history.Incidents, history.IncidentsTruncated = latestIncidents(incidents)

	// The repair list's default window is that of a node's health. Any other could hide an incident from it.
	past.RecentIncidents = incidents
	if !q.Since.IsZero() || !q.Until.IsZero() {
		recent := Query{Filters: map[string]string{"cluster": q.Filters["cluster"]}, Now: q.Now}
		_, past.RecentIncidents, err = s.nodeIncidents(ctx, recent, history.Cluster, name)
	}
	explain.Node(&history, past)
	return history, err
}

// latestIncidents takes incidents with the oldest first. It returns as many as an answer may
// have, with the latest first, and whether it has left out any of them or of their tasks.
func latestIncidents(all []api.NodeIncident) (latest []api.NodeIncident, truncated bool) {
	latest = []api.NodeIncident{}
	for _, incident := range slices.Backward(all) {
		if len(latest) == maxNodeIncidents {
			return latest, true
		}
		if len(incident.Tasks) > maxIncidentTasks {
			incident.Tasks = incident.Tasks[:maxIncidentTasks]
			truncated = true
		}
		latest = append(latest, incident)
	}
	return latest, truncated
}

// nodeReader fills in a node's history with several queries.
type nodeReader struct {
	tx pgx.Tx
	// args is shared by the queries. It has @node, @since and @until, and findCluster sets @cluster.
	args    pgx.NamedArgs
	now     time.Time
	history *api.NodeHistory
	past    *explain.NodePast
}

func (r nodeReader) readAll(ctx context.Context) error {
	if err := r.findCluster(ctx); err != nil {
		return err
	}
	if err := r.readPast(ctx); err != nil {
		return err
	}
	if err := r.readTasks(ctx); err != nil {
		return err
	}
	if err := r.readAlerts(ctx); err != nil {
		return err
	}
	return r.readFreshness(ctx)
}

// findCluster looks among the nodes, and then among the pods: a watcher that may not list
// nodes reports only its pods' nodes, by name.
func (r nodeReader) findCluster(ctx context.Context) error {
	const inCluster = ` AND @cluster IN ('', cluster)` // An empty filter matches every cluster.
	for _, fromWhere := range []string{
		`FROM taskwire.node_records WHERE name = @node` + inCluster,
		`FROM taskwire.pod_records WHERE node = @node` + inCluster + andInScope(ctx, namespaceInScope, r.args),
	} {
		sql := `SELECT DISTINCT cluster ` + fromWhere + ` ORDER BY cluster`
		clusters, err := queryRows(ctx, r.tx, sql, r.args, pgx.RowTo[string])
		if err != nil {
			return err
		}
		if len(clusters) > 1 {
			return &AmbiguousNodeError{Clusters: clusters}
		}
		if len(clusters) == 1 {
			r.history.Cluster = clusters[0]
			r.args["cluster"] = clusters[0]
			return nil
		}
	}
	return ErrNotFound
}

// selectNodeEvents casts each event to json, because pgx does not decode text into a struct.
const selectNodeEvents = `
SELECT ` + eventJSON + `::json
FROM (
	SELECT *
	FROM taskwire.event_log_trouble
	WHERE type LIKE 'taskwire.node.%' AND cluster = @cluster AND name = @node
	ORDER BY time DESC, stored_at DESC, stream_seq DESC
	LIMIT @max_events
) latest
ORDER BY stored_at, stream_seq`

// selectLatestNode returns an [explain.NodeVersion]. A stamp is in nanoseconds.
const selectLatestNode = `
SELECT coalesce(deleted_at, to_timestamp(stamp / 1e9)), node, cause
FROM taskwire.node_records
WHERE cluster = @cluster AND name = @node
ORDER BY deleted_at DESC NULLS FIRST, created_at DESC NULLS LAST
LIMIT 1`

func (r nodeReader) readPast(ctx context.Context) error {
	var err error
	r.args["max_events"] = maxNodeEvents
	r.past.Events, _, err = queryLastRows(ctx, r.tx, selectNodeEvents, r.args, maxPageBytes, pgx.RowTo[api.Event])
	if err != nil {
		return err
	}

	var latest explain.NodeVersion
	err = r.tx.QueryRow(ctx, selectLatestNode, r.args).Scan(&latest.At, &latest.Node, &latest.Cause)
	if errors.Is(err, pgx.ErrNoRows) {
		return nil
	}
	latest.At = latest.At.UTC()
	r.past.Latest = &latest
	return err
}

// selectNodeTasks returns SQL that groups the node's latest pods by task. Its last column is
// the number of those pods.
func selectNodeTasks(andInScope string) string {
	return `
SELECT
	t.id, coalesce(t.namespace, ''), t.kind, t.name, coalesce(t.user_name, ''), t.state,
	on_node.pods, arrived_at, nullif(left_at, 'infinity'), all_pods
FROM (
	SELECT
		task_id,
		count(*) AS pods,
		min(arrived_at) AS arrived_at,
		max(ended_at) AS left_at,
		(sum(count(*)) OVER ())::bigint AS all_pods
	FROM (
		SELECT task_id, coalesce(scheduled_at, created_at, 'epoch') AS arrived_at, ended_at
		FROM taskwire.pod_records
		WHERE node = @node AND cluster = @cluster AND task_id IS NOT NULL` + andInScope + `
			AND ended_at >= @since AND coalesce(scheduled_at, created_at, 'epoch') <= @until
		ORDER BY ended_at DESC
		LIMIT @max_pods
	) latest_pods
	GROUP BY task_id
	ORDER BY left_at DESC, arrived_at DESC, task_id
	LIMIT @max_tasks
) on_node
CROSS JOIN LATERAL (SELECT * FROM taskwire.task_records WHERE id = task_id` + andInScope + ` OFFSET 0) t
ORDER BY left_at DESC, arrived_at DESC, t.id`
}

func (r nodeReader) readTasks(ctx context.Context) error {
	r.args["max_pods"] = maxNodePods
	r.args["max_tasks"] = maxNodeTasks + 1 // The extra task shows whether there are more.
	sql := selectNodeTasks(andInScope(ctx, namespaceInScope, r.args))

	var podCount int
	tasks, err := queryRows(ctx, r.tx, sql, r.args, func(row pgx.CollectableRow) (api.NodeTask, error) {
		var task api.NodeTask
		var leftAt *time.Time
		err := row.Scan(
			&task.ID, &task.Namespace, &task.Kind, &task.Name, &task.User, &task.State,
			&task.Pods, &task.From, &leftAt, &podCount,
		)
		task.From = task.From.UTC()
		if leftAt != nil {
			task.Until = leftAt.UTC()
		}
		return task, err
	})
	r.history.Tasks = tasks[:min(len(tasks), maxNodeTasks)]
	r.history.TasksTruncated = len(tasks) > maxNodeTasks || podCount == maxNodePods
	return err
}

func (r nodeReader) readAlerts(ctx context.Context) error {
	r.args["max_alerts"] = maxNodeAlerts
	sql := `
SELECT ` + alertJSON + `
FROM (` + selectNodeAlerts + `) node_alerts
WHERE cluster = @cluster AND node = @node AND ` + alertIsOpen + andInScope(ctx, alertInScope, r.args) + `
ORDER BY opened_at DESC, id
LIMIT @max_alerts`
	alerts, err := queryRows(ctx, r.tx, sql, r.args, pgx.RowTo[api.Alert])

	if namespaces, limited := scopeOf(ctx); limited {
		for i := range alerts {
			alerts[i] = redactAlert(alerts[i], namespaces)
		}
	}
	r.history.Alerts = alerts
	return err
}

func (r nodeReader) readFreshness(ctx context.Context) error {
	ofCluster := Query{Filters: map[string]string{"cluster": r.history.Cluster}, Now: r.now}
	statuses, err := clusterStatuses(ctx, r.tx, ofCluster)
	r.history.Stale = len(statuses) > 0 && !statuses[0].Fresh
	return err
}
