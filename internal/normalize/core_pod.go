package normalize

import (
	"cmp"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/pkg/events"
)

// observePod takes in one version of a pod. The package comment walks through it.
func (c *Core) observePod(obj *corev1.Pod, deleted bool) {
	old := c.pods.get(string(obj.UID))
	if old != nil && Older(obj.ResourceVersion, old.ResourceVersion) {
		return
	}

	// A watch also reports a deletion for a pod that has only stopped matching its selector.
	leftSelector := deleted && c.cfg.Selector != nil && obj.DeletionTimestamp == nil
	if leftSelector {
		c.loseSightOfPod(old)
		return
	}

	if old != nil && old.isDeleted() {
		if deleted || !c.isBackInScope(old, obj) {
			return
		}
		old = c.readmitPod(old)
	}

	clock := newPodClock(obj, old, c.nodes.get(obj.Spec.NodeName), c.step)
	p := c.readPod(obj, old, &clock)
	c.noticeWrongClock(p)
	if deleted && p.isMirror() {
		// A static pod's containers run on, and the kubelet makes a new mirror pod.
		c.loseSightOfPod(old)
		return
	}
	if deleted {
		p.Pod.DeletedAt = clock.inCluster.to
	}

	// If the pod has ended and we were watching, it ended just now. Otherwise it may
	// have ended long ago, and the last time in its status is a better guess.
	endedBy := clock.changedAt(obj)
	if old == nil || !c.step.isLive() {
		endedBy = cmp.Or(clock.lastStatusTime(obj), c.step.now)
	}
	c.diagnosePod(p, old, endedBy)
	c.savePod(p, old)
}

// isBackInScope reports whether a pod that is on record as deleted had only gone out
// of sight. The version that we already had shows that only if a new scope lists it.
func (c *Core) isBackInScope(old *pod, obj *corev1.Pod) bool {
	if old.Pod.State != events.StateUnknown {
		return false
	}
	return obj.ResourceVersion != old.ResourceVersion || c.step.origin.Initial
}

// readmitPod takes back a pod that had left the watched scope, and returns it.
func (c *Core) readmitPod(old *pod) *pod {
	p := old.edit()
	p.Returns++
	p.Pod.State = events.StatePending
	p.Pod.FinishedAt = time.Time{}
	p.Pod.DeletedAt = time.Time{}
	c.savePod(p, old)
	return p
}

// readPod returns the pod with the object's facts, not yet diagnosed. old is nil for
// a new pod, whose task is then chosen, and published if that is new too.
func (c *Core) readPod(obj *corev1.Pod, old *pod, clock *podClock) *pod {
	if old != nil {
		p := old.edit()
		p.ResourceVersion = obj.ResourceVersion
		if !old.factsAreFinal() {
			p.Pod = c.podReader.read(obj, old.Pod, clock)
			p.ClockError = clock.wrong
			p.IP = cmp.Or(cleanName(obj.Status.PodIP), old.IP)
			p.UnhealthyDevice = unhealthyDevice(obj)
		}
		return p
	}

	p := &pod{}
	p.ResourceVersion = obj.ResourceVersion
	p.MirrorUID = firstValue(obj.Annotations, corev1.MirrorPodAnnotationKey)
	p.IP = cleanName(obj.Status.PodIP)
	p.WorkContainer = workContainerOf(obj, c.cfg.Accelerators)
	p.UnhealthyDevice = unhealthyDevice(obj)
	p.Namespace = cleanName(obj.Namespace)
	p.Pod = c.podReader.read(obj, &events.Pod{Rank: rankOf(obj, c.owners.completionsOf)}, clock)
	p.ClockError = clock.wrong
	p.Task = c.taskForNewPod(obj, p.Pod).ref()
	p.AveragePercents = c.averagePercents(obj, p.Pod.Requests)
	c.noticeUnknownResources(p.Pod.Requests)

	if nodeName := firstValue(obj.Annotations, workloads.ArgoNodeName); nodeName != "" {
		p.Step, p.StepRetries = workloads.ArgoStep(nodeName)
	}
	p.IndexFailures = ptr.Deref(parseIndex(obj.Annotations[batchv1.JobIndexFailureCountAnnotation]), 0)
	p.ControllerRetries = c.owners.anyRetries(controllerOf(obj))
	return p
}

// refreshPod diagnoses a pod again, because time has passed or something else has changed.
func (c *Core) refreshPod(old *pod) {
	p := old.edit()
	c.diagnosePod(p, old, c.step.now)
	c.savePod(p, old)
}

// diagnosePod sets p's state and cause. endedBy stands in for the time of its end if
// the containers give none.
func (c *Core) diagnosePod(p, old *pod, endedBy time.Time) {
	input := diagnose.Input{
		Pod:              p.Pod,
		Hints:            c.hints.aboutPod(p),
		Node:             c.nodes.view(p.Pod.Node),
		UnhealthyDevice:  p.UnhealthyDevice,
		HasClaim:         len(p.Claims) > 0 || c.claims.hasHolder(p.Pod.UID),
		Accelerators:     c.cfg.Accelerators,
		Scanner:          c.cfg.Scanner,
		SchedulerReasons: c.cfg.SchedulerReasons,
		Now:              c.step.now,
		EndedBy:          endedBy,
	}
	if t := c.tasks.get(p.Task.ID); t != nil {
		input.HasPeers = t.isGang()
		if t.HasVictims && !t.Recovered {
			input.GangFailedAt = t.First.Cause.At
		}
	}
	if old != nil {
		input.Previous = old.Pod
		input.PreviousCause = old.Cause
	}

	result := diagnose.Pod(input)
	p.Cause = result.Cause
	p.CrashClearsAt = result.CrashClearsAt
	if p.Pod.State == events.StateFailed && !result.CauseKept {
		c.setRetrying(p, old)
	}
}

// setRetrying says in a failed pod's cause whether its owner will replace it. That is
// decided when the pod fails, and stands if the cause is corrected later.
func (c *Core) setRetrying(p, old *pod) {
	t := c.tasks.get(p.Task.ID)
	if t == nil {
		return
	}
	if old != nil && old.Pod.State == events.StateFailed {
		p.Cause.Retrying = old.Cause.Retrying
		return
	}
	// The list after a gap can give a pod of a Job that came and went, and only then its replacement.
	// If there is none, the task's own failure follows.
	replacementMayFollow := c.step.origin.Reconstructed && t.isUnseenJob() && !t.hasEnded()
	p.Cause.Retrying = replacementMayFollow || t.willRetry(p)
}

// savePod publishes what is new about a pod, and then what follows for its task.
// old is nil for a new pod.
func (c *Core) savePod(p, old *pod) {
	changedClaims := c.claims.notePod(p.Pod)
	c.updateAccelerators(p, old)
	transitions := podTransitions(p, old)
	if len(transitions) == 0 && p.CrashClearsAt.Equal(old.CrashClearsAt) {
		return
	}

	t := c.currentAttemptFor(p, old)
	// A pod that has ended stays with the attempt that it ended in.
	followsTask := old == nil || !old.hasEnded()
	if followsTask {
		p.Task = t.ref()
	}
	failure := failureIn(p, old, c.step)
	c.settleSetbackBefore(p, old, failure)
	if settled := c.tasks.get(p.Task.ID); followsTask && settled.Task.State != p.Task.State {
		p.Task = settled.ref() // An outcome that was overdue has just been published.
	}
	reads := c.requestLogsOf(p, old, failure)
	c.pods.save(p, transitions)
	c.stalls.notePod(p, old)

	// The task is read again, because saving the pod has changed its counts.
	t = c.tasks.get(p.Task.ID).edit()
	t.followPod(p, old, failure, c.step.now)
	t.addReads(reads)
	t.notePodForGang(p, old, failure, c.step.now)
	c.updateTask(t)
	c.splitListedSetback(p)

	for _, changed := range changedClaims {
		c.claimSaved(changed)
	}
}

// currentAttemptFor returns a pod's task, after starting its next attempt if the pod
// shows that it runs again.
func (c *Core) currentAttemptFor(p, old *pod) *task {
	id := p.Task.ID
	t := c.tasks.get(id)
	if t == nil {
		// The task's records have left the stream. Make it again from the pod's reference.
		c.updateTask(newTask(p.Namespace, p.Task.TaskRef, p.Pod.CreatedAt))
		t = c.tasks.get(id)
	}
	if t.runsAgainWith(p, old) {
		c.updateTask(t.nextAttempt())
		t = c.tasks.get(id)
	}
	return t
}

func (c *Core) markPodGone(object KnownObject) { c.loseSightOfPod(c.pods.get(object.UID)) }

// loseSightOfPod records that a pod can no longer be seen. If it had not ended, its
// outcome is unknown. old may be nil.
func (c *Core) loseSightOfPod(old *pod) {
	if old == nil || old.isDeleted() {
		return
	}

	p := old.edit()
	p.Pod.DeletedAt = c.step.now
	p.CrashClearsAt = time.Time{}
	if !p.hasEnded() {
		p.Pod.State = events.StateUnknown
		p.Pod.FinishedAt = c.step.now
		p.Pod.TimesEstimated = true
		p.Pod.CrashLoop = false
		p.Cause = nil
	}
	c.savePod(p, old)
}
