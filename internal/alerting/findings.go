package alerting

import (
	"slices"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// drafts holds working copies of the problems that one event changes, by key.
// Each is committed once at the end, however many findings touched it.
type drafts map[string]*problem

// draftOf returns the working copy of a problem, making it on first use. It
// returns nil if there is no such problem.
func (c *Core) draftOf(changed drafts, key string) *problem {
	if changed[key] == nil && c.problems[key] != nil {
		changed[key] = c.problems[key].clone()
	}
	return changed[key]
}

// applyRules adds what the rules find in an event, clears what they no longer
// find, and publishes the alert events that result.
func (c *Core) applyRules(e *events.Event) {
	c.resolveObsoleteTaskProblem(e)

	changed := drafts{}
	if corrected := c.noteInterruption(e); corrected {
		c.addCorrectedFindings(changed, e)
	}
	c.reviewSuspects(changed, e)
	object := objectKey(e)
	confirmed := c.addFindings(changed, object, e)
	c.clearUnconfirmed(changed, object, confirmed, e)
	c.followTask(changed, e)
	c.noteLocation(e)

	for _, p := range sortedValues(changed) {
		c.commitProblem(p, events.ResolutionRecovered)
	}
}

// addFindings records each finding in its problem. It returns the keys of the
// problems in which the event confirms an "until: cleared" symptom of its object.
func (c *Core) addFindings(changed drafts, object string, e *events.Event) (confirmed []string) {
	for _, finding := range c.cfg.Rules.Match(c.ruleInput(e)) {
		if isClearedByDeletion(finding, e) || c.isFollowOn(finding, e) {
			continue
		}
		p := c.problemFor(changed, finding, e)
		if p == nil {
			continue
		}

		switch finding.Rule.Until {
		case rules.Recovered:
			c.addFailure(p, finding, e)
		case rules.Cleared:
			// An object has one such symptom in a problem: that of the first rule to match.
			if !slices.Contains(confirmed, p.Key) {
				c.addSymptom(p, object, finding, e)
				confirmed = append(confirmed, p.Key)
			}
		default:
			c.addSymptom(p, expiringObjectKey(object, finding.Rule, e), finding, e)
		}
	}
	return confirmed
}

// isClearedByDeletion reports whether a finding would wait to be cleared by an
// object that is being deleted. Its deletion clears it, so it is not recorded.
func isClearedByDeletion(finding rules.Finding, e *events.Event) bool {
	return finding.Rule.Until == rules.Cleared && isDeleted(e)
}

// expiringObjectKey returns the key for a symptom that ends by expiring. A finding
// with the same key in the same problem renews that symptom.
func expiringObjectKey(object string, rule *rules.Rule, e *events.Event) string {
	if rule.Group == rules.ByNode && e.Data.Task != nil {
		return taskOnNodeKey(e) // A node's problem counts tasks, not pods.
	}
	if e.Type == events.WatcherGap {
		return object + " " + rule.Name + " " + e.ID // Each gap counts by itself.
	}
	return object + " " + rule.Name
}

// clearUnconfirmed clears the object's "until: cleared" symptoms in every problem
// but the confirmed ones.
func (c *Core) clearUnconfirmed(changed drafts, object string, confirmed []string, e *events.Event) {
	// The archiver and the notifier report gaps too, so a gap does not show that a
	// silent watcher is back.
	if e.Type == events.WatcherGap {
		return
	}

	for _, s := range sortedValues(c.symptomsByObject[object]) {
		if !s.UntilCleared || slices.Contains(confirmed, s.ProblemKey) {
			continue
		}
		p := c.draftOf(changed, s.ProblemKey)
		if p == nil {
			c.removeSymptom(s) // Its problem's record was lost in a gap.
			continue
		}
		c.clearSymptom(p, s, e)
	}
}

// problemFor returns the draft of the problem that a finding belongs to, which may
// be new. It returns nil if the finding comes too late to start one.
func (c *Core) problemFor(changed drafts, finding rules.Finding, e *events.Event) *problem {
	candidate := newProblem(finding, e)
	isNewLoss := false
	if findsLostNode(finding, candidate) {
		candidate.Key, isNewLoss = c.placeLoss(changed, finding, e)
	}

	p := c.draftOf(changed, candidate.Key)
	if p == nil {
		if isTooLate(finding.Rule, e) {
			return nil
		}
		p = candidate
		changed[p.Key] = p
	}

	// A problem that is grouped by an expression is named after its first task, until
	// a second task joins it. From then on it is named after the expression's value.
	groupedByExpression := finding.Rule.Group == ""
	if groupedByExpression && p.Task != nil && p.Name != candidate.Name {
		p.Task = nil
		p.Kind = "group"
		p.Name = finding.Key
	}

	if isNewLoss {
		p.TakesNodes = true
	}
	if p.ID == "" {
		p.ID = record.ID("alert", p.Key, e.ID)
	}
	return p
}

// newProblem returns an empty problem with the key and the subject that the
// finding's rule groups by.
func newProblem(finding rules.Finding, e *events.Event) *problem {
	data, rule := &e.Data, finding.Rule
	if rule.Group == rules.ByTask {
		return newTaskProblem(e)
	}

	p := &problem{Cluster: data.Cluster, Name: finding.Key}
	switch rule.Group {
	case rules.ByNode:
		p.Key = nodeProblemKey(data.Cluster, finding.Key, rule)
		p.Node = finding.Key
	case rules.ByCluster:
		p.Key = data.Cluster + "/rule/" + rule.Name
	default: // The rule groups by an expression, within a namespace.
		p.Key = data.Cluster + "/rule/" + rule.Name + "/" + data.Namespace + "/" + finding.Key
		p.Namespace = data.Namespace
		p.Name = e.Name()
		p.Kind = string(e.Type.Kind())
		if data.Task != nil {
			p.Task = taskSummary(e)
			p.Name = data.Task.Name
		}
	}
	return p
}

// isTooLate reports whether a rule must not start a problem for the event's task,
// because the task has ended. Events about its pods can arrive after that, and
// would otherwise open an alert about a task that is over.
func isTooLate(rule *rules.Rule, e *events.Event) bool {
	if rule.Group != rules.ByTask || !e.Data.Task.State.Ended() {
		return false
	}

	switch rule.Until {
	case rules.Expired:
		// Someone asked to hear of this very event, as with "on: task.succeeded". Only
		// Kubernetes Events and interruptions are still dropped.
		return e.Type.Kind() == events.KindEvent || e.Type == events.TaskInterrupted
	case rules.Recovered:
		return !announcesTaskEnd(e)
	}
	return true
}

// announcesTaskEnd reports whether the event is the news that its task has ended.
func announcesTaskEnd(e *events.Event) bool {
	state := e.Data.Task.State
	if e.Type == events.PodFailed {
		// If the task's own end was lost in a gap, its pod's failure is the only news of it.
		return state == events.StateUnknown
	}
	return e.Type.Kind() == events.KindTask && e.Type.Verb() == string(state)
}
