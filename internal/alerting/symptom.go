package alerting

import (
	"iter"
	"reflect"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// deletionGrace keeps an alert open after its pod is deleted. Trouble with the
	// pod's replacement, or its task's failure, then joins the same alert.
	deletionGrace = 30 * time.Second
	// maxPodsPerSymptom bounds the pods that one symptom remembers.
	maxPodsPerSymptom = 256
)

// symptom is what one rule found wrong with one object. It copies what it needs
// from the rule, because a reload may change the rule. A record of a symptom with
// no Rule removes it.
type symptom struct {
	ProblemKey string          `json:"problem"`
	ObjectKey  string          `json:"object"`
	Rule       string          `json:"rule,omitempty"`
	Severity   events.Severity `json:"severity,omitempty"`
	Cause      *events.Cause   `json:"cause,omitempty"`
	// Pods identifies the pods that have shown it.
	Pods []string `json:"pods,omitempty"`
	// Count is the value of the rule's count expression, if it has one.
	Count int `json:"count,omitempty"`
	// Task and Namespace are set only if the problem is not the task's own.
	Task      *events.Task `json:"task,omitempty"`
	Namespace string       `json:"namespace,omitempty"`

	// UntilCleared says that it holds until an event shows its object healthy.
	UntilCleared bool `json:"lasting,omitempty"`
	// ReplacesTaskAlert says that a lost node took Task down. The node's alert lists
	// the task, which gets no alert of its own.
	ReplacesTaskAlert bool `json:"covers,omitempty"`
	// TaskResumedAt is when Task ran whole again after the node took it down.
	TaskResumedAt time.Time `json:"resumed,omitzero"`
	// Origin is the same for failures on a suspect node that a single bug can explain. See originOf.
	Origin string `json:"origin,omitempty"`
	// NoCause says that its event had no cause, so the rule made Cause up.
	NoCause bool `json:"plain,omitempty"`

	// Since is when it was first found.
	Since time.Time `json:"since,omitzero"`
	// GraceEnds is when it has lasted long enough to be alerted on.
	GraceEnds time.Time `json:"ripe,omitzero"`
	// GraceEndsIfScaling extends GraceEnds while an autoscaler adds nodes for the task.
	GraceEndsIfScaling time.Time `json:"scaledRipe,omitzero"`
	// ExpireAt is when it ends unless it is found again. Zero means never.
	ExpireAt time.Time `json:"expires,omitzero"`
	// TTL is the rule's "expire": how long it lives after it was last found.
	TTL time.Duration `json:"life,omitempty"`
	// Settle is how long the alert stays open after the symptom is cleared, in case
	// it comes back.
	Settle time.Duration `json:"settle,omitempty"`
}

// graceEnd returns when the symptom starts to count towards its problem's alert.
func (s *symptom) graceEnd(p *problem) time.Time {
	// A replacement that waits for an old pod's room is given as long as one that waits for a
	// new node. Once the old pods have gone, its usual grace period starts again.
	needsRoom := s.Rule == ruleUnschedulable
	if p.Scaling || needsRoom && p.OldPodsRemain {
		return times.Latest(s.GraceEnds, s.GraceEndsIfScaling)
	}
	if needsRoom && p.OldPodsGoneAt.After(s.Since) {
		return p.OldPodsGoneAt.Add(s.GraceEnds.Sub(s.Since))
	}
	return s.GraceEnds
}

// alreadyReported reports whether the symptom is a task that an earlier, resolved
// alert of the same node has listed.
func (s *symptom) alreadyReported(p *problem) bool {
	return s.ReplacesTaskAlert && !s.Since.After(p.LastResolvedAt)
}

// addSymptom records a finding as a symptom of an object, or updates the symptom
// that the object already has in this problem.
func (c *Core) addSymptom(p *problem, object string, finding rules.Finding, e *events.Event) {
	s := c.newSymptom(p, object, finding, e)
	if s.UntilCleared && e.Data.Node != nil {
		s.GraceEnds = times.Latest(s.GraceEnds, c.rebootGraceEnd(p))
	}
	previous := c.symptomsByProblem[p.Key][object]
	if previous != nil {
		c.carryOver(p, previous, s, e)
	}
	s.addPod(podID(e))

	if reflect.DeepEqual(s, previous) {
		return
	}
	c.write(storedState{Symptom: s})
	c.scheduleEvaluation(p, s.Severity, s.graceEnd(p))
}

// newSymptom returns the symptom for a finding, as if it were found for the first time.
func (c *Core) newSymptom(p *problem, object string, finding rules.Finding, e *events.Event) *symptom {
	rule, task := finding.Rule, e.Data.Task
	s := &symptom{
		ProblemKey:        p.Key,
		ObjectKey:         object,
		Rule:              rule.Name,
		Severity:          rule.Severity,
		Cause:             finding.Cause,
		Count:             finding.Count,
		UntilCleared:      rule.Until == rules.Cleared,
		ReplacesTaskAlert: rule.ReplacesTaskAlert && task != nil,
		Origin:            originOf(finding, e),
		NoCause:           rule.OwnCause(e) == nil,
		Since:             c.now,
		GraceEnds:         c.graceEndFor(rule, e),
		TTL:               rule.Expire,
		Settle:            rule.Settle,
	}
	if rule.Expire > 0 {
		s.ExpireAt = c.now.Add(rule.Expire)
	}
	if rule.WaitWhileScaling > 0 {
		s.GraceEndsIfScaling = c.now.Add(rule.WaitWhileScaling)
	}

	if task != nil && rule.Group != rules.ByTask {
		s.Namespace = e.Data.Namespace
		s.Task = taskSummary(e)
		if task.State == events.StateFailed {
			s.Task.State = events.StateFailed
		}
	}
	if task != nil && rule.Group == rules.ByNode {
		s.Cause = causeForNodeAlert(finding.Cause, finding.Key)
	}
	return s
}

// graceEndFor returns when the grace period ends for a symptom that starts now.
func (c *Core) graceEndFor(rule *rules.Rule, e *events.Event) time.Time {
	end := c.now.Add(c.gracePeriod(rule))
	if e.Data.Initial {
		// The event is history from the watcher's first list. The event that clears it may
		// come next with the same timestamp, so wait until time has moved at all.
		end = times.Latest(end, c.now.Add(time.Millisecond))
	}
	// A lost node's alert says neither that a task is interrupted often, nor that it is given up.
	nodeMayExplainIt := rule.Name != ruleInterruptedOften && rule.Name != ruleQueueGaveUp
	if rule.Group == rules.ByTask && nodeMayExplainIt {
		end = times.Latest(end, c.blamedOnNodeUntil(e))
	}
	return end
}

// gracePeriod returns a rule's wait, which is a duration or the name of a flag.
func (c *Core) gracePeriod(rule *rules.Rule) time.Duration {
	switch rule.Wait.Flag {
	case rules.SchedulingGrace:
		return c.cfg.SchedulingGrace
	case rules.StuckGrace:
		return c.cfg.StuckGrace
	}
	return rule.Wait.For
}

// carryOver copies the history of an object's previous symptom into s if they are
// the same trouble, so that repeated events do not restart the grace period.
func (c *Core) carryOver(p *problem, previous, s *symptom, e *events.Event) {
	// Several rules list a task under a lost node: one for its pods, one for its failure.
	sameLostTask := previous.ReplacesTaskAlert && s.ReplacesTaskAlert
	if previous.Rule != s.Rule && !sameLostTask {
		return
	}

	s.Since = previous.Since
	s.GraceEnds = previous.GraceEnds
	s.GraceEndsIfScaling = previous.GraceEndsIfScaling
	s.Pods = previous.Pods

	if sameLostTask {
		s.Severity = maxSeverity(s.Severity, previous.Severity)
		s.TaskResumedAt = previous.TaskResumedAt
		// A task's failure is news, and so is a new loss, even if a resolved alert has listed the task.
		isNews := e.Type == events.TaskFailed || p.TakesNodes
		if isNews && previous.alreadyReported(p) {
			s.Since = c.now
		}
	}
	if s.NoCause && previous.NoCause {
		// A made-up cause bears the time of its event. Keep the first, or every event
		// would look like a change.
		s.Cause.At = previous.Cause.At
	}
}

// addPod notes that a pod shows the symptom. An empty id is ignored.
func (s *symptom) addPod(id string) {
	if id == "" || len(s.Pods) >= maxPodsPerSymptom || slices.Contains(s.Pods, id) {
		return
	}
	// The slice is shared with the previous symptom, which must not change.
	s.Pods = append(slices.Clone(s.Pods), id)
}

// clearSymptom removes a symptom whose object the event shows to be healthy or gone.
func (c *Core) clearSymptom(p *problem, s *symptom, e *events.Event) {
	c.removeSymptom(s)
	if p.Alert == nil {
		return
	}
	p.evaluateBy(c.nextUpdateAboutPodsAt(p))

	delay := s.Settle
	resolution := events.ResolutionRecovered
	if leavesWithoutRecovering(e) {
		delay = deletionGrace
		resolution = events.ResolutionDeleted
	}
	if c.isOvertakenByOutage(p) {
		delay = 0
		resolution = events.ResolutionExpired
	}
	// A node's problem needs ResolveAt even with no delay. It is how isActive knows
	// that the listed tasks must no longer keep the alert open.
	if delay > 0 || p.isAboutNodes() {
		p.ResolveAt = c.now.Add(delay)
		p.Resolution = resolution
	}
}

// expireSymptom handles a symptom whose ExpireAt has come.
func (c *Core) expireSymptom(s *symptom) {
	p := c.problems[s.ProblemKey]
	if p == nil {
		c.removeSymptom(s) // Its problem's record was lost in a gap.
		return
	}

	// A task stays listed for as long as its node is down. removeSymptom sets the
	// expiry again when the node is back.
	if s.ReplacesTaskAlert && c.tallies[p.Key].untilCleared > 0 {
		c.setSymptomExpiry(s, time.Time{})
		return
	}

	c.removeSymptom(s)
	c.commitProblem(c.keepSuspectOpen(p, s), events.ResolutionExpired)
}

// removeSymptom deletes a symptom. The caller commits its problem.
func (c *Core) removeSymptom(s *symptom) {
	c.write(storedState{Symptom: &symptom{ProblemKey: s.ProblemKey, ObjectKey: s.ObjectKey}})
	c.noteNodeBack(s)

	p := c.problems[s.ProblemKey]
	wasLastNode := s.UntilCleared && c.tallies[s.ProblemKey].untilCleared == 0
	if p == nil || !p.isAboutNodes() || !wasLastNode {
		return
	}
	// The nodes are back or gone, but the last events of their pods are still to come.
	// Remember the tasks for a while, so that those events open no second alert.
	for _, other := range sortedValues(c.symptomsByProblem[s.ProblemKey]) {
		if other.ReplacesTaskAlert {
			c.setSymptomExpiry(other, c.now.Add(other.TTL))
		}
	}
}

func (c *Core) setSymptomExpiry(s *symptom, at time.Time) {
	updated := *s
	updated.ExpireAt = at
	c.write(storedState{Symptom: &updated})
}

// hasSymptom reports whether any of a problem's symptoms matches.
func (c *Core) hasSymptom(p *problem, matches func(*symptom) bool) bool {
	for _, s := range c.symptomsByProblem[p.Key] {
		if matches(s) {
			return true
		}
	}
	return false
}

func isUntilExpired(s *symptom) bool { return !s.UntilCleared }

// allSymptoms yields every symptom in a fixed order. The caller may remove or
// rewrite symptoms as it goes.
func (c *Core) allSymptoms() iter.Seq[*symptom] {
	return func(yield func(*symptom) bool) {
		for _, ofProblem := range sortedValues(c.symptomsByProblem) {
			for _, s := range sortedValues(ofProblem) {
				if !yield(s) {
					return
				}
			}
		}
	}
}
