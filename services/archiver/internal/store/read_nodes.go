package store

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
)

const nodeState = `CASE WHEN deleted_at IS NOT NULL THEN 'deleted' WHEN NOT ready THEN 'notready' WHEN cordoned THEN 'cordoned' ELSE 'ready' END`

const nodesNow = `(SELECT * FROM taskwire.node_records WHERE deleted_at IS NULL OR @state = 'deleted') n`

// nodesThen takes each node from its last event up to the time. That can tell of
// later trouble: node.added is dated at the node's creation, and shows it as first seen.
const nodesThen = `(
	SELECT r.cluster, r.name, r.id, r.created_at, CASE WHEN r.deleted_at <= @at THEN r.deleted_at END AS deleted_at,
		was.node, was.cause, was.node @> '{"ready": true}' AS ready, was.node @> '{"cordoned": true}' AS cordoned
	FROM taskwire.node_records r LEFT JOIN LATERAL (
		SELECT data::jsonb, ` + troubleBegan + ` > @at AS early FROM taskwire.event_log_trouble
		WHERE type LIKE 'taskwire.node.%' AND cluster = r.cluster AND name = r.name AND coalesce(object_uid, '') = r.uid AND time <= @at
		ORDER BY time DESC, stored_at DESC, stream_seq DESC LIMIT 1
	) e ON true, LATERAL (
		SELECT CASE WHEN e.data IS NULL THEN r.node WHEN e.early THEN (e.data->'node') - 'problems' || '{"ready": true}' ELSE e.data->'node' END AS node,
			CASE WHEN e.data IS NULL THEN r.cause WHEN NOT e.early THEN e.data->'cause' END AS cause
	) was
	WHERE coalesce(r.created_at, 'epoch') <= @at AND (r.deleted_at IS NULL OR r.deleted_at > @at OR @state = 'deleted')
) n`

// The pods p that are on node n, now or at a time.
const (
	onNode     = `p.cluster = n.cluster AND p.node = n.name AND n.deleted_at IS NULL`
	onNodeNow  = onNode + ` AND p.ended_at = 'infinity'`
	onNodeThen = onNode + ` AND p.ended_at > @at AND p.scheduled_at <= @at`
)

// tenantJSON is one of an [api.Node]'s pods. A part that is NULL is left out.
const tenantJSON = `concat('{"uid": ', to_json(uid), ', "namespace": ' || to_json(namespace)::text, ', "name": ', to_json(name),
	', "state": ', to_json(state), ', "rank": ' || rank, ', "requests": ' || requests::text, ', "user": ' || to_json(coalesce(user_name, owner))::text,
	', "task": {"name": ' || to_json(task)::text || concat(', "id": ', to_json(task_id), ', "kind": ' || to_json(kind)::text, ', "attempt": ' || attempt, '}'), '}')`

// nodeJSON is an [api.Node], given the conditions for its pods and for the failures that count.
func nodeJSON(tenants, failures string) string {
	return `concat(left(node::text, -1), ', "cluster": ', to_json(cluster), ', "state": "', ` + nodeState + `, '", "failures": ', (
		SELECT count(*) FROM taskwire.pod_records p WHERE p.state = 'failed' AND p.cluster = n.cluster AND p.node = n.name AND ` + failures + `
	), (
		SELECT concat(', "pods": [', all_pods, '], "inUse": ', (
			SELECT coalesce(json_object_agg(resource, (SELECT coalesce(sum((asked->>resource)::numeric), 0) FROM (SELECT unnest(all_requests) AS asked) each_pod)), '{}')
			FROM (SELECT jsonb_path_query(n.node, '$.accelerators[*].resource')#>>'{}' AS resource) resources
		)) FROM (
			SELECT string_agg(` + tenantJSON + `, ', ' ORDER BY namespace, task, rank, name) AS all_pods, array_agg(requests) AS all_requests
			FROM taskwire.pod_records p LEFT JOIN LATERAL (SELECT name AS task, user_name AS owner FROM taskwire.task_records WHERE id = p.task_id OFFSET 0) t ON true
			WHERE ` + tenants + `
		) tenants
	), ', "cause": ' || cause::text, '}')`
}

// Nodes lists items of type [api.Node]. It gives deleted nodes only if asked for
// that state, and with a namespace only its pods and their nodes.
func (s *Store) Nodes(ctx context.Context, q Query) (Page, error) {
	l := listing{from: nodesNow, at: "coalesce(created_at, 'epoch')", id: "id", visible: "true"}
	args := pgx.NamedArgs{"at": q.At, "since": cmp.Or(q.Since, cmp.Or(q.At, q.Now).Add(-failureWindow))}
	tenants, failures := onNodeNow, "p.ended_at >= @since"
	// This only spares a look at every node.
	hosts := "name = ANY(ARRAY(SELECT node FROM taskwire.pod_records WHERE namespace = @namespace AND ended_at = 'infinity')) AND "
	if !q.At.IsZero() {
		l.from, tenants, failures, hosts = nodesThen, onNodeThen, failures+" AND p.ended_at <= @at", ""
	}
	theirs := " AND (@namespace = '' OR namespace = @namespace)" + scoped(ctx, inScope, args)
	l.item = nodeJSON(tenants+theirs, failures+theirs)
	l.filters = conditions{
		"cluster": "cluster = @cluster", "name": "name = @name", "state": nodeState + " = @state",
		"namespace": hosts + "EXISTS (SELECT FROM taskwire.pod_records p WHERE " + tenants + theirs + ")",
	}
	return s.list(ctx, l, q, args)
}
