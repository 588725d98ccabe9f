package sink

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// repeatEnding is how long a resolution is sent again, in case Alertmanager restarted.
	repeatEnding = 5 * time.Minute
	// resendsMissed is how many resends in a row may fail before an alert ends by itself.
	resendsMissed = 4
)

// alertmanager posts to one Alertmanager's API v2, as Prometheus does.
type alertmanager struct {
	config
	to endpoint
	// firing is what was last sent of each open alert. Labels are an alert's
	// identity there, so when they change the old ones have to be ended.
	firing map[string]posted
	ended  []posted
}

type posted struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

func newAlertmanager(cfg config, to endpoint) (Sink, error) {
	if !strings.HasSuffix(to.url.Path, "/api/v2/alerts") {
		to.url = *to.url.JoinPath("api/v2/alerts")
	}
	return &alertmanager{config: cfg, to: to, firing: map[string]posted{}}, nil
}

func (a *alertmanager) Send(ctx context.Context, m *Message) error {
	return a.post(ctx, []*Message{m}, nil)
}

// Refresh implements Refresher.
func (a *alertmanager) Refresh(ctx context.Context, open []*Message) error {
	a.ended = slices.DeleteFunc(a.ended, func(p posted) bool { return time.Since(p.EndsAt) > repeatEnding })
	if len(open)+len(a.ended) == 0 {
		return nil
	}
	return a.post(ctx, open, a.ended)
}

func (a *alertmanager) post(ctx context.Context, messages []*Message, again []posted) error {
	now, firing := time.Now(), map[string]posted{}
	var ended []posted
	end := func(p posted) {
		p.EndsAt = slices.MaxFunc([]time.Time{now, p.StartsAt}, time.Time.Compare) // Its start is by another clock.
		ended = append(ended, p)
	}
	for _, m := range messages {
		alert, p := m.Event.Data.Alert, a.describe(m, now)
		if old, sent := a.firing[alert.ID]; sent && !maps.Equal(old.Labels, p.Labels) {
			end(old)
		}
		if alert.Resolution != "" {
			end(p)
		} else {
			firing[alert.ID] = p
		}
	}
	if _, err := a.to.postJSON(ctx, slices.AppendSeq(slices.Concat(again, ended), maps.Values(firing)), bearer(a.token)...); err != nil {
		return err
	}
	for _, m := range messages {
		delete(a.firing, m.Event.Data.Alert.ID)
	}
	maps.Copy(a.firing, firing)
	a.ended = slices.DeleteFunc(append(a.ended, ended...), func(p posted) bool { return maps.Equal(p.Labels, a.firing[p.Labels["alert_id"]].Labels) })
	return nil
}

func (a *alertmanager) describe(m *Message, now time.Time) posted {
	d := &m.Event.Data
	cause := cmp.Or(d.Cause, &events.Cause{})
	labels := map[string]string{
		"alertname": "Taskwire", "alert_id": d.Alert.ID, "rule": d.Alert.Rule, "severity": string(d.Alert.Severity),
		"cluster": d.Cluster, "namespace": d.Namespace, "name": d.Alert.Name, "user": cmp.Or(d.Task, &events.Task{}).User,
		"cause": string(cause.Code), "fault": string(cause.Fault),
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })
	return posted{
		Labels: labels, StartsAt: d.Alert.OpenedAt, EndsAt: now.Add(resendsMissed * a.Resend), GeneratorURL: m.Link,
		// Alertmanager's own templates pass these on to chats as they are.
		Annotations: map[string]string{"summary": inert(text.Line(d.Alert.Title, 800)), "description": inert(strings.Join(m.content().facts, "\n"))},
	}
}
