package cli

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

func (a *app) nodesCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "nodes [NAME]",
		Aliases: []string{"node"},
		Short:   "List the nodes, their trouble, and the tasks on them now or at some time",
		Example: `  taskwire nodes --state notready
  taskwire nodes gpu-17 --at '2026-12-25 03:12' -o wide`,
		Args: cobra.MaximumNArgs(1),
	}
	var query api.Query
	flags := cmd.Flags()
	options := addClientFlags(cmd)
	format := addListFormatFlags(flags)
	flags.Lookup("namespace").Usage = "only the pods of this `namespace`, and their nodes (default: all)"
	flags.StringVar(&query.State, "state", "",
		"only nodes in this `state`: ready, notready, cordoned or deleted (default: all but deleted)")
	flags.StringVar(&query.Contains, "contains", "", "only nodes with this `text` in their name")
	flags.Var(timeValue{&query.At}, "at",
		"the nodes and their pods as they were at this time, like 2h, '2026-12-25 03:12' or 2026-12-25T03:12:00Z")
	flags.Var(timeValue{&query.Since}, "since",
		"count failures from this time, like 2h or 30d (default: 7 days before --at)")
	options.completeFirstArgument(cmd, options.lookUpNodeNames)
	completeFlagFromWords(cmd, "state", "ready", "notready", "cordoned", "deleted")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query.Cluster = options.cluster
		query.Namespace = options.namespace.selected()
		if len(args) > 0 {
			query.Name = args[0]
		}
		return options.withClient(func(client *api.Client) error {
			return a.listNodes(cmd.Context(), client, query, format)
		})
	}
	return cmd
}

// listNodes prints the nodes that a query finds, sorted by cluster and name.
func (a *app) listNodes(ctx context.Context, client *api.Client, query api.Query, format *listFormat) error {
	// The nodes' ages are as of --at, if it is set.
	asOf := time.Now()
	if at, err := time.Parse(time.RFC3339, query.At); err == nil {
		asOf = at
	}

	nodes, err := collect(client.Nodes(ctx, query))
	if err != nil {
		return err
	}
	slices.SortStableFunc(nodes, func(x, y api.Node) int {
		return cmp.Or(cmp.Compare(x.Cluster, y.Cluster), cmp.Compare(x.Name, y.Name))
	})

	list := recordList[api.Node]{
		name:    "nodes",
		records: sequenceOf(nodes),
		toRow:   func(node *api.Node) show.Row { return show.Node(node, asOf) },
	}
	if format.isTable() && slices.ContainsFunc(nodes, mayHideAcceleratorsInUse) {
		fmt.Fprintln(a.stderr, "Other namespaces are not counted: they may be using the rest of the accelerators.")
	}
	return list.print(a, format)
}

func mayHideAcceleratorsInUse(node api.Node) bool { return node.Partial && len(node.Accelerators) > 0 }
