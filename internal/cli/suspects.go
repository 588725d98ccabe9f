package cli

import (
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

func (a *app) suspectsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "suspects",
		Aliases: []string{"suspect"},
		Short:   "List the nodes to repair, the worst first, with why and what each has cost",
		Example: `  taskwire suspects
  taskwire suspects --since 7d --limit 5 -o json`,
		Args: cobra.NoArgs,
	}
	var query api.Query
	flags := cmd.Flags()
	options := addClientFlags(cmd)
	format := addListFormatFlags(flags)
	flags.Lookup("namespace").Usage = "only the nodes that hurt the tasks of this `namespace` (default: all)"
	flags.Var(timeValue{&query.Since}, "since",
		"count evidence from this time, like 7d (default: 30 days before --until)")
	addUntilFlag(flags, &query.Until, "count evidence from before")
	flags.IntVar(&query.Limit, "limit", 0, "at most this many nodes (default: all)")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := validateLimit(query.Limit); err != nil {
			return err
		}
		query.Cluster = options.cluster
		query.Namespace = options.namespace.selected()

		return options.withClient(func(client *api.Client) error {
			list := recordList[api.Suspect]{
				name:    "suspects",
				records: client.Suspects(cmd.Context(), query),
				toRow:   func(suspect *api.Suspect) show.Row { return show.Suspect(suspect, time.Now()) },
			}
			return list.print(a, format)
		})
	}
	return cmd
}
