package alerting

// A node can be blamed for the trouble of tasks in two ways:
//
//   - A lost node takes its tasks down. Its alert lists them, and they get none of
//     their own (Rule.ReplacesTaskAlert).
//   - A suspect node looks healthy, but different tasks fail on it and not elsewhere.
//     It gets an alert in addition to theirs (Rule.OutlierThreshold).

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// followOnWindow is how close in time two failures of one task must be for the
// second to count as a result of the first.
const followOnWindow = time.Minute

// nodeProblemKey returns the key of the problem that a rule's findings on a node
// go to. Rules share one problem, except that each suspect-node rule has its own.
func nodeProblemKey(cluster, node string, rule *rules.Rule) string {
	if rule.OutlierThreshold > 0 {
		return cluster + "/node/" + node + "/" + rule.Name
	}
	return cluster + "/node/" + node
}

// causeForNodeAlert returns a task's cause without anything that names its pod,
// because other teams read a node's alert too.
func causeForNodeAlert(cause *events.Cause, node string) *events.Cause {
	return &events.Cause{
		Code:    cause.Code,
		Fault:   cause.Fault,
		Summary: cause.Summary,
		At:      cause.At,
		Advice:  cause.Advice,
		Node:    node,
	}
}

// blamedOnNodeUntil returns until when any trouble of the event's task is put down
// to a lost node. It is zero if no lost node lists the task, or if the task has
// run again since.
func (c *Core) blamedOnNodeUntil(e *events.Event) time.Time {
	var until time.Time
	for _, s := range c.symptomsByObject[taskOnNodeKey(e)] {
		if s.keepsTaskDown() {
			until = times.Latest(until, s.Since.Add(s.TTL))
		}
	}
	return until
}

// keepsTaskDown reports whether the symptom is a task that has not run whole since a lost
// node took it down.
func (s *symptom) keepsTaskDown() bool {
	return s.ReplacesTaskAlert && !s.TaskResumedAt.After(s.Cause.At)
}

// noteResumption tells the lost nodes that list the event's task if it runs whole again. Their
// alerts still list the task, but they do not explain what goes wrong in its new run.
func (c *Core) noteResumption(e *events.Event) {
	interruption := e.Data.Interruption
	if interruption == nil {
		return
	}
	for _, s := range sortedValues(c.symptomsByObject[taskOnNodeKey(e)]) {
		if s.keepsTaskDown() && interruption.ResumedAt.After(s.Cause.At) {
			updated := *s
			updated.TaskResumedAt = interruption.ResumedAt
			c.write(storedState{Symptom: &updated})
		}
	}
}

// isFollowOn reports whether an earlier failure already explains this pod's.
// Either a lost node's alert lists the task, or the suspect-node rule counted the
// task within a minute: when one rank dies, its peers fail on healthy nodes.
func (c *Core) isFollowOn(finding rules.Finding, e *events.Event) bool {
	if e.Data.Task == nil || e.Type.Kind() != events.KindPod {
		return false
	}

	blamedOnLostNode := c.blamedOnNodeUntil(e).After(c.now)
	if finding.Rule.OutlierThreshold != 0 {
		return blamedOnLostNode || c.recentlyCounted(finding, e)
	}
	if !blamedOnLostNode || finding.Rule.Until != rules.Recovered {
		return false
	}

	// A task whose alert opened before its node was known to be lost keeps that alert.
	own := c.problems[taskProblemKey(e)]
	return own == nil || own.Alert == nil
}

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
