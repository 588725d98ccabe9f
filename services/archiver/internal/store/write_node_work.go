package store

// This file records how much work each node has done, against which its failures are weighed.

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/storable"
)

// addNodeWork shares each run that has ended among the nodes of its pods.
const addNodeWork = `
INSERT INTO taskwire.node_work AS total (node, day, cluster, namespace, runs)
SELECT coalesce(node, ''), day, cluster, namespace, sum(share)
FROM (
	SELECT pod.*, (run.ended_at AT TIME ZONE 'UTC')::date AS day
	FROM unnest($1::text[], $2::integer[], $3::timestamptz[], $4::timestamptz[])
		AS run (task_id, attempt, alive_at, ended_at)
	CROSS JOIN LATERAL (
		SELECT node, cluster, namespace, 1::float8 / count(*) OVER () AS share
		FROM taskwire.pod_records
		WHERE task_id = run.task_id AND attempt = run.attempt AND node IS NOT NULL AND namespace IS NOT NULL
			AND ended_at >= run.alive_at AND scheduled_at <= run.ended_at
	) pod
) shares
GROUP BY GROUPING SETS ((node, day, cluster, namespace), (day, cluster, namespace))
ON CONFLICT (node, day, cluster, namespace) DO UPDATE SET runs = total.runs + excluded.runs`

// runEnds are the events that end a task's run.
var runEnds = []events.Type{events.TaskInterrupted, events.TaskSucceeded, events.TaskFailed, events.TaskStopped}

// endedRunRows returns the runs that the entries end. A run's pods are those that had not
// ended before the task's latest interruption.
func endedRunRows(entries []*Entry) []row {
	eventID := func(e *Entry) string {
		if e.isRepeat || !slices.Contains(runEnds, e.event.Type) {
			return ""
		}
		return e.event.ID
	}
	return rowsByKey(entries, eventID, func(h history) row {
		e := h.first()
		var aliveAt time.Time
		if interruption := e.event.Data.Interruption; interruption != nil {
			aliveAt = cmp.Or(interruption.ResumedAt, interruption.At)
			if e.event.Type == events.TaskInterrupted {
				aliveAt = interruption.At
			}
		}
		return row{
			e.taskID(),                  // task_id
			e.task().Attempt,            // attempt
			storable.Time(aliveAt),      // alive_at
			storable.Time(e.event.Time), // ended_at
		}
	})
}
