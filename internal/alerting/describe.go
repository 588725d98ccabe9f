package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// reportable is the part of a problem's symptoms that its alert may tell of now.
type reportable struct {
	symptoms []*symptom
	// severity is the highest among the symptoms whose grace period has ended.
	severity events.Severity
	// nextGraceEnd is when the next grace period ends, or zero if none is running.
	nextGraceEnd time.Time
}

// reportableSymptoms leaves out the symptoms that are still in their grace period,
// those that an earlier alert has reported, and those that the task has moved on from.
func (c *Core) reportableSymptoms(p *problem) reportable {
	var result reportable
	for _, s := range sortedValues(c.symptomsByProblem[p.Key]) {
		ofEarlierRun := findsFailingPods(s.Rule) && p.predatesLatestRun(s.Cause)
		if s.alreadyReported(p) || ofEarlierRun {
			continue
		}

		graceEnd := s.graceEnd(p)
		if !graceEnd.After(c.now) {
			result.symptoms = append(result.symptoms, s)
			result.severity = maxSeverity(result.severity, s.Severity)
			continue
		}

		result.nextGraceEnd = times.Earliest(result.nextGraceEnd, graceEnd)
		// Once a pod has failed, the pods that are bound to follow it need no grace.
		if findsFailingPods(s.Rule) && p.Failure != nil {
			result.symptoms = append(result.symptoms, s)
		}
	}
	return result
}

// describe builds the alert that a problem deserves now, and returns it with its
// cause. Both are nil if there is nothing to alert on.
func (c *Core) describe(p *problem, report reportable) (*events.Alert, *events.Cause) {
	cause, ruleName := c.rootCause(p, report.symptoms)
	if cause == nil {
		return nil, nil
	}

	rule := c.cfg.Rules.Rule(ruleName)
	if rule == nil {
		rule = &rules.Rule{} // A reload has removed the rule that found the failure.
	}
	// A suspect node must stand out for its alert to open, but not for it to stay open.
	if rule.OutlierThreshold > 0 && p.Alert == nil {
		if len(report.symptoms) < rule.OutlierThreshold || !c.isOutlier(p, rule) {
			return nil, nil
		}
	}

	alert := &events.Alert{
		ID:       p.ID,
		Name:     p.Name,
		Rule:     ruleName,
		Severity: maxSeverity(p.FailureSeverity, report.severity),
		OpenedAt: c.now,
		Pods:     countPods(p, report.symptoms),
		Count:    countOccurrences(report.symptoms, ruleName),
	}
	if p.Alert != nil {
		alert.OpenedAt = p.Alert.OpenedAt
		alert.Severity = maxSeverity(alert.Severity, p.Alert.Severity) // It never falls.
	}
	alert.Title = title(p, rule, cause)
	c.listNodes(p, alert)
	alert.Tasks, alert.TaskCount = c.listTasks(p, alert, cause, report.symptoms)
	alert.Title += TasksSuffix(alert.TaskCount)
	return alert, cause
}

// countPods returns how many pods have failed or show a symptom.
func countPods(p *problem, symptoms []*symptom) int {
	distinct := map[string]bool{}
	for _, s := range symptoms {
		for _, pod := range s.Pods {
			distinct[pod] = true
		}
	}
	count := p.FailedPods + len(distinct)

	if p.Alert == nil || p.Failure == nil {
		return count
	}
	// Within a run the count never falls: a pod that was deleted still took part.
	toldOfEarlierRun := !p.PreviousRunFailedAt.IsZero() && !p.Cause.At.After(p.PreviousRunFailedAt)
	if toldOfEarlierRun || p.Alert.Rule == ruleInterruptedOften {
		return count
	}
	return max(count, p.Alert.Pods)
}

// countOccurrences returns how often the trouble has happened. That is the highest
// count that a rule gave, such as the runs of a duplicated job. With none, it is
// the number of one-off symptoms that involve no task and no pod, such as gaps.
func countOccurrences(symptoms []*symptom, alertRule string) int {
	highest, oneOffs := 0, 0
	for _, s := range symptoms {
		if isInterruptedOften(s) && alertRule != ruleInterruptedOften {
			continue // The alert is now about something else, which has not happened that often.
		}
		highest = max(highest, s.Count)
		if !s.UntilCleared && s.Task == nil && s.Pods == nil {
			oneOffs++
		}
	}
	if highest > 0 {
		return highest
	}
	return oneOffs
}
