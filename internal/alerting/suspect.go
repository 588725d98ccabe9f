package alerting

// A suspect node looks healthy, but different tasks fail on it and not elsewhere. This file
// has what is special about the rules that find one (Rule.OutlierThreshold).

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

// followOnWindow is how close in time two failures of one task must be for the
// second to count as a result of the first.
const followOnWindow = time.Minute

// recentlyCounted reports whether the finding's rule has counted another failure
// of the same task, on any node, within followOnWindow of this one.
func (c *Core) recentlyCounted(finding rules.Finding, e *events.Event) bool {
	for _, s := range c.symptomsByObject[taskOnNodeKey(e)] {
		if s.Rule == finding.Rule.Name && finding.Cause.At.Sub(s.Cause.At).Abs() < followOnWindow {
			return true
		}
	}
	return false
}

// isOutlier reports whether enough tasks have failed on the problem's node alone,
// and more than twice as many as on any other node. When work fails everywhere, or
// the cluster has only one node, the node is not to blame.
func (c *Core) isOutlier(p *problem, rule *rules.Rule) bool {
	known := c.clusters[p.Cluster]
	if known == nil || !known.SeveralNodes {
		return false
	}

	failedOnlyHere := c.countTasksFailingOnlyOn(p, rule)
	if failedOnlyHere < rule.OutlierThreshold {
		return false
	}

	for _, other := range c.problems {
		isOtherSuspect := other.Node != p.Node && other.Key == nodeProblemKey(p.Cluster, other.Node, rule)
		if isOtherSuspect && failedOnlyHere <= 2*len(c.symptomsByProblem[other.Key]) {
			return false
		}
	}
	return true
}

// countTasksFailingOnlyOn counts the tasks in a suspect node's problem that the
// rule has not also counted on another node.
func (c *Core) countTasksFailingOnlyOn(p *problem, rule *rules.Rule) int {
	tasks := 0
	for taskKey := range c.symptomsByProblem[p.Key] {
		nodes := 0
		for _, s := range c.symptomsByObject[taskKey] {
			if s.Rule == rule.Name {
				nodes++
			}
		}
		if nodes == 1 {
			tasks++
		}
	}
	return tasks
}
