package store

// selectNodeAlerts returns a row for each alert and each node that it is about: the alert's
// columns, and the node's name as "node".
const selectNodeAlerts = `
SELECT alert_records.*, node
FROM taskwire.alert_records
CROSS JOIN LATERAL (
	-- A cluster's alert has the cluster's name, which the only node of a small cluster can share.
	SELECT alert->>'name' AS node
	WHERE alert->>'name' <> cluster OR cause->>'node' = cluster
	UNION
	-- An outage lists first the nodes that are still down. It is no longer about the others.
	SELECT name#>>'{}'
	FROM jsonb_path_query(alert, '$.nodes[*]') WITH ORDINALITY listed (name, place)
	WHERE to_jsonb(place) <= alert->'nodesDown'
) subjects
WHERE namespace IS NULL AND task_id IS NULL`

// These are conditions on an alert.
const (
	alertIsOpen      = `state = 'open'`
	alertWasOpenThen = `opened_at <= @at AND (state = 'open' OR resolved_at > @at)`
)

// alertRulesJSON returns the SQL of an array with the rules of those alerts about node n
// that meet a condition. It is NULL if there are none. Its subquery does not depend on n,
// so Postgres runs it once for a whole list.
func alertRulesJSON(alertIsShown string) string {
	return `((
	SELECT jsonb_object_agg(cluster || '/' || node, rules)
	FROM (
		SELECT cluster, node, jsonb_agg(DISTINCT coalesce(alert->>'rule', '')) AS rules
		FROM (` + selectNodeAlerts + `) node_alerts
		WHERE ` + alertIsShown + `
		GROUP BY cluster, node
	) by_node
)->(n.cluster || '/' || n.name))`
}
