package store

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// interruptionJSON is an [api.Interruption]. Like podJSON, it adds to the stored text without parsing it.
const interruptionJSON = `'{"attempt": ' || attempt || ', ' || right(interruption::text, -1)`

// readInterruptions reads the task's latest interruptions, oldest first. They are in
// the task's own namespace, so its scope covers them.
func (r detailReader) readInterruptions(ctx context.Context) error {
	const sql = `
SELECT ` + interruptionJSON + `, interrupted_at, resumed_at
FROM (
	SELECT *
	FROM taskwire.interruption_records
	WHERE task_id = @task
	ORDER BY number DESC
	LIMIT @max_interruptions
) latest
ORDER BY number`

	r.args["max_interruptions"] = maxInterruptions + 1 // The extra one shows whether there are earlier ones.
	latest, isCut, err := queryLastRows(ctx, r.tx, sql, r.args, maxPartBytes, r.scanInterruption)
	r.detail.Interruptions = latest[max(len(latest)-maxInterruptions, 0):]
	r.noteCut(PartInterruptions, isCut || len(latest) > maxInterruptions)
	return err
}

// scanInterruption returns an interruption's JSON, and adds its times to the detail.
func (r detailReader) scanInterruption(row pgx.CollectableRow) (json.RawMessage, error) {
	var doc []byte
	var at, resumedAt pgtype.Timestamptz
	err := row.Scan(&doc, &at, &resumedAt)

	times := events.Interruption{At: at.Time, ResumedAt: resumedAt.Time}
	r.detail.InterruptionTimes = append(r.detail.InterruptionTimes, api.Interruption{Interruption: times})
	return doc, err
}

// InterruptionDetail is the parts of an [api.InterruptionDetail], whose fields describe them.
type InterruptionDetail struct {
	// Interruption is an [api.Interruption].
	Interruption json.RawMessage
	// Pod and Log are nil if the archive does not have them.
	Pod      json.RawMessage
	Log      json.RawMessage
	Position api.Position
}

// Interruption returns one of a task's interruptions. It returns [ErrNotFound] if
// there is no such task, and [ErrNoSuchInterruption] if the task has no such number.
func (s *Store) Interruption(ctx context.Context, taskID string, number int64) (InterruptionDetail, error) {
	args := pgx.NamedArgs{"task": taskID, "number": number}
	sql := selectInterruption(andInScope(ctx, namespaceInScope, args))

	var detail InterruptionDetail
	var interruption, pod, log []byte
	err := s.read(ctx, &detail.Position, func(tx pgx.Tx) error {
		return tx.QueryRow(ctx, sql, args).Scan(&interruption, &pod, &log)
	})
	switch {
	case errors.Is(err, pgx.ErrNoRows):
		return InterruptionDetail{}, ErrNotFound
	case err != nil:
		return InterruptionDetail{}, err
	case interruption == nil:
		return InterruptionDetail{}, ErrNoSuchInterruption
	}
	detail.Interruption = interruption
	detail.Pod = pod
	detail.Log = log
	return detail, nil
}

// selectInterruption returns SQL that gives one row if the task exists: the
// interruption, its root pod and its log, each as JSON or NULL.
func selectInterruption(andInScope string) string {
	return `
SELECT
	` + interruptionJSON + `,
	(
		SELECT ` + podJSON + `
		FROM taskwire.pod_records
		WHERE uid = i.pod_uid` + andInScope + `
	),
	(
		SELECT ` + eventJSON + `
		FROM taskwire.event_log candidate
		WHERE tier <> 'routine' AND ` + isLogOfInterruption + andInScope + `
		ORDER BY ` + isLogOfFirstExit + ` IS TRUE DESC, stored_at DESC, stream_seq DESC
		LIMIT 1
	)
FROM (SELECT id FROM taskwire.task_records WHERE id = @task` + andInScope + `) t
LEFT JOIN taskwire.interruption_records i ON i.task_id = t.id AND i.number = @number::bigint`
}

// isLogOfInterruption is true if the event "candidate" has the last lines of the run
// that interruption i is about. A container that is restarted in place has many logs,
// and each is dated at its exit, as the cause is.
//
// A cause that names no container, such as an eviction, ends the whole pod. The pod's
// condition can then be dated a little later than its containers' exits.
const isLogOfInterruption = `
	candidate.type = 'taskwire.log.captured'
	AND candidate.object_uid = i.pod_uid
	AND candidate.time >= i.cause_at - interval '30 seconds'
	AND (i.container IS NULL OR ` + isLogOfFirstExit + ` OR ` + isLogOfLateCulprit + `)`

const isLogOfFirstExit = `(candidate.time = i.cause_at AND candidate.data#>>'{log,container}' = i.container)`

// isLogOfLateCulprit is for a culprit that ended after its victims, or was read while it
// still ran. Its cause is dated at the first victim's exit, and its log later. That log
// must not be one of a later crash, so it needs some sign that it is of the same run.
const isLogOfLateCulprit = `(
	candidate.time > i.cause_at
	AND candidate.time <= coalesce(i.resumed_at, 'infinity')
	AND candidate.data#>>'{log,container}' = i.container
	AND (
		candidate.data#>>'{log,run}' = '1'
		OR i.cause_code = 'stalled'
		OR candidate.data#>>'{log,signature,name}' = i.interruption#>>'{cause,signature}'
	)
)`
