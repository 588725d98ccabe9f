package cli

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier"
)

// `rules explain` cuts text from events and rules at these lengths.
const (
	maxSubjectBytes     = 400
	maxGroupKeyBytes    = 200
	maxRouteReasonBytes = 400
)

// maxExplainedEventBytes is the largest message that NATS advises a server to allow.
const maxExplainedEventBytes = 8 << 20

func (a *app) rulesExplainCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "explain [FILE]",
		Short: "Say where events go, and why",
		Long: `Read events, as "taskwire tail -o json" prints them, from FILE or standard input. Each is
judged by itself, with no server, and with no regard to open alerts or silences.`,
		Example: "  taskwire tail --no-follow -o json | grep pod.failed | tail -1 | " +
			"taskwire rules explain --rules rules.yaml",
		Args: cobra.MaximumNArgs(1),
	}
	var cfg notifier.Config
	addAlertingFlags(cmd.Flags(), &cfg)
	output := addOutputFlag(cmd.Flags())

	cmd.RunE = func(_ *cobra.Command, files []string) error {
		alertingConfig, err := a.loadAlertingConfig(cfg)
		if err != nil {
			return err
		}

		input := a.stdin
		if len(files) > 0 && files[0] != "-" {
			file, err := os.Open(files[0])
			if err != nil {
				return usage.Errorf("%w: name a file of events", err)
			}
			defer file.Close()
			input = file
		}

		return forEachEvent(input, func(event *events.Event) error {
			return a.printVerdicts(event, alerting.Explain(alertingConfig, event), output)
		})
	}
	return cmd
}

// forEachEvent calls handle with each event in a sequence of JSON objects. An input with no events is an error.
func forEachEvent(input io.Reader, handle func(*events.Event) error) error {
	limited := &io.LimitedReader{R: input}
	decoder := json.NewDecoder(limited)
	for number := 1; ; number++ {
		limited.N = maxExplainedEventBytes
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if err != nil && limited.N == 0 {
			return unreadableEventError(number, errors.New("it is larger than 8 MiB"))
		}
		if errors.Is(err, io.EOF) && number > 1 {
			return nil
		}
		if err != nil {
			return unreadableEventError(number, err)
		}

		event, err := events.Decode(raw)
		if err != nil {
			return unreadableEventError(number, err)
		}
		if err := handle(&event); err != nil {
			return err
		}
	}
}

func unreadableEventError(number int, err error) error {
	const fix = `give what "taskwire tail -o json" or "taskwire replay -o json" prints`
	return usage.Errorf("cannot read event %d (%w): %s", number, err, fix)
}

// printVerdicts prints an event, and what each rule that matches it would do.
func (a *app) printVerdicts(event *events.Event, verdicts []alerting.Verdict, output *choice) error {
	if output.value == formatJSON {
		if verdicts == nil {
			verdicts = []alerting.Verdict{} // Print [], not null.
		}
		return show.JSON(a.stdout, map[string]any{
			"id":       event.ID,
			"type":     event.Type,
			"subject":  event.Subject,
			"verdicts": verdicts,
		})
	}

	eventType := string(event.Type.Kind()) + "." + event.Type.Verb()
	lines := []string{eventType + " " + text.Line(event.Subject, maxSubjectBytes)}
	switch {
	case rules.OptedOut(&event.Data):
		lines = append(lines, "  no alert: annotation "+rules.OptOutAnnotation+" turns them off")
	case len(verdicts) == 0:
		lines = append(lines, "  no alert: no rule matches")
	}
	for _, verdict := range verdicts {
		lines = append(lines, ruleLine(verdict))
		lines = append(lines, routeLines(verdict)...)
	}
	_, err := fmt.Fprintln(a.stdout, strings.Join(lines, "\n"))
	return err
}

// ruleLine says which rule matched, and what alert it would open.
func ruleLine(verdict alerting.Verdict) string {
	line := fmt.Sprintf("  rule %s: %s", verdict.Rule, verdict.Severity)
	if verdict.Group != "" {
		line += fmt.Sprintf(", one alert for %s %s", verdict.Group, text.Line(verdict.Key, maxGroupKeyBytes))
	}
	if verdict.Wait > 0 {
		line += fmt.Sprintf(", if it lasts %s", verdict.Wait)
	}
	return line
}

// routeLines says which sinks that alert would go to, and why.
func routeLines(verdict alerting.Verdict) []string {
	if len(verdict.Choices) == 0 {
		return []string{"    to no sink, because no route matches"}
	}
	var lines []string
	for _, route := range verdict.Choices {
		sinks := cmp.Or(strings.Join(route.Sinks, ", "), "no sink")
		lines = append(lines, fmt.Sprintf("    to %s, because %s", sinks, text.Line(route.Why, maxRouteReasonBytes)))
	}
	return lines
}
