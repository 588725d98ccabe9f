package cli

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/config/settings"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// rootCommand returns the taskwire command, with all its subcommands.
func (a *app) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:   "taskwire",
		Short: "The event backbone for Kubernetes batch and GPU clusters",
		Long: `Taskwire publishes a cluster's events to NATS JetStream, keeps its tasks in
Postgres, and opens one alert for each problem. Start with "taskwire up".

Every flag is also an environment variable (--nats-url is TASKWIRE_NATS_URL) and
a key in the --config file. Flags win, then the environment, then the file.`,
		Version: currentBuild().String(),
		// Main prints the errors.
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(explainFlagError)
	root.SetVersionTemplate("{{.Version}}\n")

	logLevel := newChoice("info", "debug", "warn", "error")
	logFormat := newChoice("auto", "json", "console")
	flags := root.PersistentFlags()
	flags.String(settings.FileFlag, "", "YAML `file` of settings, with the flags' names as keys")
	flags.Var(logLevel, "log-level", "one of debug, info, warn and error")
	flags.Var(logFormat, "log-format", "json, console, or auto for console on a terminal")

	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := applySettings(cmd); err != nil {
			return err
		}
		a.log = newLogger(a.stderr, logLevel.value, logFormat.value)
		a.started = true
		return nil
	}

	// These run the services, or check on them.
	root.AddCommand(a.upCommand(), a.watcherCommand(), a.archiverCommand(), a.notifierCommand())
	root.AddCommand(a.checkCommand(), a.readyCommand(), a.versionCommand())
	// These query the archiver.
	root.AddCommand(a.tasksCommand(), a.whyCommand(), a.nodesCommand(), a.suspectsCommand())
	root.AddCommand(a.alertsCommand(), a.usageCommand(), a.eventsCommand(), a.waitCommand())
	// These use the stream, or files.
	root.AddCommand(a.tailCommand(), a.replayCommand(), a.rulesCommand(), a.silenceCommand())

	completeChoiceFlags(root)
	return root
}

// explainFlagError replaces pflag's message about an invalid value by one that says what the flag takes.
func explainFlagError(_ *cobra.Command, err error) error {
	invalid, ok := errors.AsType[*pflag.InvalidValueError](err)
	if !ok {
		return err
	}
	flag := invalid.GetFlag()
	return usage.Errorf("--%s: %s", flag.Name, settings.Expected(flag, invalid.GetValue()))
}

// commandLineOnly is the annotation of a flag that is not read from the environment or the settings file, because
// its name means something else there.
const commandLineOnly = "command-line-only"

// applySettings fills in the flags that the command line left unset, from the environment and the settings file.
func applySettings(cmd *cobra.Command) error {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if _, ok := flag.Annotations[commandLineOnly]; ok {
			flag.Changed = true // settings.Apply leaves a flag alone if it is marked as set.
		}
	})
	return settings.Apply(cmd.Flags(), settingsFileKeys(cmd.Root()))
}

// settingsFileKeys returns the keys that a settings file may have: the names of the flags of a command and of all the
// commands under it.
func settingsFileKeys(cmd *cobra.Command) []string {
	var keys []string
	for _, subcommand := range cmd.Commands() {
		keys = append(keys, settingsFileKeys(subcommand)...)
	}
	cmd.LocalFlags().VisitAll(func(flag *pflag.Flag) { keys = append(keys, flag.Name) })
	return keys
}
