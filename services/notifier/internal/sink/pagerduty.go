package sink

import (
	"context"
	"strings"

	"github.com/taskwire/taskwire/internal/util/text"
)

const pagerDutyMaxSummaryBytes = 1024

// pagerDuty posts to PagerDuty's Events API v2. The alert's id is the dedup_key, so an update or a repeated message
// merges into the open incident.
type pagerDuty struct {
	endpoint   endpoint
	routingKey string
}

func newPagerDuty(cfg config) (Sink, error) {
	return &pagerDuty{endpoint: cfg.endpoint, routingKey: cfg.token}, nil
}

// Send implements [Sink].
func (p *pagerDuty) Send(ctx context.Context, msg *Message) error {
	_, err := p.endpoint.postJSON(ctx, p.payload(msg))
	return err
}

func (p *pagerDuty) payload(msg *Message) object {
	data := &msg.Event.Data
	payload := object{"routing_key": p.routingKey, "dedup_key": data.Alert.ID}
	if data.Alert.Resolution != "" {
		payload["event_action"] = "resolve"
		return payload
	}

	// PagerDuty reads no markup, so nothing needs escaping.
	c := msg.content()
	payload["event_action"] = "trigger"
	payload["client"] = "Taskwire"
	payload["payload"] = object{
		"summary":   text.Line(data.Alert.Title, pagerDutyMaxSummaryBytes),
		"severity":  data.Alert.Severity,
		"source":    data.Cluster,
		"timestamp": data.Alert.OpenedAt,
		"group":     data.Namespace,
		"component": data.Alert.Name,
		"class":     causeOrEmpty(msg.Event).Code,
		"custom_details": object{
			"details":    strings.Join(c.facts, "\n"),
			"last_lines": strings.Join(c.log, "\n"),
		},
	}
	if c.link != "" {
		payload["links"] = []object{{"href": c.link, "text": linkText}}
	}
	return payload
}
