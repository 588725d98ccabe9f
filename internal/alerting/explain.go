package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

// Verdict is what one rule makes of an event, and where its alert would go.
type Verdict struct {
	Rule     string          `json:"rule"`
	Severity events.Severity `json:"severity"`
	// Group is "task", "node", "cluster" or "key", and Key which one.
	Group   string         `json:"group,omitempty"`
	Key     string         `json:"key,omitempty"`
	Wait    time.Duration  `json:"waitNanoseconds"`
	Choices []rules.Choice `json:"routes"`
}

// Explain judges one event by itself, with no regard to open alerts or silences.
func Explain(cfg Config, e *events.Event) (verdicts []Verdict) {
	c := New(cfg)
	if alert := e.Data.Alert; alert != nil {
		return []Verdict{{Rule: alert.Rule, Severity: alert.Severity, Choices: c.cfg.Rules.Route(c.input(e))}}
	}
	for _, f := range c.cfg.Rules.Match(c.input(e)) {
		r := f.Rule
		if r.Until == rules.Cleared && deleted(e) {
			continue
		}
		v := Verdict{Rule: r.Name, Severity: r.Severity, Group: choose(r.Group == "", "key", r.Group), Key: f.Key, Wait: c.wait(r)}
		p := &problem{Cluster: e.Data.Cluster, Cause: f.Cause, Alert: &events.Alert{Name: e.Name(), Rule: r.Name, Severity: r.Severity}}
		shared := r.Group == rules.ByNode || r.Group == rules.ByCluster
		if shared {
			v.Choices = c.cfg.Rules.Route(c.input(p.event(events.AlertOpened, e.Time)))
		}
		if p.Namespace = e.Data.Namespace; e.Data.Task != nil {
			p.Task, p.Alert.Name = brief(e), e.Data.Task.Name
		}
		if !shared || r.ReplacesTaskAlert {
			for _, choice := range c.cfg.Rules.Route(c.input(p.event(events.AlertOpened, e.Time))) {
				choice.Why = choose(shared, "for this task alone, ", "") + choice.Why
				v.Choices = append(v.Choices, choice)
			}
		}
		verdicts = append(verdicts, v)
	}
	return verdicts
}
