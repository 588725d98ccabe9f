package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// A repair changes records with no event, so followers are told when it has finished, and load them again. They are
// spared that when it has changed nothing, as is usual with the first snapshot of a new cluster.

// selectRecordsDigest sums up the records that have one of the keys $1.
const selectRecordsDigest = `
SELECT coalesce(md5(string_agg(record, '' ORDER BY record COLLATE "C")), '')
FROM (
	SELECT concat(task, cause) FROM taskwire.task_records WHERE id = ANY($1::text[])
	UNION ALL
	SELECT concat(pod::jsonb, cause) FROM taskwire.pod_records WHERE uid = ANY($1::text[])
	UNION ALL
	SELECT concat(node, cause) FROM taskwire.node_records WHERE name = ANY($1::text[])
	UNION ALL
	SELECT concat(alert, cause) FROM taskwire.alert_records WHERE id = ANY($1::text[])
) records (record)`

// markRepairChanged keeps the fact in the database, since another archiver may be the one to finish the repair.
const markRepairChanged = `UPDATE taskwire.repairs SET changed = true WHERE role = $1`

// writeAndNoteChanges is writeRecords, and also notes whether that changed any record.
func (r Repair) writeAndNoteChanges(ctx context.Context, tx pgx.Tx, entries []*Entry) error {
	keys := recordKeys(entries)
	var before, after string
	if err := tx.QueryRow(ctx, selectRecordsDigest, keys).Scan(&before); err != nil {
		return err
	}
	if err := writeRecords(ctx, tx, entries); err != nil {
		return err
	}
	if err := tx.QueryRow(ctx, selectRecordsDigest, keys).Scan(&after); err != nil {
		return err
	}
	if after == before {
		return nil
	}
	_, err := tx.Exec(ctx, markRepairChanged, r.role)
	return err
}

// recordKeys returns the keys of the tasks, pods, nodes and alerts that the entries describe.
func recordKeys(entries []*Entry) []string {
	keys := []string{}
	for _, e := range entries {
		data := &e.event.Data
		if data.Task != nil {
			keys = append(keys, storable.Key(data.Task.ID))
		}
		if data.Pod != nil {
			keys = append(keys, storable.Key(data.Pod.UID))
		}
		if data.Node != nil {
			keys = append(keys, storable.Key(data.Node.Name))
		}
		if data.Alert != nil {
			keys = append(keys, storable.Key(data.Alert.ID))
		}
	}
	return keys
}

// claimRepairNotice affects a row if followers must hear of the repair of role $1. $2 says whether it has ended any
// record. After a gap in the stream they always must: a watcher that has lost its state then changes records
// with events whose ids are not new, and those are not added to the log again.
const claimRepairNotice = `
UPDATE taskwire.repairs
SET changed = false
WHERE role = $1 AND (changed OR $2::boolean OR EXISTS (SELECT FROM taskwire.gaps WHERE resource = 'stream'))`

// announce tells followers of the finished repair, unless it cannot have changed anything.
func (r Repair) announce(ctx context.Context, tx pgx.Tx, endedRecords bool) error {
	claim, err := tx.Exec(ctx, claimRepairNotice, r.role, endedRecords)
	if err != nil || claim.RowsAffected() == 0 {
		return err
	}
	return notifyFollowers(ctx, tx, repairNotice, "records were brought up to date from a snapshot")
}
