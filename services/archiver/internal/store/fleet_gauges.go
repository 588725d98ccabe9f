package store

// This file reads the present state of the fleet, for package fleetmetrics. No query reads
// more than what is live or has just ended, so the size of the archive does not matter.

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// claimReporter affects no row while another archiver holds the place.
const claimReporter = `
INSERT INTO taskwire.fleet_reporter AS old (holder, free_at)
VALUES ($1, now() + make_interval(secs => $2))
ON CONFLICT (only_row) DO UPDATE SET holder = excluded.holder, free_at = excluded.free_at
WHERE old.holder = excluded.holder OR old.free_at <= now()`

// ClaimReporter makes holder the one archiver that reports the fleet's gauges, for a term that
// starts now. It returns false if another archiver's term is still running.
func (s *Store) ClaimReporter(ctx context.Context, holder string, term time.Duration) (bool, error) {
	result, err := s.pool.Exec(ctx, claimReporter, holder, term.Seconds())
	return result.RowsAffected() == 1, err
}

// Fleet is the state of every cluster at one moment.
type Fleet struct {
	Clusters []api.ClusterStatus
	// Tasks counts those that have not ended, and those that ended in the last hour.
	Tasks        []StateCount
	Nodes        []StateCount
	Accelerators []AcceleratorCount
	// Pending has what the pods that wait for a node ask for.
	Pending []PendingCount
}

// StateCount is how many of a cluster's tasks or nodes are in one state.
type StateCount struct {
	Cluster, State string
	Count          int
}

// AcceleratorCount counts a cluster's physical devices of one model.
type AcceleratorCount struct {
	Cluster, Model string
	// Capacity is what the nodes have when all of it works.
	Capacity float64
	// Requested is what the pods on those nodes hold.
	Requested float64
	// Available is what no pod holds, on nodes that are ready and not cordoned.
	Available float64
	// Lost is all that a node which is not ready has, and what any other no longer offers.
	Lost float64
}

// PendingCount is a number of a cluster's physical devices.
type PendingCount struct {
	Cluster string
	Devices float64
}

// A task that has not ended has an ended_at of infinity.
const countTasksByState = `
SELECT cluster, state, count(*)
FROM taskwire.task_records
WHERE ended_at >= @ended_since
GROUP BY 1, 2`

const countNodesByState = `
SELECT cluster, ` + nodeState + `, count(*)
FROM taskwire.node_records
WHERE deleted_at IS NULL
GROUP BY 1, 2`

// countAccelerators goes by the node's model. A pod's author could make up any number of others.
const countAccelerators = `
SELECT
	cluster,
	model,
	sum(capacity)::float8,
	sum(held)::float8,
	sum(CASE WHEN ready AND NOT cordoned THEN greatest(offered - held, 0) ELSE 0 END)::float8,
	sum(CASE WHEN ready THEN capacity - offered ELSE capacity END)::float8
FROM (
	SELECT
		n.cluster, c.model, n.ready, n.cordoned,
		c.gpu / 1000.0 AS capacity,
		coalesce(pods.milli_gpus, 0) / 1000.0 AS held,
		least(c.gpu / 1000.0, (
			SELECT round(coalesce(sum(coalesce(kind->>'devices', kind->>'count')::numeric), 0), 3)
			FROM jsonb_path_query(n.node, '$.accelerators[*]') kind
		)) AS offered
	FROM taskwire.node_records n
	JOIN taskwire.node_capacities c USING (name, cluster, uid)
	LEFT JOIN (
		SELECT cluster, node, sum(milli_gpus) AS milli_gpus
		FROM taskwire.pod_records
		WHERE ended_at = 'infinity'
		GROUP BY 1, 2
	) pods ON pods.cluster = n.cluster AND pods.node = n.name
	WHERE n.deleted_at IS NULL AND c.gpu > 0
	OFFSET 0
) nodes
GROUP BY 1, 2`

const countPendingAccelerators = `
SELECT cluster, (sum(milli_gpus) / 1000.0)::float8
FROM taskwire.pod_records
WHERE ended_at = 'infinity' AND node IS NULL
GROUP BY 1`

// Fleet reads the present state of every cluster.
func (s *Store) Fleet(ctx context.Context, now time.Time) (Fleet, error) {
	var fleet Fleet
	args := pgx.NamedArgs{"ended_since": now.Add(-time.Hour)}
	err := s.read(ctx, new(api.Position), func(tx pgx.Tx) (err error) {
		if fleet.Clusters, err = clusterStatuses(ctx, tx, Query{Now: now}); err != nil {
			return err
		}
		fleet.Tasks, err = queryRows(ctx, tx, countTasksByState, args, pgx.RowToStructByPos[StateCount])
		if err != nil {
			return err
		}
		fleet.Nodes, err = queryRows(ctx, tx, countNodesByState, args, pgx.RowToStructByPos[StateCount])
		if err != nil {
			return err
		}
		fleet.Accelerators, err = queryRows(ctx, tx, countAccelerators, args, pgx.RowToStructByPos[AcceleratorCount])
		if err != nil {
			return err
		}
		fleet.Pending, err = queryRows(ctx, tx, countPendingAccelerators, args, pgx.RowToStructByPos[PendingCount])
		return err
	})
	return fleet, err
}
