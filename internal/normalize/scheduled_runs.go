package normalize

import (
	"fmt"
	"iter"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

// scheduledRunLife is how long a run is remembered after it was created or deleted. It
// outlasts a daily schedule.
const scheduledRunLife = 25 * time.Hour

// scheduledTimeKeys are the annotations in which schedules give the time that a run is for.
var scheduledTimeKeys = []string{
	"batch.kubernetes.io/cronjob-scheduled-timestamp",
	"apps.kruise.io/scheduled-at",
	"workflows.argoproj.io/scheduled-time",
}

// scheduledRun counts the tasks that a schedule has started for one point in time.
type scheduledRun struct {
	Key     string    `json:"key"`
	Copies  int       `json:"copies"`
	Expires time.Time `json:"expires"`
}

// scheduledRuns notices a run that is started more than once. A scheduler that finds
// its last run missing, because a TTL has deleted it, starts that run again, and again.
type scheduledRuns struct {
	holdsNoObjects
	step   *step
	timers *timers

	byKey map[string]*scheduledRun
}

func newScheduledRuns(step *step, timers *timers) *scheduledRuns {
	return &scheduledRuns{step: step, timers: timers, byKey: map[string]*scheduledRun{}}
}

// observe counts a scheduled task when its owner is first read, which t.Owner being nil
// shows, and sets t.Task.Duplicate if the run has been started before. When the owner
// is deleted, it remembers the run for longer.
func (r *scheduledRuns) observe(t *task, owner metav1.Object, deleted bool) {
	firstSight := t.Owner == nil
	if !firstSight && !deleted {
		return
	}
	scheduledAt := scheduledTimeOf(owner, t.Task.Parent)
	if scheduledAt.IsZero() {
		return
	}

	run := &scheduledRun{
		Key:     record.ID(r.step.cluster, t.Namespace, t.Task.Kind, t.Task.Name, scheduledAt.Format(time.RFC3339)),
		Expires: r.step.now.Add(scheduledRunLife),
	}
	if old := r.byKey[run.Key]; old != nil {
		run.Copies = old.Copies
	}
	if firstSight {
		run.Copies++
		if run.Copies > 1 {
			t.Task.Duplicate = &events.Duplicate{Key: run.Key, Runs: run.Copies, ScheduledAt: scheduledAt}
		}
	}

	// The run may have expired while the task ran. The task still knows the count.
	run.Copies = max(run.Copies, 1)
	if t.Task.Duplicate != nil {
		run.Copies = max(run.Copies, t.Task.Duplicate.Runs)
	}

	r.step.writePrivate(storedState{ScheduledRun: run})
	r.put(run)
}

// scheduledTimeOf is the time that a schedule started a run for. It is zero for a run
// that a person started.
func scheduledTimeOf(object metav1.Object, schedule *events.ObjectRef) time.Time {
	if schedule == nil {
		return time.Time{}
	}
	annotations := object.GetAnnotations()
	if annotations["cronjob.kubernetes.io/instantiate"] != "" {
		return time.Time{} // kubectl create job --from=cronjob/NAME
	}
	if at, err := time.Parse(time.RFC3339, firstValue(annotations, scheduledTimeKeys...)); err == nil {
		return validTime(at)
	}

	// Before Kubernetes 1.28 only the Job's name says: it ends in minutes since 1970.
	suffix, namedAfterSchedule := strings.CutPrefix(object.GetName(), schedule.Name+"-")
	minutes := parseIndex(suffix)
	if schedule.Kind != "CronJob" || !namedAfterSchedule || minutes == nil {
		return time.Time{}
	}
	const secondsPerMinute = 60
	return validTime(time.Unix(int64(*minutes)*secondsPerMinute, 0))
}

// duplicateRunCause is the cause of a task that repeats a scheduled run, or nil.
func duplicateRunCause(t *events.Task) *events.Cause {
	if t.Duplicate == nil {
		return nil
	}
	const (
		summary = "%s %s has started its run for %s %d times, because each was deleted too soon"
		advice  = "Give the %s a starting deadline (startingDeadlineSeconds) " +
			"shorter than the job's TTL (ttlSecondsAfterFinished)."
	)
	scheduledAt := t.Duplicate.ScheduledAt.Format(time.RFC3339)
	return diagnose.NewCause(events.Cause{
		Code:    events.CauseDuplicateRun,
		Fault:   events.FaultUser,
		Summary: fmt.Sprintf(summary, t.Parent.Kind, t.Parent.Name, scheduledAt, t.Duplicate.Runs),
		At:      t.CreatedAt,
		Advice:  fmt.Sprintf(advice, t.Parent.Kind),
	})
}

func (r *scheduledRuns) put(run *scheduledRun) {
	r.byKey[run.Key] = run
	r.timers.expireAt(timerKey{timerScheduledRun, run.Key}, run.Expires)
}

func (r *scheduledRuns) apply(state *storedState, _ events.Data) {
	if state.ScheduledRun != nil {
		r.put(state.ScheduledRun)
	}
}

func (r *scheduledRuns) dump() iter.Seq[record.Record] {
	return dumpEach(r.byKey, func(run *scheduledRun) record.Record {
		return privateRecord(storedState{ScheduledRun: run})
	})
}

func (r *scheduledRuns) expire(key timerKey) {
	if key.kind == timerScheduledRun {
		delete(r.byKey, key.id)
	}
}
