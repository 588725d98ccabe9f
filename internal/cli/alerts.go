package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

func (a *app) alertsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alerts",
		Aliases: []string{"alert"},
		Short:   "List the archive's alerts, newest first",
		Example: `  taskwire alerts --state open
  taskwire alerts -n ml --since 2h -o json`,
		Args: cobra.NoArgs,
	}
	var query api.Query
	flags := cmd.Flags()
	options := addClientFlags(cmd)
	format := addListFormatFlags(flags)
	taskName := options.addTaskFlag(cmd)
	flags.StringVar(&query.State, "state", "", "only alerts in this `state`: open or resolved")
	addSinceFlag(flags, &query.Since, "only alerts that were open after")
	addUntilFlag(flags, &query.Until, "only alerts that were open before")
	flags.IntVar(&query.Limit, "limit", 0, "at most this many alerts (default: all)")
	completeFlagFromWords(cmd, "state", "open", "resolved")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := validateLimit(query.Limit); err != nil {
			return err
		}
		query.Cluster = options.cluster
		query.Namespace = options.namespace.selected()

		return options.withClient(func(client *api.Client) error {
			taskID, err := options.resolveTaskFlag(cmd.Context(), client, *taskName)
			if err != nil {
				return err
			}
			query.Task = taskID

			list := recordList[api.Alert]{
				name:    "alerts",
				records: client.Alerts(cmd.Context(), query),
				toRow:   func(alert *api.Alert) show.Row { return show.Alert(alert, time.Now()) },
			}
			return list.print(a, format)
		})
	}
	return cmd
}
