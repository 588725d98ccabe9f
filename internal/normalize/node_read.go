package normalize

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

// silentNode is the reason that the node controller gives when a kubelet stops reporting.
const silentNode = "NodeStatusUnknown"

// readNode returns a node's facts, and why it is not ready if it is not.
func (c *Core) readNode(obj *corev1.Node) (*events.Node, readiness) {
	n := &events.Node{
		UID: name(string(obj.UID)), Name: name(obj.Name), Cordoned: obj.Spec.Unschedulable,
		Zone: firstOf(obj.Labels, corev1.LabelTopologyZone, corev1.LabelFailureDomainBetaZone),
		Group: firstOf(obj.Labels, c.cfg.NodeGroupLabel, "cloud.google.com/gke-nodepool", "eks.amazonaws.com/nodegroup",
			"karpenter.sh/nodepool", "kubernetes.azure.com/agentpool", "agentpool", "alibabacloud.com/nodepool-id"),
		Allocatable: quantities(obj.Status.Allocatable),
		CreatedAt:   when(obj.CreationTimestamp.Time),
	}
	for _, label := range slices.Sorted(maps.Keys(obj.Labels)) {
		if role, ok := strings.CutPrefix(label, "node-role.kubernetes.io/"); ok && len(n.Roles) < maxItems {
			n.Roles = append(n.Roles, name(role))
		}
	}
	for _, taint := range obj.Spec.Taints[:min(len(obj.Spec.Taints), maxItems)] {
		n.Taints = append(n.Taints, name(taint.ToString()))
	}
	slices.Sort(n.Taints)
	for _, address := range obj.Status.Addresses {
		if address.Type == corev1.NodeInternalIP {
			n.Address = cmp.Or(n.Address, name(address.Address))
		}
	}
	ready := readiness{Cause: newCause(events.CauseUnknown, events.FaultInfrastructure, "", "", "Node %s has not reported yet", n.Name)}
	for i := range obj.Status.Conditions {
		switch c := &obj.Status.Conditions[i]; {
		case c.Type == corev1.NodeReady:
			ready = readReadiness(n.Name, c)
		case c.Status == corev1.ConditionTrue && isProblem(string(c.Type)) && len(n.Problems) < maxItems:
			n.Problems = append(n.Problems, events.Condition{
				Type: name(string(c.Type)), Reason: name(c.Reason), Message: name(c.Message), Since: when(c.LastTransitionTime.Time),
			})
		}
	}
	slices.SortFunc(n.Problems, func(a, b events.Condition) int { return cmp.Compare(a.Type, b.Type) })
	return n, ready
}

// isProblem reports whether a condition is bad when true. Problem detectors
// invent their own, so only those that are named as good are not.
func isProblem(condition string) bool {
	return containsAny(condition, "NotReady", "Unhealthy") ||
		!containsAny(condition, "Ready", "Healthy", "EtcdIsVoter", "SysctlChanged", "Deprecated")
}

func readReadiness(node string, c *corev1.NodeCondition) readiness {
	r := readiness{Since: when(c.LastTransitionTime.Time)}
	reason, detail := name(c.Reason), message(c.Message)
	switch {
	case c.Status == corev1.ConditionTrue:
		return r
	case c.Status == corev1.ConditionUnknown:
		r.Cause = newCause(events.CauseNodeLost, events.FaultInfrastructure, silentNode, detail, "Node %s stopped responding", node)
	case strings.Contains(detail, "shutting down"):
		r.Cause = newCause(events.CauseNodeShutdown, events.FaultInfrastructure, reason, detail, "Node %s is shutting down", node)
	default:
		r.Cause = newCause(events.CauseNodeLost, events.FaultInfrastructure, reason, detail, "Node %s is not ready: %s", node, cmp.Or(detail, reason))
	}
	return r
}

// nodeTrouble is the cause of a node that is ready but unwell.
func nodeTrouble(n *node) *events.Cause {
	if cause := lostDevices(n); cause != nil || len(n.Node.Problems) == 0 {
		return cause
	}
	p := n.Node.Problems[0]
	cause := newCause(events.CauseNodePressure, events.FaultInfrastructure, p.Type, p.Message, "Node %s reports %s: %s", n.Node.Name, p.Type, cmp.Or(p.Message, p.Reason))
	cause.At = p.Since
	return cause
}
