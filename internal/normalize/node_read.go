package normalize

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

// reasonNodeSilent is the reason that the node controller gives when a kubelet stops reporting.
const reasonNodeSilent = "NodeStatusUnknown"

// readNode returns a node's facts, but for its readiness and its accelerators, which
// also depend on what was known of it before.
func readNode(obj *corev1.Node, groupLabel string, clock nodeClock) *events.Node {
	return &events.Node{
		UID:         cleanName(string(obj.UID)),
		Name:        cleanName(obj.Name),
		Cordoned:    obj.Spec.Unschedulable,
		Problems:    nodeProblems(obj, clock),
		Taints:      nodeTaints(obj),
		Roles:       nodeRoles(obj),
		Address:     nodeAddress(obj),
		Zone:        firstValue(obj.Labels, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone),
		Group:       nodeGroup(obj, groupLabel),
		Allocatable: inBaseUnits(obj.Status.Allocatable),
		CreatedAt:   validTime(obj.CreationTimestamp.Time),
	}
}

// nodeGroup goes by the user's own label, or else by those of the cloud providers.
func nodeGroup(obj *corev1.Node, groupLabel string) string {
	return firstValue(obj.Labels,
		groupLabel,
		"cloud.google.com/gke-nodepool",
		"eks.amazonaws.com/nodegroup",
		"karpenter.sh/nodepool",
		"kubernetes.azure.com/agentpool",
		"agentpool",
		"alibabacloud.com/nodepool-id",
	)
}

func nodeRoles(obj *corev1.Node) []string {
	var roles []string
	for _, label := range slices.Sorted(maps.Keys(obj.Labels)) {
		role, isRole := strings.CutPrefix(label, "node-role.kubernetes.io/")
		if isRole && len(roles) < maxItems {
			roles = append(roles, cleanName(role))
		}
	}
	return roles
}

func nodeTaints(obj *corev1.Node) []string {
	var taints []string
	for _, taint := range atMost(obj.Spec.Taints, maxItems) {
		taints = append(taints, cleanName(taint.ToString()))
	}
	slices.Sort(taints)
	return taints
}

// nodeAddress is a node's first internal IP address.
func nodeAddress(obj *corev1.Node) string {
	var first string
	for _, address := range obj.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			first = cmp.Or(first, cleanName(address.Address))
		}
	}
	return first
}

// readyCondition returns a node's Ready condition, or nil.
func readyCondition(obj *corev1.Node) *corev1.NodeCondition {
	var ready *corev1.NodeCondition
	for i := range obj.Status.Conditions {
		if obj.Status.Conditions[i].Type == corev1.NodeReady {
			ready = &obj.Status.Conditions[i]
		}
	}
	return ready
}

// readReadiness reads a node's Ready condition. name is the node's cleaned name.
func readReadiness(obj *corev1.Node, name string, clock nodeClock) readiness {
	ready := readyCondition(obj)
	if ready == nil {
		return readiness{Cause: diagnose.NewCause(events.Cause{
			Code:    events.CauseUnknown,
			Fault:   events.FaultInfrastructure,
			Summary: "Node " + name + " has not reported yet",
		})}
	}

	since := clock.changeOf(ready)
	if ready.Status == corev1.ConditionTrue {
		return readiness{Since: since}
	}
	return readiness{Since: since, Cause: notReadyCause(ready, name)}
}

func notReadyCause(ready *corev1.NodeCondition, name string) *events.Cause {
	cause := events.Cause{
		Code:    events.CauseNodeLost,
		Fault:   events.FaultInfrastructure,
		Reason:  cleanName(ready.Reason),
		Message: cleanMessage(ready.Message),
	}
	switch {
	case ready.Status == corev1.ConditionUnknown:
		cause.Reason = reasonNodeSilent
		cause.Summary = "Node " + name + " stopped responding"
	case strings.Contains(cause.Message, "shutting down"):
		cause.Code = events.CauseNodeShutdown
		cause.Summary = "Node " + name + " is shutting down"
	default:
		cause.Summary = "Node " + name + " is not ready: " + cmp.Or(cause.Message, cause.Reason)
	}
	return diagnose.NewCause(cause)
}
