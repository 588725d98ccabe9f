package sink

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/times"
)

const (
	alertmanagerPath = "/api/v2/alerts"
	// alertIDLabel is the label that holds our id for the alert.
	alertIDLabel = "alert_id"

	// repeatEndedFor is how long an ended alert is sent again with each refresh, in case Alertmanager has restarted.
	repeatEndedFor = 5 * time.Minute
	// missedRefreshesToEnd is how many refreshes in a row must fail before Alertmanager ends an alert by itself.
	missedRefreshesToEnd = 4
)

// alertmanager posts to the v2 API of one Alertmanager, as Prometheus does. A firing alert is posted with an end time
// in the future, which every refresh pushes back. To end it, it is posted with the present as its end time.
type alertmanager struct {
	endpoint     endpoint
	refreshEvery time.Duration

	// firing is what was last posted for each open alert, by its id. Alertmanager identifies an alert by its labels,
	// so when they change, as they do when the severity rises, the alert with the old labels has to be ended.
	firing map[string]postableAlert
	// recentlyEnded are the ended alerts that each refresh repeats.
	recentlyEnded []postableAlert
}

// postableAlert is an alert in the form that Alertmanager's API takes.
type postableAlert struct {
	Labels       map[string]string `json:"labels"`
	Annotations  map[string]string `json:"annotations"`
	StartsAt     time.Time         `json:"startsAt"`
	EndsAt       time.Time         `json:"endsAt"`
	GeneratorURL string            `json:"generatorURL,omitempty"`
}

// endedAt returns a copy of the alert that has ended. The start was taken from another machine's clock and may be
// after now, but the end must not come before it.
func (p postableAlert) endedAt(now time.Time) postableAlert {
	p.EndsAt = times.Latest(now, p.StartsAt)
	return p
}

func newAlertmanager(cfg config) (Sink, error) {
	endpoint := cfg.endpoint.withBearerToken(cfg.token)
	if !strings.HasSuffix(endpoint.url.Path, alertmanagerPath) {
		endpoint = endpoint.withPath(alertmanagerPath)
	}
	return &alertmanager{
		endpoint:     endpoint,
		refreshEvery: cfg.settings.Resend,
		firing:       map[string]postableAlert{},
	}, nil
}

// Send implements [Sink].
func (a *alertmanager) Send(ctx context.Context, msg *Message) error {
	return a.post(ctx, []*Message{msg}, nil)
}

// Refresh implements [Refresher].
func (a *alertmanager) Refresh(ctx context.Context, open []*Message) error {
	a.recentlyEnded = slices.DeleteFunc(a.recentlyEnded, func(ended postableAlert) bool {
		return time.Since(ended.EndsAt) > repeatEndedFor
	})
	if len(open) == 0 && len(a.recentlyEnded) == 0 {
		return nil
	}
	return a.post(ctx, open, a.recentlyEnded)
}

// post sends the messages' alerts in one call, after the alerts to repeat. It changes the sink's state only if the
// call succeeds, so that another try posts the same.
func (a *alertmanager) post(ctx context.Context, messages []*Message, repeat []postableAlert) error {
	now := time.Now()
	firing := map[string]postableAlert{}
	var ended []postableAlert
	for _, msg := range messages {
		alert := msg.Event.Data.Alert
		current := a.toPostable(msg, now)

		previous, wasFiring := a.firing[alert.ID]
		if wasFiring && !maps.Equal(previous.Labels, current.Labels) {
			ended = append(ended, previous.endedAt(now))
		}
		if alert.Resolution != "" {
			ended = append(ended, current.endedAt(now))
		} else {
			firing[alert.ID] = current
		}
	}

	payload := slices.Concat(repeat, ended)
	payload = slices.AppendSeq(payload, maps.Values(firing))
	if _, err := a.endpoint.postJSON(ctx, payload); err != nil {
		return err
	}

	for _, msg := range messages {
		delete(a.firing, msg.Event.Data.Alert.ID)
	}
	maps.Copy(a.firing, firing)

	// An alert can go back to labels that it had before. Repeating their ending would then end the live alert.
	a.recentlyEnded = append(a.recentlyEnded, ended...)
	a.recentlyEnded = slices.DeleteFunc(a.recentlyEnded, a.isFiring)
	return nil
}

// isFiring reports whether an alert with the same labels is firing.
func (a *alertmanager) isFiring(alert postableAlert) bool {
	id := alert.Labels[alertIDLabel]
	return maps.Equal(alert.Labels, a.firing[id].Labels)
}

// toPostable converts a message to a firing alert.
func (a *alertmanager) toPostable(msg *Message, now time.Time) postableAlert {
	data := &msg.Event.Data
	cause := causeOrEmpty(msg.Event)
	labels := map[string]string{
		"alertname":  "Taskwire",
		alertIDLabel: data.Alert.ID,
		"rule":       data.Alert.Rule,
		"severity":   string(data.Alert.Severity),
		"cluster":    data.Cluster,
		"namespace":  data.Namespace,
		"name":       data.Alert.Name,
		"user":       taskOrEmpty(msg.Event).User,
		"cause":      string(cause.Code),
		"fault":      string(cause.Fault),
	}
	maps.DeleteFunc(labels, func(_, value string) bool { return value == "" })

	// Alertmanager's own templates pass annotations on to chats as they are, so mentions are defused here.
	annotations := map[string]string{
		"summary":     defuseMentions(text.Line(data.Alert.Title, maxTitleBytes)),
		"description": defuseMentions(strings.Join(msg.content().facts, "\n")),
	}
	return postableAlert{
		Labels:       labels,
		Annotations:  annotations,
		StartsAt:     data.Alert.OpenedAt,
		EndsAt:       now.Add(missedRefreshesToEnd * a.refreshEvery),
		GeneratorURL: msg.Link,
	}
}
