// Package sink sends alerts to the outside, one file for each destination.
//
// A sink only words and sends one message, and says whether a failure is for
// now or for good. Pace, retries and digests are the delivery package's.
package sink

import (
	"cmp"
	"context"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

// Sink sends one message. An error means "try again", unless it is a *Refusal.
type Sink interface {
	Send(ctx context.Context, m *Message) error
}

// Refresher is a sink that forgets an alert unless it keeps hearing of it.
type Refresher interface {
	Refresh(ctx context.Context, open []*Message) error
}

// Message is one alert event, or a digest of many.
type Message struct {
	// ID is the same on every try.
	ID     string
	Event  *events.Event
	Digest *Digest
	// Body is the event as it is on the stream, if the sink may see all of it.
	Body []byte
	// Log is the failed container's last lines.
	Log  []string
	Link string
	// Thread is what the sink left here when it last sent this alert.
	Thread string
}

// Refusal is an answer that trying again would not change.
type Refusal struct{ Reason string }

func (r *Refusal) Error() string { return r.Reason }

// Throttled is a request to try again, but not before a while.
type Throttled struct {
	Reason string
	Wait   time.Duration
}

func (t *Throttled) Error() string { return t.Reason }

// Limit allows so many calls in any span of a length.
type Limit struct {
	Calls int
	Per   time.Duration
}

// Target is a sink with what delivery must know of it.
type Target struct {
	Sink
	Settings *rules.Sink
	// Limits are the service's own.
	Limits []Limit
	// Unrouted says that it gets every alert event.
	Unrouted bool
	// Fingerprint changes with the settings and the secrets.
	Fingerprint string
}

// ShowsLogs reports whether its messages have a place for log lines.
func (t *Target) ShowsLogs() bool {
	return t.Settings.HumanReadable() || t.Settings.Type == "pagerduty"
}

// config is a sink's settings with the secrets read.
type config struct {
	*rules.Sink
	url, token, secret, password string
}

var kinds = map[string]struct {
	open   func(config, endpoint) (Sink, error)
	url    string
	limits []Limit
}{
	"slack":        {newSlack, "", []Limit{{1, time.Second}}},
	"slack-bot":    {newSlack, "https://slack.com/api/chat.postMessage", []Limit{{1, time.Second}}},
	"teams":        {newTeams, "", []Limit{{4, time.Second}, {25, 5 * time.Minute}}},
	"discord":      {newDiscord, "", []Limit{{5, 2 * time.Second}, {30, time.Minute}}},
	"telegram":     {newTelegram, "https://api.telegram.org", []Limit{{1, time.Second}, {20, time.Minute}}},
	"feishu":       {newFeishu, "", []Limit{{5, time.Second}, {100, time.Minute}}},
	"dingtalk":     {newDingTalk, "", []Limit{{20, time.Minute}}},
	"email":        {newEmail, "", nil},
	"pagerduty":    {newPagerDuty, "https://events.pagerduty.com/v2/enqueue", []Limit{{120, time.Minute}}},
	"alertmanager": {newAlertmanager, "", nil},
	"webhook":      {newWebhook, "", nil},
}

// New reads a sink's secrets and checks its settings. It calls nothing.
func New(settings *rules.Sink) (*Target, error) {
	target, err := open(settings)
	if err != nil {
		return nil, usage.Errorf("%s: sink %s: %w", settings.Place, settings.Name, err)
	}
	return target, nil
}

func open(settings *rules.Sink) (*Target, error) {
	cfg, kind := config{Sink: settings}, kinds[settings.Type]
	var errs [4]error
	cfg.url, errs[0] = settings.URL.Read()
	cfg.token, errs[1] = settings.Token.Read()
	cfg.secret, errs[2] = settings.Secret.Read()
	cfg.password, errs[3] = settings.Password.Read()
	if err := cmp.Or(errs[:]...); err != nil {
		return nil, err
	}
	to, err := newEndpoint(cmp.Or(cfg.url, kind.url), cfg.token, cfg.secret, cfg.password)
	if err != nil && settings.Type != "email" {
		return nil, fmt.Errorf("its url %w", err)
	}
	placeless := *settings
	placeless.Place = ""
	target := &Target{Settings: settings, Limits: kind.limits, Fingerprint: record.ID(fmt.Sprint(placeless), cfg.url, cfg.token, cfg.secret, cfg.password)}
	if settings.Template != "" { // It stands for some chat, and this is the strictest of their limits.
		target.Limits = []Limit{{1, time.Second}}
	}
	target.Sink, err = kind.open(cfg, to)
	return target, err
}
