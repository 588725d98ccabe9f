package store

import (
	"cmp"
	"context"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/suspects"
)

// Suspects returns a page of the repair list. It returns one item more than the limit if there
// is another page. Given a namespace, it lists only the nodes that have hurt its tasks.
func (s *Store) Suspects(ctx context.Context, q Query) (api.List[api.Suspect], error) {
	list := api.List[api.Suspect]{Items: []api.Suspect{}}
	err := s.read(ctx, &list.Position, func(tx pgx.Tx) error {
		assessment, err := s.assessment(ctx, tx, q)
		if err != nil {
			return err
		}

		cluster, namespace := q.Filters["cluster"], q.Filters["namespace"]
		entries := slices.DeleteFunc(assessment.Rank(suspectWindow(q)), func(entry suspects.Entry) bool {
			inOtherCluster := cluster != "" && entry.Node().Cluster != cluster
			sparedNamespace := namespace != "" && !entry.HurtTasks()
			return inOtherCluster || sparedNamespace
		})
		entries = entries[min(q.Offset, len(entries)):]
		for _, entry := range entries[:min(q.Limit+1, len(entries))] {
			list.Items = append(list.Items, entry.Suspect())
		}
		return addNodeStates(ctx, tx, list.Items)
	})
	return list, err
}

// nodeIncidents returns one node's entry in the repair list that q asks for, and its incidents,
// the oldest first. Both are nil if the node is not listed.
func (s *Store) nodeIncidents(
	ctx context.Context, q Query, cluster, name string,
) (suspect *api.Suspect, incidents []api.NodeIncident, err error) {
	err = s.read(ctx, new(api.Position), func(tx pgx.Tx) error {
		assessment, err := s.assessment(ctx, tx, q)
		if err != nil {
			return err
		}
		window := suspectWindow(q)
		if entry, isListed := assessment.Entry(suspects.Node{Cluster: cluster, Name: name}, window); isListed {
			suspect = new(entry.Suspect())
			incidents = entry.Incidents(window.Until)
		}
		return nil
	})
	return suspect, incidents, err
}

// suspectWindow applies the defaults to a query's window.
func suspectWindow(q Query) suspects.Window {
	until := cmp.Or(q.Until, q.Now)
	return suspects.Window{Since: cmp.Or(q.Since, until.Add(-defaultSuspectWindow)), Until: until}
}

// selectNodeStates gives the state of the newest node of each name.
const selectNodeStates = `
SELECT coalesce((
	SELECT ` + nodeState + `
	FROM taskwire.node_records
	WHERE cluster = listed.cluster AND name = listed.name
	ORDER BY deleted_at DESC NULLS FIRST
	LIMIT 1
), '')
FROM unnest(@clusters::text[], @nodes::text[]) WITH ORDINALITY listed (cluster, name, place)
ORDER BY place`

func addNodeStates(ctx context.Context, tx pgx.Tx, items []api.Suspect) error {
	var nodes []suspects.Node
	for _, item := range items {
		nodes = append(nodes, suspects.Node{Cluster: item.Cluster, Name: item.Name})
	}
	states, err := queryRows(ctx, tx, selectNodeStates, nodeArgs(nodes), pgx.RowTo[string])
	for i, state := range states {
		items[i].State = state
	}
	return err
}

// nodeArgs returns the nodes as the arguments @clusters and @nodes.
func nodeArgs(nodes []suspects.Node) pgx.NamedArgs {
	var clusters, names []string
	for _, node := range nodes {
		clusters = append(clusters, node.Cluster)
		names = append(names, node.Name)
	}
	return pgx.NamedArgs{"clusters": clusters, "nodes": names}
}
