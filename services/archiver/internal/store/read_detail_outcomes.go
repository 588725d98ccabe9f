package store

import (
	"context"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// firstFailureTime is when the task's first failure happened, or NULL.
const firstFailureTime = `(
	SELECT (task#>>'{firstFailure,at}')::timestamptz
	FROM taskwire.task_records
	WHERE id = @task
)`

// countOmittedPods counts the chosen pods that readPods had no room for.
func (r detailReader) countOmittedPods(ctx context.Context) error {
	sql := `
SELECT
	count(*), max(finished_at),
	coalesce(attempt, 0), state, cause_code, coalesce(cause_fault, ''),
	coalesce(signature, ''), exit_code::bigint, coalesce(victim = 'true', false)
FROM (
	SELECT
		attempt, state, finished_at, ended_at, cause_code, cause_fault,
		cause->>'signature' AS signature, cause->>'exitCode' AS exit_code, cause->>'victim' AS victim
	FROM taskwire.pod_records
	WHERE ` + isChosenPod + r.andInScope + `
		AND NOT ` + isKeptPod + `
		AND NOT ` + isOfEarlierRun + `
) omitted
GROUP BY attempt, state, cause_code, cause_fault, signature, exit_code, victim, ended_at < ` + firstFailureTime + `
ORDER BY count(*) DESC, state, max(finished_at)`

	var err error
	r.detail.OmittedOutcomes, err = queryRows(ctx, r.tx, sql, r.args, scanPodOutcome)
	return err
}

func scanPodOutcome(row pgx.CollectableRow) (api.PodOutcome, error) {
	var outcome api.PodOutcome
	var lastFinishedAt pgtype.Timestamptz
	var causeCode *string
	var cause events.Cause
	err := row.Scan(
		&outcome.Pods, &lastFinishedAt,
		&outcome.Attempt, &outcome.State, &causeCode, &cause.Fault,
		&cause.Signature, &cause.ExitCode, &cause.Victim,
	)
	outcome.LastFinishedAt = utcOrZero(lastFinishedAt)
	if causeCode != nil {
		cause.Code = events.CauseCode(*causeCode)
		outcome.Cause = &cause
	}
	return outcome, err
}
