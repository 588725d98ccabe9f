package normalize

// This file checks the times in a pod's status, most of which are by its node's clock. If that is
// wrong, they all move by the same amount, which keeps their order and the time between them.

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// usualReportDelay is how long a busy kubelet takes to report a change. One that is cut off takes longer.
const usualReportDelay = 30 * time.Second

// clockError is what a pod's status has shown of its node's wrong clock. It is never changed once
// made, and nil stands for a clock that is right. Its JSON is a stored format.
type clockError struct {
	// Ahead is negative for a clock that is behind.
	Ahead time.Duration `json:"ahead,omitempty"`
	// Newest is the reported time that gave this estimate. Only a newer report can give another.
	Newest time.Time `json:"newest"`
	// Jumped says that Ahead does not hold for the oldest times, because the clock has been set since.
	Jumped bool `json:"jumped,omitempty"`
}

func (e *clockError) ahead() time.Duration {
	if e == nil {
		return 0
	}
	return e.Ahead
}

// podClock reads the times in one version of a pod.
type podClock struct {
	// onNode is when the things that the kubelet reports can have happened.
	onNode period
	// inCluster is the same for the control plane, whose writes the API server does not all record.
	inCluster period
	// oldest and newest are among the kubelet's times, as reported. They are zero until it reports.
	oldest, newest time.Time
	// wrong is nil if the node's clock seems right.
	wrong *clockError
}

// newPodClock judges the clock of a pod's node. old is nil for a new pod, and n if the node is not known.
func newPodClock(obj *corev1.Pod, old *pod, n *node, step *step) podClock {
	writtenAt := lastStatusWrite(obj)
	clock := podClock{inCluster: periodOf(obj, time.Time{}, clusterNow(obj, step.now))}
	clock.onNode = periodOf(obj, writtenAt, clock.inCluster.to)
	clock.oldest, clock.newest = kubeletTimes(obj)

	if old != nil {
		clock.wrong = old.ClockError
		if step.isLive() {
			clock.onNode.endsAtWrite = true // Even with no managedFields, the change has just been made.
		}
		if scheduledAt := old.Pod.ScheduledAt; clock.onNode.contains(scheduledAt) {
			clock.onNode.from = times.Latest(clock.onNode.from, scheduledAt)
		}
	}
	if obj.Annotations[corev1.MirrorPodAnnotationKey] != "" {
		clock.onNode.from = time.Time{} // A static pod runs before its mirror is created.
	}

	clock.reviewError(n != nil && n.ClockIsBehind)
	return clock
}

// clusterNow is the present, unless an object's metadata shows that our own clock is behind the
// API server's. It is then the latest time in there.
func clusterNow(obj *corev1.Pod, now time.Time) time.Time {
	latest := times.Latest(validTime(obj.CreationTimestamp.Time), lastWrite(obj))
	if obj.DeletionGracePeriodSeconds != nil {
		latest = times.Latest(latest, deletionRequestedAt(obj))
	}
	if latest.Sub(now) > clockTolerance {
		return latest
	}
	return now
}

// kubeletTimes returns the oldest and the newest of the times that only a kubelet writes.
func kubeletTimes(obj *corev1.Pod) (oldest, newest time.Time) {
	add := func(reported time.Time) {
		oldest = times.Earliest(oldest, validTime(reported))
		newest = times.Latest(newest, validTime(reported))
	}
	addState := func(state *corev1.ContainerState) {
		if state.Running != nil {
			add(state.Running.StartedAt.Time)
		}
		if state.Terminated != nil {
			add(state.Terminated.StartedAt.Time)
			add(state.Terminated.FinishedAt.Time)
		}
	}

	status := &obj.Status
	add(optionalTime(status.StartTime))
	for _, statuses := range [][]corev1.ContainerStatus{status.InitContainerStatuses, status.ContainerStatuses} {
		for i := range statuses {
			addState(&statuses[i].State)
			addState(&statuses[i].LastTerminationState)
		}
	}
	for i := range status.Conditions {
		if condition := &status.Conditions[i]; isKubeletsCondition(condition) {
			add(condition.LastTransitionTime.Time)
		}
	}
	return oldest, newest
}

// isKubeletsCondition leaves out Ready and PodScheduled, which the control plane writes too.
func isKubeletsCondition(condition *corev1.PodCondition) bool {
	return condition.Type == corev1.ContainersReady || condition.Reason == corev1.PodReasonTerminationByKubelet
}

// reviewError sets c.wrong. heartbeatIsBehind says that the node's own status shows a clock that is behind.
func (c *podClock) reviewError(heartbeatIsBehind bool) {
	isReviewedAlready := c.wrong != nil && c.wrong.Newest.Equal(c.newest)
	if c.newest.IsZero() || isReviewedAlready {
		return
	}

	// A report that is only old may be true, since a kubelet that was cut off reports late.
	correctedNewest := c.newest.Add(-c.wrong.ahead())
	reportDelay := c.onNode.to.Sub(correctedNewest)
	seemsLate := c.onNode.endsAtWrite && reportDelay > usualReportDelay
	var ahead time.Duration
	switch {
	case seemsLate && heartbeatIsBehind:
		ahead = c.newest.Sub(c.onNode.to)
	case c.wrong == nil && c.explainsAll(0):
		return
	default:
		ahead = c.estimateAhead()
	}
	c.wrong = &clockError{Ahead: ahead, Newest: c.newest, Jumped: !c.explainsAll(ahead)}
}

// explainsAll reports whether all the kubelet's times are possible if its clock is some way ahead.
func (c *podClock) explainsAll(ahead time.Duration) bool {
	return c.onNode.contains(c.oldest.Add(-ahead)) && c.onNode.contains(c.newest.Add(-ahead))
}

// estimateAhead is how far ahead a clock that is or was wrong is now.
func (c *podClock) estimateAhead() time.Duration {
	known := c.wrong.ahead()
	newestIsPossible := c.onNode.contains(c.newest)
	hasBeenSetBack := known > 0 && newestIsPossible && c.onNode.endsAtWrite
	switch {
	case hasBeenSetBack:
		return 0
	case known != 0 && c.onNode.contains(c.newest.Add(-known)):
		return known
	}

	// A kubelet reports a change at once, and takes a pod as soon as that has been scheduled.
	ahead := c.newest.Sub(c.onNode.to)
	if byStart := c.oldest.Sub(c.onNode.from); !c.onNode.endsAtWrite && c.explainsAll(byStart) {
		ahead = byStart
	}
	onlyOldTimesAreWrong := newestIsPossible && !c.explainsAll(ahead)
	if onlyOldTimesAreWrong || ahead.Abs() <= clockTolerance {
		return 0
	}
	return ahead
}

// start returns when a container's run began. fallback, which may be zero, is the best guess for
// a time that cannot be right.
func (c *podClock) start(reported, fallback time.Time) time.Time {
	if at, possible := c.onNode.fit(validTime(reported), c.wrong.ahead()); possible {
		return at
	}
	return cmp.Or(fallback, c.onNode.from)
}

// end returns when a container's run ended. startedAt is when it began, or zero.
func (c *podClock) end(reported, startedAt time.Time) time.Time {
	run := c.onNode
	run.from = times.Latest(run.from, startedAt)
	reported = validTime(reported)
	at := run.correct(reported, c.wrong.ahead())
	if at.Equal(reported) {
		return at
	}
	// The clock's error is known only to within the delay of a report, so a correction can overshoot.
	return times.Earliest(at, times.Latest(run.to, run.from))
}

// changeOf returns when a condition last changed.
func (c *podClock) changeOf(condition *corev1.PodCondition) time.Time {
	reported := validTime(condition.LastTransitionTime.Time)
	switch condition.Type {
	case corev1.PodScheduled:
		if c.inCluster.contains(reported) || reported.IsZero() {
			return reported
		}
		return c.inCluster.from
	case corev1.DisruptionTarget, kueueTerminationTarget, corev1.PodReady:
		if !isKubeletsCondition(condition) && c.inCluster.contains(reported) {
			return reported
		}
	}
	return c.onNode.correct(reported, c.wrong.ahead())
}

// checkScheduledAt corrects a pod's ScheduledAt, from which it is charged. The API server stamps a
// binding, but for a pod that is created with its node, the kubelet does.
func (c *podClock) checkScheduledAt(p, previous *events.Pod) {
	if p.ScheduledAt.IsZero() {
		return
	}
	takenAt := c.start(c.oldest, time.Time{})

	possible := period{from: p.CreatedAt}
	isNewPod := previous.UID == ""
	switch {
	case !takenAt.IsZero():
		// A pod is scheduled before the kubelet takes it.
		possible.to = times.Latest(takenAt, p.CreatedAt)
	case isNewPod:
		possible.to = c.inCluster.to
	default:
		possible.to = time.Time{} // We saw the binding, and our own clock may be behind.
	}

	if !possible.contains(p.ScheduledAt) {
		p.ScheduledAt = times.Latest(takenAt, p.CreatedAt)
		p.TimesEstimated = true
	}
}

// lastStatusTime is the latest time at which a pod was created, started or changed a condition.
func (c *podClock) lastStatusTime(obj *corev1.Pod) time.Time {
	last := times.Latest(c.inCluster.from, c.start(optionalTime(obj.Status.StartTime), time.Time{}))
	for i := range obj.Status.Conditions {
		last = times.Latest(last, c.changeOf(&obj.Status.Conditions[i]))
	}
	return last
}

// changedAt is when a change that a live watch has just delivered was made. That is now, unless
// the change ends the pod, and the API server took it in at another time.
func (c *podClock) changedAt(obj *corev1.Pod) time.Time {
	hasEnded := obj.Status.Phase == corev1.PodSucceeded || obj.Status.Phase == corev1.PodFailed
	if hasEnded && !clocksAgree(c.onNode.to, c.inCluster.to) {
		return c.onNode.to
	}
	return c.inCluster.to
}
