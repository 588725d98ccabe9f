package cli

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

func (a *app) tasks() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tasks [TEXT]",
		Aliases: []string{"task"},
		Short:   "List the archive's tasks, newest first",
		Long: `List the archive's tasks, newest first. Each word of TEXT must begin a word of the
task's name, namespace, kind, user, id, parent or cause.`,
		Example: "  taskwire tasks -n ml --state failed --since 2h\n  taskwire tasks llm -o wide\n  taskwire tasks -l team=vision -o csv",
	}
	var query api.TaskQuery
	flags := cmd.Flags()
	k, form := askFlags(cmd), listingFlags(flags)
	flags.StringVar(&query.State, "state", "", "only tasks in these `states`, like failed or pending,suspended")
	flags.StringVar(&query.Kind, "kind", "", "only tasks of this `kind`, like Job")
	flags.StringVar(&query.User, "user", "", "only the tasks of this `user`")
	flags.StringVar(&query.Cause, "cause", "", "only tasks with this cause `code`, like oom_killed")
	flags.StringVar(&query.Node, "node", "", "only tasks that had a pod on this `node`")
	flags.StringVarP(&query.Selector, "selector", "l", "", "label `selector`, like team=ml, over the labels that the watcher's --labels carries; read from the command line only")
	windowFlags(flags, &query.Since, &query.Until, "only tasks that were alive after", "only tasks that were alive before")
	flags.IntVar(&query.Limit, "limit", 0, "at most this many tasks (default: all)")
	// In the environment and the settings file, the selector is the watcher's.
	_ = flags.SetAnnotation("selector", commandLineOnly, nil)

	cmd.ValidArgsFunction = k.completeFirst(k.taskNames)
	completeWords(cmd, "state", "pending", "running", "suspended", "succeeded", "failed", "stopped", "unknown")
	completeWords(cmd, "cause", causeCodes...)
	k.completeFlag(cmd, "kind", k.fromTasks(func(t *api.Task) string { return t.Kind }))
	k.completeFlag(cmd, "user", k.fromTasks(func(t *api.Task) string { return t.User }))
	k.completeFlag(cmd, "node", k.nodeNames)
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query.Cluster, query.Namespace, query.Search = k.cluster, k.where(), strings.Join(args, " ")
		if err := checkLimit(query.Limit); err != nil {
			return err
		}
		return k.ask(func(client *api.Client) error {
			found := false
			err := printList(a, form, "tasks", client.Tasks(cmd.Context(), query), func(t *api.Task) show.Row {
				found = true
				return show.Task(t, time.Now())
			})
			if err == nil && !found && form.isTable() && query.Selector != "" {
				fmt.Fprintln(a.stderr, "The archive has only the labels that the watcher's --labels names.")
			}
			if err == nil && !found && query.Cause != "" && !slices.Contains(causeCodes, query.Cause) { // A newer watcher may know it.
				fmt.Fprintf(a.stderr, "No cause has the code %q. The codes are %s.\n", query.Cause, strings.Join(causeCodes, ", "))
			}
			return err
		})
	}
	return cmd
}
