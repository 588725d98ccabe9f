package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/archive/explain"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

// question is what "why" was asked.
type question struct {
	*asker
	task   string
	output *choice
}

func (a *app) why() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "why TASK",
		Short: "Say why a task failed or waits, and what to try",
		Long: `Say what state a task is in, why, and what to try. TASK is a name, KIND/NAME,
NAMESPACE/NAME, an id, an external id or a pod's name. If several tasks match, it
lists them and exits 1. With --from it reads saved kubectl output, with no server.`,
		Example: `  taskwire why job/train -n ml
  kubectl get jobs,pods,events,nodes -o json | taskwire why train --from -`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 || strings.TrimSpace(args[0]) == "" {
				return usage.Errorf("why takes one task: give a name, KIND/NAME, an id or a pod's name, like `taskwire why job/train`")
			}
			return nil
		},
	}
	var q question
	var watch watcher.Config
	flags := cmd.Flags()
	readingFlags(flags, &watch)
	// One --cluster serves both: it chooses a cluster in the archive, and names that of a file.
	q.asker, q.output = askFlags(cmd), newChoice("text", "json", "yaml")
	flags.VarP(q.output, "output", "o", "text, json for one object on one line, or yaml")
	files := flags.StringArray("from", nil, "read this `file` of saved kubectl output, not the archive; - is standard input; may be repeated")
	_ = cmd.MarkFlagFilename("from")
	cmd.ValidArgsFunction = q.completeFirst(q.taskNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if q.task = args[0]; len(*files) > 0 {
			return a.whyFromFiles(cmd.Context(), q, watch, *files)
		}
		return q.ask(func(client *api.Client) error { return a.whyFromArchive(cmd.Context(), q, client) })
	}
	return cmd
}

func (a *app) whyFromArchive(ctx context.Context, q question, client *api.Client) error {
	found, err := q.findTasks(ctx, client, q.task)
	if err != nil {
		return err
	}
	if len(found) > 1 {
		return a.offer(q, found)
	}
	task, err := client.Task(ctx, found[0].ID)
	if err != nil {
		return err
	}
	return a.answer(q, explain.Explain(task, time.Now()))
}

func (a *app) whyFromFiles(ctx context.Context, q question, watch watcher.Config, files []string) error {
	var memory explain.Memory
	watch.Cluster = cmp.Or(q.cluster, "default")
	if err := cmp.Or(a.play(ctx, watch, notifier.Config{}, files, memory.Add, func() {}), ctx.Err()); err != nil {
		return err
	}
	found := memory.Find(q.task, q.where())
	if len(found) == 0 {
		return q.notFound(q.task, "the saved output", "`taskwire replay` shows what it holds")
	}
	if len(found) > 1 {
		return a.offer(q, found)
	}
	return a.answer(q, explain.Explain(memory.Task(found[0].ID), memory.Now()))
}

func (a *app) answer(q question, story explain.Explanation) error {
	if encode := encoders[q.output.value]; encode != nil {
		return encode(a.stdout, story)
	}
	return show.StyleFor(a.stdout).Story(a.stdout, &story)
}

// offer lists the candidates. It fails, so that a script does not take them for an answer.
func (a *app) offer(q question, found []api.Task) error {
	ambiguous := fmt.Errorf("%d tasks match %q: give one's id, or choose with -n or --cluster", len(found), q.task)
	if len(found) > maxCandidates {
		found = found[:maxCandidates]
		ambiguous = fmt.Errorf("many tasks match %q, of which these are the newest: give one's id, or choose with -n or --cluster", q.task)
	}
	return cmp.Or(printList(a, &listing{output: q.output}, "tasks", each(found), show.Candidate), ambiguous)
}
