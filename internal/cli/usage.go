package cli

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

// usageGroupFields are the fields by which a report on resource usage can be grouped.
var usageGroupFields = []string{"cluster", "namespace", "user", "kind", "cause", "fault", "day"}

func (a *app) usageCommand() *cobra.Command {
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
	options := addClientFlags(cmd)
	format := addListFormatFlags(flags)
	flags.Var(commaList{&query.By}, "by",
		"`fields` to group by, with commas: "+strings.Join(usageGroupFields, ", ")+" (default: namespace)")
	flags.StringVar(&query.User, "user", "", "only the tasks of this `user`")
	flags.StringVar(&query.Kind, "kind", "", "only tasks of this `kind`, like Job")
	addSinceFlag(flags, &query.Since, "count from")
	addUntilFlag(flags, &query.Until, "count up to")
	flags.Lookup("since").Usage += " (default: 30 days before --until)"

	completeFlagFromWords(cmd, "by", usageGroupFields...)
	options.completeFlag(cmd, "kind", options.lookUpKinds)
	options.completeFlag(cmd, "user", options.lookUpUsers)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		query.Cluster = options.cluster
		query.Namespace = options.namespace.selected()
		return options.withClient(func(client *api.Client) error {
			report, err := client.Usage(cmd.Context(), query)
			if err != nil {
				return err
			}
			return a.printUsageReport(&report, format)
		})
	}
	return cmd
}

func (a *app) printUsageReport(report *api.Usage, format *listFormat) error {
	// The archiver puts the most GPU-hours first. If the report is grouped by day, that holds within each day.
	slices.SortStableFunc(report.Items, func(x, y api.UsageRow) int { return cmp.Compare(x.Day, y.Day) })

	list := recordList[api.UsageRow]{
		name:    "usage",
		records: sequenceOf(report.Items),
		toRow:   func(group *api.UsageRow) show.Row { return show.Usage(report, group) },
	}
	// The period and the total are for people. A script that asks for no headers gets only the rows.
	if format.isTable() && !format.noHeaders {
		since := report.Since.Local().Format(time.DateTime)
		until := report.Until.Local().Format(time.DateTime)
		fmt.Fprintf(a.stderr, "From %s to %s\n", since, until)
		list.footer = []show.Row{show.UsageTotal(report)}
	}
	return list.print(a, format)
}
