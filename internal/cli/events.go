package cli

import (
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

func (a *app) events() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "events [TEXT]",
		Aliases: []string{"event"},
		Short:   "Search the archive's Kubernetes Events, newest first",
		Long: `Search the archive's Kubernetes Events, newest first. Each word of TEXT must begin
a word of the Event's reason or message, or of the name of its object or node.`,
		Example: "  taskwire events insufficient gpu --since 2h\n  taskwire events --task job/train -n ml",
	}
	var query api.SearchQuery
	flags := cmd.Flags()
	k, form := askFlags(cmd), listingFlags(flags)
	task := k.taskFlag(cmd)
	windowFlags(flags, &query.Since, &query.Until, "only Events after", "only Events before")
	limit := flags.Int("limit", 100, "at most this many Events; 0 for all")
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		query.Cluster, query.Namespace, query.Search = k.cluster, k.where(), strings.Join(args, " ")
		if err := checkLimit(*limit); err != nil {
			return err
		}
		return k.ask(func(client *api.Client) (err error) {
			if query.Task, err = k.taskID(cmd.Context(), client, *task); err != nil {
				return err
			}
			if *limit == 0 {
				return printList(a, form, "Events", client.SearchEvents(cmd.Context(), query), show.KubeEvent)
			}
			query.Limit = *limit + 1 // To learn whether there are more.
			found, err := collect(client.SearchEvents(cmd.Context(), query))
			if err == nil {
				err = printList(a, form, "Events", each(found[:min(len(found), *limit)]), show.KubeEvent)
			}
			if err == nil && len(found) > *limit {
				fmt.Fprintf(a.stderr, "These are the newest %d: narrow the search, or give --limit 0 for all.\n", *limit)
			}
			return err
		})
	}
	return cmd
}
