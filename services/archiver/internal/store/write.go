package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
)

const writeTimeout = 30 * time.Second

// The time-out frees the position's lock if an archiver freezes while it holds it.
const beginWrite = `BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL idle_in_transaction_session_timeout = '10s'; SET LOCAL jit = off`

// Write stores the entries that follow position from, and moves the position to
// the last of them, all or nothing. It returns how many events were new.
//
// If the position is not from, it returns [ErrMoved]. A write is therefore safe
// to repeat when the answer to its commit was lost.
func (s *Store) Write(ctx context.Context, from journal.Cursor, entries []Entry) (written int, err error) {
	var accepted, refused, heard []*Entry
	for i := range entries {
		e := &entries[i]
		if e.Refusal != nil {
			refused = append(refused, e)
			continue
		}
		if heard = append(heard, e); e.event != nil {
			accepted = append(accepted, e)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	err = pgx.BeginTxFunc(ctx, s.writer, pgx.TxOptions{BeginQuery: beginWrite}, func(tx pgx.Tx) error {
		if err := movePosition(ctx, tx, from, entries, len(accepted) > 0); err != nil {
			return err
		}
		steps := append(recordSteps(accepted), step{insertSetAside, setAsideRows(refused)}, step{addEventDays, eventDays(accepted)},
			step{upsertFeeds, feedRows(heard)})
		if _, err := run(ctx, tx, steps...); err != nil {
			return err
		}
		if err := noteBreaks(ctx, tx, from, entries); err != nil {
			return err
		}
		written, err = insertEvents(ctx, tx, accepted)
		return err
	})
	return written, err
}

// whenNewer guards each record's upsert. A message always passes, since the
// stream's order counts for more than its servers' clocks; a snapshot does not
// replace what came after it.
const whenNewer = `(old.stamp <= excluded.stamp OR current_setting('taskwire.snapshot', true) IS DISTINCT FROM 'on')`

// recordSteps bring the records of the entries' objects up to date.
func recordSteps(entries []*Entry) []step {
	return []step{
		{adoptEvents, ownerRows(entries)},
		{insertPlaceholders, placeholderRows(entries)},
		{upsertTasks, taskRows(entries)},
		{upsertFailures, failureRows(entries)},
		{upsertPods, podRows(entries)}, // After the tasks, whose counts it keeps.
		{upsertNodes, nodeRows(entries)},
		{upsertAlerts, alertRows(entries)},
	}
}
