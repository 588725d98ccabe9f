package store

import (
	"context"
	"encoding/json"
	"strconv"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// eventJSON is an [api.Event]. Here and in podJSON the stored document is only copied:
// putting it into a jsonb would take it apart and build it again.
const eventJSON = `json_build_object('specversion', '1.0', 'id', id, 'source', '/clusters/' || cluster, 'type', type,
	'subject', subject, 'time', btrim(to_json(time AT TIME ZONE 'UTC')::text, '"') || 'Z',
	'datacontenttype', 'application/json', 'data', data, 'sequence', stream_seq)`

var eventFilters = home.and(conditions{"task": "task_id = @task", "type": "type = @type AND tier IN (@tier, 'lasting')"})

// eventVisible shows every team the events of nodes and watchers.
const eventVisible = `(` + inScope + ` OR namespace IS NULL AND (type LIKE 'taskwire.node.%' OR type LIKE 'taskwire.watcher.%'))`

var searchListing = listing{
	from: "(SELECT * FROM taskwire.event_log WHERE type LIKE 'taskwire.event.%') e", item: eventJSON, at: "time", id: "id", visible: inScope,
	filters: home.and(conditions{"task": "task_id = @task", "since": "time >= @since", "until": "time < @until"}),
}

// SearchEvents lists Kubernetes Events as items of type [api.Event].
func (s *Store) SearchEvents(ctx context.Context, q Query) (Page, error) {
	return s.list(ctx, searchListing, q, pgx.NamedArgs{})
}

// Events lists the present stream's events after a sequence, in order. Where a
// restored stream has used a sequence twice, it gives the later event.
func (s *Store) Events(ctx context.Context, q Query, after uint64) (api.List[json.RawMessage], error) {
	args := pgx.NamedArgs{"after": after, "limit": q.Limit + 1, "tier": tierOf(events.Type(q.Filters["type"]))}
	sql := `SELECT stream_seq, ` + eventJSON + ` FROM (
		SELECT * FROM taskwire.event_log
		WHERE stream = @stream AND stream_seq > @after AND stream_seq <= @end AND ` + q.where(eventFilters, args) + scoped(ctx, eventVisible, args) + `
		ORDER BY stream_seq FETCH FIRST (@limit) ROWS WITH TIES
	) chosen ORDER BY stream_seq, stored_at DESC`

	page := api.List[json.RawMessage]{Items: []json.RawMessage{}}
	err := s.view(ctx, &page.Position, func(tx pgx.Tx) error {
		args["stream"], args["end"] = page.Position.Stream, page.Position.Sequence
		rows, err := tx.Query(ctx, sql, args)
		if err != nil {
			return err
		}
		var sequence, last uint64
		var item string
		read, err := pgx.ForEachRow(rows, []any{&sequence, &item}, func() error {
			if sequence != last && len(page.Items) < q.Limit {
				page.Items, last = append(page.Items, json.RawMessage(item)), sequence
			}
			return nil
		})
		if read.RowsAffected() > int64(q.Limit) {
			page.Next = strconv.FormatUint(last, 10)
		}
		return err
	})
	return page, err
}
