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

func patienceFlags(flags *pflag.FlagSet, cfg *notifier.Config) {
	flags.DurationVar(&cfg.SchedulingGrace, "scheduling-grace", alerting.Defaults.SchedulingGrace, "how long a pod may be unschedulable before an alert")
	flags.DurationVar(&cfg.StuckGrace, "stuck-grace", alerting.Defaults.StuckGrace, "how long a pod may be unable to start, or to be created, before an alert")
	flags.DurationVar(&cfg.RecoverAfter, "recover-after", alerting.Defaults.RecoverAfter, "how long a task must run with its failed pods replaced for its alert to resolve")
}

func notifierFlags(flags *pflag.FlagSet, cfg *notifier.Config) {
	flags.StringVar(&cfg.WebhookURL, "webhook-url", "", "`URL` to post every alert event to")
	patienceFlags(flags, cfg)
}

// alertCommands are those about rules and alerts.
func (a *app) alertCommands() []*cobra.Command { return nil }
