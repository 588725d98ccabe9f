package store

import (
	"context"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// selectRevision includes some of the archive's id, because a database that was
// emptied counts its revisions from the start again.
const selectRevision = `
SELECT coalesce(
	(SELECT left(archive_id::text, 8) || '-' || revision FROM taskwire.read_position),
	'0'
)`

// Changes returns a value that differs whenever something that a reader can see has
// been written. It is cheap enough to poll.
func (s *Store) Changes(ctx context.Context) (api.Changes, error) {
	var changes api.Changes
	err := s.pool.QueryRow(ctx, selectRevision).Scan(&changes.Revision)
	return changes, err
}
