package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
)

const writeTimeout = 30 * time.Second

// The time-out frees the position's lock if an archiver freezes while it holds it.
const beginWrite = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'`

// Write stores the entries that follow position from, and moves the position to
// the last of them, all or nothing. It returns how many events were new.
//
// If the position is not from, it returns [ErrMoved]. A write is therefore safe
// to repeat when the answer to its commit was lost.
func (s *Store) Write(ctx context.Context, from journal.Cursor, entries []Entry) (written int, err error) {
	var accepted, refused []*Entry
	for i := range entries {
		if e := &entries[i]; e.Refusal != nil {
			refused = append(refused, e)
		} else if e.event != nil {
			accepted = append(accepted, e)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err = pgx.BeginTxFunc(ctx, s.writer, pgx.TxOptions{BeginQuery: beginWrite}, func(tx pgx.Tx) error {
		if err := movePosition(ctx, tx, from, entries[len(entries)-1].Cursor); err != nil {
			return err
		}
		for _, step := range []struct {
			sql  string
			rows []row
		}{
			{insertSetAside, setAsideRows(refused)},
			{insertPlaceholders, placeholderRows(accepted)},
			{upsertTasks, taskRows(accepted)},
			{upsertPods, podRows(accepted)}, // After the tasks, whose counts it keeps.
			{upsertNodes, nodeRows(accepted)},
			{upsertAlerts, alertRows(accepted)},
			{addEventDays, eventTimes(accepted)},
		} {
			if _, err := execRows(ctx, tx, step.sql, step.rows); err != nil {
				return err
			}
		}
		written, err = execRows(ctx, tx, insertEvents, eventRows(accepted))
		return err
	})
	return written, err
}
