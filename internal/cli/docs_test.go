package cli

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

var update = flag.Bool("update", false, "rewrite docs/settings.md and the Helm chart's schema")

const (
	settingsPagePath = "../../docs/settings.md"
	// generatedMark ends the part of the page that is edited directly.
	generatedMark = "<!-- The rest is generated: go test ./internal/cli -update -->\n"
)

func TestTheSettingsPageListsEveryFlag(t *testing.T) {
	page, err := os.ReadFile(settingsPagePath)
	if err != nil {
		t.Fatal(err)
	}
	intro, _, _ := strings.Cut(string(page), generatedMark)
	want := intro + generatedMark + flagReference(new(app).rootCommand())

	if *update {
		if err := os.WriteFile(settingsPagePath, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	if string(page) != want {
		t.Error("docs/settings.md is stale: run go test ./internal/cli -update")
	}
}

// flagGroup is a set of flags that several commands have. The page lists it once.
type flagGroup struct {
	name        string
	description string
	flags       []flagRow
}

// sharedFlagGroups builds each group with the functions that the commands themselves call. Which commands take a
// group is worked out from their flags, so a flag that is in no group is simply listed under its command.
func sharedFlagGroups() []flagGroup {
	var groups []flagGroup
	add := func(name, description string, addFlags func(*cobra.Command)) {
		cmd := new(cobra.Command)
		addFlags(cmd)
		groups = append(groups, flagGroup{name: name, description: description, flags: flagRows(cmd.Flags())})
	}

	add("NATS", "How to connect to NATS.",
		func(cmd *cobra.Command) { addNATSClientFlags(cmd.Flags(), new(journal.Config)) })
	add("New stream", "How to create the stream if there is none.",
		func(cmd *cobra.Command) { addNewStreamFlags(cmd.Flags(), new(journal.Config)) })
	add("Watching", "Which cluster the watcher connects to, and what it watches there.",
		func(cmd *cobra.Command) { addWatchFlags(cmd.Flags(), new(watcher.Config)) })
	add("Election", "The Lease by which watchers elect their leader.",
		func(cmd *cobra.Command) { addLeaseFlags(cmd.Flags(), new(watcher.Config)) })
	add("Normalizing", "How Kubernetes objects become events, whether they come from a cluster or a file.",
		func(cmd *cobra.Command) {
			cfg := new(watcher.Config)
			addClusterNameFlag(cmd.Flags(), cfg)
			addNormalizerFlags(cmd.Flags(), &cfg.Reading)
		})
	add("Alerting", "Which alerts open, and when.",
		func(cmd *cobra.Command) { addAlertingFlags(cmd.Flags(), new(notifier.Config)) })
	add("Delivery", "The URLs that the notifier calls or links to. Other sinks are set in the rules file.",
		func(cmd *cobra.Command) { addDeliveryFlags(cmd.Flags(), new(notifier.Config)) })
	add("Archiving", "Who may read the archive, and how long it keeps things.",
		func(cmd *cobra.Command) { addArchiverFlags(cmd.Flags(), new(archiver.Config)) })
	add("Querying", "Which archiver a command asks, and about which cluster and namespace.",
		func(cmd *cobra.Command) { addClientFlags(cmd) })
	add("List output", "How a list of records is printed.",
		func(cmd *cobra.Command) { addListFormatFlags(cmd.Flags()) })
	add("Text or JSON", "How other results are printed.",
		func(cmd *cobra.Command) { addOutputFlag(cmd.Flags()) })
	return groups
}

// isTakenBy reports whether a command's flags include the group's. The command may give some of them a meaning or
// default of its own, as `up` does --nats-url, but not all of them.
func (g flagGroup) isTakenBy(commandFlags []flagRow) bool {
	anyIdentical := false
	for _, shared := range g.flags {
		i := slices.IndexFunc(commandFlags, func(row flagRow) bool { return row.names == shared.names })
		if i < 0 {
			return false
		}
		if commandFlags[i] == shared {
			anyIdentical = true
		}
	}
	return anyIdentical
}

// link returns a Markdown link to the group's heading.
func (g flagGroup) link() string {
	return fmt.Sprintf("[%s](#%s)", g.name, strings.ReplaceAll(strings.ToLower(g.name), " ", "-"))
}

// flagReference returns the generated part of the page: the commands, and then the flags that they share.
func flagReference(root *cobra.Command) string {
	groups := sharedFlagGroups()
	globalFlags := flagRows(root.LocalFlags())

	var page strings.Builder
	page.WriteString("\n## Commands\n\n")
	page.WriteString("Each command takes the [global flags](#global), the groups of shared flags that it names, " +
		"and those in its own table.\nWhere its table repeats a shared flag, the table is what applies.\n")
	for _, cmd := range allSubcommands(root) {
		writeCommand(&page, cmd, groups, globalFlags)
	}

	page.WriteString("\n## Shared flags\n\n### Global\n\nEvery command takes these.\n")
	writeFlagTable(&page, globalFlags)
	for _, group := range groups {
		fmt.Fprintf(&page, "\n### %s\n\n%s\n", group.name, group.description)
		writeFlagTable(&page, group.flags)
	}
	return page.String()
}

// allSubcommands returns the commands under parent, each followed by its own subcommands.
func allSubcommands(parent *cobra.Command) []*cobra.Command {
	var all []*cobra.Command
	for _, cmd := range parent.Commands() {
		all = append(all, cmd)
		all = append(all, allSubcommands(cmd)...)
	}
	return all
}

// writeCommand writes a command's section: what it does, the groups that it takes, and the rest of its flags.
func writeCommand(page *strings.Builder, cmd *cobra.Command, groups []flagGroup, globalFlags []flagRow) {
	synopsis := strings.TrimPrefix(cmd.Parent().CommandPath()+" "+cmd.Use, "taskwire ")
	fmt.Fprintf(page, "\n### `%s`\n\n%s.\n", synopsis, cmd.Short)

	flags := slices.Concat(flagRows(cmd.LocalFlags()), flagRows(cmd.InheritedFlags()))
	listedElsewhere := slices.Clone(globalFlags)
	var links []string
	for _, group := range groups {
		if group.isTakenBy(flags) {
			links = append(links, group.link())
			listedElsewhere = append(listedElsewhere, group.flags...)
		}
	}
	if len(links) > 0 {
		fmt.Fprintf(page, "\nShared flags: %s.\n", strings.Join(links, ", "))
	}

	ownFlags := slices.DeleteFunc(flags, func(row flagRow) bool { return slices.Contains(listedElsewhere, row) })
	writeFlagTable(page, ownFlags)
}

// flagRow is one row of a table of flags, in Markdown.
type flagRow struct {
	names        string
	defaultValue string
	meaning      string
}

// flagRows returns a row for each flag that is not hidden.
func flagRows(flags *pflag.FlagSet) []flagRow {
	var rows []flagRow
	flags.VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		row := flagRow{names: "`--" + f.Name + "`"}
		if f.Shorthand != "" {
			row.names += ", `-" + f.Shorthand + "`"
		}
		defaultIsZero := slices.Contains([]string{"", "[]", "false", "0"}, f.DefValue)
		if !defaultIsZero {
			row.defaultValue = "`" + f.DefValue + "`"
		}
		_, row.meaning = pflag.UnquoteUsage(f)
		rows = append(rows, row)
	})
	return rows
}

func writeFlagTable(page *strings.Builder, rows []flagRow) {
	if len(rows) == 0 {
		return
	}
	page.WriteString("\n| flag | default | meaning |\n|---|---|---|\n")
	for _, row := range rows {
		fmt.Fprintf(page, "| %s | %s | %s |\n", row.names, row.defaultValue, row.meaning)
	}
}
