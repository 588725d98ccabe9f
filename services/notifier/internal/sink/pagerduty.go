package sink

import (
	"cmp"
	"context"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// pagerDuty sends Events v2. The alert's id is the dedup_key, so a repeat or an
// update merges into the open incident.
type pagerDuty struct {
	config
	to endpoint
}

func newPagerDuty(cfg config, to endpoint) (Sink, error) { return pagerDuty{cfg, to}, nil }

func (p pagerDuty) Send(ctx context.Context, m *Message) error {
	d := &m.Event.Data
	event := object{"routing_key": p.token, "dedup_key": d.Alert.ID, "event_action": "resolve"}
	if d.Alert.Resolution == "" {
		c := m.content()
		event["event_action"], event["client"] = "trigger", "Taskwire"
		event["payload"] = object{
			"summary": text.Line(d.Alert.Title, 1024), "severity": d.Alert.Severity, "source": d.Cluster, "timestamp": d.Alert.OpenedAt,
			"group": d.Namespace, "component": d.Alert.Name, "class": cmp.Or(d.Cause, &events.Cause{}).Code,
			"custom_details": object{"details": strings.Join(c.facts, "\n"), "last_lines": strings.Join(c.log, "\n")},
		}
		if c.link != "" {
			event["links"] = []object{{"href": c.link, "text": "Open the task"}}
		}
	}
	_, err := p.to.postJSON(ctx, event)
	return err
}
