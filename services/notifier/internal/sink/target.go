package sink

import (
	"cmp"
	"fmt"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// Target is a sink together with what package delivery needs to know about it.
type Target struct {
	Sink
	Settings *rules.Sink
	// Limits are the rate limits of the service. All of them apply.
	Limits []Limit
	// Unrouted means that the sink gets every alert event, whatever the routes and silences say.
	Unrouted bool
	// Fingerprint changes when the settings or the secrets do. A reload restarts only the sinks whose fingerprint
	// has changed.
	Fingerprint string
}

// Limit allows at most Calls calls in any period of length Per.
type Limit struct {
	Calls int
	Per   time.Duration
}

// driver says how to build one type of sink.
type driver struct {
	build func(config) (Sink, error)
	// defaultURL is used if the settings have no url.
	defaultURL string
	// noURL marks a sink that does not use HTTP.
	noURL bool
	// limits are the rate limits that the service documents.
	limits []Limit
}

// drivers has a row for each of [rules.SinkTypes].
var drivers = map[string]driver{
	"slack": {
		build:  newSlackWebhook,
		limits: []Limit{{Calls: 1, Per: time.Second}},
	},
	"slack-bot": {
		build:      newSlackBot,
		defaultURL: "https://slack.com/api/chat.postMessage",
		limits:     []Limit{{Calls: 1, Per: time.Second}},
	},
	"teams": {
		build:  newTeams,
		limits: []Limit{{Calls: 4, Per: time.Second}, {Calls: 25, Per: 5 * time.Minute}},
	},
	"discord": {
		build:  newDiscord,
		limits: []Limit{{Calls: 5, Per: 2 * time.Second}, {Calls: 30, Per: time.Minute}},
	},
	"telegram": {
		build:      newTelegram,
		defaultURL: "https://api.telegram.org",
		limits:     []Limit{{Calls: 1, Per: time.Second}, {Calls: 20, Per: time.Minute}},
	},
	"feishu": {
		build:  newFeishu,
		limits: []Limit{{Calls: 5, Per: time.Second}, {Calls: 100, Per: time.Minute}},
	},
	"dingtalk": {
		build:  newDingTalk,
		limits: []Limit{{Calls: 20, Per: time.Minute}},
	},
	"email": {
		build: newEmail,
		noURL: true,
	},
	"pagerduty": {
		build:      newPagerDuty,
		defaultURL: "https://events.pagerduty.com/v2/enqueue",
		limits:     []Limit{{Calls: 120, Per: time.Minute}},
	},
	"alertmanager": {
		build: newAlertmanager,
	},
	"webhook": {
		build: newWebhook,
	},
}

// templateRateLimits apply to a webhook with a template. It posts to some chat that we do not know, so it gets the
// strictest of the chats' limits.
var templateRateLimits = []Limit{{Calls: 1, Per: time.Second}}

// config is what a sink is built from: its settings, the values of the secrets that they name, and the URL to call.
type config struct {
	settings *rules.Sink

	url      string
	token    string
	secret   string
	password string

	// endpoint is the parsed url, or the driver's default. It is unset for a driver with noURL.
	endpoint endpoint
}

// New builds the sink that the settings describe. It reads their secrets and checks them, but calls no service.
func New(settings *rules.Sink) (*Target, error) {
	target, err := buildTarget(settings)
	if err != nil {
		return nil, usage.Errorf("%s: sink %s: %w", settings.Place, settings.Name, err)
	}
	return target, nil
}

func buildTarget(settings *rules.Sink) (*Target, error) {
	cfg, err := readSecrets(settings)
	if err != nil {
		return nil, err
	}

	driver := drivers[settings.Type]
	if !driver.noURL {
		cfg.endpoint, err = newEndpoint(cmp.Or(cfg.url, driver.defaultURL), cfg.secrets()...)
		if err != nil {
			return nil, fmt.Errorf("its url %w", err)
		}
	}
	sink, err := driver.build(cfg)
	if err != nil {
		return nil, err
	}

	limits := driver.limits
	if settings.Template != "" {
		limits = templateRateLimits
	}
	return &Target{Sink: sink, Settings: settings, Limits: limits, Fingerprint: cfg.fingerprint()}, nil
}

// builtInTarget wraps a sink that is not in the rules file. Like a webhook without a template, it gets each event by
// itself, with no digests and no log lines.
func builtInTarget(name string, sink Sink) *Target {
	return &Target{Sink: sink, Settings: &rules.Sink{Name: name, Type: "webhook"}, Unrouted: true}
}

// readSecrets fetches the values that the settings keep in files or in the environment.
func readSecrets(settings *rules.Sink) (config, error) {
	cfg := config{settings: settings}
	var err error
	if cfg.url, err = settings.URL.Read(); err != nil {
		return config{}, err
	}
	if cfg.token, err = settings.Token.Read(); err != nil {
		return config{}, err
	}
	if cfg.secret, err = settings.Secret.Read(); err != nil {
		return config{}, err
	}
	if cfg.password, err = settings.Password.Read(); err != nil {
		return config{}, err
	}
	return cfg, nil
}

// secrets returns the credentials, which must be kept out of errors.
func (c config) secrets() secrets {
	return secrets{c.token, c.secret, c.password}
}

// fingerprint hashes the settings and the secrets. It leaves out the sink's place in the rules file, so that editing
// the lines above a sink does not restart it.
func (c config) fingerprint() string {
	settings := *c.settings
	settings.Place = ""
	return record.ID(fmt.Sprint(settings), c.url, c.token, c.secret, c.password)
}
