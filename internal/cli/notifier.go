package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/notifier"
)

func (a *app) notifier() *cobra.Command {
	cmd := &cobra.Command{Use: "notifier", Short: "Open one alert for each problem, and deliver it", Args: cobra.NoArgs}
	var cfg notifier.Config
	natsFlags(cmd.Flags(), &cfg.NATS)
	notifierFlags(cmd.Flags(), &cfg)
	listen := listenFlag(cmd.Flags(), notifierAddress)
	cmd.Flags().BoolVar(&cfg.DryRun, "dry-run", false, "decide and log, but send and store nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := cfg.Validate(); err != nil {
			return err
		}
		return a.serve("notifier", trialAddress(cmd, cfg.DryRun, *listen), func(env services.Env) error {
			cfg.Env = env
			return notifier.Run(cmd.Context(), cfg)
		})
	}
	return cmd
}

// patienceFlags are all that decides on alerts, live or from a file.
func patienceFlags(flags *pflag.FlagSet, cfg *notifier.Config) {
	d := alerting.Defaults
	flags.StringVar(&cfg.RulesFile, "rules", "", "YAML `file` of rules, routes and sinks (default: the built-in rules)")
	flags.DurationVar(&cfg.SchedulingGrace, "scheduling-grace", d.SchedulingGrace, "how long a pod may be unschedulable before an alert")
	flags.DurationVar(&cfg.StuckGrace, "stuck-grace", d.StuckGrace, "how long a pod may be unable to start, or to be created, before an alert")
	flags.DurationVar(&cfg.RecoverAfter, "recover-after", d.RecoverAfter, "how long a task must run with its failed pods replaced for its alert to resolve")
	flags.DurationVar(&cfg.ShortGap, "short-gap", d.ShortGap, "length under which a gap in a watch pages nobody")
	flags.DurationVar(&cfg.SilentAfter, "silent-after", d.SilentAfter, "how long a cluster's heartbeats may stop before an alert; 0 for no such alert")
	flags.DurationVar(&cfg.RemindEvery, "remind-every", d.RemindEvery, "how often an alert that goes on is told again; 0 for never")
}

func notifierFlags(flags *pflag.FlagSet, cfg *notifier.Config) {
	flags.StringVar(&cfg.WebhookURL, "webhook-url", "", "`URL` to post every alert event to")
	flags.StringVar(&cfg.WebURL, "web-url", "", "`URL` under which messages link to /tasks/ID (default: no links)")
	flags.StringVar(&cfg.DeadManURL, "dead-man-url", "", "`URL` to GET regularly while this notifier leads and keeps up with the stream")
	flags.DurationVar(&cfg.DeadManEvery, "dead-man-every", notifier.DefaultDeadManEvery, "how often to call --dead-man-url")
	patienceFlags(flags, cfg)
}

// alertCommands are those about rules and alerts.
func (a *app) alertCommands() []*cobra.Command {
	return []*cobra.Command{a.rules(), a.silence(), a.check()}
}
