package store

import (
	"context"

	"github.com/jackc/pgx/v5"
)

// ended is the SQL list of the states for which events.State.Ended is true.
const ended = `('succeeded', 'failed', 'stopped', 'unknown')`

const podJSON = `pod || jsonb_strip_nulls(jsonb_build_object(
	'uid', uid, 'cluster', cluster, 'namespace', namespace, 'taskId', task_id, 'attempt', attempt)) || ` + causeJSON

var podListing = listing{
	from: "taskwire.pod_records", item: podJSON, at: "coalesce(created_at, 'epoch')", id: "uid",
	filters: map[string]string{
		"cluster": "cluster = @cluster", "namespace": "namespace = @namespace", "state": "state = @state",
		"task": "task_id = @task", "node": "node = @node",
	},
}

// Pods lists items of type api.Pod.
func (s *Store) Pods(ctx context.Context, q Query) (Page, error) {
	return s.list(ctx, podListing, q, pgx.NamedArgs{})
}

const nodeState = `CASE WHEN deleted_at IS NOT NULL THEN 'deleted' WHEN NOT ready THEN 'notready' WHEN cordoned THEN 'cordoned' ELSE 'ready' END`

// onNode chooses the pods p that are on node n now.
const onNode = `p.cluster = n.cluster AND p.node = n.name AND p.deleted_at IS NULL AND n.deleted_at IS NULL
	AND p.state NOT IN ` + ended + ` AND (@namespace = '' OR p.namespace = @namespace)`

const nodeJSON = `node || jsonb_build_object('cluster', cluster, 'state', ` + nodeState + `, 'pods', (
	SELECT coalesce(jsonb_agg(jsonb_strip_nulls(jsonb_build_object(
		'uid', p.uid, 'namespace', p.namespace, 'name', p.name, 'state', p.state, 'rank', p.rank,
		'user', t.user_name, 'requests', p.pod->'requests',
		'task', CASE WHEN t.id IS NOT NULL THEN jsonb_build_object('id', t.id, 'kind', t.kind, 'name', t.name, 'attempt', p.attempt) END
	)) ORDER BY p.namespace, t.name, p.rank, p.name), '[]')
	FROM taskwire.pod_records p LEFT JOIN taskwire.task_records t ON t.id = p.task_id WHERE ` + onNode + `
)) || ` + causeJSON

var nodeListing = listing{
	from: "(SELECT * FROM taskwire.node_records WHERE deleted_at IS NULL OR @state = 'deleted') n", item: nodeJSON,
	at: "coalesce(created_at, 'epoch')", id: "encode(sha256(convert_to(concat_ws('/', cluster, name, uid), 'UTF8')), 'hex')",
	filters: map[string]string{
		"cluster": "cluster = @cluster", "name": "name = @name", "state": nodeState + " = @state",
		"namespace": "EXISTS (SELECT FROM taskwire.pod_records p WHERE " + onNode + ")",
	},
}

// Nodes lists items of type api.Node. It gives deleted nodes only if asked for
// that state, and with a namespace only its pods and their nodes.
func (s *Store) Nodes(ctx context.Context, q Query) (Page, error) {
	return s.list(ctx, nodeListing, q, pgx.NamedArgs{})
}

const alertJSON = `alert || jsonb_strip_nulls(jsonb_build_object(
	'id', id, 'cluster', cluster, 'namespace', namespace, 'taskId', task_id, 'state', state)) || ` + causeJSON

var alertListing = listing{
	from: "taskwire.alert_records", item: alertJSON, at: "coalesce(opened_at, 'epoch')", id: "id",
	filters: map[string]string{
		"cluster": "cluster = @cluster", "namespace": "namespace = @namespace", "state": "state = @state", "task": "task_id = @task",
	},
}

// Alerts lists items of type api.Alert.
func (s *Store) Alerts(ctx context.Context, q Query) (Page, error) {
	return s.list(ctx, alertListing, q, pgx.NamedArgs{})
}
