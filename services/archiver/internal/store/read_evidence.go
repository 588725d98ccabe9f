package store

// This file reads the evidence from which package suspects makes the repair list.

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/services/archiver/internal/suspects"
)

const (
	// defaultSuspectWindow is how far back evidence counts if the query does not say.
	defaultSuspectWindow = 30 * day
	// evidenceLeadIn is how long before the window evidence is read, to explain what is in it.
	evidenceLeadIn = day
)

// isNodesOwn is true of the trouble of a node itself. It names the namespace for the sake of its index.
const isNodesOwn = `(task_id IS NULL AND namespace IS NULL)`

// evidenceFilters keep a node's own trouble, which has no namespace and which everyone may see.
var evidenceFilters = commonFilters.with(filterSQL{"namespace": "(" + isNodesOwn + " OR namespace = @namespace)"})

const selectEvidence = `
SELECT
	cluster, node, kind, at, least(ended_at, ` + farFuture + `), cause, summary,
	coalesce(task_id, ''), coalesce(namespace, ''), coalesce(task_name, ''), coalesce(origin, ''),
	coalesce(pod_started_at, 'epoch'), lost_gpu_hours
FROM taskwire.node_evidence
WHERE kind <> '' AND ended_at >= @read_from AND at <= @until AND `

// farFuture stands for infinity, which Go's times lack.
const farFuture = `'2200-01-01'::timestamptz`

func scanEvidence(row pgx.CollectableRow) (suspects.Record, error) {
	var r suspects.Record
	err := row.Scan(
		&r.Node.Cluster, &r.Node.Name, (*string)(&r.Kind), &r.At, &r.EndedAt, &r.Cause, &r.Summary,
		&r.Task.ID, &r.Task.Namespace, &r.Task.Name, &r.Origin,
		&r.PodStartedAt, &r.LostGPUHours,
	)
	return r, err
}

// isSuspectAlert is the condition of the index alert_records_of_suspects.
const isSuspectAlert = `alert->>'rule' = 'suspect-node'`

// selectSuspectAlerts gives an alert once for each task that it lists, with that task's namespace.
const selectSuspectAlerts = `
SELECT DISTINCT cluster, name, summary, opened_at, resolved_at
FROM (
	SELECT
		cluster, alert->>'name' AS name, coalesce(cause->>'summary', '') AS summary, opened_at,
		coalesce(resolved_at, ` + farFuture + `) AS resolved_at,
		jsonb_path_query(alert, '$.tasks[*].namespace')#>>'{}' AS namespace
	FROM taskwire.alert_records
	WHERE ` + isSuspectAlert + `
) alerts
WHERE resolved_at >= @since AND opened_at <= @until AND `

func scanSuspectAlert(row pgx.CollectableRow) (suspects.Alert, error) {
	var a suspects.Alert
	err := row.Scan(&a.Node.Cluster, &a.Node.Name, &a.Summary, &a.OpenedAt, &a.ResolvedAt)
	return a, err
}

// assessNodes works out every node's incidents from the evidence in a window that the caller
// may see. If namespace is not empty, the failures of other namespaces are left out.
func assessNodes(
	ctx context.Context, tx pgx.Tx, namespace string, window suspects.Window, endsNow bool,
) (suspects.Assessment, error) {
	in := suspects.Input{Since: window.Since, Until: window.Until}
	in.WorkShares = func(nodes []suspects.Node) (map[suspects.Node]suspects.Shares, error) {
		return readWorkShares(ctx, tx, nodes, namespacesOf(in.Records), window)
	}
	args := pgx.NamedArgs{"since": in.Since, "read_from": in.Since.Add(-evidenceLeadIn), "until": in.Until}
	if endsNow {
		// A cluster's clock can be ahead of ours, and the result is kept for a while.
		args["until"] = in.Until.Add(time.Hour)
	}
	q := Query{Filters: map[string]string{"namespace": namespace}}

	var err error
	visible := q.where(evidenceFilters, args) + andInScope(ctx, "("+isNodesOwn+" OR "+namespaceInScope+")", args)
	in.Records, err = queryRows(ctx, tx, selectEvidence+visible+" ORDER BY at, key", args, scanEvidence)
	if err != nil {
		return suspects.Assessment{}, err
	}
	visible = q.where(commonFilters, args) + andInScope(ctx, namespaceInScope, args)
	in.Alerts, err = queryRows(ctx, tx, selectSuspectAlerts+visible, args, scanSuspectAlert)
	if err != nil {
		return suspects.Assessment{}, err
	}
	in.NodeCounts, err = countNodes(ctx, tx)
	if err != nil {
		return suspects.Assessment{}, err
	}
	return suspects.Assess(in)
}

const selectNodeCounts = `SELECT cluster, count(*) FROM taskwire.node_records WHERE deleted_at IS NULL GROUP BY 1`

// countNodes returns how many nodes each cluster has.
func countNodes(ctx context.Context, tx pgx.Tx) (map[string]int, error) {
	rows, err := tx.Query(ctx, selectNodeCounts)
	if err != nil {
		return nil, err
	}
	counts := map[string]int{}
	var cluster string
	var count int
	_, err = pgx.ForEachRow(rows, []any{&cluster, &count}, func() error {
		counts[cluster] = count
		return nil
	})
	return counts, err
}

const selectWorkShares = `
WITH work AS (
	SELECT cluster, node, namespace, sum(runs) AS runs
	FROM taskwire.node_work
	WHERE node = ANY(@nodes::text[] || ''::text) AND cluster = ANY(@clusters::text[])
		AND day >= (@since::timestamptz AT TIME ZONE 'UTC')::date
		AND day <= (@until::timestamptz AT TIME ZONE 'UTC')::date
		AND namespace = ANY(@namespaces::text[])
	GROUP BY cluster, node, namespace
)
SELECT cluster, own.node, namespace, own.runs / total.runs
FROM work own
JOIN work total USING (cluster, namespace)
WHERE own.node <> '' AND total.node = ''`

// namespacesOf returns each namespace that has a failure among the records.
func namespacesOf(records []suspects.Record) []string {
	namespaces := map[string]bool{}
	for i := range records {
		namespaces[records[i].Task.Namespace] = true
	}
	return slices.Collect(maps.Keys(namespaces))
}

// readWorkShares returns the part of each namespace's work that each of the nodes did.
func readWorkShares(
	ctx context.Context, tx pgx.Tx, nodes []suspects.Node, namespaces []string, window suspects.Window,
) (map[suspects.Node]suspects.Shares, error) {
	args := nodeArgs(nodes)
	args["namespaces"] = namespaces
	args["since"], args["until"] = window.Since, window.Until
	rows, err := tx.Query(ctx, selectWorkShares, args)
	if err != nil {
		return nil, err
	}

	shares := map[suspects.Node]suspects.Shares{}
	var node suspects.Node
	var namespace string
	var share float64
	_, err = pgx.ForEachRow(rows, []any{&node.Cluster, &node.Name, &namespace, &share}, func() error {
		if shares[node] == nil {
			shares[node] = suspects.Shares{}
		}
		shares[node][namespace] = share
		return nil
	})
	return shares, err
}
