package alerting

// A suspect node looks healthy, but different tasks fail on it and not elsewhere. This file
// has what is special about the rules that find one (Rule.OutlierThreshold).
//
// Such an alert asks for a repair, so people hear of it once. It stays open until the node has
// been repaired or removed, or has had no failure for the rule's "settle".

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/evidence"
	"github.com/taskwire/taskwire/pkg/events"
)

// followOnWindow is how close in time two failures of one task must be for the
// second to count as a result of the first.
const followOnWindow = time.Minute

// isAboutSuspect reports whether the problem has an open alert about a suspect node.
func (p *problem) isAboutSuspect() bool {
	return p.Node != "" && p.Alert != nil && strings.HasSuffix(p.Key, "/node/"+p.Node+"/"+p.Alert.Rule)
}

// originOf returns the evidence.Origin of a failure that a suspect-node rule has found. It is
// empty for any other finding, and for a failure that is beyond doubt.
func originOf(finding rules.Finding, e *events.Event) string {
	data := &e.Data
	if finding.Rule.OutlierThreshold == 0 || data.Task == nil || !evidence.OfFailure(data.Cause).IsDoubtful() {
		return ""
	}
	return evidence.Origin(data.Namespace, data.Task, data.Cause)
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

// countTasksFailingOnlyOn counts the tasks in a suspect node's problem that the rule has not
// also counted on another node. Those that a single bug can explain count as one.
func (c *Core) countTasksFailingOnlyOn(p *problem, rule *rules.Rule) int {
	origins := map[string]bool{}
	for taskKey, here := range c.symptomsByProblem[p.Key] {
		nodes := 0
		for _, s := range c.symptomsByObject[taskKey] {
			if s.Rule == rule.Name {
				nodes++
			}
		}
		if nodes == 1 {
			origins[cmp.Or(here.Origin, taskKey)] = true
		}
	}
	return len(origins)
}

// keepSuspectOpen returns a clone of a problem one of whose symptoms has just expired. If it is
// about a suspect node, the clone waits for the symptom's Settle before it resolves.
func (c *Core) keepSuspectOpen(p *problem, expired *symptom) *problem {
	p = p.clone()
	if p.isAboutSuspect() && expired.Settle > 0 {
		p.SuspectUntil = c.now.Add(expired.Settle)
		p.waitForCalm()
	}
	return p
}

// waitForCalm has a suspect's problem end at SuspectUntil, unless it has a symptom.
func (p *problem) waitForCalm() {
	p.ResolveAt = p.SuspectUntil
	p.Resolution = events.ResolutionExpired
}

// reviewSuspects applies what an event says about the failures that are counted already.
func (c *Core) reviewSuspects(changed drafts, e *events.Event) {
	switch {
	case e.Type == events.NodeUncordoned:
		c.releaseSuspect(e, events.ResolutionRecovered)
	case e.Type == events.NodeDeleted:
		c.releaseSuspect(e, events.ResolutionDeleted)
	case e.Type == events.PodUpdated && e.Data.Pod.State == events.StateFailed && e.Data.Task != nil:
		c.recountFailedPod(changed, e)
	case e.Type.Kind() == events.KindTask:
		c.followRootCause(changed, e)
	}
}

// releaseSuspect forgets the failures on a node that is back from its repair, or gone.
func (c *Core) releaseSuspect(e *events.Event, resolution events.Resolution) {
	for _, rule := range c.cfg.Rules.Rules {
		if rule.OutlierThreshold == 0 {
			continue
		}
		if p := c.problems[nodeProblemKey(e.Data.Cluster, e.Data.Node.Name, rule)]; p != nil {
			c.resolve(p.clone(), resolution)
		}
	}
}

// recountFailedPod runs the suspect-node rules again on a pod whose cause may have been
// corrected, as by its log.
func (c *Core) recountFailedPod(changed drafts, e *events.Event) {
	failure := *e
	failure.Type = events.PodFailed
	findings := slices.DeleteFunc(c.cfg.Rules.Match(c.ruleInput(&failure)), func(finding rules.Finding) bool {
		return finding.Rule.OutlierThreshold == 0
	})

	for _, s := range c.suspectSymptoms(e) {
		isUnchanged := slices.ContainsFunc(findings, func(finding rules.Finding) bool {
			return finding.Rule.Name == s.Rule && originOf(finding, e) == s.Origin
		})
		if !isUnchanged && slices.Equal(s.Pods, []string{e.Data.Pod.UID}) {
			c.withdraw(changed, s)
		}
	}
	for _, finding := range findings {
		isRecent := c.now.Sub(finding.Cause.At) < finding.Rule.Expire
		if isRecent && !c.isFollowOn(finding, &failure) {
			c.addSymptom(c.problemFor(changed, finding, &failure), taskOnNodeKey(e), finding, &failure)
		}
	}
}

// followRootCause withdraws a pod's failure once its task has put it down to another node, or to none.
func (c *Core) followRootCause(changed drafts, e *events.Event) {
	var root *events.Cause
	switch task := e.Data.Task; {
	case task.ReadingLogs:
	case task.State == events.StateFailed:
		root = e.Data.Cause
	case e.Data.Interruption != nil:
		root = e.Data.Interruption.Cause
	}
	if root == nil || root.Pod == "" {
		return
	}

	for _, s := range c.suspectSymptoms(e) {
		ofSameFailure := root.At.Sub(s.Cause.At).Abs() < followOnWindow
		if ofSameFailure && s.Origin != "" && root.Node != s.Cause.Node {
			c.withdraw(changed, s)
		}
	}
}

// suspectSymptoms returns the failures of the event's task that count against nodes.
func (c *Core) suspectSymptoms(e *events.Event) []*symptom {
	return slices.DeleteFunc(sortedValues(c.symptomsByObject[taskOnNodeKey(e)]), func(s *symptom) bool {
		rule := c.cfg.Rules.Rule(s.Rule)
		return rule == nil || rule.OutlierThreshold == 0
	})
}

// withdraw removes a failure that has turned out not to count. An open alert then lasts as
// long as it would have without it.
func (c *Core) withdraw(changed drafts, s *symptom) {
	c.removeSymptom(s)
	if p := c.draftOf(changed, s.ProblemKey); p != nil {
		p.waitForCalm()
	}
}
