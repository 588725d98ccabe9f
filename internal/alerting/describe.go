package alerting

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/taskwire/taskwire/internal/record"
	"github.com/taskwire/taskwire/internal/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const maxTitle = 700

// describe is the alert that a problem deserves now, or nil, and when its next
// symptom ripens.
func (c *Core) describe(p *problem) (alert *events.Alert, cause *events.Cause, nextRipe time.Time) {
	var lead *symptom
	ripe, pods := false, p.FailedPods
	for _, s := range c.symptoms[p.Key] {
		if s.Ripe.After(c.now) {
			nextRipe = soonest(nextRipe, s.Ripe)
			if s.Rule != ruleFailed || p.Failure == nil {
				continue // Once one pod has failed, those about to are part of it.
			}
		} else {
			ripe = true
		}
		if s.Object != "" {
			pods++
		}
		if lead == nil || compareSymptoms(s, lead) < 0 {
			lead = s
		}
	}
	if lead == nil && p.Failure == nil {
		return nil, nil, nextRipe
	}

	rule, severity := ruleFailed, p.Severity
	if ripe {
		severity = graver(severity, events.SeverityWarning)
	}
	switch cause = p.Failure; {
	case lead == nil || p.Finished:
	case cause == nil, lead.Rule == ruleFailed && lead.Cause.At.Before(cause.At), lead.Rule != ruleFailed && p.Severity == events.SeverityInfo:
		rule, cause = lead.Rule, lead.Cause
	}
	alert = &events.Alert{ID: p.ID, Name: p.Task.Name, Rule: rule, Severity: severity, Title: title(p, rule, cause), Pods: pods, OpenedAt: c.now}
	if p.Alert != nil {
		alert.OpenedAt, alert.Severity = p.Alert.OpenedAt, graver(severity, p.Alert.Severity)
		alert.Pods = max(pods, choose(rule == ruleFailed, p.Alert.Pods, 0)) // A pod that was deleted still showed it.
	}
	return alert, cause, nextRipe
}

func compareSymptoms(a, b *symptom) int {
	return cmp.Or(
		cmp.Compare(slices.Index(byGravity, a.Rule), slices.Index(byGravity, b.Rule)),
		a.Cause.At.Compare(b.Cause.At),
		cmp.Compare(a.Object, b.Object),
	)
}

func graver(a, b events.Severity) events.Severity {
	order := []events.Severity{events.SeverityInfo, events.SeverityWarning, events.SeverityCritical}
	return choose(slices.Index(order, b) > slices.Index(order, a), b, a)
}

// title does not say whether the task has failed yet, so that it stays true,
// with no second message, when the task follows its pod a moment later.
func title(p *problem, rule string, cause *events.Cause) string {
	what := fmt.Sprintf("%s %s/%s", p.Task.Kind, p.Namespace, p.Task.Name)
	if p.Cluster != "default" {
		what += " on " + p.Cluster
	}
	switch {
	case rule == ruleCrashLoop:
		what += " keeps crashing"
	case rule == ruleFailed && cause.Rank != nil:
		what += fmt.Sprintf(", rank %d", *cause.Rank)
	}
	return text.Line(what+": "+cause.Summary, maxTitle)
}

func (c *Core) publish(p *problem, t events.Type, alert *events.Alert, cause *events.Cause) {
	p.Alert, p.Cause, p.SentAt = alert, cause, c.now
	p.Revision++
	e := events.New(record.ID(p.ID, string(t), strconv.FormatUint(p.Revision, 10)), t, c.now, events.Data{
		Cluster: p.Cluster, Namespace: p.Namespace, ObservedAt: c.now, Revision: p.Revision,
		Task: &events.Task{TaskRef: p.Task}, Alert: alert, Cause: cause,
	})
	c.write(&e, note{Problem: p})
}
