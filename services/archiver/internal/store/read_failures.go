package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

const (
	// defaultFailureWindow is how far back a node's failures are counted if the query does not say.
	defaultFailureWindow = 7 * day
	// maxClusterNodes is how many nodes Kubernetes supports. It only sizes a map.
	maxClusterNodes = 5000
)

// failureFilters choose failed tasks or pods by when they ended.
var failureFilters = commonFilters.with(filterSQL{
	"since": "ended_at >= @since",
	"until": "ended_at < @until",
})

// countsAgainstNode is true of a pod that has failed, unless it did so because a peer
// had. It is the condition of the indexes in migrations/0005_victims.sql.
const countsAgainstNode = `state = 'failed' AND cause->>'victim' IS DISTINCT FROM 'true'`

// hadPodFailOnNode returns the condition that a task has a pod among the failures of the
// node @failedOn in the query's window, whatever became of the task afterwards.
func hadPodFailOnNode(q Query) string {
	podIsCounted := countsAgainstNode + ` AND node = @failedOn AND ended_at >= @since`
	if !q.Until.IsZero() {
		podIsCounted += ` AND ended_at <= @until`
	}
	return `id = ANY(ARRAY(SELECT task_id FROM taskwire.pod_records WHERE ` + podIsCounted + `))`
}

// NodeFailures ranks the nodes by how many pods failed on them. It returns one item
// more than the limit if there is another page.
func (s *Store) NodeFailures(ctx context.Context, q Query) (api.List[api.NodeFailures], error) {
	windowEnd := cmp.Or(q.Until, q.Now)
	q.Since = cmp.Or(q.Since, windowEnd.Add(-defaultFailureWindow))
	args := pgx.NamedArgs{}
	isFailedPod := countsAgainstNode + ` AND node IS NOT NULL AND ` +
		q.where(failureFilters, args) + andInScope(ctx, namespaceInScope, args)

	var list api.List[api.NodeFailures]
	err := s.read(ctx, &list.Position, func(tx pgx.Tx) error {
		ranking, err := rankNodes(ctx, tx, isFailedPod, args, q.Offset+q.Limit+1)
		if err != nil {
			return err
		}
		page := ranking[min(q.Offset, len(ranking)):]
		list.Items, err = countByCause(ctx, tx, isFailedPod, args, page)
		return err
	})
	return list, err
}

type rankedNode struct {
	cluster  string
	name     string
	failures int
}

// mostFailuresFirst is the order of the ranking. Names break ties, so that pages fit together.
func mostFailuresFirst(a, b rankedNode) int {
	if a.failures != b.failures {
		return b.failures - a.failures
	}
	return cmp.Or(strings.Compare(a.cluster, b.cluster), strings.Compare(a.name, b.name))
}

// rankNodes returns up to limit nodes, those with the most failed pods first.
//
// It counts here and not with GROUP BY node, because Postgres is slow to make
// thousands of small groups. For each cluster, Postgres sends the node of every
// failed pod in one string, separated by slashes, which no node's name has.
func rankNodes(
	ctx context.Context, tx pgx.Tx, isFailedPod string, args pgx.NamedArgs, limit int,
) ([]rankedNode, error) {
	sql := `
SELECT cluster, string_agg(node, '/')
FROM taskwire.pod_records
WHERE ` + isFailedPod + `
GROUP BY cluster`
	rows, err := tx.Query(ctx, sql, args)
	if err != nil {
		return nil, err
	}

	var ranking []rankedNode
	var cluster, nodeNames string
	_, err = pgx.ForEachRow(rows, []any{&cluster, &nodeNames}, func() error {
		failuresByNode := make(map[string]int, min(strings.Count(nodeNames, "/"), maxClusterNodes))
		for name := range strings.SplitSeq(nodeNames, "/") {
			failuresByNode[name]++
		}
		for name, failures := range failuresByNode {
			ranking = addToRanking(ranking, rankedNode{cluster: cluster, name: name, failures: failures}, limit)
		}
		return nil
	})
	return ranking, err
}

// addToRanking inserts a node in its place, and keeps only the first limit nodes.
func addToRanking(ranking []rankedNode, node rankedNode, limit int) []rankedNode {
	if len(ranking) == limit {
		if mostFailuresFirst(node, ranking[limit-1]) >= 0 {
			return ranking
		}
		ranking = ranking[:limit-1]
	}
	i, _ := slices.BinarySearchFunc(ranking, node, mostFailuresFirst)
	return slices.Insert(ranking, i, node)
}

// countByCause returns the failures of each of the nodes by cause, in the same order.
func countByCause(
	ctx context.Context, tx pgx.Tx, isFailedPod string, args pgx.NamedArgs, nodes []rankedNode,
) ([]api.NodeFailures, error) {
	var clusters, names []string
	for _, node := range nodes {
		clusters = append(clusters, node.cluster)
		names = append(names, node.name)
	}
	args["clusters"] = clusters
	args["nodes"] = names
	sql := `
SELECT cluster, node, sum(pods)::bigint, json_object_agg(code, pods), max(last_at)
FROM unnest(@clusters::text[], @nodes::text[]) WITH ORDINALITY ranked (cluster, node, place)
CROSS JOIN LATERAL (
	SELECT coalesce(cause_code, 'unknown') AS code, count(*) AS pods, max(ended_at) AS last_at
	FROM taskwire.pod_records
	WHERE ` + isFailedPod + `
		AND cluster = ranked.cluster
		AND node = ranked.node
	GROUP BY code
) causes
GROUP BY place, cluster, node
ORDER BY place`

	items, err := queryRows(ctx, tx, sql, args, pgx.RowToStructByPos[api.NodeFailures])
	for i := range items {
		items[i].LastAt = items[i].LastAt.UTC()
	}
	return items, err
}
