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

const selectEvidence = `
SELECT
	cluster, node, kind, at, least(ended_at, ` + farFuture + `), cause, summary,
	coalesce(task_id, ''), coalesce(namespace, ''), coalesce(task_name, ''), coalesce(origin, ''),
	coalesce(pod_started_at, 'epoch'), lost_gpu_hours
FROM taskwire.node_evidence
WHERE kind <> '' AND ended_at >= @read_from AND at <= @until
ORDER BY at, key`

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
SELECT DISTINCT cluster, name, summary, opened_at, resolved_at, coalesce(namespace, '')
FROM (
	SELECT
		cluster, alert->>'name' AS name, coalesce(cause->>'summary', '') AS summary, opened_at,
		coalesce(resolved_at, ` + farFuture + `) AS resolved_at,
		jsonb_path_query(alert, '$.tasks[*].namespace')#>>'{}' AS namespace
	FROM taskwire.alert_records
	WHERE ` + isSuspectAlert + `
) alerts
WHERE resolved_at >= @since AND opened_at <= @until`

// suspectAlert is an alert, and the namespace of one of its tasks.
type suspectAlert struct {
	suspects.Alert
	namespace string
}

func scanSuspectAlert(row pgx.CollectableRow) (suspectAlert, error) {
	var a suspectAlert
	err := row.Scan(&a.Node.Cluster, &a.Node.Name, &a.Summary, &a.OpenedAt, &a.ResolvedAt, &a.namespace)
	return a, err
}

// allEvidence is that of every namespace in one window. No scope has been applied to it yet.
type allEvidence struct {
	window     suspects.Window
	records    []suspects.Record
	alerts     []suspectAlert
	nodeCounts map[string]int
}

func readAllEvidence(ctx context.Context, tx pgx.Tx, window suspects.Window, endsNow bool) (*allEvidence, error) {
	args := pgx.NamedArgs{"since": window.Since, "read_from": window.Since.Add(-evidenceLeadIn), "until": window.Until}
	if endsNow {
		// A cluster's clock can be ahead of ours, and the result is kept for a while.
		args["until"] = window.Until.Add(time.Hour)
	}

	all := &allEvidence{window: window}
	var err error
	all.records, err = queryRows(ctx, tx, selectEvidence, args, scanEvidence)
	if err != nil {
		return nil, err
	}
	all.alerts, err = queryRows(ctx, tx, selectSuspectAlerts, args, scanSuspectAlert)
	if err != nil {
		return nil, err
	}
	all.nodeCounts, err = countNodes(ctx, tx)
	return all, err
}

// assess works out every node's incidents from the evidence that the caller may see. If
// onlyNamespace is not empty, the failures of other namespaces are left out too.
func (all *allEvidence) assess(ctx context.Context, tx pgx.Tx, onlyNamespace string) (suspects.Assessment, error) {
	scope, isLimited := scopeOf(ctx)
	isVisible := func(namespace string) bool {
		isInScope := !isLimited || slices.Contains(scope, namespace)
		return isInScope && (onlyNamespace == "" || namespace == onlyNamespace)
	}

	in := suspects.Input{Since: all.window.Since, Until: all.window.Until, NodeCounts: all.nodeCounts}
	for i := range all.records {
		record := &all.records[i]
		isNodesOwn := record.Task.ID == "" // Everyone may see that.
		if isNodesOwn || isVisible(record.Task.Namespace) {
			in.Records = append(in.Records, *record)
		}
	}
	for _, alert := range all.alerts {
		if isVisible(alert.namespace) {
			in.Alerts = append(in.Alerts, alert.Alert)
		}
	}
	in.WorkShares = func(nodes []suspects.Node) (map[suspects.Node]suspects.Shares, error) {
		return readWorkShares(ctx, tx, nodes, namespacesOf(in.Records), all.window)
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
