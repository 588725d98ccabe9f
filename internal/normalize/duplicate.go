package normalize

import (
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// runLife is how long a scheduled run is remembered after it was created or deleted.
const runLife = 25 * time.Hour

// run is the tombstone of a scheduled run. A scheduler that finds its last run
// missing, because a TTL has deleted it, starts that run again, and again.
type run struct {
	Key     string    `json:"key"`
	Copies  int       `json:"copies"`
	Expires time.Time `json:"expires"`
}

// scheduledAt is the time that a schedule started a run for, or zero for a run
// that a person started.
func scheduledAt(object metav1.Object, parent *events.ObjectRef) time.Time {
	if parent == nil || object.GetAnnotations()["cronjob.kubernetes.io/instantiate"] != "" {
		return time.Time{}
	}
	stamp := firstOf(object.GetAnnotations(), "batch.kubernetes.io/cronjob-scheduled-timestamp", "apps.kruise.io/scheduled-at", "workflows.argoproj.io/scheduled-time")
	if at, err := time.Parse(time.RFC3339, stamp); err == nil {
		return when(at)
	}
	// Before Kubernetes 1.28 only the name says: it ends in minutes since 1970.
	if suffix, ok := strings.CutPrefix(object.GetName(), parent.Name+"-"); ok && parent.Kind == "CronJob" && number(suffix) != nil {
		return when(time.Unix(int64(*number(suffix))*60, 0))
	}
	return time.Time{}
}

// noteRun counts a scheduled task when it is first read, and remembers it anew when it goes.
func (c *Core) noteRun(t *task, object metav1.Object, first, deleted bool) {
	at := scheduledAt(object, t.Task.Parent)
	if at.IsZero() || !first && !deleted {
		return
	}
	r := &run{Key: record.ID(c.cfg.Cluster, t.Namespace, t.Task.Kind, t.Task.Name, at.Format(time.RFC3339)), Expires: c.now.Add(runLife)}
	r.Copies = valueOr(c.runs[r.Key], run{}).Copies
	if first {
		r.Copies++
	}
	if first && r.Copies > 1 {
		t.Task.Duplicate = &events.Duplicate{Key: r.Key, Runs: r.Copies, ScheduledAt: at}
	}
	r.Copies = max(r.Copies, valueOr(t.Task.Duplicate, events.Duplicate{Runs: 1}).Runs)
	c.write(nil, note{Run: r})
	c.putRun(r)
}

func (c *Core) putRun(r *run) {
	c.runs[r.Key] = r
	c.timers.expiries.set(timerKey{aRun, r.Key}, r.Expires, Origin{})
}

func duplicateCause(t *events.Task) *events.Cause {
	d := t.Duplicate
	if d == nil {
		return nil
	}
	cause := newCause(events.CauseDuplicateRun, events.FaultUser, "", "", "%s %s has started its run for %s %d times, because each was deleted too soon",
		t.Parent.Kind, t.Parent.Name, d.ScheduledAt.Format(time.RFC3339), d.Runs)
	cause.At, cause.Advice = t.CreatedAt, "Give the "+t.Parent.Kind+" a starting deadline (startingDeadlineSeconds) shorter than the job's TTL (ttlSecondsAfterFinished)."
	return cause
}
