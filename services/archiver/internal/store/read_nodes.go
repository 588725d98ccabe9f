package store

import (
	"cmp"
	"context"

	"github.com/jackc/pgx/v5"
)

// In this file's SQL, n is the node that is being listed and p is a pod.

// Nodes lists items of type api.Node, as they are now or as they were at q.At. It
// includes deleted nodes only if asked for that state. Given a namespace, it lists
// only the nodes that have its pods, and shows only those pods.
func (s *Store) Nodes(ctx context.Context, q Query) (Page, error) {
	asOf := cmp.Or(q.At, q.Now)
	args := pgx.NamedArgs{
		"at":    q.At,
		"since": cmp.Or(q.Since, asOf.Add(-defaultFailureWindow)),
	}
	_, hasScope := scopeOf(ctx)
	args["partial"] = hasScope || q.Filters["namespace"] != ""
	view := nodesNow
	if !q.At.IsZero() {
		view = nodesAtTime
	}

	// Everyone may see every node, but not every pod on it.
	andPodIsVisible := ` AND (@namespace = '' OR namespace = @namespace)` + andInScope(ctx, namespaceInScope, args)
	podIsShown := view.podIsOnNode + andPodIsVisible
	failureIsCounted := view.failedInWindow + andPodIsVisible
	alertIsShown := view.alertIsOpen + andInScope(ctx, alertInScope, args)
	hasShownPod := `EXISTS (SELECT FROM taskwire.pod_records p WHERE ` + podIsShown + `)`

	nodes := listing{
		table:    view.table,
		alias:    "n",
		itemJSON: nodeJSON(podIsShown, failureIsCounted, alertIsShown),
		sortTime: "coalesce(created_at, 'epoch')",
		sortID:   "id",
		inScope:  "true",
		filters: filterSQL{
			"cluster":   "cluster = @cluster",
			"name":      "name = @name",
			"contains":  "strpos(lower(name), lower(@contains)) > 0",
			"state":     nodeState + " = @state",
			"namespace": view.mayHostNamespace + " AND " + hasShownPod,
		},
	}
	return s.list(ctx, nodes, q, args)
}

// nodeView is the SQL that differs between listing nodes now and at a past time.
type nodeView struct {
	table string
	// podIsOnNode and failedInWindow are conditions on the pod p.
	podIsOnNode    string
	failedInWindow string
	alertIsOpen    string
	// mayHostNamespace is a quick test that rules out nodes with no pod of @namespace.
	// It changes no answer, and only saves looking at every node's pods.
	mayHostNamespace string
}

const podWasPlacedOnNode = `p.cluster = n.cluster AND p.node = n.name AND n.deleted_at IS NULL`

var nodesNow = nodeView{
	table:          `(SELECT * FROM taskwire.node_records WHERE deleted_at IS NULL OR @state = 'deleted')`,
	podIsOnNode:    podWasPlacedOnNode + ` AND p.ended_at = 'infinity'`,
	failedInWindow: `p.ended_at >= @since`,
	alertIsOpen:    alertIsOpen,
	mayHostNamespace: `name = ANY(ARRAY(
		SELECT node FROM taskwire.pod_records WHERE namespace = @namespace AND ended_at = 'infinity'
	))`,
}

var nodesAtTime = nodeView{
	table:            nodeRecordsAtTime,
	podIsOnNode:      podWasPlacedOnNode + ` AND p.ended_at > @at AND p.scheduled_at <= @at`,
	failedInWindow:   `p.ended_at >= @since AND p.ended_at <= @at`,
	alertIsOpen:      alertWasOpenThen,
	mayHostNamespace: `true`,
}

// nodeRecordsAtTime rebuilds the records of the nodes as of @at, each from its last
// event up to then. A node with no such event is shown as it is on record.
//
// That event can describe trouble that began after @at (see nodeTroubleBegan). The
// node is then shown as ready, with no problems and no cause.
var nodeRecordsAtTime = `(
	SELECT
		r.cluster,
		r.name,
		r.id,
		r.created_at,
		CASE WHEN r.deleted_at <= @at THEN r.deleted_at END AS deleted_at,
		past.node,
		past.cause,
		past.node @> '{"ready": true}' AS ready,
		past.node @> '{"cordoned": true}' AS cordoned
	FROM taskwire.node_records r
	LEFT JOIN LATERAL (
		SELECT data::jsonb, ` + nodeTroubleBegan + ` > @at AS trouble_is_later
		FROM taskwire.event_log_trouble event
		WHERE type LIKE 'taskwire.node.%'
			AND cluster = r.cluster
			AND name = r.name
			AND coalesce(object_uid, '') = r.uid
			AND time <= @at
			AND NOT ` + nodeEventIsOutdated("event") + `
		ORDER BY time DESC, stored_at DESC, stream_seq DESC
		LIMIT 1
	) last_event ON true
	CROSS JOIN LATERAL (
		SELECT
			CASE
				WHEN last_event.data IS NULL THEN r.node
				WHEN last_event.trouble_is_later THEN ((last_event.data->'node') - 'problems') || '{"ready": true}'
				ELSE last_event.data->'node'
			END AS node,
			CASE
				WHEN last_event.data IS NULL THEN r.cause
				WHEN NOT last_event.trouble_is_later THEN last_event.data->'cause'
			END AS cause
	) past
	WHERE coalesce(r.created_at, 'epoch') <= @at
		AND (r.deleted_at IS NULL OR r.deleted_at > @at OR @state = 'deleted')
)`

// nodeTroubleBegan is when the trouble in a node's event began. That can be after
// the event's own time: node.added is dated at the node's creation, but carries the
// cause that the node had when the watcher first saw it. The LIKE keeps most values
// that are no date from failing the cast.
const nodeTroubleBegan = `greatest(
	time,
	CASE WHEN data#>>'{cause,at}' LIKE '2%' THEN (data#>>'{cause,at}')::timestamptz END
)`

const nodeState = `CASE
	WHEN deleted_at IS NOT NULL THEN 'deleted'
	WHEN NOT ready THEN 'notready'
	WHEN cordoned THEN 'cordoned'
	ELSE 'ready'
END`

// nodeJSON returns the SQL of an api.Node: the stored document without its closing
// brace, and then more fields. It takes the conditions for a pod to be shown on the
// node, for one to count among its failures, and for an alert to be shown.
//
// It is built as text, as podJSON is. With jsonb_build_object and jsonb_agg, a page
// of nodes from the archive of `make bench BENCH=Queries` takes 7.5 ms of CPU instead of 5.1.
func nodeJSON(podIsShown, failureIsCounted, alertIsShown string) string {
	return `concat(
	left(node::text, -1),
	', "cluster": ', to_json(cluster),
	', "state": "', ` + nodeState + `, '"',
	', "failures": ', (
		SELECT count(*)
		FROM taskwire.pod_records p
		WHERE ` + countsAgainstNode + ` AND p.cluster = n.cluster AND p.node = n.name
			AND ` + failureIsCounted + `
	),
	(
		SELECT concat(
			', "pods": [', pod_list, ']',
			', "inUse": ', ` + acceleratorsInUseJSON + `,
			', "devicesInUse": ', ` + devicesInUseJSON + `
		)
		FROM (
			SELECT
				string_agg(` + nodePodJSON + `, ', ' ORDER BY p.namespace, t.name, p.rank, p.name) AS pod_list,
				array_agg(p.requests) AS pod_requests,
				coalesce(sum(p.milli_gpus), 0) AS milli_gpus
			FROM taskwire.pod_records p
			LEFT JOIN LATERAL (
				SELECT name, user_name FROM taskwire.task_records WHERE id = p.task_id OFFSET 0
			) t ON true
			WHERE ` + podIsShown + `
		) shown_pods
	),
	CASE WHEN @partial::boolean THEN ', "partial": true' END,
	', "alertRules": ' || ` + alertRulesJSON(alertIsShown) + `::text,
	', "cause": ' || cause::text,
	'}'
)`
}

// nodePodJSON is the api.NodePod of pod p, whose task is t. A line that is joined
// with || is NULL if its column is, and concat leaves it out.
const nodePodJSON = `concat(
	'{"uid": ', to_json(p.uid),
	', "namespace": ' || to_json(p.namespace)::text,
	', "name": ', to_json(p.name),
	', "state": ', to_json(p.state),
	', "rank": ' || p.rank,
	', "requests": ' || p.requests::text,
	', "user": ' || to_json(coalesce(p.user_name, t.user_name))::text,
	', "task": {"name": ' || to_json(t.name)::text || concat(
		', "id": ', to_json(p.task_id),
		', "kind": ' || to_json(p.kind)::text,
		', "attempt": ' || p.attempt,
		'}'
	),
	'}'
)`

// acceleratorsInUseJSON sums the array pod_requests for each kind of accelerator
// that node n has, as in {"nvidia.com/gpu": 6}.
const acceleratorsInUseJSON = `(
	SELECT coalesce(json_object_agg(resource, (
		SELECT coalesce(sum((requests->>resource)::numeric), 0)
		FROM (SELECT unnest(pod_requests) AS requests) each_pod
	)), '{}')
	FROM (SELECT jsonb_path_query(n.node, '$.accelerators[*].resource')#>>'{}' AS resource) accelerators
)`
