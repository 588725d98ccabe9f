package notifier

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// DefaultDeadManEvery is how often [Config.DeadManURL] is called, unless [Config.DeadManEvery] is set.
const DefaultDeadManEvery = 30 * time.Second

// Config holds a notifier's settings.
type Config struct {
	services.Env
	NATS services.NATS

	// RulesFile, if set, is the path of a file of rules, routes and sinks. It is read again when it changes.
	RulesFile string
	// WebhookURL, if set, is posted every alert event, whatever the routes and silences say.
	WebhookURL string
	// WebURL, if set, is the address of the web page. Messages link to their task there.
	WebURL string
	// BasePath, if set, is the prefix under which the archiver serves that page. WebURL may have it or leave it out.
	BasePath string

	// DeadManURL, if set, is called regularly while this notifier leads and keeps up with the stream. It is for an
	// outside monitor that raises an alarm when the calls stop.
	DeadManURL string
	// DeadManEvery is the time between those calls. Zero means DefaultDeadManEvery.
	DeadManEvery time.Duration

	// These are explained at the fields of the same names in [alerting.Config].
	SchedulingGrace time.Duration
	StuckGrace      time.Duration
	RecoverAfter    time.Duration
	ShortGap        time.Duration
	SilentAfter     time.Duration
	RemindEvery     time.Duration

	// DryRun makes the notifier log its alerts, but neither send nor store them. It needs none of the sinks' secrets.
	DryRun bool
}

// Validate returns an error that names the first setting that is wrong. It reads the rules file and the sinks'
// secrets, but calls no server.
func (cfg Config) Validate() error {
	_, err := cfg.load()
	return err
}

// Alerting reads the rules file, and returns the settings for an alerting core. It reads no secrets.
func (cfg Config) Alerting() (alerting.Config, error) {
	set, err := rules.Load(cfg.RulesFile)
	return cfg.coreConfig(set), err
}

// coreConfig returns the settings for an alerting core with the given rules.
func (cfg Config) coreConfig(set *rules.Set) alerting.Config {
	return alerting.Config{
		SchedulingGrace: cfg.SchedulingGrace,
		StuckGrace:      cfg.StuckGrace,
		RecoverAfter:    cfg.RecoverAfter,
		ShortGap:        cfg.ShortGap,
		SilentAfter:     cfg.SilentAfter,
		RemindEvery:     cfg.RemindEvery,
		Rules:           set,
		Webhook:         cfg.WebhookURL != "",
	}
}

// loadedRules is one version of the rules file, with its sinks built and ready to send.
type loadedRules struct {
	rules *rules.Set
	// targets are the file's sinks and the built-in ones, by name.
	targets map[string]*sink.Target
}

// load checks the settings, reads the rules file and builds its sinks.
func (cfg Config) load() (*loadedRules, error) {
	if err := cfg.checkFlags(); err != nil {
		return nil, err
	}
	set, err := rules.Load(cfg.RulesFile)
	if err != nil {
		return nil, err
	}
	return cfg.buildSinks(set)
}

// checkFlags checks the settings that do not come from the rules file. Its errors name the command-line flags.
func (cfg Config) checkFlags() error {
	durations := []struct {
		flag  string
		value time.Duration
	}{
		{flag: "scheduling-grace", value: cfg.SchedulingGrace},
		{flag: "stuck-grace", value: cfg.StuckGrace},
		{flag: "recover-after", value: cfg.RecoverAfter},
		{flag: "short-gap", value: cfg.ShortGap},
		{flag: "silent-after", value: cfg.SilentAfter},
		{flag: "remind-every", value: cfg.RemindEvery},
		{flag: "dead-man-every", value: cfg.DeadManEvery},
	}
	for _, duration := range durations {
		if duration.value < 0 {
			return usage.Errorf("--%s cannot be negative: write it like 2m", duration.flag)
		}
	}

	if cfg.DeadManURL != "" {
		if _, err := sink.NewPinger(cfg.DeadManURL); err != nil {
			return usage.Errorf("--dead-man-url %w", err)
		}
	}
	if _, err := cfg.pageURL(); err != nil {
		return err
	}
	_, err := journal.Addresses(cfg.NATS)
	return err
}

// buildSinks builds the built-in sinks and those of a set of rules. A dry run leaves out the latter, so that it needs
// none of their secrets.
func (cfg Config) buildSinks(set *rules.Set) (*loadedRules, error) {
	log := cfg.Log
	if cfg.DryRun {
		log = log.With().Bool("dryRun", true).Logger()
	}
	targets := map[string]*sink.Target{rules.LogSink: sink.NewLog(log)}

	if cfg.WebhookURL != "" {
		webhook, err := sink.NewPlainWebhook(cfg.WebhookURL)
		if err != nil {
			return nil, err
		}
		targets[rules.WebhookSink] = webhook
	}

	if !cfg.DryRun {
		for _, settings := range set.Sinks {
			target, err := sink.New(settings)
			if err != nil {
				return nil, err
			}
			targets[settings.Name] = target
		}
	}
	return &loadedRules{rules: set, targets: targets}, nil
}
