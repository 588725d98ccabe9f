package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/api"
	"github.com/taskwire/taskwire/internal/explain"
	"github.com/taskwire/taskwire/internal/show"
	"github.com/taskwire/taskwire/internal/usage"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

const maxCandidates = 20

// question is what "why" was asked.
type question struct {
	task, namespace string
	output          *choice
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
	server := serverFlag(flags)
	q.output = outputFlag(flags)
	flags.StringVarP(&q.namespace, "namespace", "n", "", "look only in this `namespace` (default: all)")
	files := flags.StringArray("from", nil, "read this `file` of saved kubectl output, not the archive; - is standard input; may be repeated")
	readingFlags(flags, &watch)
	// One flag serves both: it chooses a cluster in the archive, and names that of a file.
	cluster := flags.Lookup("cluster")
	watch.Cluster, cluster.DefValue, cluster.Usage = "", "", "look only in the cluster of this `name` (default: all)"
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if q.task = args[0]; len(*files) > 0 {
			return a.whyFromFiles(cmd.Context(), q, watch, *files)
		}
		return a.whyFromArchive(cmd.Context(), q, *server, watch.Cluster)
	}
	return cmd
}

func (a *app) whyFromArchive(ctx context.Context, q question, server, cluster string) error {
	client, err := api.NewClient(server)
	if err != nil {
		return err
	}
	var found []api.Task
	for task, err := range client.Tasks(ctx, api.TaskQuery{Match: q.task, Namespace: q.namespace, Cluster: cluster, Limit: maxCandidates + 1}) {
		if err != nil {
			return err
		}
		found = append(found, task)
	}
	if len(found) == 0 {
		return q.notFound("the archive", "`taskwire tasks` lists those it has")
	}
	if len(found) > 1 {
		return a.offer(q, found)
	}
	task, err := client.Task(ctx, found[0].ID)
	if err != nil {
		return err
	}
	return a.answer(q, explain.Tell(task, time.Now()))
}

func (a *app) whyFromFiles(ctx context.Context, q question, watch watcher.Config, files []string) error {
	var memory explain.Memory
	watch.Cluster = cmp.Or(watch.Cluster, "default")
	if err := cmp.Or(a.play(ctx, watch, notifier.Config{}, files, memory.Add, func() {}), ctx.Err()); err != nil {
		return err
	}
	found := memory.Find(q.task, q.namespace)
	if len(found) == 0 {
		return q.notFound("the saved output", "`taskwire replay` shows what it holds")
	}
	if len(found) > 1 {
		return a.offer(q, found)
	}
	return a.answer(q, explain.Tell(memory.Task(found[0].ID), memory.Now()))
}

func (q question) notFound(source, help string) error {
	if q.namespace != "" {
		source += " for namespace " + q.namespace
	}
	return fmt.Errorf("no task or pod in %s matches %q: %s", source, q.task, help)
}

func (a *app) answer(q question, story explain.Story) error {
	if q.output.value == "json" {
		return jsonLines(a.stdout).Encode(story)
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
	if q.output.value == "text" {
		return cmp.Or(show.StyleFor(a.stdout).Candidates(a.stdout, found), ambiguous)
	}
	for _, task := range found {
		if err := jsonLines(a.stdout).Encode(task); err != nil {
			return err
		}
	}
	return ambiguous
}
