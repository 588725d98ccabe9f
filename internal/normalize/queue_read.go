package normalize

import (
	"cmp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/pkg/events"
)

// QueueKinds are the kinds that say why a task waits before it has any pods to say so.
var QueueKinds = []schema.GroupKind{volcanoPodGroup, kueueWorkload}

var (
	volcanoPodGroup = schema.GroupKind{Group: "scheduling.volcano.sh", Kind: "PodGroup"}
	kueueWorkload   = schema.GroupKind{Group: "kueue.x-k8s.io", Kind: "Workload"}
)

// gangKeys are the labels and annotations with which a pod names its queue object.
var gangKeys = []string{
	"scheduling.k8s.io/group-name",
	"scheduling.volcano.sh/group-name",
	"kueue.x-k8s.io/pod-group-name",
}

// asQueueObject returns the object if it is of one of the QueueKinds.
func asQueueObject(object metav1.Object) (*unstructured.Unstructured, bool) {
	obj, ok := object.(*unstructured.Unstructured)
	if !ok || !slices.Contains(QueueKinds, obj.GroupVersionKind().GroupKind()) {
		return nil, false
	}
	return obj, true
}

// gangOf is the namespace/name of the queue object that a pod names, or empty.
func gangOf(pod metav1.Object) string {
	name := labelOrAnnotation(pod, gangKeys...)
	if name == "" {
		return ""
	}
	return pod.GetNamespace() + "/" + name
}

// readQueueEntry reads a queue object. It leaves About to the caller.
func readQueueEntry(obj *unstructured.Unstructured, reasons scheduling.Table) *queueEntry {
	kind := obj.GroupVersionKind().GroupKind()
	entry := &queueEntry{
		UID:             cleanName(string(obj.GetUID())),
		Kind:            kind.String(),
		Namespace:       obj.GetNamespace(),
		ResourceVersion: obj.GetResourceVersion(),
	}
	if kind == kueueWorkload {
		entry.Admitted, entry.Cause = readKueueWorkload(obj.Object, reasons)
	} else {
		entry.Admitted, entry.Cause = readVolcanoPodGroup(obj.Object, reasons)
	}
	return entry
}

func readKueueWorkload(object map[string]any, reasons scheduling.Table) (admitted bool, cause *events.Cause) {
	if eviction, evicted := workloads.Condition(object, "Evicted"); evicted {
		return false, kueueEvictionCause(readQueueCondition(eviction))
	}
	reservation, reserved := workloads.Condition(object, "QuotaReserved")
	if !reserved {
		return false, queuedCause(readQueueCondition(reservation), reasons)
	}
	if _, admitted := workloads.Condition(object, "Admitted"); admitted {
		return true, nil
	}
	cause = pendingCheckCause(object, readQueueCondition(reservation).Since)
	return cause == nil, cause
}

// pendingCheckCause quotes the first admission check that a Workload with reserved quota
// still waits for, or returns nil.
func pendingCheckCause(object map[string]any, reservedAt time.Time) *events.Cause {
	field, _, _ := unstructured.NestedFieldNoCopy(object, "status", "admissionChecks")
	checks, _ := field.([]any) // Anything else holds no checks.
	for _, check := range checks {
		state := cleanName(workloads.Text(check, "state"))
		if state == "Ready" {
			continue
		}
		message := cleanMessage(workloads.Text(check, "message"))
		parsed := scheduling.PendingCheck(cleanName(workloads.Text(check, "name")), message)
		cause := diagnose.SchedulingCause(parsed, state, message)
		cause.At = reservedAt
		return cause
	}
	return nil
}

func readVolcanoPodGroup(object map[string]any, reasons scheduling.Table) (admitted bool, cause *events.Cause) {
	phase := workloads.Text(object, "status.phase")
	admitted = phase != "" && phase != "Pending"

	// The condition can stay true after the group has been placed.
	wasPlaced := phase == "Running" || phase == "Completed"
	condition, unschedulable := workloads.Condition(object, "Unschedulable")
	if wasPlaced || !unschedulable {
		return admitted, nil
	}
	return admitted, queuedCause(readQueueCondition(condition), reasons)
}

// Reasons of a Kueue Workload's condition Evicted.
const (
	// kueuePodsReadyTimeout is an eviction for pods that did not all become ready in time.
	kueuePodsReadyTimeout = "PodsReadyTimeout"
	// kueueDeactivated, by itself, is a person's choice.
	kueueDeactivated = "Deactivated"
	// kueueGaveUp begins the reasons for which Kueue itself never admits a Workload again.
	kueueGaveUp       = kueueDeactivated + "DueTo"
	kueueTooManyTries = kueueGaveUp + "RequeuingLimitExceeded"
	kueueTimeLimit    = kueueGaveUp + "MaximumExecutionTimeExceeded"
)

func queueGaveUp(cause *events.Cause) bool { return strings.HasPrefix(cause.Reason, kueueGaveUp) }

// isReadyTimeout reports whether a queue has evicted a task because its pods did not start.
func isReadyTimeout(cause *events.Cause) bool {
	return cause.Reason == kueuePodsReadyTimeout || cause.Reason == kueueTooManyTries
}

// kueueEvictionCause explains an eviction. It returns nil if a person asked for it.
func kueueEvictionCause(condition events.Condition) *events.Cause {
	cause := events.Cause{
		Code:    events.CauseEvicted,
		Fault:   events.FaultUnknown,
		At:      condition.Since,
		Reason:  condition.Reason,
		Message: condition.Message,
	}
	detail := cmp.Or(condition.Message, condition.Reason)

	switch {
	case condition.Reason == kueueDeactivated:
		return nil
	case condition.Reason == kueueTimeLimit:
		cause.Code = events.CauseDeadlineExceeded
		cause.Fault = events.FaultUser
		cause.Summary = "It used up the execution time that its queue allows"
		cause.Advice = "Raise its maximum execution time, then set spec.active to true on its Workload."
	case queueGaveUp(&cause):
		cause.Summary = "Its queue gave up on it: " + detail
		cause.Advice = "It will not run again by itself. Fix the cause, then submit it again or set spec.active " +
			"to true on its Workload."
	case strings.Contains(condition.Reason, "Preempt"):
		cause.Code = events.CausePreempted
		cause.Fault = events.FaultInfrastructure
		cause.Summary = "Its queue preempted it: " + detail
		cause.Retrying = true
	default:
		cause.Summary = "Its queue evicted it: " + detail
		cause.Retrying = true
	}
	return diagnose.NewCause(cause)
}

// queuedCause is why a queue has not admitted a task, or nil if the condition does not say.
func queuedCause(condition events.Condition, reasons scheduling.Table) *events.Cause {
	if condition.Message == "" {
		return nil
	}
	cause := diagnose.SchedulingCause(reasons.Parse(condition.Message), condition.Reason, condition.Message)
	cause.At = condition.Since
	return cause
}

// readQueueCondition reads one of an unstructured object's conditions, which may be nil.
func readQueueCondition(condition any) events.Condition {
	// A missing or malformed time gives the zero time.
	since, _ := time.Parse(time.RFC3339, workloads.Text(condition, "lastTransitionTime"))
	return events.Condition{
		Reason:  cleanName(workloads.Text(condition, "reason")),
		Message: cleanMessage(workloads.Text(condition, "message")),
		Since:   validTime(since),
	}
}
