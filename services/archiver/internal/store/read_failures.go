package store

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// failureWindow is how far back failures are counted by default.
const failureWindow = 7 * day

// largestCluster is how many nodes Kubernetes supports.
const largestCluster = 5000

var endedWithin = conditions{"since": "ended_at >= @since", "until": "ended_at < @until"}

// NodeFailures ranks the nodes on which pods failed. It gives one more than the
// limit if there is another page.
func (s *Store) NodeFailures(ctx context.Context, q Query) (list api.List[api.NodeFailures], err error) {
	q.Since = cmp.Or(q.Since, cmp.Or(q.Until, q.Now).Add(-failureWindow))
	args := pgx.NamedArgs{}
	failed := ` FROM taskwire.pod_records WHERE state = 'failed' AND node IS NOT NULL AND ` + q.where(home.and(endedWithin), args) + scoped(ctx, inScope, args)
	err = s.view(ctx, &list.Position, func(tx pgx.Tx) error {
		worst, err := worstNodes(ctx, tx, failed, args, q.Offset+q.Limit+1)
		if err != nil {
			return err
		}
		var clusters, nodes []string
		for _, n := range worst[min(q.Offset, len(worst)):] {
			clusters, nodes = append(clusters, n.cluster), append(nodes, n.node)
		}
		args["clusters"], args["nodes"] = clusters, nodes
		list.Items, err = collect(ctx, tx, pgx.RowToStructByPos[api.NodeFailures], `
			SELECT cluster, node, sum(pods)::bigint, json_object_agg(code, pods), max(last_at)
			FROM unnest(@clusters::text[], @nodes::text[]) WITH ORDINALITY worst (cluster, node, place), LATERAL (
				SELECT coalesce(cause_code, 'unknown') AS code, count(*) AS pods, max(ended_at) AS last_at`+failed+`
					AND cluster = worst.cluster AND node = worst.node GROUP BY 1
			) causes GROUP BY place, cluster, node ORDER BY place`, args)
		return err
	})
	for i := range list.Items {
		list.Items[i].LastAt = list.Items[i].LastAt.UTC()
	}
	return list, err
}

type rankedNode struct {
	cluster, node string
	failures      int
}

func worseFirst(a, b rankedNode) int {
	if a.failures != b.failures {
		return b.failures - a.failures
	}
	return cmp.Or(strings.Compare(a.cluster, b.cluster), strings.Compare(a.node, b.node))
}

// worstNodes does its own counting, since Postgres is slow to make thousands of small groups.
func worstNodes(ctx context.Context, tx pgx.Tx, failed string, args pgx.NamedArgs, most int) (worst []rankedNode, err error) {
	rows, err := tx.Query(ctx, `SELECT cluster, string_agg(node, '/')`+failed+` GROUP BY cluster`, args) // No node's name has a slash.
	if err != nil {
		return nil, err
	}
	var cluster, nodes string
	_, err = pgx.ForEachRow(rows, []any{&cluster, &nodes}, func() error {
		counts := make(map[string]int, min(strings.Count(nodes, "/"), largestCluster))
		for node := range strings.SplitSeq(nodes, "/") {
			counts[node]++
		}
		for node, failures := range counts {
			if n := (rankedNode{cluster, node, failures}); len(worst) < most || worseFirst(n, worst[most-1]) < 0 {
				place, _ := slices.BinarySearchFunc(worst, n, worseFirst)
				worst = slices.Insert(worst[:min(len(worst), most-1)], place, n)
			}
		}
		return nil
	})
	return worst, err
}
