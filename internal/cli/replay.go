package cli

import (
	"bufio"
	"cmp"
	"context"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

// replayOptions says which files to replay, and with which of the services' settings.
type replayOptions struct {
	// files may include "-" for standard input. If there are none, standard input is read unless it is a terminal.
	files    []string
	watcher  watcher.Config
	notifier notifier.Config
}

func (a *app) replayCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "replay [FILE...]",
		Short: "Show the events and alerts that saved kubectl output gives, with no server",
		Long: `Run saved kubectl output through the watcher's and the notifier's logic. With no
FILE, or with -, it reads standard input. Files that were recorded side by side,
such as one for each kind, are merged.`,
		Example: `  kubectl get pods -A -w -o json --output-watch-events > pods.json
  taskwire replay pods.json
  kubectl get jobs,pods,events -o json | taskwire replay -o json`,
	}
	var options replayOptions
	flags := cmd.Flags()
	addClusterNameFlag(flags, &options.watcher)
	addNormalizerFlags(flags, &options.watcher.Reading)
	addAlertingFlags(flags, &options.notifier)
	output := addOutputFlag(flags)

	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		options.files = files
		return a.printReplay(cmd.Context(), options, output)
	}
	return cmd
}

// printReplay prints the events of a replay. It buffers them, but flushes whenever the input pauses, so that a live
// `kubectl get -w` can be piped in.
func (a *app) printReplay(ctx context.Context, options replayOptions, output *choice) error {
	// A bufio.Writer keeps its first error, so only the last Flush needs to be checked.
	out := bufio.NewWriter(a.stdout)
	style := show.StyleFor(a.stdout)
	printEvent := func(event *events.Event) {
		if output.value == formatJSON {
			_ = show.JSON(out, event)
		} else {
			fmt.Fprintln(out, style.Event(event))
		}
	}
	flush := func() { _ = out.Flush() }

	if err := a.replayFiles(ctx, options, printEvent, flush); err != nil {
		flush() // The events before the error are still worth having.
		return err
	}
	return out.Flush()
}

// replayFiles runs saved kubectl output through the watcher's and the notifier's cores. It calls emit with each event
// that they give, and onIdle whenever it is about to wait for more input.
func (a *app) replayFiles(ctx context.Context, options replayOptions, emit func(*events.Event), onIdle func()) error {
	emitted := false
	player, err := a.newPlayer(options, func(event *events.Event) {
		emitted = true
		emit(event)
	})
	if err != nil {
		return err
	}

	files := options.files
	if len(files) == 0 && !show.IsTerminal(a.stdin) {
		files = []string{"-"}
	}
	if err := player.PlayFiles(ctx, files, a.stdin, onIdle); err != nil {
		return err
	}
	if !emitted {
		a.log.Warn().Msg("found no pods, workloads, nodes or warnings in the input")
	}
	return nil
}

// newPlayer validates the settings as the services would, and returns a player that passes its events to emit.
func (a *app) newPlayer(options replayOptions, emit func(*events.Event)) (*replay.Player, error) {
	// Validation requires a NATS address, but nothing connects to it.
	options.watcher.NATS.URL = defaultNATSAddress
	options.notifier.NATS.URL = defaultNATSAddress
	// In a dry run, the sinks in the rules file do not need their secrets.
	options.notifier.DryRun = true

	if err := options.watcher.Validate(); err != nil {
		return nil, err
	}
	if err := options.notifier.Validate(); err != nil {
		return nil, err
	}

	cluster := cmp.Or(options.watcher.Cluster, defaultClusterName)
	normalizeConfig, err := normalize.Compile(cluster, options.watcher.Reading)
	if err != nil {
		return nil, err
	}
	normalizeConfig.Notice = func(notice string) { a.log.Warn().Msg(notice) }

	alertingConfig, err := a.loadAlertingConfig(options.notifier)
	if err != nil {
		return nil, err
	}
	return replay.New(normalizeConfig, alertingConfig, emit), nil
}
