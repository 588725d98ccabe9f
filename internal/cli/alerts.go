package cli

import (
	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/api"
	"github.com/taskwire/taskwire/internal/show"
)

func (a *app) alerts() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "alerts",
		Short:   "List the archive's alerts, newest first",
		Example: "  taskwire alerts --state open\n  taskwire alerts -n ml -o json",
		Args:    cobra.NoArgs,
	}
	var query api.Query
	flags := cmd.Flags()
	server, output := serverFlag(flags), outputFlag(flags)
	flags.StringVarP(&query.Namespace, "namespace", "n", "", "only this `namespace` (default: all)")
	flags.StringVar(&query.Cluster, "cluster", "", "only the cluster of this `name` (default: all)")
	flags.StringVar(&query.State, "state", "", "only alerts in this `state`: open or resolved")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := api.NewClient(*server)
		if err != nil {
			return err
		}
		return printList(a, output, "alerts", client.Alerts(cmd.Context(), query), show.Style.Alerts)
	}
	return cmd
}
