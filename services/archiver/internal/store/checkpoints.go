package store

import (
	"context"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// checkpointSeconds returns how often a task with these annotations saves its work. It
// is nil if they do not say, or if their value is not a length of time.
func checkpointSeconds(annotations map[string]string) *int64 {
	interval, err := api.CheckpointInterval(annotations)
	if err != nil || interval == nil {
		return nil
	}
	return new(int64(interval.Seconds()))
}

// podCheckpoints has, by UID, the checkpointSeconds of each failed pod's task at the
// pod's first failed event.
type podCheckpoints map[string]*int64

const selectCheckpointAnnotations = `
SELECT id, task->'annotations'->>'` + events.CheckpointAnnotation + `'
FROM taskwire.task_records
WHERE id = ANY($1::text[])`

// readPodCheckpoints must run before the entries are written. A pod's event does not have
// its task's annotations, so they come from the task's last event before it, which is
// either among the entries or on record.
func readPodCheckpoints(ctx context.Context, tx pgx.Tx, entries []*Entry) (podCheckpoints, error) {
	taskOfFailedPod := func(e *Entry) string {
		if !e.isOfFailedPod() || e.task() == nil {
			return ""
		}
		return e.task().ID
	}
	tasks := rowsByKey(entries, taskOfFailedPod, func(h history) row { return row{h.first().taskID()} })
	if len(tasks) == 0 {
		return nil, nil
	}

	annotationsByTask := map[string]map[string]string{}
	err := execBulk(ctx, tx, bulkStatement{
		sql:  selectCheckpointAnnotations,
		rows: tasks,
		onResult: func(columns [][]byte) {
			annotationsByTask[string(columns[0])] = map[string]string{events.CheckpointAnnotation: string(columns[1])}
		},
	})
	if err != nil {
		return nil, err
	}

	checkpoints := podCheckpoints{}
	for _, e := range entries {
		task := e.task()
		switch {
		case task == nil:
		case e.kind() == events.KindTask:
			annotationsByTask[storable.Key(task.ID)] = task.Annotations
		case e.isOfFailedPod():
			uid := e.event.Data.Pod.UID
			if _, failedEarlier := checkpoints[uid]; !failedEarlier {
				checkpoints[uid] = checkpointSeconds(annotationsByTask[storable.Key(task.ID)])
			}
		}
	}
	return checkpoints, nil
}

func (e *Entry) isOfFailedPod() bool {
	return e.kind() == events.KindPod && e.event.Data.Pod.State == events.StateFailed
}
