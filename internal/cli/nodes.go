package cli

import (
	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/api"
	"github.com/taskwire/taskwire/internal/show"
)

func (a *app) nodes() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "nodes",
		Short:   "List the nodes, their trouble, and the tasks on them now",
		Example: "  taskwire nodes --state notready\n  taskwire nodes -n ml -o json",
		Args:    cobra.NoArgs,
	}
	var query api.Query
	flags := cmd.Flags()
	server, output := serverFlag(flags), outputFlag(flags)
	flags.StringVarP(&query.Namespace, "namespace", "n", "", "only the pods of this `namespace`, and their nodes (default: all)")
	flags.StringVar(&query.Cluster, "cluster", "", "only the cluster of this `name` (default: all)")
	flags.StringVar(&query.State, "state", "", "only nodes in this `state`: ready, notready, cordoned or deleted (default: all but deleted)")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		client, err := api.NewClient(*server)
		if err != nil {
			return err
		}
		return printList(a, output, "nodes", client.Nodes(cmd.Context(), query), show.Style.Nodes)
	}
	return cmd
}
