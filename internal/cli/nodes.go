package cli

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

func (a *app) nodes() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "nodes [NAME]",
		Aliases: []string{"node"},
		Short:   "List the nodes, their trouble, and the tasks on them now or at some time",
		Example: "  taskwire nodes --state notready\n  taskwire nodes gpu-17 --at '2026-12-25 03:12' -o wide",
		Args:    cobra.MaximumNArgs(1),
	}
	var query api.Query
	flags := cmd.Flags()
	k, form := askFlags(cmd), listingFlags(flags)
	flags.Lookup("namespace").Usage = "only the pods of this `namespace`, and their nodes (default: all)"
	flags.StringVar(&query.State, "state", "", "only nodes in this `state`: ready, notready, cordoned or deleted (default: all but deleted)")
	flags.Var(moment{&query.At}, "at", "the nodes and their pods as they were at this time, like 2h, '2026-12-25 03:12' or 2026-12-25T03:12:00Z")
	flags.Var(moment{&query.Since}, "since", "count failures from this time, like 2h or 30d (default: 7 days before --at)")
	cmd.ValidArgsFunction = k.completeFirst(k.nodeNames)
	completeWords(cmd, "state", "ready", "notready", "cordoned", "deleted")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query.Cluster, query.Namespace, query.Name = k.cluster, k.where(), strings.Join(args, "")
		then, err := time.Parse(time.RFC3339, query.At)
		if err != nil {
			then = time.Now()
		}
		return k.ask(func(client *api.Client) error {
			nodes, err := collect(client.Nodes(cmd.Context(), query))
			if err != nil {
				return err
			}
			slices.SortStableFunc(nodes, func(x, y api.Node) int {
				return cmp.Or(cmp.Compare(x.Cluster, y.Cluster), cmp.Compare(x.Name, y.Name))
			})
			return printList(a, form, "nodes", each(nodes), func(n *api.Node) show.Row { return show.Node(n, then) })
		})
	}
	return cmd
}
