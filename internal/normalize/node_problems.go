package normalize

// This file says which of a node's conditions report trouble. Problem detectors and cloud
// providers invent their own, so it goes by the words in their names.

import (
	"cmp"
	"regexp"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/util/evidence"
	"github.com/taskwire/taskwire/pkg/events"
)

var (
	// badWords make a condition bad when it is true, whatever else its name says.
	badWords = regexp.MustCompile(`Not[A-Z]|Un(healthy|ready|available)|Fail|Error|Problem|Required`)
	// goodWords make it bad when it is false, as with StorageReady or SufficientIP.
	goodWords = regexp.MustCompile(`Ready|Healthy|Available|Sufficient|Passed$|O[Kk]$`)
	// neutralWords mark a condition that only informs, such as one about planned work.
	neutralWords = regexp.MustCompile(
		`Maintenance|Drain|Cordon|Upgrad|ShutdownInProgress|Scheduled$|EtcdIsVoter|SysctlChanged|Deprecated`)
	// healthyReason matches a reason that says that all is well, such as GpuIsHealthy.
	healthyReason = regexp.MustCompile(`(^|Is)(Healthy|Ready)$`)
)

// nodeProblems returns the conditions that report trouble, sorted by type.
func nodeProblems(obj *corev1.Node, clock nodeClock) []events.Condition {
	var problems []events.Condition
	for i := range obj.Status.Conditions {
		condition := &obj.Status.Conditions[i]
		if !reportsTrouble(condition) || len(problems) == maxItems {
			continue
		}
		problem := events.Condition{
			Type:    cleanName(string(condition.Type)),
			Reason:  cleanName(condition.Reason),
			Message: cleanName(condition.Message), // Kept short, because there can be many.
			Since:   clock.changeOf(condition),
		}
		if condition.Status == corev1.ConditionFalse {
			problem.Status = string(condition.Status)
		}
		problems = append(problems, problem)
	}
	slices.SortFunc(problems, func(a, b events.Condition) int { return cmp.Compare(a.Type, b.Type) })
	return problems
}

// reportsTrouble takes a condition whose name shows nothing to be bad when it is true. Ready
// is left to readReadiness.
func reportsTrouble(condition *corev1.NodeCondition) bool {
	isTrue := condition.Status == corev1.ConditionTrue
	switch condition.Type {
	case corev1.NodeReady:
		return false
	case corev1.NodeMemoryPressure, corev1.NodeDiskPressure, corev1.NodePIDPressure, corev1.NodeNetworkUnavailable:
		return isTrue // Every heartbeat has these, so they are spared the regular expressions.
	}

	name := string(condition.Type)
	switch {
	case badWords.MatchString(name):
		return isTrue
	case neutralWords.MatchString(name):
		return false
	case goodWords.MatchString(name):
		return condition.Status == corev1.ConditionFalse
	}
	return isTrue && !healthyReason.MatchString(condition.Reason)
}

// deviceProblem returns the newest problem that can explain why a program on one of the
// node's accelerators died, or nil. n may be nil.
func (n *node) deviceProblem() *events.Condition {
	if n == nil {
		return nil
	}
	var newest *events.Condition
	for i := range n.Node.Problems {
		problem := &n.Node.Problems[i]
		if evidence.ReportsFailedDevice(*problem) && (newest == nil || problem.Since.After(newest.Since)) {
			newest = problem
		}
	}
	return newest
}
