package alerting

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	maxTitle = 700
	maxTasks = 256
	// ruleFailing finds pods that are bound to fail. Once one has, they are part of its failure.
	ruleFailing = "failing"
)

// describe is the alert that a problem deserves now, or nil, and when its next
// symptom ripens.
func (c *Core) describe(p *problem) (alert *events.Alert, cause *events.Cause, nextRipe time.Time) {
	alert = &events.Alert{ID: p.ID, Name: p.Name, Rule: p.Rule, Severity: p.Severity, OpenedAt: c.now}
	var shown []*symptom
	for _, s := range sorted(c.symptoms[p.Key]) {
		switch ripe := s.ripens(p); {
		case s.spent(p):
		case ripe.After(c.now):
			if nextRipe = soonest(nextRipe, ripe); s.Rule == ruleFailing && p.Failure != nil {
				shown = append(shown, s)
			}
		default:
			shown, alert.Severity = append(shown, s), graver(alert.Severity, s.Severity)
		}
	}
	if cause = p.Failure; len(shown) > 0 && !p.Finished {
		switch lead := slices.MinFunc(shown, c.compareSymptoms); {
		case cause == nil, lead.Rule != ruleFailing && p.Severity == events.SeverityInfo && lead.Severity != events.SeverityInfo:
			alert.Rule, cause = lead.Rule, lead.Cause
		case lead.Rule == ruleFailing && lead.Cause.At.Before(cause.At):
			cause = lead.Cause
		}
	}
	rule := cmp.Or(c.cfg.Rules.Rule(alert.Rule), &rules.Rule{})
	if cause == nil || rule.OutlierThreshold > 0 && p.Alert == nil && (len(shown) < rule.OutlierThreshold || !c.standsOut(p, rule)) {
		return nil, nil, nextRipe
	}
	count(p, alert, shown)
	if p.Alert != nil {
		alert.OpenedAt, alert.Severity = p.Alert.OpenedAt, graver(alert.Severity, p.Alert.Severity)
	}
	alert.Title = title(p, rule, cause) + TasksSuffix(alert.TaskCount)
	return alert, cause, nextRipe
}

// count fills in an alert's numbers and its list of tasks. The list only grows,
// so that each team that was told also hears the end.
func count(p *problem, alert *events.Alert, shown []*symptom) {
	pods, tasks := map[string]bool{}, map[string]*events.AlertTask{}
	happened := 0
	for _, s := range shown {
		for _, pod := range s.Pods {
			pods[pod] = true
		}
		alert.Count, happened = max(alert.Count, s.Count), happened+choose(!s.Lasting && s.Task == nil && s.Pods == nil, 1, 0)
		if s.Task == nil || p.Task != nil {
			continue
		}
		task := cmp.Or(tasks[s.Task.ID], &events.AlertTask{TaskRef: s.Task.TaskRef, Namespace: s.Namespace, Owner: s.Task.Annotations[rules.OwnerAnnotation]})
		task.Pods, task.Failed = task.Pods+len(s.Pods), task.Failed || s.Task.State == events.StateFailed
		tasks[task.ID] = task
	}
	alert.Pods, alert.Count = p.FailedPods+len(pods), cmp.Or(alert.Count, happened)
	total := len(tasks)
	if old := p.Alert; old != nil {
		alert.Pods = max(alert.Pods, choose(p.Failure != nil, old.Pods, 0)) // A pod that was deleted still showed it.
		for _, task := range old.Tasks {
			alert.Tasks = append(alert.Tasks, *cmp.Or(tasks[task.ID], &task))
			delete(tasks, task.ID)
		}
		total = max(total, old.TaskCount)
	}
	for _, task := range sorted(tasks) {
		alert.Tasks = append(alert.Tasks, *task)
	}
	alert.TaskCount, alert.Tasks = max(total, len(alert.Tasks)), alert.Tasks[:min(len(alert.Tasks), maxTasks)]
}

// compareSymptoms puts the gravest rule first. Of what lasts the oldest explains
// the rest, and of what happens the newest says the most.
func (c *Core) compareSymptoms(a, b *symptom) int {
	if a.Rule != b.Rule {
		return cmp.Compare(c.cfg.Rules.Rank(a.Rule), c.cfg.Rules.Rank(b.Rule))
	}
	return cmp.Or(cmp.Compare(b.Count, a.Count), choose(a.Lasting, a.Cause.At.Compare(b.Cause.At), b.Since.Compare(a.Since)))
}

func graver(a, b events.Severity) events.Severity {
	order := []events.Severity{events.SeverityInfo, events.SeverityWarning, events.SeverityCritical}
	return choose(slices.Index(order, b) > slices.Index(order, a), b, a)
}

// title does not say whether the task has failed yet, so that it stays true,
// with no second message, when the task follows its pod a moment later.
func title(p *problem, rule *rules.Rule, cause *events.Cause) string {
	var what string
	switch {
	case p.Task != nil:
		what = fmt.Sprintf("%s %s/%s", p.Task.Kind, p.Namespace, p.Name)
	case p.Node != "":
		what = "Node " + p.Node
	case p.Kind != "":
		what = strings.ToUpper(p.Kind[:1]) + p.Kind[1:] + " " + strings.TrimPrefix(p.Namespace+"/"+p.Name, "/")
	default:
		return text.Line(choose(p.Cluster == events.AllClusters, "Taskwire", "Cluster "+p.Cluster)+": "+cause.Summary, maxTitle)
	}
	if p.Cluster != "default" {
		what += " on " + p.Cluster
	}
	switch {
	case rule.Says != "":
		what += " " + rule.Says
	case cause.Rank != nil && (rule.Until == rules.Recovered || rule.Name == ruleFailing):
		what += fmt.Sprintf(", rank %d", *cause.Rank)
	case strings.HasPrefix(cause.Summary, what+" "):
		return text.Line(cause.Summary, maxTitle)
	}
	return text.Line(what+": "+cause.Summary, maxTitle)
}

// TasksSuffix is the sentence that ends the title of an alert about n tasks. Its
// wording is part of the stored format: View and the archiver cut it off stored
// titles to show a team only its own tasks.
func TasksSuffix(n int) string {
	if n == 0 {
		return ""
	}
	return fmt.Sprintf(" %d %s affected.", n, choose(n == 1, "task is", "tasks are"))
}
