package normalize

import (
	"maps"
	"strings"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// task is what was last said of a task, and what no event says. Once put, only
// its Tally changes: edit makes the copy to work on.
type task struct {
	events.Data
	taskMemo
}

type taskMemo struct {
	RV string `json:"rv,omitempty"`
	// Annotations are its own, without its namespace's.
	Annotations map[string]string `json:"annotations,omitempty"`
	taskFacts
}

// taskFacts can be compared with ==, which settles most comparisons at once.
type taskFacts struct {
	// Owner is nil for a bare pod, and for an owner that is known by reference only.
	Owner *owner `json:"owner,omitempty"`
	// Orphan says that the owner which is known by reference only has gone.
	Orphan bool  `json:"orphan,omitempty"`
	Tally  tally `json:"tally"`
	// First is the earliest failure among the pods that have ended.
	First *failure `json:"first,omitempty"`
	// Last is the latest, for an owner that loses pods as a matter of course.
	Last *failure `json:"last,omitempty"`
	// Mended says that every failed pod has since been replaced by one that runs.
	Mended bool `json:"mended,omitempty"`
	// Abandoned is a pod that was deleted while it kept crashing, which is how a
	// Job with restartPolicy OnFailure ends.
	Abandoned *failure `json:"abandoned,omitempty"`
	// Due is when an outcome stops waiting for pods.
	Due time.Time `json:"due,omitzero"`
	// Quiet replaces quietPeriod for a group whose settings say.
	Quiet time.Duration `json:"quiet,omitempty"`
	// Gang is the ticket that its pods name.
	Gang string `json:"gang,omitempty"`
	// Noticed says that Config.Notice has heard of it.
	Noticed bool `json:"noticed,omitempty"`
	// Dormant marks an owner of which nothing is said until a pod names it: one
	// outside the pod selector, or of a kind that may never have pods.
	Dormant bool `json:"dormant,omitempty"`
}

func newTask(namespace string, ref events.TaskRef, createdAt time.Time) *task {
	ref.Attempt = max(ref.Attempt, 1)
	return &task{Data: events.Data{
		Namespace: namespace,
		Task:      &events.Task{TaskRef: ref, State: events.StatePending, CreatedAt: createdAt},
	}}
}

func (t *task) edit() *task {
	edited := *t
	edited.Task = new(*t.Task)
	return &edited
}

// ref is how other events refer to the task.
func (t *task) ref() *events.Task {
	return &events.Task{TaskRef: t.Task.TaskRef, State: t.Task.State, Labels: t.Task.Labels, Annotations: t.Task.Annotations}
}

// nextAttempt is a finished task that runs again.
func (t *task) nextAttempt() *task {
	next := t.edit()
	next.Task.Attempt++
	next.Task.State, next.Task.FirstFailure, next.Task.Waits, next.Cause = events.StatePending, nil, nil, nil
	next.Task.StartedAt, next.Task.FinishedAt, next.Task.DeletedAt = time.Time{}, time.Time{}, time.Time{}
	next.First, next.Last, next.Abandoned, next.Mended, next.Due = nil, nil, nil, false, time.Time{}
	next.Tally.restart()
	return next
}

// podChanged lets a task learn from one of its pods.
func (c *Core) podChanged(p, old *pod) {
	t := c.tasks.Get(p.Task.ID).edit()
	wasLive := old != nil && !old.Pod.State.Ended()
	switch state := p.Pod.State; {
	case state == events.StateFailed && p.Task.Attempt == t.Task.Attempt:
		if old == nil || wasLive {
			t.Mended = false
		}
		if t.Owner != nil && t.Owner.Routine && (t.Last == nil || !p.Cause.At.Before(t.Last.Cause.At)) {
			t.Last = failureOf(p)
		}
		if t.First == nil && !t.Mended || t.First != nil && (t.First.UID == p.Pod.UID || compareCauses(p.Cause, t.First.Cause) < 0) {
			t.First = failureOf(p)
		}
	case wasLive && (state == events.StateTerminating || state == events.StateStopped):
		if old.Cause != nil && gravityOf(old) == crashing && !t.Task.LongRunning {
			t.Abandoned = firstFailure(t.Abandoned, failureOf(old))
		}
	}
	c.settle(t, false)
}

// settle judges an edited task and publishes what is new. A change in its
// counts alone waits for the counts timer, which calls with countsDue.
func (c *Core) settle(t *task, countsDue bool) {
	old := c.tasks.Get(t.Task.ID)
	if t.Task.State.Ended() && t.ownerRunsAgain() {
		t = t.nextAttempt()
	}
	if !t.Dormant {
		c.judgeTask(t)
		c.noteFallback(t)
	}

	news := taskNews(t, old)
	if len(news) == 0 && countsDue && t.countsAreStale() {
		news = append(news, announcement{Type: events.TaskUpdated})
	}
	if len(news) > 0 {
		t.Task.Pods, t.Task.Replicas = new(t.Tally.PodCounts), t.replicas()
	} else if old != nil && sameMemo(&t.taskMemo, &old.taskMemo) {
		return
	}
	c.publish(t.Task.ID, t.Task.Attempt, &t.Data, note{Task: new(t.taskMemo)}, news)
	c.putTask(t)
}

func sameMemo(a, b *taskMemo) bool {
	return maps.Equal(a.Annotations, b.Annotations) && (a.taskFacts == b.taskFacts || same(&a.taskFacts, &b.taskFacts))
}

// These stand for what was said of an object before anything was.
var (
	unheardTask = &events.Task{State: events.StatePending}
	unheardPod  = &events.Pod{State: events.StatePending}
)

// taskNews lists the events that take a subscriber from old to t.
func taskNews(t, old *task) []announcement {
	if t.Dormant {
		return nil
	}
	var news []announcement
	was := unheardTask
	if old == nil || old.Dormant || old.Task.Attempt != t.Task.Attempt {
		news = append(news, announcement{events.TaskCreated, choose(t.Task.Attempt == 1, t.Task.CreatedAt, time.Time{})})
	} else {
		was = old.Task
	}
	if state := t.Task.State; state != was.State && state != events.StatePending && state != events.StateUnknown {
		at := t.Task.FinishedAt
		if state == events.StateRunning && was.StartedAt.IsZero() {
			at = t.Task.StartedAt
		}
		news = append(news, announcement{events.TypeOf(events.KindTask, string(state)), at})
	}
	if !t.Task.DeletedAt.IsZero() && was.DeletedAt.IsZero() {
		news = append(news, announcement{events.TaskDeleted, t.Task.DeletedAt})
	}
	if len(news) == 0 && (!same(t.Task, was) || !same(t.Cause, old.Cause)) {
		news = append(news, announcement{Type: events.TaskUpdated})
	}
	return news
}

func (t *task) replicas() *events.Replicas {
	r := &events.Replicas{Current: t.Tally.current()}
	if t.Owner != nil {
		r.Wanted = t.Owner.Wanted
	}
	return r
}

func (t *task) countsAreStale() bool {
	if t.Dormant || !t.Task.DeletedAt.IsZero() {
		return false
	}
	return t.Task.Pods == nil || *t.Task.Pods != t.Tally.PodCounts || !same(t.Task.Replicas, t.replicas())
}

func (c *Core) forgetTask(t *task) {
	delete(c.unseenOwners, t.Task.ID)
	if c.tasks.Delete(t.Task.ID); c.gangs[t.Gang] == t.Task.ID {
		delete(c.gangs, t.Gang)
	}
}

func (c *Core) putTask(t *task) {
	if old := c.tasks.Get(t.Task.ID); old != nil && old.Gang != t.Gang {
		c.forgetTask(old)
	}
	if t.Gang != "" && t.Task.DeletedAt.IsZero() {
		c.gangs[t.Gang] = t.Task.ID
	}
	c.tasks.Put(t.Task.ID, t)
	c.indexUnseenOwner(t)
	c.timers.waits.set(timerKey{aTask, t.Task.ID}, t.Due, originOf(&t.Data))
	c.scheduleTask(t, originOf(&t.Data))
}

// scheduleTask sets the timers that depend on a task's tally.
func (c *Core) scheduleTask(t *task, origin Origin) {
	if counts := (timerKey{aTasksCounts, t.Task.ID}); !t.countsAreStale() {
		c.timers.waits.Delete(counts)
	} else if !c.timers.waits.Has(counts) {
		c.timers.waits.set(counts, c.now.Add(countsDelay), origin)
	}
	var deletedAt time.Time
	if t.Dormant && t.Owner != nil && t.Owner.Gone {
		deletedAt = t.Owner.DeletedAt
	} else if t.Tally.Present <= 0 {
		deletedAt = t.Task.DeletedAt
	}
	c.timers.expiries.set(timerKey{aTask, strings.Clone(t.Task.ID)}, c.expiry(deletedAt, tombstoneLife), Origin{})
}
