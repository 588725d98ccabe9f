package store

import (
	"context"
	"math"

	"github.com/taskwire/taskwire/internal/journal"
)

// RepairState says which snapshots the archive still needs.
type RepairState struct {
	Position journal.Cursor
	// ContinuousSince is the stamp from which the stream has been read with no gap.
	// Its column is whole_since.
	ContinuousSince int64
	// Applied has, for each known role, the stamp of the last snapshot applied.
	Applied map[string]int64
}

// NeedsSnapshot reports whether no snapshot of the role from after the latest gap
// has been applied yet.
func (s RepairState) NeedsSnapshot(role string) bool {
	return s.Applied[role] < s.ContinuousSince
}

// selectRepairState gives one row even if there is no position. whole_since is then $1.
const selectRepairState = `
SELECT
	coalesce(stream, ''),
	coalesce(stream_seq, 0),
	coalesce(stamp, 0),
	coalesce(whole_since, $1),
	applied_by_role
FROM (
	SELECT coalesce(jsonb_object_agg(role, applied), '{}') AS applied_by_role
	FROM taskwire.repairs
) roles
LEFT JOIN taskwire.read_position ON true`

// RepairState reads which snapshots the archive still needs.
func (s *Store) RepairState(ctx context.Context) (RepairState, error) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()

	// An archive that has read nothing needs a snapshot of every role.
	const never int64 = math.MaxInt64
	var state RepairState
	err := s.pool.QueryRow(ctx, selectRepairState, never).Scan(
		&state.Position.Stream,
		&state.Position.Seq,
		&state.Position.Stamp,
		&state.ContinuousSince,
		&state.Applied,
	)
	return state, err
}
