package notifier

import (
	"cmp"
	"net/url"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// DefaultDeadManEvery is how often the dead man's URL is called.
const DefaultDeadManEvery = 30 * time.Second

// Config is what a notifier needs. The durations mean what they do in
// [alerting.Config].
type Config struct {
	services.Env
	NATS services.NATS
	// RulesFile, if set, holds rules, routes and sinks. It is read again when it changes.
	RulesFile string
	// WebhookURL, if set, is posted every alert event.
	WebhookURL string
	// WebURL, if set, is where messages link to.
	WebURL string
	// DeadManURL, if set, is called while this notifier leads and keeps up with the stream.
	DeadManURL string
	// DeadManEvery is DefaultDeadManEvery if zero.
	DeadManEvery time.Duration

	SchedulingGrace, StuckGrace, RecoverAfter time.Duration
	ShortGap, SilentAfter, RemindEvery        time.Duration

	// DryRun decides and logs, but sends and stores nothing. It needs no secrets.
	DryRun bool
}

// Validate returns an error that names the first setting that is wrong.
func (cfg Config) Validate() error {
	_, err := cfg.load()
	return err
}

// Alerting is the settings of the core, with the rules file's rules.
func (cfg Config) Alerting() (alerting.Config, error) {
	set, err := rules.Load(cfg.RulesFile)
	return cfg.alerting(set), err
}

func (cfg Config) alerting(set *rules.Set) alerting.Config {
	return alerting.Config{
		SchedulingGrace: cfg.SchedulingGrace, StuckGrace: cfg.StuckGrace, RecoverAfter: cfg.RecoverAfter,
		ShortGap: cfg.ShortGap, SilentAfter: cfg.SilentAfter, RemindEvery: cfg.RemindEvery, Rules: set, Webhook: cfg.WebhookURL != "",
	}
}

// setup is a set of rules with its sinks built.
type setup struct {
	rules   *rules.Set
	targets map[string]*sink.Target
}

func (cfg Config) load() (*setup, error) {
	if err := cfg.checkFlags(); err != nil {
		return nil, err
	}
	set, err := rules.Load(cfg.RulesFile)
	if err != nil {
		return nil, err
	}
	return cfg.build(set)
}

func (cfg Config) checkFlags() error {
	for flag, value := range map[string]time.Duration{
		"scheduling-grace": cfg.SchedulingGrace, "stuck-grace": cfg.StuckGrace, "recover-after": cfg.RecoverAfter,
		"short-gap": cfg.ShortGap, "silent-after": cfg.SilentAfter, "remind-every": cfg.RemindEvery, "dead-man-every": cfg.DeadManEvery,
	} {
		if value < 0 {
			return usage.Errorf("--%s cannot be negative: write it like 2m", flag)
		}
	}
	if _, err := sink.NewPing(cfg.DeadManURL); err != nil && cfg.DeadManURL != "" {
		return usage.Errorf("--dead-man-url %w", err)
	}
	if u, err := url.Parse(cmp.Or(cfg.WebURL, "http://unset")); err != nil || u.Host == "" || u.User != nil || u.Scheme != "http" && u.Scheme != "https" {
		return usage.Errorf("--web-url is not the address of a page: write it like https://taskwire.example.com, with no password")
	}
	_, err := journal.Addresses(cfg.NATS)
	return err
}

func (cfg Config) build(set *rules.Set) (_ *setup, err error) {
	log := cfg.Log
	if cfg.DryRun {
		log = log.With().Bool("dryRun", true).Logger()
	}
	targets := map[string]*sink.Target{rules.LogSink: sink.NewLog(log)}
	if cfg.WebhookURL != "" {
		targets[rules.WebhookSink], err = sink.NewPlainWebhook(cfg.WebhookURL)
	}
	for _, settings := range set.Sinks {
		if err == nil && !cfg.DryRun {
			targets[settings.Name], err = sink.New(settings)
		}
	}
	return &setup{set, targets}, err
}
