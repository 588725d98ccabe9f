package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/pkg/events"
)

// Summary says in one sentence why the pod waits. It leads with the shortage:
// taints and selectors mostly describe nodes that the pod was never meant for.
func (m Message) Summary() string {
	if len(m.Reasons) == 0 {
		return "The scheduler cannot place the pod"
	}
	reasons := slices.Clone(m.Reasons)
	slices.SortStableFunc(reasons, Compare)
	const shown = 3
	var phrases []string
	for _, r := range reasons[:min(len(reasons), shown)] {
		phrases = append(phrases, phrase(r))
	}
	if more := len(reasons) - shown; more > 0 {
		phrases = append(phrases, fmt.Sprintf("and %d more", more))
	}
	lead := "It cannot be scheduled"
	switch first := reasons[0]; {
	case first.Code == quota:
		lead = "Waiting for quota"
	case first.Code == overQuota:
		lead = "The queue can never admit it"
	case first.Code == gang:
		lead = "Waiting for the whole gang"
	case first.Nodes > 0 && m.TotalNodes != nil && *m.TotalNodes > 1:
		lead = fmt.Sprintf("None of the %d nodes fits", *m.TotalNodes)
	case first.Nodes > 0:
		lead = "No node fits"
	}
	return lead + ": " + strings.Join(phrases, ", ")
}

// Compare puts the reason that says most first.
func Compare(a, b events.SchedulingReason) int {
	return cmp.Or(cmp.Compare(remoteness(a), remoteness(b)), cmp.Compare(b.Nodes, a.Nodes))
}

func remoteness(r events.SchedulingReason) int {
	switch r.Code {
	case taint, nodeAffinity, cordoned:
		return 1
	case gang:
		return 2
	}
	return 0
}

func phrase(r events.SchedulingReason) string {
	if r.Nodes == 0 {
		return r.Text
	}
	nodes := fmt.Sprintf("%d nodes", r.Nodes)
	if r.Nodes == 1 {
		nodes = "1 node"
	}
	switch {
	case r.Code == cordoned:
		return nodes + " cordoned"
	case r.Code == insufficient && r.Resource == "pods":
		return "too many pods on " + nodes
	case r.Code == insufficient && r.Resource != "":
		return "not enough " + r.Resource + " on " + nodes
	}
	if rest, ok := strings.CutPrefix(r.Text, "node(s) "); ok {
		return nodes + " " + rest
	}
	return r.Text + " on " + nodes
}
