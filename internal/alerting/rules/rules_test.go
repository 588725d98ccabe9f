package rules

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/cel-go/cel"

	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

func mustParse(t *testing.T, file string) *Set {
	t.Helper()
	set, err := Parse("rules.yaml", []byte(file))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func failure() *events.Event {
	return new(events.New("id", events.PodFailed, time.Now(), events.Data{
		Cluster: "prod", Namespace: "ml",
		Task:  &events.Task{TaskRef: events.TaskRef{ID: "t", Name: "llm", User: "ada"}, Labels: map[string]string{"team": "vision"}},
		Pod:   &events.Pod{UID: "p", Name: "llm-0", State: events.StateFailed, Containers: make([]events.Container, 100), Requests: map[string]float64{"cpu": 8}},
		Cause: &events.Cause{Code: events.CauseOOMKilled, Fault: events.FaultUser, ExitCode: new(137)},
	}))
}

func TestASlipIsRefusedWithItsLineAndTheNearestRightName(t *testing.T) {
	const sink, rule = "sinks:\n- {name: team, type: slack, url: {env: A}}\n", "rules:\n- name: mine\n  on: pod\n"
	for file, want := range map[string]string{
		"routes: [{name: r, sinks: [], match: 'pod.name == \"x\"'}]":           `:1: an alert has no pod`,
		"routes: [{name: r, sinks: [], match: 'alert.rule == \"crashloop\"'}]": `did you mean "crash-loop"?`,
		rule + `  match: cause.fault == "infra"`:                               `did you mean "infrastructure"?`,
		rule + `  match: user == "ada"`:                                        `did you mean "task.user"?`,
		rule + `  match: kind == "Pod"`:                                        `did you mean "pod"?`,
		"rule: []":                                                             `:1: there is no key "rule": did you mean "rules"?`,
		rule + "  severty: info":                                               `:4: there is no key "severty": did you mean "severity"?`,
		rule + "  severity: warn":                                              `:4: there is no severity "warn": did you mean "warning"?`,
		rule + "  match: cause.cod == 'x'":                                     `:4: there is no field "cod": did you mean "code"?`,
		rule + "  match: pod.containers.exists(c, c.imag == '')":               `:4: there is no field "imag": did you mean "image"?`,
		rule + "  match: cause.code == 'oomkilled'":                            `:4: there is no cause.code "oomkilled": did you mean "oom_killed"?`,
		rule + "  match: namespce == 'ml'":                                     `:4: there is nothing named "namespce": did you mean "namespace"?`,
		rule + "  match: pod.name":                                             `:4: the expression gives string, where bool is needed`,
		rule + "  match: pod.name.matches('(')":                                `:4: invalid matches argument`,
		rule + "  match: has(labels.team)":                                     `:4: has() cannot test a map's keys: write "team" in labels`,
		rule + "  match: !initial":                                             `:4: YAML reads a leading "!" as a tag`,
		rule + "  match:":                                                      `:4: the value is missing`,
		rule + "  match: node == null":                                         `:4: nothing is ever null`,
		rule + "  wait: 5":                                                     `:4: "5" is not a duration`,
		rule + "  on: task":                                                    `:4: on is already set on line 3`,
		rule + "  wait: 2h\n  expire: 1h":                                      `:2: what matches expires after 1h0m0s`,
		"rules:\n- {name: mine, on: pod.faild}":                                `:2: there is no event "pod.faild": did you mean "pod.failed"?`,
		"rules:\n- {name: crashloop, disabled: true}":                          `did you mean "crash-loop"?`,
		sink + "routes:\n- name: a\n  sinks:\n  - team\n  - taem":              `:7: there is no sink "taem": did you mean "team"?`,
		sink + "routes:\n- {name: a}":                                          `:4: a route needs sinks`,
		sink + "- {name: team, type: slack, url: {env: A}}":                    `:3: sink team is already defined on line 2`,
		"sinks:\n- {name: a, type: slak}":                                      `:2: there is no sink type "slak": did you mean "slack"?`,
		"sinks:\n- {name: a, type: telegram, token: {env: A}}":                 `:2: sink a, of type telegram, needs channel`,
		"sinks:\n- {name: a, type: slack, url: 'https://s3cret/'}":             `:2: this value is a secret`,
		"rules: [": "is not valid YAML",
	} {
		_, err := Parse("rules.yaml", []byte(file))
		if !usage.Is(err) || !strings.HasPrefix(err.Error(), "rules.yaml") || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "s3cret") {
			t.Errorf("%s\ngave %v\nwant %s", file, err, want)
		}
	}
}

func TestConditions(t *testing.T) {
	for source, want := range map[string]bool{
		`namespace == "ml" && cluster == 'prod' && kind == "pod" && verb == "failed"`: true,
		`"namespace".size() == 9 && "namespace".startsWith("names")`:                  true,
		`labels["team"] == "vision" && labels.other == "" && !("other" in labels)`:    true,
		`task.user == "ada" && cause.exitCode == 137 && pod.requests["cpu"] > 4`:      true,
		`has(cause.exitCode) && !has(cause.rank) && !has(node.name)`:                  true,
		`task.duplicate.runs > 0 || node.name != "" || pod.requests["gpu"] > 0`:       false,
	} {
		condition, err := compile(source, cel.BoolType, false)
		if err != nil {
			t.Fatalf("%s: %v", source, err)
		}
		if got := condition.Holds("", &Input{Event: failure(), Failed: func(_ string, err error) { t.Errorf("%s: %v", source, err) }}); got != want {
			t.Errorf("%s is %v", source, got)
		}
	}
}

func TestARuleThatFailsOrCostsTooMuchIsCountedAndTheOthersRun(t *testing.T) {
	set := mustParse(t, `
rules:
  - {name: costly, on: pod, match: 'pod.containers.all(a, pod.containers.all(b, pod.containers.all(c, pod.containers.all(d, a.name == d.name))))'}
  - {name: broken, on: pod, match: 1 / pod.restarts > 0}`)
	var failed []string
	found := set.Match(&Input{Event: failure(), Failed: func(name string, _ error) { failed = append(failed, name) }})
	if !slices.Equal(failed, []string{"costly", "broken"}) || len(found) != 1 || found[0].Rule.Name != "failed" {
		t.Errorf("failed %v, found %v", failed, found)
	}
}

func TestRoutes(t *testing.T) {
	example, err := Load("../../../examples/rules/teams.yaml")
	if err != nil {
		t.Fatal(err)
	}
	for name, c := range map[string]struct {
		change func(*events.Data)
		want   string
	}{
		"namespace": {func(*events.Data) {}, "ml-slack"},
		"label":     {func(d *events.Data) { d.Namespace, d.Task.Labels["team"] = "etl", "ml" }, "ml-slack"},
		"fault":     {func(d *events.Data) { d.Cause.Fault = events.FaultInfrastructure }, "pager ml-slack"},
		"the rest":  {func(d *events.Data) { d.Namespace = "web" }, "platform-slack"},
		"annotation": {func(d *events.Data) {
			d.Cause.Fault, d.Task.Annotations = events.FaultInfrastructure, map[string]string{RouteAnnotation: "data"}
		}, "pager data-mail"},
		"an annotation with a URL": {func(d *events.Data) { d.Task.Annotations = map[string]string{RouteAnnotation: "https://example.com"} }, "ml-slack"},
	} {
		e := failure()
		e.Data.Alert = &events.Alert{Rule: "failed", Severity: events.SeverityCritical}
		c.change(&e.Data)
		var sinks []string
		for _, choice := range example.Route(&Input{Event: e}) {
			sinks = append(sinks, choice.Sinks...)
		}
		if got := strings.Join(sinks, " "); got != c.want {
			t.Errorf("%s: %q, want %q", name, got, c.want)
		}
	}
}

func TestTheBuiltInRulesAreAValidFileAndAChangeLeavesThemAlone(t *testing.T) {
	if got := len(mustParse(t, BuiltinText).Rules); got != len(Builtin().Rules) {
		t.Errorf("%d rules", got)
	}
	changed := mustParse(t, "rules: [{name: stuck, wait: 1d}]")
	if changed.Rule("stuck").Wait != (Wait{For: 24 * time.Hour}) || changed.Rank("stuck") != Builtin().Rank("stuck") || Builtin().Rule("stuck").Wait.Flag != StuckGrace {
		t.Errorf("%+v", changed.Rule("stuck"))
	}
}

func TestAnchorsDocumentsAndWindowsFiles(t *testing.T) {
	set := mustParse(t, "\ufeffroutes: [{name: a, sinks: b}]\r\n---\r\nsinks:\r\n- &a {name: a, type: slack-bot, token: {env: T}, channel: x}\r\n- {<<: *a, name: b}\r\n---\r\n")
	if b := set.Sink("b"); b == nil || b.Channel != "x" || b.Token.Env != "T" || len(set.Routes) != 1 {
		t.Errorf("%+v", b)
	}
}

func TestASecretsFileIsBesideTheRulesAndAMissingOneIsNamed(t *testing.T) {
	dir := t.TempDir()
	if err := os.WriteFile(filepath.Join(dir, "token"), []byte("s3cret\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	set, err := Parse(filepath.Join(dir, "rules.yaml"), []byte("sinks: [{name: a, type: webhook, token: {file: token}, url: {env: NO_SUCH_VARIABLE}}]"))
	if err != nil {
		t.Fatal(err)
	}
	if token, err := set.Sinks[0].Token.Read(); token != "s3cret" || err != nil {
		t.Errorf("%q, %v", token, err)
	}
	if _, err := set.Sinks[0].URL.Read(); err == nil || !strings.Contains(err.Error(), "NO_SUCH_VARIABLE") {
		t.Error(err)
	}
}

func FuzzParse(f *testing.F) {
	example, _ := os.ReadFile("../../../examples/rules/teams.yaml")
	f.Add(example)
	f.Add([]byte("rules: &a [{<<: *a, name: x, on: pod, group: labels.a, match: 'size(pod.name) in [1]'}]"))
	f.Fuzz(func(t *testing.T, content []byte) {
		if set, err := Parse("f", content); err == nil {
			set.Match(&Input{Event: failure()})
		} else if !usage.Is(err) {
			t.Errorf("%v names no place", err)
		}
	})
}
