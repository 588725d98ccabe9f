package store

// This file finds the evidence in an archive that is older than the table node_evidence. It
// makes events of the records, and hands them to the code that handles new ones.

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/pkg/events"
)

// earlierEvents are queries for an event's type, time and data. Where two give the same
// failure, the later one has its latest cause.
var earlierEvents = []string{
	`SELECT type, time, data::jsonb
	FROM taskwire.event_log_trouble
	WHERE type LIKE 'taskwire.node.%'
	ORDER BY stored_at, stream_seq`,

	// A task's record has only its latest attempt.
	`SELECT 'taskwire.task.updated', e.time, e.data::jsonb
	FROM taskwire.task_records t
	JOIN taskwire.event_log_trouble e ON e.task_id = t.id AND e.type = 'taskwire.task.failed'
	WHERE t.attempt > 1`,

	`SELECT 'taskwire.task.updated', ended_at,
		jsonb_build_object('cluster', cluster, 'namespace', namespace, 'task', task, 'cause', cause)
	FROM taskwire.task_records
	WHERE state = 'failed' AND cause IS NOT NULL`,

	`SELECT 'taskwire.task.updated', i.interrupted_at, jsonb_build_object(
		'cluster', i.cluster, 'namespace', i.namespace, 'interruption', i.interruption,
		'task', t.task || jsonb_build_object('attempt', i.attempt))
	FROM taskwire.interruption_records i
	JOIN taskwire.task_records t ON t.id = i.task_id`,

	`SELECT 'taskwire.pod.updated', p.ended_at, jsonb_build_object(
		'cluster', p.cluster, 'namespace', p.namespace, 'task', t.task, 'pod', p.pod, 'cause', p.cause)
	FROM taskwire.pod_records p
	JOIN taskwire.task_records t ON t.id = p.task_id
	WHERE p.state = 'failed' AND p.long_running`,
}

// addEarlierWork counts each task that has ended as one run.
const addEarlierWork = `
INSERT INTO taskwire.node_work (node, day, cluster, namespace, runs)
SELECT coalesce(node, ''), day, cluster, namespace, sum(share)
FROM (
	SELECT p.node, p.cluster, p.namespace, (t.ended_at AT TIME ZONE 'UTC')::date AS day, 1::float8 / t.pods AS share
	FROM taskwire.pod_records p
	JOIN taskwire.task_records t ON t.id = p.task_id
	WHERE t.ended_at < 'infinity' AND t.pods > 0 AND p.node IS NOT NULL AND p.namespace IS NOT NULL
) shares
GROUP BY GROUPING SETS ((node, day, cluster, namespace), (day, cluster, namespace))
ON CONFLICT DO NOTHING`

// backfillEvidence does nothing unless the table evidence_backfill asks for it.
func (s *Store) backfillEvidence(ctx context.Context) error {
	lookupCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var isWanted bool
	err := s.writer.QueryRow(lookupCtx, `SELECT EXISTS (SELECT FROM taskwire.evidence_backfill)`).Scan(&isWanted)
	if err != nil || !isWanted {
		return err
	}

	return transact(ctx, s.writer, beginWrite, func(tx pgx.Tx) error {
		// Another archiver that starts now waits here, and then finds nothing to do.
		claim, err := tx.Exec(ctx, `DELETE FROM taskwire.evidence_backfill`)
		if err != nil || claim.RowsAffected() == 0 {
			return err
		}
		if _, err := tx.Exec(ctx, lockPosition); err != nil {
			return err
		}
		for _, query := range earlierEvents {
			if err := addEarlierEvidence(ctx, tx, query); err != nil {
				return fmt.Errorf("find the evidence against nodes: %w", err)
			}
		}
		_, err = tx.Exec(ctx, addEarlierWork)
		return err
	})
}

// addEarlierEvidence handles the events of one of earlierEvents, a batch at a time.
func addEarlierEvidence(ctx context.Context, tx pgx.Tx, query string) error {
	if _, err := tx.Exec(ctx, `DECLARE earlier CURSOR FOR `+query); err != nil {
		return err
	}
	for {
		fetched, err := queryRows(ctx, tx, `FETCH 1000 FROM earlier`, nil, scanEarlierEvent)
		if err != nil {
			return err
		}
		if len(fetched) == 0 {
			_, err := tx.Exec(ctx, `CLOSE earlier`)
			return err
		}

		var costs staleCosts
		entries := slices.DeleteFunc(fetched, func(e *Entry) bool { return e == nil })
		if err := execBulk(ctx, tx, evidenceStatements(entries, &costs)...); err != nil {
			return err
		}
		if err := costs.update(ctx, tx); err != nil {
			return err
		}
	}
}

// scanEarlierEvent returns nil for a row that makes no valid event.
func scanEarlierEvent(row pgx.CollectableRow) (*Entry, error) {
	var e events.Event
	var data []byte
	if err := row.Scan(&e.Type, &e.Time, &data); err != nil {
		return nil, err
	}
	isValid := json.Unmarshal(data, &e.Data) == nil && e.Name() != ""
	if !isValid {
		return nil, nil
	}
	entry := &Entry{}
	entry.setEvent(&e)
	return entry, nil
}
