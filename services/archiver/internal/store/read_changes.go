package store

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// selectChanges returns the revision, and the clusters that have not been heard since $1.
// The revision includes some of the archive's id, because a database that was emptied
// counts its revisions from the start again.
const selectChanges = `
SELECT
	coalesce((SELECT left(archive_id::text, 8) || '-' || revision FROM taskwire.read_position), '0'),
	(
		SELECT json_agg(json_build_object('cluster', cluster, 'heardAt', heard_at) ORDER BY cluster)
		FROM taskwire.feeds
		WHERE heard_at <= $1
	)`

// Changes returns a value that differs whenever something that a reader can see has
// been written. It is cheap enough to poll.
func (s *Store) Changes(ctx context.Context, now time.Time) (api.Changes, error) {
	var changes api.Changes
	err := s.pool.QueryRow(ctx, selectChanges, now.Add(-api.FreshFor)).Scan(&changes.Revision, &changes.Silent)
	for i := range changes.Silent {
		changes.Silent[i].HeardAt = changes.Silent[i].HeardAt.UTC()
	}
	return changes, err
}
