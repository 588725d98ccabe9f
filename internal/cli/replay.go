package cli

import (
	"bufio"
	"cmp"
	"context"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

func (a *app) replay() *cobra.Command {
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
	var watch watcher.Config
	var notify notifier.Config
	readingFlags(cmd.Flags(), &watch)
	patienceFlags(cmd.Flags(), &notify)
	output := outputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		out := bufio.NewWriter(a.stdout)
		print := eventPrinter(out, output, show.StyleFor(a.stdout))
		err := a.play(cmd.Context(), watch, notify, files, func(e *events.Event) { _ = print(e) }, func() { _ = out.Flush() })
		return cmp.Or(err, out.Flush()) // The writer keeps its first error.
	}
	return cmd
}

// play replays files. It calls idle whenever it waits for more input.
func (a *app) play(ctx context.Context, watch watcher.Config, notify notifier.Config, files []string, emit func(*events.Event), idle func()) error {
	watch.NATS.URL, notify.NATS.URL = defaultNATS, defaultNATS // Never dialled.

	notify.DryRun = true // So that the rules file's sinks need no secrets.
	if err := cmp.Or(watch.Validate(), notify.Validate()); err != nil {
		return err
	}
	core, err := normalize.Compile(cmp.Or(watch.Cluster, "default"), watch.Reading)
	if err != nil {
		return err
	}
	core.Notice = func(notice string) { a.log.Warn().Msg(notice) }
	alerts, err := notify.Alerting()
	if err != nil {
		return err
	}
	alerts.RuleFailed = a.ruleFailed()
	silent := true
	player := replay.New(core, alerts, func(e *events.Event) { silent = false; emit(e) })
	if len(files) == 0 && !show.IsTerminal(a.stdin) {
		files = []string{"-"}
	}
	if err = player.PlayFiles(ctx, files, a.stdin, idle); err == nil && silent {
		a.log.Warn().Msg("found no pods, workloads, nodes or warnings in the input")
	}
	return err
}
