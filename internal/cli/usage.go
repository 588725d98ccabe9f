package cli

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

func (a *app) usage() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Sum the GPU-hours and CPU-hours requested, those lost to failures, and the time spent waiting",
		Example: `  taskwire usage --since 7d
  taskwire usage -n ml --by cause,fault
  taskwire usage --by namespace,user --since 2026-11-01 --until 2026-12-01 -o csv`,
		Args: cobra.NoArgs,
	}
	var query api.UsageQuery
	flags := cmd.Flags()
	k, form := askFlags(cmd), listingFlags(flags)
	flags.Var(commaList{&query.By}, "by", "`fields` to group by, with commas: cluster, namespace, user, kind, cause, fault, day (default: namespace)")
	flags.StringVar(&query.User, "user", "", "only the tasks of this `user`")
	flags.StringVar(&query.Kind, "kind", "", "only tasks of this `kind`, like Job")
	windowFlags(flags, &query.Since, &query.Until, "count from", "count up to")
	flags.Lookup("since").Usage += " (default: 30 days before --until)"
	completeWords(cmd, "by", "cluster", "namespace", "user", "kind", "cause", "fault", "day")
	k.completeFlag(cmd, "kind", k.fromTasks(func(t *api.Task) string { return t.Kind }))
	k.completeFlag(cmd, "user", k.fromTasks(func(t *api.Task) string { return t.User }))
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query.Cluster, query.Namespace = k.cluster, k.where()
		return k.ask(func(client *api.Client) error {
			report, err := client.Usage(cmd.Context(), query)
			if err != nil {
				return err
			}
			slices.SortStableFunc(report.Items, func(x, y api.UsageRow) int { return cmp.Compare(x.Day, y.Day) })
			var total []show.Row
			if form.isTable() && !form.noHeaders {
				fmt.Fprintf(a.stderr, "From %s to %s\n", report.Since.Local().Format(time.DateTime), report.Until.Local().Format(time.DateTime))
				total = append(total, show.UsageTotal(&report))
			}
			return printList(a, form, "usage", each(report.Items), func(group *api.UsageRow) show.Row { return show.Usage(&report, group) }, total...)
		})
	}
	return cmd
}
