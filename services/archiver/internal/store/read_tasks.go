package store

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/api"
)

// taskJSON is an [api.Task]. It starts from the stored document, so that it has
// the fields that a newer watcher adds.
const taskJSON = `(task - 'pods') || jsonb_build_object('id', id, 'state', state, 'cluster', cluster, 'pods', pods, 'restarts', restarts)
	|| CASE WHEN namespace IS NULL THEN '{}' ELSE jsonb_build_object('namespace', namespace) END
	|| CASE WHEN task->'pods' IS NULL THEN '{}' ELSE jsonb_build_object('podCounts', task->'pods') END
	|| ` + causeJSON

const causeJSON = `CASE WHEN cause IS NULL THEN '{}' ELSE jsonb_build_object('cause', cause) END`

// Place is where a task stands in the list.
type Place struct {
	At time.Time
	ID string
}

// TaskPage is some tasks, each an [api.Task] in JSON.
type TaskPage struct {
	Items []json.RawMessage
	// Last is the place to go on from, or nil if there are no more.
	Last     *Place
	Position api.Position
}

// Tasks lists up to q.Limit tasks, newest first, from after a place if one is given.
func (s *Store) Tasks(ctx context.Context, q api.TaskQuery, after *Place) (TaskPage, error) {
	where, args := taskConditions(q, after)
	args["limit"] = q.Limit + 1 // One more shows whether there is another page.
	sql := `SELECT listed_at, id, ` + taskJSON + ` FROM taskwire.task_records WHERE ` + where +
		` ORDER BY listed_at DESC, id DESC LIMIT @limit`

	page := TaskPage{Items: []json.RawMessage{}}
	err := s.snapshot(ctx, &page.Position, func(tx pgx.Tx) error {
		rows, err := tx.Query(ctx, sql, args)
		if err != nil {
			return err
		}
		var place, last Place
		var item string
		_, err = pgx.ForEachRow(rows, []any{&place.At, &place.ID, &item}, func() error {
			if len(page.Items) == q.Limit {
				page.Last = &last
			} else {
				page.Items, last = append(page.Items, json.RawMessage(item)), place
			}
			return nil
		})
		return err
	})
	return page, err
}

func taskConditions(q api.TaskQuery, after *Place) (string, pgx.NamedArgs) {
	conditions, args := []string{"true"}, pgx.NamedArgs{}
	for _, filter := range []struct{ column, name, value string }{
		{"cluster", "cluster", q.Cluster},
		{"namespace", "namespace", q.Namespace},
		{"state", "state", q.State},
		{"lower(kind)", "kind", strings.ToLower(q.Kind)},
		{"name", "name", q.Name},
		{"user_name", "user", q.User},
		{"cause_code", "cause", q.Cause},
	} {
		if filter.value != "" {
			conditions = append(conditions, filter.column+" = @"+filter.name)
			args[filter.name] = filter.value
		}
	}
	if after != nil {
		conditions = append(conditions, "(listed_at, id) < (@at::timestamptz, @id::text)")
		args["at"], args["id"] = after.At, after.ID
	}
	return strings.Join(conditions, " AND "), args
}

// The time-out stops a query whose caller has gone. Compiling one never pays here.
const beginRead = `BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY; SET LOCAL statement_timeout = '10s'; SET LOCAL jit = off`

// snapshot runs read on one state of the archive, and tells that state's position.
func (s *Store) snapshot(ctx context.Context, position *api.Position, read func(pgx.Tx) error) error {
	return pgx.BeginTxFunc(ctx, s.readers, pgx.TxOptions{BeginQuery: beginRead}, func(tx pgx.Tx) error {
		cursor, err := scanPosition(tx.QueryRow(ctx, selectPosition))
		if err != nil {
			return err
		}
		*position = api.Position{Stream: cursor.Stream, Sequence: cursor.Seq}
		return read(tx)
	})
}
