package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier"
)

func (a *app) rules() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "rules",
		Short: "Print the built-in rules; with test, try a rules file on the stream; with explain, say where an event goes",
		Args:  cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			_, err := io.WriteString(a.stdout, rules.BuiltinText)
			return err
		},
	}
	cmd.AddCommand(a.rulesTest(), a.rulesExplain())
	return cmd
}

func (a *app) rulesTest() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "test [FILE]",
		Short:   "Show what a rules file would have sent, beside what the present rules send",
		Long:    "Replay the stream through FILE and through the present rules (--rules). It sends and\nstores nothing, and needs none of the sinks' secrets.",
		Example: "  taskwire rules test --since 7d --rules rules.yaml candidate.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	var cfg notifier.Config
	natsFlags(cmd.Flags(), &cfg.NATS)
	patienceFlags(cmd.Flags(), &cfg)
	since := cmd.Flags().String("since", "7d", "how far back to start, like 7d or 90m")
	output := outputFlag(cmd.Flags())
	cmd.RunE = func(cmd *cobra.Command, files []string) error {
		span, err := rules.ParseDuration(*since)
		if err != nil {
			return usage.Errorf("--since: %w", err)
		}
		var trials []alerting.Config
		for _, cfg.RulesFile = range append([]string{cfg.RulesFile}, files...) {
			trial, err := cfg.Alerting()
			if err != nil {
				return err
			}
			trial.RuleFailed = a.ruleFailed()
			trials = append(trials, trial)
		}
		stream, err := openSoon(cmd.Context(), cfg.NATS)
		if err != nil {
			return err
		}
		defer stream.Close()
		result := comparison{trials: len(trials), alerts: map[string]*trialAlert{}}
		err = notifier.Backtest(cmd.Context(), stream, time.Now().Add(-span), trials, func(trial int, e *events.Event) {
			if output.value == "json" {
				_ = jsonLines(a.stdout).Encode(map[string]any{"rules": trialNames[trial], "sinks": sinksOf(e.Data.Alert), "event": e})
			} else {
				result.add(trial, e)
			}
		})
		if err != nil || output.value == "json" {
			return err
		}
		return result.write(a.stdout)
	}
	return cmd
}

// ruleFailed warns once of each rule that fails on some event.
func (a *app) ruleFailed() func(string, error) {
	warned := map[string]bool{}
	return func(name string, err error) {
		if !warned[name] {
			warned[name] = true
			a.log.Warn().Err(err).Str("rule", name).Msg("a condition failed on an event and counts as false")
		}
	}
}

var trialNames = [2]string{"present", "candidate"}

// comparison is the alerts of a backtest, side by side.
type comparison struct {
	trials int
	alerts map[string]*trialAlert
	order  []*trialAlert
}

type trialAlert struct {
	first    *events.Event
	severity [2]events.Severity
	messages [2]map[string]int // by sink
}

func sinksOf(alert *events.Alert) []string {
	sinks := append([]string{}, alert.Sinks...)
	for _, task := range alert.Tasks {
		sinks = append(sinks, task.Sinks...)
	}
	slices.Sort(sinks)
	return slices.Compact(sinks)
}

func (c *comparison) add(trial int, e *events.Event) {
	row := c.alerts[e.Data.Alert.ID]
	if row == nil {
		row = &trialAlert{first: e, messages: [2]map[string]int{{}, {}}}
		c.alerts[e.Data.Alert.ID], c.order = row, append(c.order, row)
	}
	row.severity[trial] = e.Data.Alert.Severity
	for _, sink := range sinksOf(e.Data.Alert) {
		row.messages[trial][sink]++
	}
}

func (c *comparison) write(out io.Writer) error {
	w := tabwriter.NewWriter(out, 0, 0, 3, ' ', 0)
	fmt.Fprintf(w, "OPENED\t%s\tALERT\n", strings.ToUpper(strings.Join(trialNames[:c.trials], "\t")))
	opened, totals := [2]int{}, [2]map[string]int{{}, {}}
	for _, row := range c.order {
		fmt.Fprint(w, row.first.Time.Local().Format(time.DateTime))
		for trial := range c.trials {
			if row.severity[trial] == "" {
				fmt.Fprint(w, "\t-")
				continue
			}
			fmt.Fprintf(w, "\t%s: %s", row.severity[trial], bySink(row.messages[trial]))
			opened[trial]++
			for sink, n := range row.messages[trial] {
				totals[trial][sink] += n
			}
		}
		fmt.Fprintf(w, "\t%s\n", text.Line(row.first.Data.Alert.Title, 120))
	}
	fmt.Fprintln(w)
	for trial := range c.trials {
		fmt.Fprintf(w, "%s rules: %d alerts; messages before digests: %s\n", trialNames[trial], opened[trial], bySink(totals[trial]))
	}
	return w.Flush()
}

func bySink(messages map[string]int) string {
	var parts []string
	for _, sink := range slices.Sorted(maps.Keys(messages)) {
		parts = append(parts, fmt.Sprintf("%s %d", sink, messages[sink]))
	}
	return cmp.Or(strings.Join(parts, ", "), "no sink")
}

func (a *app) rulesExplain() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "explain [FILE]",
		Short:   "Say where events go, and why",
		Long:    "Read events, as \"taskwire tail -o json\" prints them, from FILE or standard input. Each is\njudged by itself, with no server, and with no regard to open alerts or silences.",
		Example: "  taskwire tail --no-follow -o json | grep pod.failed | tail -1 | taskwire rules explain --rules rules.yaml",
		Args:    cobra.MaximumNArgs(1),
	}
	var cfg notifier.Config
	patienceFlags(cmd.Flags(), &cfg)
	output := outputFlag(cmd.Flags())
	cmd.RunE = func(_ *cobra.Command, files []string) error {
		core, err := cfg.Alerting()
		if err != nil {
			return err
		}
		core.RuleFailed = a.ruleFailed()
		in := a.stdin
		if len(files) > 0 && files[0] != "-" {
			file, err := os.Open(files[0])
			if err != nil {
				return usage.Errorf("%w: name a file of events", err)
			}
			defer file.Close()
			in = file
		}
		return readEvents(in, func(e *events.Event) error {
			verdicts := alerting.Explain(core, e)
			if output.value == "json" {
				return jsonLines(a.stdout).Encode(map[string]any{"id": e.ID, "type": e.Type, "subject": e.Subject, "verdicts": append([]alerting.Verdict{}, verdicts...)})
			}
			_, err := io.WriteString(a.stdout, explanation(e, verdicts))
			return err
		})
	}
	return cmd
}

func readEvents(in io.Reader, take func(*events.Event) error) error {
	for dec, n := json.NewDecoder(in), 1; ; n++ {
		var raw json.RawMessage
		var e events.Event
		err := dec.Decode(&raw)
		if errors.Is(err, io.EOF) && n > 1 {
			return nil
		}
		if err == nil {
			e, err = events.Decode(raw)
		}
		if err != nil {
			return usage.Errorf(`cannot read event %d (%w): give what "taskwire tail -o json" or "taskwire replay -o json" prints`, n, err)
		}
		if err := take(&e); err != nil {
			return err
		}
	}
}

func explanation(e *events.Event, verdicts []alerting.Verdict) string {
	lines := []string{string(e.Type.Kind()) + "." + e.Type.Verb() + " " + text.Line(e.Subject, 400)}
	switch {
	case rules.OptedOut(&e.Data):
		lines = append(lines, "  no alert: annotation "+rules.OptOutAnnotation+" turns them off")
	case len(verdicts) == 0:
		lines = append(lines, "  no alert: no rule matches")
	}
	for _, v := range verdicts {
		line := fmt.Sprintf("  rule %s: %s", v.Rule, v.Severity)
		if v.Group != "" {
			line += fmt.Sprintf(", one alert for %s %s", v.Group, text.Line(v.Key, 200))
		}
		if v.Wait > 0 {
			line += fmt.Sprintf(", if it lasts %s", v.Wait)
		}
		lines = append(lines, line)
		for _, choice := range v.Choices {
			lines = append(lines, fmt.Sprintf("    to %s, because %s", cmp.Or(strings.Join(choice.Sinks, ", "), "no sink"), text.Line(choice.Why, 400)))
		}
		if len(v.Choices) == 0 {
			lines = append(lines, "    to no sink, because no route matches")
		}
	}
	return strings.Join(lines, "\n") + "\n"
}
