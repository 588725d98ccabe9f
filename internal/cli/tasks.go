package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/api"
	"github.com/taskwire/taskwire/internal/show"
	"github.com/taskwire/taskwire/internal/usage"
)

func serverFlag(flags *pflag.FlagSet) *string {
	return flags.String("server", "http://"+archiverAddress, "the archiver's `address`")
}

func (a *app) tasks() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "tasks",
		Short:   "List the archive's tasks, newest first",
		Example: "  taskwire tasks -n ml --state failed\n  taskwire tasks -o json",
		Args:    cobra.NoArgs,
	}
	var query api.TaskQuery
	flags := cmd.Flags()
	server, output := serverFlag(flags), outputFlag(flags)
	flags.StringVarP(&query.Namespace, "namespace", "n", "", "only this `namespace` (default: all)")
	flags.StringVar(&query.Cluster, "cluster", "", "only the cluster of this `name` (default: all)")
	flags.StringVar(&query.State, "state", "", "only tasks in this `state`, like failed")
	flags.StringVar(&query.Kind, "kind", "", "only tasks of this `kind`, like Job")
	flags.StringVar(&query.Cause, "cause", "", "only tasks with this cause `code`, like oom_killed")
	flags.IntVar(&query.Limit, "limit", 0, "at most this many tasks (default: all)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if query.Limit < 0 {
			return usage.Errorf("--limit cannot be negative: give a number like 50, or leave it out for all")
		}
		client, err := api.NewClient(*server)
		if err != nil {
			return err
		}
		var table []api.Task
		lines := jsonLines(a.stdout)
		for task, err := range client.Tasks(cmd.Context(), query) {
			if err == nil && output.value == "json" {
				err = lines.Encode(task)
			} else if err == nil {
				table = append(table, task)
			}
			if err != nil {
				return err
			}
		}
		if len(table) > 0 {
			return show.StyleFor(a.stdout).Tasks(a.stdout, table, time.Now())
		}
		if output.value == "text" {
			fmt.Fprintln(a.stderr, "No tasks found.")
		}
		return nil
	}
	return cmd
}
