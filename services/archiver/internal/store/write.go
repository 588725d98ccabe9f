package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/journal"
)

// beginWrite opens a transaction that writes. Its time-out frees the lock on the
// position if an archiver freezes while holding it.
const beginWrite = `
BEGIN ISOLATION LEVEL READ COMMITTED;
SET LOCAL idle_in_transaction_session_timeout = '10s';
SET LOCAL jit = off`

// Write stores the entries that follow position from, and moves the position to
// the last of them, all or nothing. It returns how many events were new. It gives a
// SetAsideReason to each entry whose event is too old to be believed.
//
// If the stored position is not from, it returns [ErrPositionMoved]. A write is
// therefore safe to repeat when the answer to its commit was lost.
func (s *Store) Write(ctx context.Context, from journal.Cursor, entries []Entry) (int, error) {
	var withEvent []*Entry
	for i := range entries {
		if entry := &entries[i]; entry.SetAsideReason == nil && entry.event != nil {
			withEvent = append(withEvent, entry)
		}
	}

	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	newEvents := 0
	err := transact(ctx, s.writer, beginWrite, func(tx pgx.Tx) error {
		if err := movePosition(ctx, tx, from, entries, len(withEvent) > 0); err != nil {
			return err
		}

		news, err := keepNews(ctx, tx, withEvent)
		if err != nil {
			return err
		}
		err = writeRecords(ctx, tx, news,
			bulkStatement{sql: insertSetAside, rows: setAsideRows(entries)},
			bulkStatement{sql: addDayPartitions, rows: dayRows(news)},
			bulkStatement{sql: upsertLastHeard, rows: lastHeardRows(entries)},
		)
		if err != nil {
			return err
		}
		if err := recordStreamGaps(ctx, tx, from, entries); err != nil {
			return err
		}
		if err := assignSegments(ctx, tx, from, entries); err != nil {
			return err
		}

		newEvents, err = insertEvents(ctx, tx, news)
		return err
	})
	return newEvents, err
}

// writeRecords brings the records of the entries' tasks, interruptions, pods, nodes and
// alerts up to date. It runs more statements in the same round trip.
func writeRecords(ctx context.Context, tx pgx.Tx, entries []*Entry, more ...bulkStatement) error {
	checkpoints, err := readPodCheckpoints(ctx, tx, entries)
	if err != nil {
		return err
	}

	stale := staleLosses{runsSince: map[string]int64{}}
	interruptions := interruptionRows(entries)
	statements := []bulkStatement{
		// This comes first, while the records still show which objects are new.
		{sql: linkEarlierEvents, rows: objectTaskRows(entries)},
		{sql: insertPlaceholderTasks, rows: placeholderTaskRows(entries)},
		{sql: upsertTasks, rows: taskRows(entries)},
		{sql: upsertFailedAttempts, rows: failedAttemptRows(entries), onResult: stale.note},
		{sql: upsertInterruptions, rows: interruptions, onResult: stale.note},
		// Pods come after tasks, whose counts they update and whose failures they look for.
		{sql: upsertPods, rows: podRows(entries, checkpoints), onResult: stale.note},
		{sql: upsertRuns, rows: runRows(entries), onResult: stale.note},
		{sql: upsertNodes, rows: nodeRows(entries)},
		{sql: upsertAlerts, rows: alertRows(entries)},
		// These are for usage, and read the records above.
		{sql: upsertCapacities, rows: capacityRows(entries)},
		{sql: updateMissingModels, rows: missingModelRows(entries)},
		{sql: updateModelsOnNodes, rows: addedNodeRows(entries)},
		{sql: countInterruptions, rows: interruptionKeyRows(interruptions)},
	}
	var costs staleCosts
	statements = append(statements, evidenceStatements(entries, &costs)...)
	if err := execBulk(ctx, tx, append(statements, more...)...); err != nil {
		return err
	}
	if err := stale.update(ctx, tx); err != nil {
		return err
	}
	return costs.update(ctx, tx)
}

// mayOverwrite is the condition on which each upsert replaces a record, which it
// must call "old". A message from the stream always may, because keepNews has left out
// the old ones. A snapshot (see beginRepair) may not replace what came after it.
const mayOverwrite = `(
	old.stamp <= excluded.stamp
	OR current_setting('taskwire.snapshot', true) IS DISTINCT FROM 'on'
)`
