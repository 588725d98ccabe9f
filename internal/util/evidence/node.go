package evidence

import (
	"regexp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

var (
	// removalTaint matches the taints with which autoscalers, clouds and upgrades announce that a node will go.
	removalTaint = regexp.MustCompile(`^(ToBeDeletedByClusterAutoscaler|karpenter\.sh/disrupt|` +
		`aws-node-termination-handler/|cloud\.google\.com/impending-node-termination|weave\.works/kured)`)
	// spotGroup matches a node group whose machines the cloud takes back, often with no notice.
	spotGroup = regexp.MustCompile(`(?i)(^|[^a-z])(spot|preemptible)`)

	// deviceWords mark a condition about accelerators.
	deviceWords = regexp.MustCompile(`(?i)gpu|accelerat|xid|nvidia|nvlink|nvswitch|neuron|\btpu|^ecc|gaudi`)
	// sparesRunningWork matches one whose trouble does not end a program that is running.
	sparesRunningWork = regexp.MustCompile(
		`(?i)thermal|temperature|throttl|power|clock|inforom|plugin|dcgm(service|conn)`)
	// programsOwnXid matches the Xids that a faulty program causes on a sound GPU.
	programsOwnXid = regexp.MustCompile(`(?i)(xid|ErrorCode)\W*(13|31|43|45|68)(\D|$)`)
)

// joinTime is how soon after its creation a node reports that it is still starting.
const joinTime = time.Minute

// OfNode returns what the event of a node says against it, and since when. The time stays the
// same while the trouble lasts. Only the first event with that time says whether it was planned,
// since people also cordon a node because it has failed.
func OfNode(e *events.Event) (kind Kind, since time.Time) {
	node, cause := e.Data.Node, e.Data.Cause
	switch {
	case node.Ready && !node.DeletedAt.IsZero():
		return Planned, node.DeletedAt
	case cause == nil:
		return None, time.Time{}
	case cause.Code == events.CauseNodeShutdown:
		return Planned, cause.At
	case cause.Code == events.CauseNodeLost && isExpectedToBeDown(e):
		return Planned, cause.At
	case cause.Code == events.CauseNodeLost:
		return Lost, cause.At
	case isOutOfService(node):
		return None, time.Time{} // Devices come and go while a driver is upgraded.
	case cause.Code == events.CauseDeviceLost && offersNoAccelerator(node):
		return AllDevices, cause.At
	case cause.Code == events.CauseDeviceLost:
		return Device, cause.At
	case slices.ContainsFunc(node.Problems, ReportsFailedDevice):
		return Device, cause.At
	}
	return None, time.Time{}
}

func isExpectedToBeDown(e *events.Event) bool {
	node := e.Data.Node
	isNew := e.Type == events.NodeAdded && e.Data.Cause.At.Sub(node.CreatedAt) < joinTime
	return isNew || isOutOfService(node) || spotGroup.MatchString(node.Group)
}

func isOutOfService(node *events.Node) bool {
	return node.Cordoned || slices.ContainsFunc(node.Taints, removalTaint.MatchString)
}

func offersNoAccelerator(node *events.Node) bool {
	isOffered := func(accelerator events.Accelerator) bool { return accelerator.Count > 0 }
	return len(node.Accelerators) > 0 && !slices.ContainsFunc(node.Accelerators, isOffered)
}

// ReportsFailedDevice reports whether a node's problem can explain why a program on one of its
// accelerators died.
func ReportsFailedDevice(problem events.Condition) bool {
	name := problem.Type + " " + problem.Reason
	if !deviceWords.MatchString(name) || sparesRunningWork.MatchString(name) {
		return false
	}
	return !programsOwnXid.MatchString(name + " " + problem.Message)
}
