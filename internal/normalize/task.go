package normalize

import (
	"cmp"
	"maps"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/internal/normalize/setback"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// groupTaskKind is the kind of a task that the settings make of bare pods.
const groupTaskKind = "Group"

// task is the data of a task's last event, and the state that no event carries. In a
// stored task only PodSummary changes: edit makes the copy to work on.
//
// Package packedmap stores it, so every field under it must be exported or embedded.
type task struct {
	events.Data
	taskPrivate
}

// taskPrivate is a task's stored state. A map or a list belongs here, and in equal.
// Any other field belongs in taskFacts.
type taskPrivate struct {
	ResourceVersion string `json:"rv,omitempty"`
	// Annotations are the task's own, without those of its namespace.
	Annotations map[string]string `json:"annotations,omitempty"`
	taskFacts
}

// taskFacts must stay comparable with ==. It is compared for every change to every
// pod, and == answers most of those comparisons without reflection.
type taskFacts struct {
	// Owner is nil for a bare pod, for a group, and for an owner that is known only
	// from its pods' references.
	Owner *ownerStatus `json:"owner,omitempty"`
	// Orphan says that the owner went before it could be seen. See Core.UnseenOwners.
	Orphan     bool       `json:"orphan,omitempty"`
	PodSummary podSummary `json:"tally"`
	rootcause.Failures
	// Setback is the attempt's latest, or nil. Earlier ones are on the stream.
	Setback *setback.Setback `json:"setback,omitempty"`
	// Logs is nil until a log is read for the task, or a termination message tells of an error.
	Logs *taskLogs `json:"logs,omitempty"`
	// LogsForbidden says that the last log that was asked for was refused.
	LogsForbidden bool `json:"logsForbidden,omitempty"`
	// LastEvictionAt is when its queue last interrupted it.
	LastEvictionAt time.Time `json:"lastEviction,omitzero"`
	// IgnoredFailures counts the failed pods that have cost a Job no retry.
	IgnoredFailures int `json:"ignored,omitempty"`
	// OutcomeDue is when an outcome that is waiting for more pods is published anyway.
	OutcomeDue time.Time `json:"due,omitzero"`
	// EndedOnFailure gives a task that has vanished the cause of its last failure. See task_vanished.go.
	EndedOnFailure bool `json:"endedOnFailure,omitempty"`
	// QuietPeriod replaces the constant quietPeriod for a group whose rule sets one.
	QuietPeriod time.Duration `json:"quiet,omitempty"`
	// Gang is the namespace/name of the queue object that the task's pods name.
	Gang string `json:"gang,omitempty"`
	// Noticed says that Config.Notice has been called for the task.
	Noticed bool `json:"noticed,omitempty"`
	// AwaitingFirstPod marks an owner that is not published until a pod names it: one
	// outside the pod selector, or of a kind that may never have pods.
	AwaitingFirstPod bool `json:"dormant,omitempty"`
}

// equal ignores the resourceVersion, which alone is not worth a record.
func (p *taskPrivate) equal(other *taskPrivate) bool {
	if !maps.Equal(p.Annotations, other.Annotations) {
		return false
	}
	return p.taskFacts == other.taskFacts || sameState(&p.taskFacts, &other.taskFacts)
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

// ref is the short form of the task that events about its pods carry.
func (t *task) ref() *events.Task {
	return &events.Task{
		TaskRef:     t.Task.TaskRef,
		State:       t.Task.State,
		Labels:      t.Task.Labels,
		Annotations: t.Task.Annotations,
	}
}

func (t *task) hasEnded() bool { return t.Task.State.Ended() }

func (t *task) isDeleted() bool { return !t.Task.DeletedAt.IsZero() }

func (t *task) isBarePod() bool { return t.Task.Kind == "Pod" && t.Task.APIVersion == "v1" }

func (t *task) isGroup() bool { return t.Task.Kind == groupTaskKind && t.Task.APIVersion == "" }

// hasLiveOwner reports whether the task's owner has been seen and still exists.
func (t *task) hasLiveOwner() bool { return t.Owner != nil && !t.Owner.Gone }

// hasUnseenOwner reports whether the task has an owner that may yet arrive on a watch.
func (t *task) hasUnseenOwner() bool {
	if t.isBarePod() || t.isGroup() {
		return false
	}
	return t.Owner == nil && !t.Orphan && !t.isDeleted()
}

// isUnseenJob reports whether the task is a Job that is known only from its pods' references.
func (t *task) isUnseenJob() bool {
	return t.Owner == nil && t.Task.APIVersion == "batch/v1" && t.Task.Kind == "Job"
}

// completedFrom returns a copy of the task with what a new pod adds to it. fromPod is
// the task as that pod describes it.
func (t *task) completedFrom(fromPod *task) *task {
	next := t.edit()
	next.AwaitingFirstPod = false
	next.Namespace = cmp.Or(t.Namespace, fromPod.Namespace)
	next.Task.User = cmp.Or(t.Task.User, fromPod.Task.User)
	next.Gang = cmp.Or(fromPod.Gang, t.Gang)

	// Some operators' kinds only keep Deployments and the like. The first pod shows it.
	isFirstPod := t.PodSummary.Total == 0
	ownerReportsOutcome := t.Owner != nil && t.Owner.ReportsOutcome
	if fromPod.Task.LongRunning && isFirstPod && !ownerReportsOutcome {
		next.Task.LongRunning = true
	}
	return next
}

// acceptsOwnerVersion reports whether an observation of the task's owner is news.
func (t *task) acceptsOwnerVersion(resourceVersion string, deleted bool) bool {
	switch {
	case Older(resourceVersion, t.ResourceVersion):
		return false
	case t.Owner != nil:
		// A deletion that we saw is final. One that we inferred from a list is not.
		return !t.Owner.Gone || t.Owner.GoneUnseen
	case t.isDeleted():
		// An orphan's owner can come back, with a cluster that is restored from a backup.
		return t.Orphan && !deleted
	}
	return true
}

// copyOwnerMetadata sets what the owner object says about the task, but for its status.
func (t *task) copyOwnerMetadata(object metav1.Object, w *workload, cfg *Config) {
	t.ResourceVersion = object.GetResourceVersion()
	annotations := overlay(notifyAnnotationOf(&w.template), object.GetAnnotations())
	t.Annotations = selectTaskAnnotations(annotations, cfg.Annotations)
	t.Task.Labels = selectKeys(object.GetLabels(), cfg.Labels)
	t.Task.CreatedAt = cmp.Or(validTime(object.GetCreationTimestamp().Time), t.Task.CreatedAt)
	t.Task.User = cmp.Or(userOf(object, cfg.UserKeys), userOf(&w.template, cfg.UserKeys), t.Task.User)
	t.Task.Parent = cmp.Or(scheduleOf(object), t.Task.Parent)
	if w.longRunning {
		t.Task.LongRunning = true
	}

	if t.AwaitingFirstPod && !w.needsPodToBeTask {
		selected := cfg.selects(object.GetLabels()) || cfg.selects(w.template.Labels)
		t.AwaitingFirstPod = !selected
	}
}

// nextDue is when the task must be judged again although nothing has changed, or zero.
func (t *task) nextDue() time.Time {
	due := times.Earliest(t.OutcomeDue, t.logsDue())
	if t.Setback == nil {
		return due
	}
	return times.Earliest(due, t.Setback.PublishAt)
}

// replicas is how many pods the task has and wants now.
func (t *task) replicas() *events.Replicas {
	replicas := &events.Replicas{Current: t.PodSummary.current()}
	if t.Owner != nil {
		replicas.Wanted = t.Owner.Wanted
	}
	return replicas
}

// countsAreStale reports whether the published pod counts differ from the true ones.
func (t *task) countsAreStale() bool {
	if t.AwaitingFirstPod || t.isDeleted() {
		return false
	}
	if t.Task.Pods == nil || *t.Task.Pods != t.PodSummary.PodCounts {
		return true
	}
	return !sameState(t.Task.Replicas, t.replicas())
}

// correctCounts replaces the counts of live pods with those of a fresh count, which is
// nil if the task has no pods.
func (t *task) correctCounts(counted *podSummary) {
	if counted == nil {
		counted = &podSummary{}
	}
	pods := &t.PodSummary
	pods.Pending = counted.Pending
	pods.Running = counted.Running
	pods.Terminating = counted.Terminating
	pods.Present = counted.Present
	pods.Gated = counted.Gated
	if t.hasEnded() {
		return
	}

	pods.Total = max(pods.Total, counted.live())
	if t.Owner == nil {
		// Only a pod can have made this task, and with a total of 0 it would never end.
		pods.Total = max(pods.Total, 1)
	}
}

// initialTask is what subscribers assume of a task before the first event of an attempt.
var initialTask = &events.Task{State: events.StatePending}

// taskTransitions lists the events that take a subscriber from old to t. old is nil
// for a new task.
func taskTransitions(t, old *task) []transition {
	if t.AwaitingFirstPod {
		return nil
	}

	var transitions []transition
	was := initialTask
	isNewAttempt := old == nil || old.AwaitingFirstPod || old.Task.Attempt != t.Task.Attempt
	if isNewAttempt {
		created := transition{eventType: events.TaskCreated}
		if t.Task.Attempt == 1 {
			created.at = t.Task.CreatedAt
		}
		transitions = append(transitions, created)
	} else {
		was = old.Task
	}

	if t.Interruption != nil && (old == nil || t.Task.InterruptionCount > old.Task.InterruptionCount) {
		transitions = append(transitions, transition{eventType: events.TaskInterrupted, at: t.Interruption.At})
	}

	state := t.Task.State
	stateHasEvent := state != events.StatePending && state != events.StateUnknown
	if state != was.State && stateHasEvent {
		entered := transition{eventType: events.TypeOf(events.KindTask, string(state)), at: t.Task.FinishedAt}
		if state == events.StateRunning && was.StartedAt.IsZero() {
			entered.at = t.Task.StartedAt
		}
		transitions = append(transitions, entered)
	}
	if t.isDeleted() && was.DeletedAt.IsZero() {
		transitions = append(transitions, transition{eventType: events.TaskDeleted, at: t.Task.DeletedAt})
	}
	if len(transitions) > 0 {
		return transitions
	}

	if sameState(t.Task, old.Task) && sameState(t.Cause, old.Cause) && sameState(t.Interruption, old.Interruption) {
		return nil
	}
	return []transition{{eventType: events.TaskUpdated}}
}
