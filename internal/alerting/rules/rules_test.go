package rules

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/cel-go/cel"

	"github.com/taskwire/taskwire/pkg/events"
)

const exampleFile = "../../../examples/rules/teams.yaml"

func mustParse(t *testing.T, file string) *Set {
	t.Helper()
	set, err := Parse("rules.yaml", []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

// podFailure returns the event of a pod that ran out of memory. The pod has 100
// containers, so that nested loops over them are costly.
func podFailure() *events.Event {
	return new(events.New("id", events.PodFailed, time.Now(), events.Data{
		Cluster:   "prod",
		Namespace: "ml",
		Task: &events.Task{
			TaskRef: events.TaskRef{ID: "t", Name: "llm", User: "ada"},
			Labels:  map[string]string{"team": "vision"},
		},
		Pod: &events.Pod{
			UID:        "p",
			Name:       "llm-0",
			State:      events.StateFailed,
			Containers: make([]events.Container, 100),
			Requests:   map[string]float64{"cpu": 8},
		},
		Cause: &events.Cause{Code: events.CauseOOMKilled, Fault: events.FaultUser, ExitCode: new(137)},
	}))
}

func TestConditions(t *testing.T) {
	tests := []struct {
		source string
		want   bool
	}{
		{source: `namespace == "ml" && cluster == 'prod' && kind == "pod" && verb == "failed"`, want: true},
		{source: `"namespace".size() == 9 && "namespace".startsWith("names")`, want: true},
		{source: `labels["team"] == "vision" && labels.other == "" && !("other" in labels)`, want: true},
		{source: `task.user == "ada" && cause.exitCode == 137 && pod.requests["cpu"] > 4`, want: true},
		{source: `has(cause.exitCode) && !has(cause.rank) && !has(node.name)`, want: true},
		{source: `task.duplicate.runs > 0 || node.name != "" || pod.requests["gpu"] > 0`, want: false},
	}
	for _, test := range tests {
		condition, err := compile(test.source, cel.BoolType, fromUser)
		if err != nil {
			t.Fatalf("%s: %v", test.source, err)
		}
		in := &Input{
			Event:  podFailure(),
			Failed: func(_ string, err error) { t.Errorf("%s: %v", test.source, err) },
		}
		if got := condition.Holds("", in); got != test.want {
			t.Errorf("%s is %v", test.source, got)
		}
	}
}

func TestARuleThatFailsOrCostsTooMuchIsReportedAndTheOthersRun(t *testing.T) {
	set := mustParse(t, `
rules:
  - name: costly
    on: pod
    match: >-
      pod.containers.all(a, pod.containers.all(b, pod.containers.all(c, pod.containers.all(d, a.name == d.name))))
  - name: broken
    on: pod
    match: 1 / pod.restarts > 0`)

	var reported []string
	findings := set.Match(&Input{
		Event:  podFailure(),
		Failed: func(name string, _ error) { reported = append(reported, name) },
	})

	if want := []string{"costly", "broken"}; !slices.Equal(reported, want) {
		t.Errorf("%v were reported, want %v", reported, want)
	}
	if len(findings) != 1 || findings[0].Rule.Name != "failed" {
		t.Errorf("found %v, want only the built-in rule failed", findings)
	}
}

func TestRoutes(t *testing.T) {
	example, err := Load(exampleFile)
	if err != nil {
		t.Fatal(err)
	}
	tests := []struct {
		name      string
		change    func(*events.Data)
		wantSinks string
	}{
		{
			name:      "by namespace",
			change:    func(*events.Data) {},
			wantSinks: "ml-slack",
		},
		{
			name: "by label",
			change: func(data *events.Data) {
				data.Namespace = "etl"
				data.Task.Labels["team"] = "ml"
			},
			wantSinks: "ml-slack",
		},
		{
			name:      "by fault, and on to the team",
			change:    func(data *events.Data) { data.Cause.Fault = events.FaultInfrastructure },
			wantSinks: "pager ml-slack",
		},
		{
			name:      "everything else",
			change:    func(data *events.Data) { data.Namespace = "web" },
			wantSinks: "platform-slack",
		},
		{
			name: "an annotation replaces the team's route, but not the pager",
			change: func(data *events.Data) {
				data.Cause.Fault = events.FaultInfrastructure
				data.Task.Annotations = map[string]string{RouteAnnotation: "data"}
			},
			wantSinks: "pager data-mail",
		},
		{
			name: "an annotation with a URL is ignored",
			change: func(data *events.Data) {
				data.Task.Annotations = map[string]string{RouteAnnotation: "https://example.com"}
			},
			wantSinks: "ml-slack",
		},
	}
	for _, test := range tests {
		event := podFailure()
		event.Data.Alert = &events.Alert{Rule: "failed", Severity: events.SeverityCritical}
		test.change(&event.Data)

		var sinks []string
		for _, choice := range example.Route(&Input{Event: event}) {
			sinks = append(sinks, choice.Sinks...)
		}
		if got := strings.Join(sinks, " "); got != test.wantSinks {
			t.Errorf("%s: got %q, want %q", test.name, got, test.wantSinks)
		}
	}
}
