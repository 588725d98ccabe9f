package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/services/notifier"
)

func (a *app) notifierCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "notifier",
		Short: "Open one alert for each problem, and deliver it",
		Args:  cobra.NoArgs,
	}
	var cfg notifier.Config
	var listen string
	flags := cmd.Flags()
	addNATSFlags(flags, &cfg.NATS)
	addNotifierFlags(flags, &cfg)
	flags.StringVar(&cfg.BasePath, "base-path", "", "the archiver's `prefix`, which links add to --web-url")
	addListenFlag(flags, &listen, defaultNotifierAddress)
	flags.BoolVar(&cfg.DryRun, "dry-run", false, "decide and log, but send and store nothing")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := cfg.Validate(); err != nil {
			return err
		}
		return a.serve(notifierService, listenAddress(cmd, listen, cfg.DryRun), func(env monitor.Env) error {
			cfg.Env = env
			return notifier.Run(cmd.Context(), cfg)
		})
	}
	return cmd
}

// addNotifierFlags adds the notifier's flags that `up` and `check` have too.
func addNotifierFlags(flags *pflag.FlagSet, cfg *notifier.Config) {
	addAlertingFlags(flags, cfg)
	addDeliveryFlags(flags, cfg)
}

// addAlertingFlags adds the flags that decide which alerts open and when, whether the events come from the stream or
// from a file.
func addAlertingFlags(flags *pflag.FlagSet, cfg *notifier.Config) {
	flags.StringVar(&cfg.RulesFile, "rules", "", "YAML `file` of rules, routes and sinks (default: the built-in rules)")

	defaults := alerting.Defaults
	addDurationFlag(flags, &cfg.SchedulingGrace, "scheduling-grace", defaults.SchedulingGrace,
		"how long a pod may be unschedulable before an alert")
	addDurationFlag(flags, &cfg.StuckGrace, "stuck-grace", defaults.StuckGrace,
		"how long a pod may be unable to start, or to be created, before an alert")
	addDurationFlag(flags, &cfg.RecoverAfter, "recover-after", defaults.RecoverAfter,
		"how long a task must run with its failed pods replaced for its alert to resolve")
	addDurationFlag(flags, &cfg.ShortGap, "short-gap", defaults.ShortGap,
		"a gap in a watch that is shorter than this pages nobody")
	addDurationFlag(flags, &cfg.SilentAfter, "silent-after", defaults.SilentAfter,
		"how long a cluster's heartbeats may stop before an alert; 0 for no such alert")
	addDurationFlag(flags, &cfg.RemindEvery, "remind-every", defaults.RemindEvery,
		"how often to send a reminder of an alert that is still open; 0 for never")
}

// addDeliveryFlags adds the flags for the URLs that the notifier calls or links to.
func addDeliveryFlags(flags *pflag.FlagSet, cfg *notifier.Config) {
	flags.StringVar(&cfg.WebhookURL, "webhook-url", "", "`URL` to post every alert event to")
	flags.StringVar(&cfg.WebURL, "web-url", "", "`URL` under which messages link to /tasks/ID (default: no links)")
	flags.StringVar(&cfg.DeadManURL, "dead-man-url", "",
		"`URL` to GET regularly while this notifier leads and keeps up with the stream")
	addDurationFlag(flags, &cfg.DeadManEvery, "dead-man-every", notifier.DefaultDeadManEvery,
		"how often to call --dead-man-url")
}
