package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// whyOptions holds the argument and flags of `why`.
type whyOptions struct {
	taskName string
	client   *clientOptions
	output   *choice
	// interruption is the number of the one interruption to show, or 0 for the task as a whole.
	interruption int
	// since is where a node's history starts.
	since string
	// replay is used in place of the archiver if --from names any files.
	replay replayOptions
	// typedNormalizerFlags names those of replay's flags that are on the command line.
	typedNormalizerFlags []string
}

func (a *app) whyCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why TASK|node/NAME",
		Short: "Say why a task failed or waits, or what a node has done",
		Long: `Say what state a task is in, why, and what to try. TASK is a name, KIND/NAME,
NAMESPACE/NAME, an id, an external id or a pod's name. If several tasks match, it
lists them and exits 1. With --from it reads saved kubectl output, with no server.

node/NAME gives a node's history, the tasks that it hurt, and whether it has been
well since its last repair.`,
		Example: `  taskwire why job/train -n ml
  taskwire why job/train --interruption 2
  taskwire why node/gpu-17 --since 90d
  kubectl get jobs,pods,events,nodes -o json | taskwire why train --from -`,
	}
	options := &whyOptions{
		client: addClientFlags(cmd),
		output: newChoice(formatText, formatJSON, formatYAML),
	}
	flags := cmd.Flags()
	addNormalizerFlags(flags, &options.replay.watcher.Reading)
	flags.VarP(options.output, "output", "o", "text, json for one object on one line, or yaml")
	flags.IntVar(&options.interruption, "interruption", 0,
		"show the cause, first pod and last lines of the interruption with this `number`, counted from 1")
	flags.Var(timeValue{&options.since}, "since", "start a node's history at this time, like 2h or 90d (default: 30d)")
	flags.StringArrayVar(&options.replay.files, "from", nil,
		"read this `file` of saved kubectl output, not the archive; - is standard input; may be repeated")
	_ = cmd.MarkFlagFilename("from")
	options.client.completeFirstArgument(cmd, options.client.lookUpTasksAndNodes)

	cmd.Args = func(cmd *cobra.Command, args []string) error {
		// This runs before the environment and the settings file, which the watcher may share, set more flags.
		options.typedNormalizerFlags = givenNormalizerFlags(flags)
		return requireOneTask(cmd, args)
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.taskName = args[0]
		if flags.Changed("interruption") && options.interruption < 1 {
			return usage.Errorf("--interruption counts from 1: `taskwire why TASK` shows the numbers")
		}
		if len(options.replay.files) > 0 {
			return a.explainFromFiles(cmd.Context(), options)
		}
		if err := a.reportFlagsThatNeedFiles(options); err != nil {
			return err
		}
		return options.client.withClient(func(client *api.Client) error {
			return a.explainFromArchive(cmd.Context(), client, options)
		})
	}
	return cmd
}

func requireOneTask(_ *cobra.Command, args []string) error {
	if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
		return usage.Errorf("why takes one task: " +
			"give a name, KIND/NAME, an id or a pod's name, like `taskwire why job/train`")
	}
	return nil
}

func (a *app) explainFromArchive(ctx context.Context, client *api.Client, options *whyOptions) error {
	found, err := options.client.findTasks(ctx, client, options.taskName)
	if name, isNode := parseNodeName(options.taskName); isNode && errors.Is(err, errNoTask) {
		return a.explainNode(ctx, client, name, options)
	}
	if err != nil {
		return err
	}
	if len(found) > 1 {
		return a.listCandidates(found, options)
	}

	if options.interruption > found[0].InterruptionCount {
		return noSuchInterruptionError(&found[0], options.interruption)
	}
	if options.interruption > 0 {
		detail, err := client.Interruption(ctx, found[0].ID, options.interruption)
		if err != nil {
			return err
		}
		return a.printInterruption(explain.Interruption(found[0], detail), options.output)
	}

	task, err := client.TaskToExplain(ctx, found[0].ID)
	if err != nil {
		return err
	}
	return a.printExplanation(explain.Explain(task, time.Now()), options.output)
}

func (a *app) explainFromFiles(ctx context.Context, options *whyOptions) error {
	// With the archive, --cluster selects a cluster. With files, it names theirs.
	options.replay.watcher.Cluster = cmp.Or(options.client.cluster, defaultClusterName)

	var archive explain.MemoryArchive
	if err := a.replayFiles(ctx, options.replay, archive.Add, func() {}); err != nil {
		return err
	}
	if err := ctx.Err(); err != nil { // Do not answer from half of the input.
		return err
	}

	found := archive.Find(options.taskName, options.client.namespace.selected())
	if _, isNode := parseNodeName(options.taskName); isNode && len(found) == 0 {
		return usage.Errorf("a node's history needs the archive: " +
			"leave out --from, or see the node's events in the saved output with `taskwire replay`")
	}
	if len(found) == 0 {
		const hint = "`taskwire replay` shows what it holds"
		return options.client.taskNotFoundError(options.taskName, "the saved output", hint)
	}
	if len(found) > 1 {
		return a.listCandidates(found, options)
	}

	if options.interruption > 0 {
		detail, exists := archive.Interruption(found[0].ID, options.interruption)
		if !exists {
			return noSuchInterruptionError(&found[0], options.interruption)
		}
		return a.printInterruption(explain.Interruption(found[0], detail), options.output)
	}
	return a.printExplanation(explain.Explain(archive.Task(found[0].ID), archive.Now()), options.output)
}

func (a *app) printExplanation(explanation explain.Explanation, output *choice) error {
	if encode, ok := encoders[output.value]; ok {
		return encode(a.stdout, explanation)
	}
	return show.StyleFor(a.stdout).Explanation(a.stdout, &explanation)
}

func (a *app) printInterruption(explanation explain.InterruptionExplanation, output *choice) error {
	if encode, ok := encoders[output.value]; ok {
		return encode(a.stdout, explanation)
	}
	return show.StyleFor(a.stdout).Interruption(a.stdout, &explanation)
}

func noSuchInterruptionError(task *api.Task, number int) error {
	if task.InterruptionCount == 0 {
		return fmt.Errorf("task %q has had no interruptions: leave out --interruption", task.Name)
	}
	return fmt.Errorf("task %q has no interruption %d: its latest is number %d",
		task.Name, number, task.InterruptionCount)
}

// listCandidates prints the tasks that an ambiguous name matches. It always returns an error, so that a script does
// not take the list for an answer.
func (a *app) listCandidates(found []api.Task, options *whyOptions) error {
	list := recordList[api.Task]{
		name:    "tasks",
		records: sequenceOf(found[:min(len(found), maxCandidates)]),
		toRow:   show.Candidate,
	}
	if err := list.print(a, &listFormat{output: options.output}); err != nil {
		return err
	}

	const fix = "give one's id, or choose with -n or --cluster"
	if len(found) > maxCandidates {
		return fmt.Errorf("many tasks match %q, of which these are the newest: %s", options.taskName, fix)
	}
	return fmt.Errorf("%d tasks match %q: %s", len(found), options.taskName, fix)
}
