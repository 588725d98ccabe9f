package cli

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/util/vocabulary"
)

func (a *app) tasksCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tasks [TEXT]",
		Aliases: []string{"task"},
		Short:   "List the archive's tasks, newest first",
		Long: `List the archive's tasks, newest first. Each word of TEXT must begin a word of the
task's name, namespace, kind, user, id, parent or cause. TEXT can also be the whole
name of one of its pods.`,
		Example: `  taskwire tasks -n ml --state failed --since 2h
  taskwire tasks llm -o wide
  taskwire tasks -l team=vision -o csv`,
	}
	var query api.TaskQuery
	options := addClientFlags(cmd)
	format := addListFormatFlags(cmd.Flags())
	addTaskFilterFlags(cmd, options, &query)
	order := newChoice(api.SortByCreation, api.SortByEnd)
	cmd.Flags().Var(order, "sort",
		"created for the newest first, or ended for only tasks that have ended, the latest first")
	options.completeFirstArgument(cmd, options.lookUpTaskNames)

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := validateLimit(query.Limit); err != nil {
			return err
		}
		query.Cluster = options.cluster
		query.Namespace = options.namespace.selected()
		query.Search = strings.Join(args, " ")
		if order.value != api.SortByCreation { // An older archiver refuses the parameter.
			query.Sort = order.value
		}
		return options.withClient(func(client *api.Client) error {
			return a.listTasks(cmd.Context(), client, query, format)
		})
	}
	return cmd
}

func addTaskFilterFlags(cmd *cobra.Command, options *clientOptions, query *api.TaskQuery) {
	flags := cmd.Flags()
	flags.StringVar(&query.State, "state", "", "only tasks in these `states`, like failed or pending,suspended")
	flags.StringVar(&query.Kind, "kind", "", "only tasks of this `kind`, like Job")
	flags.StringVar(&query.User, "user", "", "only the tasks of this `user`")
	flags.StringVar(&query.Cause, "cause", "", "only tasks with this cause `code`, like oom_killed")
	flags.StringVar(&query.Node, "node", "", "only tasks that had a pod on this `node`")
	addSinceFlag(flags, &query.Since, "only tasks that were alive after")
	addUntilFlag(flags, &query.Until, "only tasks that were alive before")
	flags.IntVar(&query.Limit, "limit", 0, "at most this many tasks (default: all)")

	flags.StringVarP(&query.Selector, "selector", "l", "",
		"label `selector`, like team=ml, over the labels that the watcher's --labels carries; "+
			"read from the command line only")
	// In the environment and the settings file, "selector" is the watcher's selector for pods.
	_ = flags.SetAnnotation("selector", commandLineOnly, nil)

	completeFlagFromWords(cmd, "state", vocabulary.Strings(vocabulary.TaskStates)...)
	completeFlagFromWords(cmd, "cause", vocabulary.Strings(vocabulary.Causes)...)
	options.completeFlag(cmd, "kind", options.lookUpKinds)
	options.completeFlag(cmd, "user", options.lookUpUsers)
	options.completeFlag(cmd, "node", options.lookUpNodeNames)
}

// listTasks prints the tasks that a query finds. If that makes no row, it suggests why.
func (a *app) listTasks(ctx context.Context, client *api.Client, query api.TaskQuery, format *listFormat) error {
	madeRow := false
	list := recordList[api.Task]{
		name:    "tasks",
		records: client.Tasks(ctx, query),
		toRow: func(task *api.Task) show.Row {
			madeRow = true
			return show.Task(task, time.Now())
		},
	}
	if err := list.print(a, format); err != nil {
		return err
	}
	if !madeRow {
		a.suggestWhyNoTasks(query, format)
	}
	return nil
}

func (a *app) suggestWhyNoTasks(query api.TaskQuery, format *listFormat) {
	if query.Selector != "" && format.isTable() {
		fmt.Fprintln(a.stderr, "The archive has only the labels that the watcher's --labels names.")
	}
	if hint := vocabulary.CauseHint(query.Cause); hint != "" {
		fmt.Fprintln(a.stderr, hint)
	}
}
