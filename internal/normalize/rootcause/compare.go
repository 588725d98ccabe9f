// Package rootcause chooses which pod's failure explains a task.
//
// When one rank of a training job dies, its peers die too, within a second or so.
// The task's cause should name the rank that died first and for a reason of its
// own. This package holds all of that choice:
//
//   - compare.go puts two failures in order.
//   - symptom.go knows which failures only follow from another one.
//   - failures.go remembers the few failures of a task that matter.
//   - choose.go chooses among them and the trouble of the pods that are still there.
//
// Those go by the pods' causes and the order of their exits. Logs can say more, such as that
// the first pod to exit had only lost its peer:
//
//   - member.go reads what one pod shows of its part in the failure.
//   - gang.go weighs all the pods of a run, and gives a verdict that overrules the order.
//   - reads.go chooses whose logs to read for that.
//
// Package diagnose works out each pod's cause.
package rootcause

import (
	"cmp"

	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/pkg/events"
)

// noRank sorts a pod that has no rank before rank 0.
const noRank = -1

// Compare returns a negative number if a is more likely to be the root cause than b.
//
// The earlier failure comes first. Kubernetes gives times in whole seconds, so ties
// are common: then the failure that is less likely to be a symptom of the other
// comes first. Rank and pod name only make the order repeatable.
func Compare(a, b *events.Cause) int {
	return cmp.Or(
		a.At.Compare(b.At),
		cmp.Compare(scoreOf(a), scoreOf(b)),
		cmp.Compare(ptr.Deref(a.Rank, noRank), ptr.Deref(b.Rank, noRank)),
		cmp.Compare(a.Pod, b.Pod),
	)
}

// TroubleKind says how bad the trouble of a pod that has not ended is. Among the
// kinds that are trouble, a lower one is worse.
type TroubleKind int

const (
	// NoTrouble is the zero value: the task has no live pod with a cause.
	NoTrouble TroubleKind = iota
	// Failing is a pod that is bound to fail, such as one on a lost node.
	Failing
	// Crashing is a pod whose container has failed and is restarted in place.
	Crashing
	// Blocked is a pod whose container cannot start, such as for a missing image.
	Blocked
	// Unschedulable is a pod that no node fits.
	Unschedulable
	// WaitingForGang is a pod that only waits for other pods, which say why.
	WaitingForGang
	// Leaving is a terminating pod whose failure the task has already recorded. On a lost
	// node it stays for hours, and must not hide the trouble of the pods that replace it.
	Leaving
)

// Trouble is what is wrong with a pod that has not ended.
type Trouble struct {
	Failure
	Kind TroubleKind
}

// CompareTrouble returns a negative number if a is worse than b.
func CompareTrouble(a, b Trouble) int {
	return cmp.Or(
		cmp.Compare(a.Kind, b.Kind),
		Compare(a.Cause, b.Cause),
		cmp.Compare(a.UID, b.UID),
	)
}
