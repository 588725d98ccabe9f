package alerting

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

// Verdict is what one rule makes of an event, and where its alert would go.
type Verdict struct {
	Rule     string          `json:"rule"`
	Severity events.Severity `json:"severity"`
	// Group is what the rule groups by: "task", "node", "cluster", or "key" for an
	// expression. Key says which task, node, cluster or value.
	Group string `json:"group,omitempty"`
	Key   string `json:"key,omitempty"`
	// Wait is the rule's grace period.
	Wait    time.Duration  `json:"waitNanoseconds"`
	Choices []rules.Choice `json:"routes"`
}

// Explain runs one event through the rules and the routes, for `taskwire rules
// explain`. It takes no account of open alerts, silences or earlier interruptions. An
// alert event is only routed.
func Explain(cfg Config, e *events.Event) []Verdict {
	c := New(cfg)
	if alert := e.Data.Alert; alert != nil {
		return []Verdict{{Rule: alert.Rule, Severity: alert.Severity, Choices: c.cfg.Rules.Route(c.ruleInput(e))}}
	}

	c.noteInterruption(e)

	var verdicts []Verdict
	for _, finding := range c.cfg.Rules.Match(c.ruleInput(e)) {
		if isClearedByDeletion(finding, e) {
			continue
		}
		verdicts = append(verdicts, Verdict{
			Rule:     finding.Rule.Name,
			Severity: finding.Rule.Severity,
			Group:    cmp.Or(finding.Rule.Group, "key"),
			Key:      finding.Key,
			Wait:     c.gracePeriod(finding.Rule),
			Choices:  c.explainRoutes(finding, e),
		})
	}
	return verdicts
}

// explainRoutes routes the alert that a finding would open, as Core.route would.
func (c *Core) explainRoutes(finding rules.Finding, e *events.Event) []rules.Choice {
	rule := finding.Rule
	p := &problem{
		Cluster: e.Data.Cluster,
		Cause:   finding.Cause,
		Alert:   &events.Alert{Name: e.Name(), Rule: rule.Name, Severity: rule.Severity},
	}
	routeAlert := func() []rules.Choice {
		return c.cfg.Rules.Route(c.ruleInput(p.alertEvent(events.AlertOpened, e.Time)))
	}

	// The alert of a node or a cluster is first routed as a whole, with no namespace.
	var choices []rules.Choice
	var prefix string
	if rule.Group == rules.ByNode || rule.Group == rules.ByCluster {
		choices = routeAlert()
		if !rule.ReplacesTaskAlert {
			return choices
		}
		prefix = "for this task alone, "
	}

	p.Namespace = e.Data.Namespace
	if e.Data.Task != nil {
		p.Task = taskSummary(e)
		p.Alert.Name = e.Data.Task.Name
	}
	for _, choice := range routeAlert() {
		choice.Why = prefix + choice.Why
		choices = append(choices, choice)
	}
	return choices
}
