package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

func (a *app) alerts() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alerts",
		Aliases: []string{"alert"},
		Short:   "List the archive's alerts, newest first",
		Example: "  taskwire alerts --state open\n  taskwire alerts -n ml --since 2h -o json",
		Args:    cobra.NoArgs,
	}
	var query api.Query
	flags := cmd.Flags()
	k, form := askFlags(cmd), listingFlags(flags)
	task := k.taskFlag(cmd)
	flags.StringVar(&query.State, "state", "", "only alerts in this `state`: open or resolved")
	windowFlags(flags, &query.Since, &query.Until, "only alerts that were open after", "only alerts that were open before")
	flags.IntVar(&query.Limit, "limit", 0, "at most this many alerts (default: all)")
	completeWords(cmd, "state", "open", "resolved")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query.Cluster, query.Namespace = k.cluster, k.where()
		if err := checkLimit(query.Limit); err != nil {
			return err
		}
		return k.ask(func(client *api.Client) (err error) {
			if query.Task, err = k.taskID(cmd.Context(), client, *task); err != nil {
				return err
			}
			return printList(a, form, "alerts", client.Alerts(cmd.Context(), query), func(alert *api.Alert) show.Row { return show.Alert(alert, time.Now()) })
		})
	}
	return cmd
}
