package cli

import (
	"fmt"
	"io"
	"iter"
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
		return printList(a, output, "tasks", client.Tasks(cmd.Context(), query), show.Style.Tasks)
	}
	return cmd
}

// printList writes JSON as it arrives, or a table once all has.
func printList[T any](a *app, output *choice, what string, items iter.Seq2[T, error], table func(show.Style, io.Writer, []T, time.Time) error) error {
	var all []T
	lines := jsonLines(a.stdout)
	for item, err := range items {
		if err == nil && output.value == "json" {
			err = lines.Encode(item)
		} else if err == nil {
			all = append(all, item)
		}
		if err != nil {
			return err
		}
	}
	if len(all) > 0 {
		return table(show.StyleFor(a.stdout), a.stdout, all, time.Now())
	}
	if output.value == "text" {
		fmt.Fprintf(a.stderr, "No %s found.\n", what)
	}
	return nil
}
