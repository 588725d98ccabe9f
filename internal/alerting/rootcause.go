package alerting

// This file chooses the cause that an alert names. Whenever the alert is built, it weighs
// the problem's failure, which failure.go has chosen, against the symptoms.

import (
	"cmp"
	"slices"

	"github.com/taskwire/taskwire/pkg/events"
)

// rootCause returns the cause that the alert should name, and the rule that it is
// reported under. The cause is nil if there is no failure and no symptom.
func (c *Core) rootCause(p *problem, symptoms []*symptom) (cause *events.Cause, rule string) {
	if p.Outage {
		return c.outageCause(p, symptoms)
	}
	if len(symptoms) == 0 || p.TaskFailed {
		return p.Failure, p.FailureRule
	}

	lead := c.leadSymptom(symptoms)
	if p.Failure == nil || isQueueGaveUp(lead) {
		return lead.Cause, lead.Rule
	}

	if findsFailingPods(lead.Rule) {
		// The pod that went wrong first may be the last to end, as when a second container
		// keeps it running.
		if lead.Cause.At.Before(p.Failure.At) {
			return lead.Cause, p.FailureRule
		}
		return p.Failure, p.FailureRule
	}

	// A failure gives way to a symptom that needs more attention, as one that is retried
	// does to a replacement that cannot start.
	if isMoreSevere(lead.Severity, p.FailureSeverity) {
		return lead.Cause, lead.Rule
	}
	return p.Failure, p.FailureRule
}

// leadSymptom returns the symptom that best explains a problem. There must be at least one.
func (c *Core) leadSymptom(symptoms []*symptom) *symptom {
	if slices.ContainsFunc(symptoms, isInterruptedOften) {
		// That symptom sums up the task's crashes, so a single one does not take its place.
		isCrash := func(s *symptom) bool { return findsFailingPods(s.Rule) || s.Rule == ruleCrashLoop }
		symptoms = slices.DeleteFunc(slices.Clone(symptoms), isCrash)
	}
	return slices.MinFunc(symptoms, c.compareSymptoms)
}

// compareSymptoms puts first the symptom that best explains a problem.
func (c *Core) compareSymptoms(a, b *symptom) int {
	// Rules are listed with the most serious first.
	if a.Rule != b.Rule {
		return cmp.Compare(c.cfg.Rules.Rank(a.Rule), c.cfg.Rules.Rank(b.Rule))
	}
	if a.Count != b.Count {
		return cmp.Compare(b.Count, a.Count)
	}
	// Among conditions that last, such as stuck pods, the oldest explains the rest.
	if a.UntilCleared {
		return a.Cause.At.Compare(b.Cause.At)
	}
	// Among things that happen once, such as gaps, the newest says the most.
	return b.Since.Compare(a.Since)
}
