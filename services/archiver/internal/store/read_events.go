package store

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/api"
)

// eventJSON is an [api.Event].
const eventJSON = `jsonb_build_object('specversion', '1.0', 'id', id, 'source', '/clusters/' || cluster, 'type', type,
	'subject', subject, 'time', (to_jsonb(time AT TIME ZONE 'UTC') #>> '{}') || 'Z',
	'datacontenttype', 'application/json', 'data', data, 'sequence', stream_seq)`

var eventFilters = map[string]string{
	"cluster": "cluster = @cluster", "namespace": "namespace = @namespace", "task": "task_id = @task", "type": "type = @type",
}

// Events lists the present stream's events after a sequence, in order. Where a
// restored stream has used a sequence twice, it gives the later event.
func (s *Store) Events(ctx context.Context, q Query, after uint64) (api.List[json.RawMessage], error) {
	args := pgx.NamedArgs{"after": after, "limit": q.Limit + 1}
	sql := `SELECT stream_seq, ` + eventJSON + ` FROM (
		SELECT DISTINCT ON (stream_seq) * FROM taskwire.event_log
		WHERE stream = @stream AND stream_seq > @after AND stream_seq <= @end AND ` + where(eventFilters, q.Filters, args) + `
		ORDER BY stream_seq, stored_at DESC LIMIT @limit
	) chosen ORDER BY stream_seq`

	page := api.List[json.RawMessage]{Items: []json.RawMessage{}}
	err := s.view(ctx, &page.Position, func(tx pgx.Tx) error {
		args["stream"], args["end"] = page.Position.Stream, page.Position.Sequence
		rows, err := tx.Query(ctx, sql, args)
		if err != nil {
			return err
		}
		var sequence, last uint64
		var item string
		_, err = pgx.ForEachRow(rows, []any{&sequence, &item}, func() error {
			if len(page.Items) == q.Limit {
				page.Next = strconv.FormatUint(last, 10)
			} else {
				page.Items, last = append(page.Items, json.RawMessage(item)), sequence
			}
			return nil
		})
		return err
	})
	return page, err
}
