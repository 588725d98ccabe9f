package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// latestPodsOfLongTask is how many pods are enough of a task that has more than maxPods
// because it was restarted often. Its interruptions tell the rest of its story.
const latestPodsOfLongTask = 500

// selectEndedSince returns a time such that the pods which ended since then, or still
// run, include the latest interruption's, all later ones, and at least @latest_pods.
const selectEndedSince = `
SELECT least(
	interrupted_at,
	coalesce((
		SELECT ended_at
		FROM taskwire.pod_records
		WHERE task_id = @task
		ORDER BY ended_at DESC
		OFFSET @latest_pods - 1
		LIMIT 1
	), '-infinity')
)
FROM taskwire.interruption_records
WHERE task_id = @task
ORDER BY number DESC
LIMIT 1`

// isChosenPod is true of the pods that the detail is about, as choosePods decided.
const isChosenPod = `task_id = @task AND (ended_at >= @ended_since::timestamptz OR uid = ANY(@blamed_pods::text[]))`

// countChosenPods stops counting once it is clear that there are too many.
const countChosenPods = `
SELECT count(*)
FROM (SELECT FROM taskwire.pod_records WHERE ` + isChosenPod + ` LIMIT @max_pods + 1) chosen`

// choosePods limits a task with too many pods to those of its latest runs, so that no
// query reads the pods of a thousand restarts. It returns how many it chose, or any
// number over maxPods if it chose more than that.
func (r detailReader) choosePods(ctx context.Context, podCount int) (chosenCount int, err error) {
	r.args["max_pods"] = maxPods
	endedSince := pgtype.Timestamptz{InfinityModifier: pgtype.NegativeInfinity, Valid: true}
	if podCount <= maxPods || len(r.detail.Interruptions) == 0 {
		r.args["ended_since"] = endedSince
		return podCount, nil
	}

	r.args["latest_pods"] = latestPodsOfLongTask
	if err := r.tx.QueryRow(ctx, selectEndedSince, r.args).Scan(&endedSince); err != nil {
		return 0, err
	}
	r.args["ended_since"] = endedSince
	err = r.tx.QueryRow(ctx, countChosenPods, r.args).Scan(&chosenCount)
	return chosenCount, err
}

// readPods reads up to maxPods of the chosen pods, and up to maxPageBytes. The task has podCount in all.
func (r detailReader) readPods(ctx context.Context, chosenCount, podCount int) error {
	var hasTooMany bool
	var err error
	if chosenCount > maxPods {
		if hasTooMany, err = r.findLastKeptPod(ctx); err != nil {
			return err
		}
	}
	areTooLarge, err := r.queryPods(ctx, chosenCount, hasTooMany)
	if err != nil {
		return err
	}
	if areTooLarge {
		hasTooMany = true
		if err := r.readPodsThatFit(ctx); err != nil {
			return err
		}
	}

	podsRead := len(r.detail.Pods) + len(r.detail.BriefPods)
	r.detail.PodsOmitted = max(podCount-podsRead, 0)
	r.noteCut(PartPods, r.detail.PodsOmitted > 0 && (hasTooMany || chosenCount < podCount))
	if hasTooMany {
		return r.countOmittedPods(ctx)
	}
	return nil
}

// readPodsThatFit reads the pods again, after it has lowered @max_pods to the number of the most preferred that fit.
// Few tasks need that, so the others are spared measuring their pods first.
func (r detailReader) readPodsThatFit(ctx context.Context) error {
	sql := `
SELECT ` + r.podColumns() + `
FROM (
	SELECT *
	FROM taskwire.pod_records
	CROSS JOIN LATERAL (SELECT ` + podPreference + `) preference (class, created, tiebreak)
	WHERE ` + isChosenPod + r.andInScope + `
	ORDER BY class DESC, created DESC, tiebreak DESC
	LIMIT @max_pods
) preferred
ORDER BY class DESC, created DESC, tiebreak DESC`

	skip := func(pgx.CollectableRow) (struct{}, error) { return struct{}{}, nil }
	fitting, _, err := queryFirstRows(ctx, r.tx, sql, r.args, maxPageBytes, []struct{}{}, skip)
	if err != nil {
		return err
	}
	r.args["max_pods"] = len(fitting)
	if _, err := r.findLastKeptPod(ctx); err != nil {
		return err
	}
	_, err = r.queryPods(ctx, len(fitting), true)
	return err
}

// queryPods reads the chosen pods, or with hasTooMany those that are kept. It reports whether they are too large.
func (r detailReader) queryPods(ctx context.Context, count int, hasTooMany bool) (areTooLarge bool, err error) {
	sql := r.selectPods(r.podColumns(), hasTooMany)
	detail := r.detail
	if !r.brief {
		pods := []json.RawMessage{}
		detail.Pods, areTooLarge, err = queryFirstRows(ctx, r.tx, sql, r.args, maxPageBytes, pods, scanDocument)
		return areTooLarge, err
	}

	// An api.Pod is large, so growing the slice step by step would copy a lot.
	pods := make([]api.Pod, 0, min(max(count, 0), maxPods))
	detail.BriefPods, areTooLarge, err = queryFirstRows(ctx, r.tx, sql, r.args, maxPageBytes, pods, scanBriefPod)
	return areTooLarge, err
}

func (r detailReader) podColumns() string {
	if r.brief {
		return briefPodColumns
	}
	return podJSON
}

// isOfEarlierRun is true of a pod that had ended when its task last resumed.
const isOfEarlierRun = `ended_at <= coalesce((
	SELECT resumed_at
	FROM taskwire.interruption_records
	WHERE task_id = @task AND resumed_at IS NOT NULL
	ORDER BY number DESC
	LIMIT 1
), '-infinity')`

// podPreference decides which pods are left out if there are too many. It is greatest for
// the blamed ones, then those of the latest run, those with a cause, and the newest. The
// first three share one number, because each key of a sort costs much when most rows tie.
const podPreference = `
	CASE
		WHEN uid = ANY(@blamed_pods::text[]) THEN 4
		WHEN ` + isOfEarlierRun + ` THEN (cause IS NOT NULL)::integer
		ELSE 2 + (cause IS NOT NULL)::integer
	END,
	coalesce(created_at, 'epoch'),
	uid COLLATE "C"`

// isKeptPod is true of the @max_pods most preferred pods, once findLastKeptPod has run.
const isKeptPod = `(` + podPreference + `) >= (@last_class::integer, @last_created_at::timestamptz, @last_uid::text)`

// findLastKeptPod sets the arguments of isKeptPod. It reports false if the caller's scope
// leaves too few pods for any to be left out.
func (r detailReader) findLastKeptPod(ctx context.Context) (bool, error) {
	sql := `
SELECT ` + podPreference + `
FROM taskwire.pod_records
WHERE ` + isChosenPod + r.andInScope + `
ORDER BY 1 DESC, 2 DESC, 3 DESC
OFFSET @max_pods - 1
LIMIT 1`

	var class int
	var createdAt time.Time
	var uid string
	err := r.tx.QueryRow(ctx, sql, r.args).Scan(&class, &createdAt, &uid)
	if errors.Is(err, pgx.ErrNoRows) {
		return false, nil
	}
	r.args["last_class"] = class
	r.args["last_created_at"] = createdAt
	r.args["last_uid"] = uid
	return true, err
}

// selectPods returns SQL that reads the columns of the chosen pods, or with hasTooMany
// of those that are kept.
func (r detailReader) selectPods(columns string, hasTooMany bool) string {
	fromWhere := `FROM taskwire.pod_records WHERE ` + isChosenPod + r.andInScope
	if hasTooMany {
		fromWhere += ` AND ` + isKeptPod
	}

	// The subquery sorts before the columns are computed. Postgres can then send each
	// row as soon as it is built, and this process reads it while the next is built.
	return `
SELECT ` + columns + `
FROM (
	SELECT * ` + fromWhere + `
	ORDER BY attempt, rank, created_at, name, uid
	OFFSET 0
) sorted
ORDER BY attempt, rank, created_at, name, uid`
}

// briefPodColumns are what a timeline draws of a pod, in the order of scanBriefPod.
//
// The last is more of the pod, as JSON. It is the whole document and cause for the
// blamed pods, which the explanation may quote. For a pod with no node it is the reason.
const briefPodColumns = `
	uid, name, state, coalesce(node, ''), rank, coalesce(role, ''),
	exit_code, restarts, coalesce(attempt, 0), cluster, coalesce(namespace, ''),
	created_at, scheduled_at, started_at, finished_at, deleted_at,
	cause_code, coalesce(cause_fault, ''), coalesce(cause->>'summary', ''), (cause->>'exitCode')::bigint,
	coalesce(cause->>'victim' = 'true', false), coalesce(cause->>'signature', ''), cause->>'at',
	cause IS NOT NULL AND ended_at = 'infinity' AND node IS NOT NULL AND (pod->>'crashLoop' = 'true') IS TRUE,
	CASE
		WHEN uid = ANY(@blamed_pods::text[])
			THEN pod::jsonb || ` + causeJSON + `
		WHEN node IS NULL
			THEN jsonb_build_object('unscheduled', jsonb_build_object('reason', pod#>'{unscheduled,reason}'))
	END`

func scanBriefPod(row pgx.CollectableRow) (api.Pod, error) {
	pod := api.Pod{Pod: events.Pod{Containers: []events.Container{}}}
	var times struct{ created, scheduled, started, finished, deleted pgtype.Timestamptz }
	var causeCode, causeAt *string
	var cause events.Cause
	var moreJSON []byte
	// pgx scans into a *string without reflection, hence the conversions.
	err := row.Scan(
		&pod.UID, &pod.Name, (*string)(&pod.State), &pod.Node, &pod.Rank, &pod.Role,
		&pod.ExitCode, &pod.Restarts, &pod.Attempt, &pod.Cluster, &pod.Namespace,
		&times.created, &times.scheduled, &times.started, &times.finished, &times.deleted,
		&causeCode, (*string)(&cause.Fault), &cause.Summary, &cause.ExitCode,
		&cause.Victim, &cause.Signature, &causeAt,
		&pod.CrashLoop,
		&moreJSON,
	)
	if err != nil {
		return api.Pod{}, err
	}

	pod.CreatedAt = utcOrZero(times.created)
	pod.ScheduledAt = utcOrZero(times.scheduled)
	pod.StartedAt = utcOrZero(times.started)
	pod.FinishedAt = utcOrZero(times.finished)
	pod.DeletedAt = utcOrZero(times.deleted)
	if causeAt != nil {
		cause.At, _ = time.Parse(time.RFC3339, *causeAt) // The event was decoded before it was stored.
	}
	if causeCode != nil {
		cause.Code = events.CauseCode(*causeCode)
		pod.Cause = &cause
	}
	if moreJSON != nil {
		if err := json.Unmarshal(moreJSON, &pod); err != nil {
			return api.Pod{}, err
		}
	}
	// The SQL gives every pod with no node an "unscheduled", even if no reason is known.
	if pod.Unscheduled != nil && pod.Unscheduled.Reason == "" {
		pod.Unscheduled = nil
	}
	return pod, nil
}

// utcOrZero returns the zero time for NULL.
func utcOrZero(t pgtype.Timestamptz) time.Time { return t.Time.UTC() }
