package store

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/services/archiver/internal/suspects"
)

// Suspects returns a page of the repair list. It returns one item more than the limit if there
// is another page.
func (s *Store) Suspects(ctx context.Context, q Query) (api.List[api.Suspect], error) {
	list := api.List[api.Suspect]{Items: []api.Suspect{}}
	err := s.read(ctx, &list.Position, func(tx pgx.Tx) error {
		entries, err := s.repairList(ctx, tx, q)
		if err != nil {
			return err
		}
		entries = entries[min(q.Offset, len(entries)):]
		for _, entry := range entries[:min(q.Limit+1, len(entries))] {
			list.Items = append(list.Items, entry.Suspect)
		}
		return addNodeStates(ctx, tx, list.Items)
	})
	return list, err
}

// NodeIncidents returns one node's entry in the repair list that q asks for, and its incidents,
// the oldest first. Both are nil if the node is not listed.
func (s *Store) NodeIncidents(
	ctx context.Context, q Query, cluster, name string,
) (suspect *api.Suspect, incidents []api.NodeIncident, err error) {
	err = s.read(ctx, new(api.Position), func(tx pgx.Tx) error {
		entries, err := s.repairList(ctx, tx, q)
		for _, entry := range entries {
			if entry.Suspect.Cluster == cluster && entry.Suspect.Name == name {
				suspect, incidents = &entry.Suspect, slices.Clone(entry.Incidents)
			}
		}
		return err
	})
	return suspect, incidents, err
}

const (
	// maxKeptRepairLists is how many lists are kept, each for one question and scope.
	maxKeptRepairLists = 64
	// repairListLife is how long a list is kept. Its window and its scores move on with time.
	repairListLife = time.Minute
)

// selectEvidenceRevision changes whenever the evidence or a suspect's alert does.
const selectEvidenceRevision = `
SELECT concat(
	(SELECT max(revision) FROM taskwire.node_evidence), '/',
	(SELECT max(stamp) FROM taskwire.alert_records WHERE ` + isSuspectAlert + `)
)`

// repairList returns the whole list, which the caller must not change. Ranking reads all the
// evidence in the window, and every open page asks again whenever anything at all is archived.
// So a list is kept until the evidence changes. `make bench BENCH=Queries` measures both cases.
func (s *Store) repairList(ctx context.Context, tx pgx.Tx, q Query) ([]suspects.Entry, error) {
	var revision string
	if err := tx.QueryRow(ctx, selectEvidenceRevision).Scan(&revision); err != nil {
		return nil, err
	}
	scope, isLimited := scopeOf(ctx)
	question := []string{q.Filters["cluster"], q.Filters["namespace"], q.Filters["since"], q.Filters["until"]}
	minutes := []int64{q.Since.Unix() / 60, q.Until.Unix() / 60, q.Now.Unix() / 60}
	key := fmt.Sprintf("%s %q %d %t %q", revision, question, minutes, isLimited, scope)

	if kept, ok := s.repairLists.Get(key); ok {
		return kept.([]suspects.Entry), nil
	}
	entries, err := rankSuspects(ctx, tx, q)
	if err == nil {
		s.repairLists.Add(key, entries, repairListLife)
	}
	return entries, err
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
