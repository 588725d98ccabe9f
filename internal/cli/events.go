package cli

import (
	"context"
	"fmt"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

const defaultEventsLimit = 100

func (a *app) eventsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "events [TEXT]",
		Aliases: []string{"event"},
		Short:   "Search the archive's Kubernetes Events, newest first",
		Long: `Search the archive's Kubernetes Events, newest first. Each word of TEXT must begin
a word of the Event's reason or message, or of the name of its object or node.`,
		Example: `  taskwire events insufficient gpu --since 2h
  taskwire events --task job/train -n ml`,
	}
	var query api.SearchQuery
	flags := cmd.Flags()
	options := addClientFlags(cmd)
	format := addListFormatFlags(flags)
	taskName := options.addTaskFlag(cmd)
	addSinceFlag(flags, &query.Since, "only Events after")
	addUntilFlag(flags, &query.Until, "only Events before")
	flags.IntVar(&query.Limit, "limit", defaultEventsLimit, "at most this many Events; 0 for all")

	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if err := validateLimit(query.Limit); err != nil {
			return err
		}
		query.Cluster = options.cluster
		query.Namespace = options.namespace.selected()
		query.Search = strings.Join(args, " ")

		return options.withClient(func(client *api.Client) error {
			taskID, err := options.resolveTaskFlag(cmd.Context(), client, *taskName)
			if err != nil {
				return err
			}
			query.Task = taskID
			return a.listKubeEvents(cmd.Context(), client, query, format)
		})
	}
	return cmd
}

// listKubeEvents prints the Events that a query finds, and says so if the query's limit left some out.
func (a *app) listKubeEvents(ctx context.Context, client *api.Client, query api.SearchQuery, format *listFormat) error {
	list := recordList[api.Event]{name: "Events", toRow: show.KubeEvent}
	limit := query.Limit
	if limit == 0 {
		list.records = client.SearchEvents(ctx, query)
		return list.print(a, format)
	}

	query.Limit = limit + 1 // The extra Event, if it comes, shows that there are more.
	found, err := collect(client.SearchEvents(ctx, query))
	if err != nil {
		return err
	}
	list.records = sequenceOf(found[:min(len(found), limit)])
	if err := list.print(a, format); err != nil {
		return err
	}
	if len(found) > limit {
		fmt.Fprintf(a.stderr, "These are the newest %d: narrow the search, or give --limit 0 for all.\n", limit)
	}
	return nil
}
