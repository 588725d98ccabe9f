package alerting

// A node can be blamed for the trouble of tasks in two ways:
//
//   - A lost node takes its tasks down. Its alert lists them, and they get none of
//     their own (Rule.ReplacesTaskAlert).
//   - A suspect node looks healthy, but different tasks fail on it and not elsewhere.
//     It gets an alert in addition to theirs (Rule.OutlierThreshold). See suspect.go.

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// nodeProblemKey returns the key of the problem that a rule's findings on a node
// go to. Rules share one problem, except that each suspect-node rule has its own.
func nodeProblemKey(cluster, node string, rule *rules.Rule) string {
	if rule.OutlierThreshold > 0 {
		return nodeKey(cluster, node) + "/" + rule.Name
	}
	return nodeKey(cluster, node)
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
