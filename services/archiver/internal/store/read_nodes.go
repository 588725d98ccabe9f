package store

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/api"
)

// failureWindow is how far back failures are counted by default.
const failureWindow = 7 * day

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

// nodeJSON is an [api.Node], given the conditions for its pods and for the failures that count.
func nodeJSON(tenants, failures string) string {
	return `node || jsonb_build_object('cluster', cluster, 'state', ` + nodeState + `, 'failures', (
		SELECT count(*) FROM taskwire.pod_records p WHERE p.state = 'failed' AND p.cluster = n.cluster AND p.node = n.name AND ` + failures + `
	)) || (
		WITH tenants AS MATERIALIZED (
			SELECT uid, namespace, name, state, rank, user_name, task_id, kind, attempt, requests,
				(SELECT t.name FROM taskwire.task_records t WHERE t.id = p.task_id) AS task
			FROM taskwire.pod_records p WHERE ` + tenants + `
		)
		SELECT jsonb_build_object('pods', coalesce(jsonb_agg(jsonb_strip_nulls(jsonb_build_object(
			'uid', uid, 'namespace', namespace, 'name', name, 'state', state, 'rank', rank, 'requests', requests,
			'user', coalesce(user_name, (SELECT t.user_name FROM taskwire.task_records t WHERE t.id = task_id)),
			'task', CASE WHEN task IS NOT NULL THEN jsonb_build_object('id', task_id, 'kind', kind, 'name', task, 'attempt', attempt) END
		)) ORDER BY namespace, task, rank, name), '[]'), 'inUse', (
			SELECT coalesce(jsonb_object_agg(resource, (SELECT coalesce(sum((requests->>resource)::numeric), 0) FROM tenants)), '{}')
			FROM jsonb_array_elements_text(jsonb_path_query_array(n.node, '$.accelerators[*].resource')) resource
		)) FROM tenants
	) || ` + causeJSON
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

// NodeFailures ranks the nodes on which pods failed. It gives one more than the
// limit if there is another page.
func (s *Store) NodeFailures(ctx context.Context, q Query) (list api.List[api.NodeFailures], err error) {
	q.Since = cmp.Or(q.Since, cmp.Or(q.Until, q.Now).Add(-failureWindow))
	args := pgx.NamedArgs{"limit": q.Limit + 1, "offset": q.Offset}
	chosen := `state = 'failed' AND node IS NOT NULL AND ` + q.where(home.and(endedWithin), args) + scoped(ctx, inScope, args)
	sql := `
		SELECT cluster, node, failures, (
			SELECT jsonb_object_agg(code, pods) FROM (
				SELECT coalesce(cause_code, 'unknown') AS code, count(*) AS pods FROM taskwire.pod_records
				WHERE ` + chosen + ` AND cluster = worst.cluster AND node = worst.node GROUP BY 1
			) causes
		), last_at FROM (
			SELECT cluster, node, count(*) AS failures, max(ended_at) AS last_at FROM taskwire.pod_records WHERE ` + chosen + `
			GROUP BY cluster, node ORDER BY failures DESC, cluster, node LIMIT @limit OFFSET @offset
		) worst ORDER BY failures DESC, cluster, node`
	err = s.view(ctx, &list.Position, func(tx pgx.Tx) (err error) {
		list.Items, err = collect(ctx, tx, pgx.RowToStructByPos[api.NodeFailures], sql, args)
		return err
	})
	for i := range list.Items {
		list.Items[i].LastAt = list.Items[i].LastAt.UTC()
	}
	return list, err
}

var endedWithin = conditions{"since": "ended_at >= @since", "until": "ended_at < @until"}
