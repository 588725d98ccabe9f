// Package cli is the taskwire command: one file for each subcommand.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/rs/zerolog"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/config/settings"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// app is what every command shares. Logs go to stderr and data to stdout.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	log            zerolog.Logger
	// running is set once the command line has been understood.
	running bool
	// plugin is set when kubectl runs the command.
	plugin bool
}

// Main runs a command and returns its exit status: 0 on success and after a
// signal, 2 on bad usage or settings, and 1 otherwise.
func Main(args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	return run(os.Args[0], args, stdin, stdout, stderr)
}

func run(program string, args []string, stdin io.Reader, stdout, stderr io.Writer) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	defer stop()
	a := &app{stdin: stdin, stdout: stdout, stderr: stderr}
	root := a.root()
	root.SetArgs(a.goBy(program, root, args))
	cmd, err := root.ExecuteContextC(ctx)
	if err == nil || ctx.Err() != nil && !usage.Is(err) {
		return 0
	}
	fmt.Fprintln(stderr, "taskwire:", text.Clean(a.reword(err.Error()), 4000))
	if !a.running && !usage.Is(err) {
		fmt.Fprintf(stderr, "See %s --help.\n", cmd.CommandPath())
		return 2
	}
	if usage.Is(err) {
		return 2
	}
	return 1
}

func (a *app) root() *cobra.Command {
	level, format := newChoice("info", "debug", "warn", "error"), newChoice("auto", "json", "console")
	root := &cobra.Command{
		Use:   "taskwire",
		Short: "The event backbone for Kubernetes batch and GPU clusters",
		Long: `Taskwire publishes a cluster's events to NATS JetStream, keeps its tasks in
Postgres, and opens one alert for each problem. Start with "taskwire up".

Every flag is also an environment variable (--nats-url is TASKWIRE_NATS_URL) and
a key in the --config file. Flags win, then the environment, then the file.`,
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	root.PersistentPreRunE = func(cmd *cobra.Command, _ []string) error {
		if err := applySettings(cmd); err != nil {
			return err
		}
		a.log, a.running = newLog(a.stderr, level.value, format.value), true
		return nil
	}
	root.SetIn(a.stdin)
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	root.SetFlagErrorFunc(func(_ *cobra.Command, err error) error {
		if invalid := new(pflag.InvalidValueError); errors.As(err, &invalid) {
			return usage.Errorf("--%s: %s", invalid.GetFlag().Name, settings.Expected(invalid.GetFlag(), invalid.GetValue()))
		}
		return err
	})
	flags := root.PersistentFlags()
	flags.String(settings.FileFlag, "", "YAML `file` of settings, with the flags' names as keys")
	flags.Var(level, "log-level", "one of debug, info, warn and error")
	flags.Var(format, "log-format", "json, console, or auto for console on a terminal")
	root.AddCommand(a.up(), a.watcher(), a.archiver(), a.notifier(), a.replay(), a.tail(), a.ready(), a.version())
	root.AddCommand(a.archiveCommands()...)
	root.AddCommand(a.alertCommands()...)
	completeChoices(root)
	return root
}

// commandLineOnly annotates a flag whose name means something else in shared settings.
const commandLineOnly = "command-line-only"

// applySettings fills in what the command line left unset.
func applySettings(cmd *cobra.Command) error {
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if _, only := f.Annotations[commandLineOnly]; only {
			f.Changed = true
		}
	})
	return settings.Apply(cmd.Flags(), flagNames(cmd.Root()))
}

func flagNames(root *cobra.Command) []string {
	var names []string
	for _, cmd := range append(root.Commands(), root) {
		cmd.LocalFlags().VisitAll(func(f *pflag.Flag) { names = append(names, f.Name) })
	}
	return names
}
