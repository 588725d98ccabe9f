package normalize

// This file checks the times in a node's conditions. A kubelet stamps a heartbeat just before each
// write of the status, so the heartbeat shows whether the node's clock is right.

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// nodeClock reads the times in one version of a node.
type nodeClock struct {
	*timeChecker
	// ahead is roughly how far ahead the node's clock is. It is 0 if that is right, or nothing shows.
	ahead time.Duration
}

// newNodeClock judges a node's clock. old is nil for a new node.
func newNodeClock(obj *corev1.Node, old *node, now time.Time) nodeClock {
	var earlier []checkedTime
	if old != nil && old.Node.UID == string(obj.UID) {
		earlier = old.CheckedTimes
	}
	clock := nodeClock{timeChecker: newTimeChecker(obj, earlier, now)}

	ready := readyCondition(obj)
	writtenAt := lastStatusWrite(obj)
	if ready == nil || ready.Status == corev1.ConditionUnknown || writtenAt.IsZero() {
		return clock
	}
	heartbeat := validTime(ready.LastHeartbeatTime.Time)

	// Others write to the status too, so the kubelet's write need not be the last.
	isHeartbeatsWrite := func(entry metav1.ManagedFieldsEntry) bool {
		return clocksAgree(optionalTime(entry.Time), heartbeat)
	}
	if !heartbeat.IsZero() && !slices.ContainsFunc(obj.ManagedFields, isHeartbeatsWrite) {
		clock.ahead = heartbeat.Sub(writtenAt)
	}
	return clock
}

// changeOf returns when a condition last changed. Its own heartbeat is by the same clock as that
// time, whether the kubelet, a problem detector or a controller wrote the two.
func (c nodeClock) changeOf(condition *corev1.NodeCondition) time.Time {
	reported := validTime(condition.LastTransitionTime.Time)
	heartbeat := validTime(condition.LastHeartbeatTime.Time)
	if c.ahead == 0 || heartbeat.IsZero() || clocksAgree(heartbeat, c.period.to) {
		return c.check(reported, 0)
	}
	return c.check(reported, heartbeat.Sub(c.period.to))
}
