package store

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgtype"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// A task can have any number of pods and events, so an answer needs limits. Those in
// bytes are in read_sizes.go.
const (
	maxPods          = 2000
	maxInterruptions = 2000
	maxTimeline      = 1000
	maxBriefTimeline = 300
	maxLogsPerPod    = 8
	maxTroubledNodes = 1000
)

// These are the lists in a task's detail, by their names in the API.
const (
	PartPods          = "pods"
	PartInterruptions = "interruptions"
	PartTimeline      = "timeline"
	PartLogs          = "logs"
	PartNodeTrouble   = "nodeTrouble"
)

// TaskDetail is the parts of an [api.TaskDetail], whose fields describe them.
type TaskDetail struct {
	// Task is an [api.Task].
	Task json.RawMessage
	// A full detail has Pods, and a brief one has BriefPods.
	Pods            []json.RawMessage
	BriefPods       []api.Pod
	PodsOmitted     int
	OmittedOutcomes []api.PodOutcome
	Interruptions   []json.RawMessage
	// InterruptionTimes has only At and ResumedAt of each, which is all that an explanation
	// works from. It saves decoding the documents.
	InterruptionTimes []api.Interruption
	Timeline          []json.RawMessage
	TimelineTruncated bool
	Logs              []json.RawMessage
	NodeTrouble       []json.RawMessage
	SilentSince       time.Time
	Position          api.Position
	// Incomplete names the lists that a limit has cut.
	Incomplete []string
}

// Task returns one task with its pods and events, or [ErrNotFound]. A brief detail
// has less of each pod, and only warnings and restarts in its timeline.
func (s *Store) Task(ctx context.Context, id string, brief bool, now time.Time) (TaskDetail, error) {
	var detail TaskDetail
	err := s.read(ctx, &detail.Position, func(tx pgx.Tx) error {
		args := pgx.NamedArgs{"task": id, "fresh_since": now.Add(-api.FreshFor)}
		reader := detailReader{
			tx:         tx,
			args:       args,
			andInScope: andInScope(ctx, namespaceInScope, args),
			brief:      brief,
			detail:     &detail,
		}
		return reader.readAll(ctx)
	})
	if errors.Is(err, pgx.ErrNoRows) {
		return TaskDetail{}, ErrNotFound
	}
	return detail, err
}

// detailReader fills in a TaskDetail with several queries. Its methods for pods are
// in read_detail_pods.go, those for events in read_detail_events.go, and the one for
// interruptions in read_interruptions.go.
type detailReader struct {
	tx pgx.Tx
	// args is shared by the queries. It has @task and @fresh_since. readTask adds
	// @blamed_pods, and choosePods adds @ended_since and @max_pods.
	args pgx.NamedArgs
	// andInScope applies the caller's scope. Pods and events need it as well as the
	// task, because a cluster-wide owner can have pods in several namespaces.
	andInScope string
	brief      bool
	detail     *TaskDetail
}

// noteCut records whether a limit has cut one of the lists.
func (r detailReader) noteCut(part string, isCut bool) {
	if isCut {
		r.detail.Incomplete = append(r.detail.Incomplete, part)
	}
}

func (r detailReader) readAll(ctx context.Context) error {
	podCount, err := r.readTask(ctx)
	if err != nil {
		return err
	}
	if err := r.readInterruptions(ctx); err != nil {
		return err
	}
	chosenCount, err := r.choosePods(ctx, podCount)
	if err != nil {
		return err
	}
	if err := r.readPods(ctx, chosenCount, podCount); err != nil {
		return err
	}
	if err := r.readLogs(ctx); err != nil {
		return err
	}
	if err := r.readNodeTrouble(ctx); err != nil {
		return err
	}
	return r.readTimeline(ctx)
}

// selectTask returns a task's number of pods, its JSON, since when its cluster has been
// silent, and the UIDs of the pods that it blames: the one that failed first, and the
// one that its cause names.
const selectTask = `
SELECT
	pods,
	` + taskJSON + `,
	(SELECT heard_at FROM taskwire.feeds WHERE cluster = t.cluster AND heard_at <= @fresh_since),
	array_remove(ARRAY[task->'firstFailure'->>'uid', CASE WHEN cause ? 'pod' THEN ` + causePodUID + ` END], NULL)
FROM taskwire.task_records t
WHERE id = @task`

// causeNamesFirstFailure is true if the cause of task t names the pod that failed first.
const causeNamesFirstFailure = `coalesce(t.cause->>'pod' = t.task->'firstFailure'->>'pod', false)`

// causePodUID finds the pod that the cause of task t names. A replacement can have the
// same name, so it searches by name only if the first failure does not give the UID.
// Once the pod's record has been pruned, its last log lines still have the UID.
const causePodUID = `coalesce(
	CASE WHEN ` + causeNamesFirstFailure + ` THEN t.task->'firstFailure'->>'uid' END,
	(
		SELECT uid
		FROM taskwire.pod_records
		WHERE task_id = t.id AND name = t.cause->>'pod'
		ORDER BY ended_at DESC, created_at DESC NULLS LAST
		LIMIT 1
	),
	(
		SELECT object_uid
		FROM taskwire.event_log_lasting
		WHERE task_id = t.id AND name = t.cause->>'pod'
		ORDER BY time DESC
		LIMIT 1
	)
)`

// readTask reads the task itself, and returns how many pods it has had.
func (r detailReader) readTask(ctx context.Context) (int, error) {
	var podCount int
	var task []byte
	var silentSince pgtype.Timestamptz
	var blamedPods []string
	err := r.tx.QueryRow(ctx, selectTask+r.andInScope, r.args).Scan(&podCount, &task, &silentSince, &blamedPods)
	if err != nil {
		return 0, err
	}
	r.detail.Task = task
	r.detail.SilentSince = utcOrZero(silentSince)
	r.args["blamed_pods"] = blamedPods
	return podCount, nil
}
