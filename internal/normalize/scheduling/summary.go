package scheduling

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/pkg/events"
)

// maxSummaryReasons is how many reasons a summary spells out.
const maxSummaryReasons = 3

// Summary says in one sentence why the pod waits, with the most telling reason
// first. For example: "None of the 50 nodes fits: not enough nvidia.com/gpu on 2
// nodes, 48 nodes had untolerated taint(s)".
func (m Message) Summary() string {
	if len(m.Reasons) == 0 {
		return "The scheduler cannot place the pod"
	}
	reasons := slices.Clone(m.Reasons)
	slices.SortStableFunc(reasons, Compare)

	var phrases []string
	for _, reason := range reasons[:min(len(reasons), maxSummaryReasons)] {
		phrases = append(phrases, describeReason(reason))
	}
	if omitted := len(reasons) - maxSummaryReasons; omitted > 0 {
		phrases = append(phrases, fmt.Sprintf("and %d more", omitted))
	}
	return m.headline(reasons[0]) + ": " + strings.Join(phrases, ", ")
}

// headline returns the start of a summary, which depends on its first reason.
func (m Message) headline(first events.SchedulingReason) string {
	switch first.Code {
	case codeQuota:
		return "Waiting for quota"
	case codeQuotaExceeded:
		return "The queue can never admit it"
	case codeAdmissionCheck:
		return "Waiting for an admission check"
	case codeGang:
		return "Waiting for the whole gang"
	}

	if first.Nodes == unknownNodes {
		return "It cannot be scheduled"
	}
	if m.TotalNodes != nil && *m.TotalNodes > 1 {
		return fmt.Sprintf("None of the %d nodes fits", *m.TotalNodes)
	}
	return "No node fits"
}

// describeReason words one reason for a summary, as in "not enough cpu on 2 nodes".
func describeReason(reason events.SchedulingReason) string {
	if reason.Nodes == unknownNodes {
		return reason.Text
	}
	nodes := fmt.Sprintf("%d nodes", reason.Nodes)
	if reason.Nodes == 1 {
		nodes = "1 node"
	}

	switch {
	case reason.Code == codeCordoned:
		return nodes + " cordoned"
	case reason.Code == codeInsufficient && reason.Resource == "pods":
		return "too many pods on " + nodes
	case reason.Code == codeInsufficient && reason.Resource != "":
		return "not enough " + reason.Resource + " on " + nodes
	}

	if rest, ok := strings.CutPrefix(reason.Text, "node(s) "); ok {
		return nodes + " " + rest
	}
	return reason.Text + " on " + nodes
}

// Compare sorts the reason that explains most first. Among reasons of one rank,
// that is the one that rules out the most nodes.
func Compare(a, b events.SchedulingReason) int {
	return cmp.Or(
		cmp.Compare(rank(a), rank(b)),
		cmp.Compare(b.Nodes, a.Nodes),
	)
}

// The ranks of reasons, from the one that explains most.
const (
	// rankObstacle is what stands in the pod's way, such as a shortage.
	rankObstacle = iota
	// rankExcludedNodes mostly describes nodes that the pod was never meant for.
	rankExcludedNodes
	// rankOtherPods only says that another pod of the gang is held up.
	rankOtherPods
)

func rank(reason events.SchedulingReason) int {
	switch reason.Code {
	case codeTaint, codeNodeAffinity, codeCordoned:
		return rankExcludedNodes
	case codeGang:
		return rankOtherPods
	}
	return rankObstacle
}
