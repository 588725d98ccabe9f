package cli

import (
	"bytes"
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/cli/show"
)

func (a *app) usageCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "usage",
		Short: "Sum the GPU-hours and CPU-hours requested, their cost, those lost to failures, and the waits",
		Example: `  taskwire usage --since 7d
  taskwire usage -n ml --by cause,fault
  taskwire usage --by task --limit 20
  taskwire usage --by label:team,model --since 2026-11-01 --until 2026-12-01 -o csv`,
		Args: cobra.NoArgs,
	}
	var query api.UsageQuery
	flags := cmd.Flags()
	options := addClientFlags(cmd)
	format := addListFormatFlags(flags)
	flags.Var(commaList{&query.By}, "by",
		"`fields` to group by, with commas: "+strings.Join(api.UsageGroups, ", ")+", label:KEY (default: namespace)")
	flags.StringVar(&query.User, "user", "", "only the tasks of this `user`")
	flags.StringVar(&query.Kind, "kind", "", "only tasks of this `kind`, like Job")
	addSinceFlag(flags, &query.Since, "count from")
	addUntilFlag(flags, &query.Until, "count up to")
	flags.Lookup("since").Usage += " (default: 30 days before --until)"
	flags.IntVar(&query.Limit, "limit", 0, "the largest `number` of rows to print (default: all)")

	completeFlagFromWords(cmd, "by", api.UsageGroups...)
	options.completeFlag(cmd, "kind", options.lookUpKinds)
	options.completeFlag(cmd, "user", options.lookUpUsers)

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := validateLimit(query.Limit); err != nil {
			return err
		}
		query.Cluster = options.cluster
		query.Namespace = options.namespace.selected()
		return options.withClient(func(client *api.Client) error {
			if format.output.value == formatCSV {
				return a.printUsageCSV(cmd.Context(), client, query, format)
			}
			report, err := client.Usage(cmd.Context(), query)
			if err != nil {
				return err
			}
			return a.printUsageReport(&report, format)
		})
	}
	return cmd
}

// printUsageCSV prints the archiver's own file, so that it is the same as the one that the web page downloads.
func (a *app) printUsageCSV(ctx context.Context, client *api.Client, query api.UsageQuery, format *listFormat) error {
	// A file has no place for the notes, so they come from the report's first row in JSON.
	firstRow := query
	firstRow.Limit = 1
	report, err := client.Usage(ctx, firstRow)
	if err != nil {
		return err
	}
	file, err := client.UsageCSV(ctx, query)
	if err != nil {
		return err
	}

	if format.noHeaders {
		_, file, _ = bytes.Cut(file, []byte("\n"))
	}
	if _, err := a.stdout.Write(file); err != nil {
		return err
	}
	a.printRemarks(show.UsageNotes(&report))
	return nil
}

func (a *app) printUsageReport(report *api.Usage, format *listFormat) error {
	report.SortByTime()
	rowOf, total := show.UsageRows(report)
	list := recordList[api.UsageRow]{name: "usage", records: sequenceOf(report.Items), toRow: rowOf}

	// The period and the total are for people. A script that asks for no headers gets only the rows.
	var remarks []string
	if format.isTable() && !format.noHeaders {
		since := report.Since.Local().Format(time.DateTime)
		until := report.Until.Local().Format(time.DateTime)
		fmt.Fprintf(a.stderr, "From %s to %s\n", since, until)
		list.footer = []show.Row{total}
		remarks = show.UsageRemarks(report)
	}
	if err := list.print(a, format); err != nil {
		return err
	}
	a.printRemarks(append(remarks, show.UsageNotes(report)...))
	return nil
}

func (a *app) printRemarks(remarks []string) {
	for _, remark := range remarks {
		fmt.Fprintln(a.stderr, remark)
	}
}
