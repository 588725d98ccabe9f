package cli

import (
	"context"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/config/duration"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier"
)

// maxAlertTitleBytes is the length at which the table of `rules test` cuts an alert's title.
const maxAlertTitleBytes = 120

// ruleSetNames are the names of the rule sets that `rules test` compares, by index: those of --rules, and those of
// the FILE argument, if there is one.
var ruleSetNames = [...]string{"present", "candidate"}

// backtestOptions holds the argument and flags of `rules test`.
type backtestOptions struct {
	notifier notifier.Config
	// candidateFiles has the FILE argument, or nothing.
	candidateFiles []string
	since          string
	output         *choice
}

func (a *app) rulesTestCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "test [FILE]",
		Short: "Show what a rules file would have sent, beside what the present rules send",
		Long: `Replay the stream through FILE and through the present rules (--rules). It sends and
stores nothing, and needs none of the sinks' secrets.`,
		Example: "  taskwire rules test --since 7d --rules rules.yaml candidate.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	var options backtestOptions
	flags := cmd.Flags()
	addNATSClientFlags(flags, &options.notifier.NATS)
	addAlertingFlags(flags, &options.notifier)
	flags.StringVar(&options.since, "since", "7d", "how far back to start, like 7d or 90m")
	options.output = addOutputFlag(flags)

	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		options.candidateFiles = files
		return a.runBacktest(cmd.Context(), options)
	}
	return cmd
}

func (a *app) runBacktest(ctx context.Context, options backtestOptions) error {
	lookBack, err := duration.Parse(options.since)
	if err != nil {
		return usage.Errorf("--since: %.80q is not a duration: write it like 90s, 2m or 7d", options.since)
	}
	ruleSets, err := a.loadRuleSets(options)
	if err != nil {
		return err
	}
	stream, err := openWithTimeout(ctx, options.notifier.NATS)
	if err != nil {
		return err
	}
	defer stream.Close()

	since := time.Now().Add(-lookBack)
	if options.output.value == formatJSON {
		return notifier.Backtest(ctx, stream, since, ruleSets, a.printBacktestEvent)
	}
	table := newComparison(len(ruleSets))
	if err := notifier.Backtest(ctx, stream, since, ruleSets, table.add); err != nil {
		return err
	}
	return table.write(a.stdout)
}

// loadRuleSets returns the settings for each rule set, in the order of ruleSetNames.
func (a *app) loadRuleSets(options backtestOptions) ([]alerting.Config, error) {
	files := append([]string{options.notifier.RulesFile}, options.candidateFiles...)

	var ruleSets []alerting.Config
	for _, file := range files {
		cfg := options.notifier
		cfg.RulesFile = file
		ruleSet, err := a.loadAlertingConfig(cfg)
		if err != nil {
			return nil, err
		}
		ruleSets = append(ruleSets, ruleSet)
	}
	return ruleSets, nil
}

// printBacktestEvent prints, as JSON, an alert event that one of the rule sets gave.
func (a *app) printBacktestEvent(ruleSet int, event *events.Event) {
	_ = show.JSON(a.stdout, map[string]any{
		"rules": ruleSetNames[ruleSet],
		"sinks": sinksOf(event.Data.Alert),
		"event": event,
	})
}

// sinksOf returns the sorted names of the sinks of an alert, its nodes and its tasks. It is never nil, so JSON
// shows [].
func sinksOf(alert *events.Alert) []string {
	sinks := append([]string{}, alert.Sinks...)
	sinks = append(sinks, alert.NodeSinks...)
	for _, task := range alert.Tasks {
		sinks = append(sinks, task.Sinks...)
	}
	slices.Sort(sinks)
	return slices.Compact(sinks)
}

// comparison is the table that `rules test` prints, with a row for each alert and a column for each rule set.
type comparison struct {
	// rows are in the order in which the alerts first appeared.
	rows         []*comparisonRow
	rowByAlertID map[string]*comparisonRow
	// totals has one entry for each rule set.
	totals []ruleSetTotal
}

type comparisonRow struct {
	openedAt time.Time
	title    string
	// outcomes has one entry for each rule set.
	outcomes []alertOutcome
}

// alertOutcome is what one rule set did about one alert.
type alertOutcome struct {
	// severity is the alert's latest. It is empty if this rule set did not open the alert.
	severity events.Severity
	messages messagesBySink
}

type ruleSetTotal struct {
	alerts   int
	messages messagesBySink
}

func newComparison(ruleSets int) *comparison {
	totals := make([]ruleSetTotal, ruleSets)
	for i := range totals {
		totals[i].messages = messagesBySink{}
	}
	return &comparison{rowByAlertID: map[string]*comparisonRow{}, totals: totals}
}

// add counts an alert event that one of the rule sets gave.
func (c *comparison) add(ruleSet int, event *events.Event) {
	alert := event.Data.Alert
	row := c.rowByAlertID[alert.ID]
	if row == nil {
		row = &comparisonRow{openedAt: event.Time, title: alert.Title, outcomes: make([]alertOutcome, len(c.totals))}
		c.rowByAlertID[alert.ID] = row
		c.rows = append(c.rows, row)
	}

	outcome := &row.outcomes[ruleSet]
	total := &c.totals[ruleSet]
	if outcome.messages == nil { // This is the rule set's first event about the alert.
		outcome.messages = messagesBySink{}
		total.alerts++
	}
	outcome.severity = alert.Severity
	for _, sink := range sinksOf(alert) {
		outcome.messages[sink]++
		total.messages[sink]++
	}
}

func (c *comparison) write(w io.Writer) error {
	table := show.NewTabWriter(w)
	titles := strings.ToUpper(strings.Join(ruleSetNames[:len(c.totals)], "\t"))
	fmt.Fprintf(table, "OPENED\t%s\tALERT\n", titles)

	for _, row := range c.rows {
		cells := []string{row.openedAt.Local().Format(time.DateTime)}
		for _, outcome := range row.outcomes {
			cells = append(cells, outcome.String())
		}
		cells = append(cells, text.Line(row.title, maxAlertTitleBytes))
		fmt.Fprintln(table, strings.Join(cells, "\t"))
	}

	fmt.Fprintln(table)
	for ruleSet, total := range c.totals {
		name := ruleSetNames[ruleSet]
		fmt.Fprintf(table, "%s rules: %d alerts; messages before digests: %s\n", name, total.alerts, total.messages)
	}
	return table.Flush()
}

// String returns a text like "critical: pager 2, slack 3".
func (o alertOutcome) String() string {
	if o.severity == "" {
		return "-"
	}
	return fmt.Sprintf("%s: %s", o.severity, o.messages)
}

// messagesBySink counts messages by the name of the sink that they would go to.
type messagesBySink map[string]int

func (m messagesBySink) String() string {
	if len(m) == 0 {
		return "no sink"
	}
	var parts []string
	for _, sink := range slices.Sorted(maps.Keys(m)) {
		parts = append(parts, fmt.Sprintf("%s %d", sink, m[sink]))
	}
	return strings.Join(parts, ", ")
}
