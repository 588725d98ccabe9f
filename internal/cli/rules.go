package cli

import (
	"io"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/services/notifier"
)

// rulesCommand has two subcommands: `rules test` is in rules_backtest.go, and `rules explain` in rules_explain.go.
func (a *app) rulesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "rules",
		Short: "Print the built-in rules; with test, try a rules file on the stream; " +
			"with explain, say where an event goes",
		Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.stdout, rules.BuiltinText)
			return err
		},
	}
	cmd.AddCommand(a.rulesTestCommand(), a.rulesExplainCommand())
	return cmd
}

// loadAlertingConfig reads the rules file, and returns the settings for an alerting core that runs outside the
// notifier. A rule whose condition fails on events is logged once.
func (a *app) loadAlertingConfig(cfg notifier.Config) (alerting.Config, error) {
	alertingConfig, err := cfg.Alerting()
	if err != nil {
		return alerting.Config{}, err
	}

	logged := map[string]bool{}
	alertingConfig.RuleFailed = func(rule string, err error) {
		if logged[rule] {
			return
		}
		logged[rule] = true
		a.log.Warn().Err(err).Str("rule", rule).Msg("a condition failed on an event and counts as false")
	}
	return alertingConfig, nil
}
