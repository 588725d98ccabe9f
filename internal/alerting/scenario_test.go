package alerting

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// start is when every scenario begins.
var start = time.Date(2026, 1, 1, 3, 0, 0, 0, time.UTC)

// Rules files that several tests use.
const (
	// sinksOnly has no routes, so every sink hears of every alert.
	sinksOnly = `
sinks:
  - {name: ml, type: slack, url: {env: A}}
  - {name: ops, type: slack, url: {env: B}}
  - {name: pager, type: pagerduty, token: {env: C}}
`
	// teamRoutes sends the namespace ml to its team's sink, and all else to ops.
	teamRoutes = sinksOnly + `
routes:
  - {name: ml, match: namespace == "ml", sinks: [ml]}
  - {name: ops, sinks: [ops]}
`
)

// scenario feeds events to a core on a fake clock, and collects its alerts. After
// every step it also checks that the core's records, and its dump, rebuild the same
// state. So every test is a test of failover too.
type scenario struct {
	t    *testing.T
	core *Core
	// standby only ever folds the records of core.
	standby *Core
	now     time.Time

	// These go into the events that the scenario sends. Tests change them as they go.
	task      events.Task
	namespace string
	node      string
	initial   bool

	// alerts are all the alert events so far, and delivered those for each sink.
	alerts    []*events.Event
	delivered map[string][]*events.Event
}

// newScenario uses the built-in rules. Its task is the running Job ml/llm, on node-1.
func newScenario(t *testing.T) *scenario {
	return newScenarioWithRules(t, "")
}

func newScenarioWithRules(t *testing.T, rulesFile string) *scenario {
	cfg := Defaults
	cfg.Rules = parseRules(t, rulesFile)
	cfg.RuleFailed = func(name string, err error) { t.Errorf("%s: %v", name, err) }

	return &scenario{
		t:         t,
		core:      New(cfg),
		standby:   New(cfg),
		now:       start,
		task:      runningJob("t", "llm"),
		namespace: "ml",
		node:      "node-1",
		delivered: map[string][]*events.Event{},
	}
}

func parseRules(t *testing.T, rulesFile string) *rules.Set {
	t.Helper()
	set, err := rules.Parse("rules.yaml", []byte(rulesFile))
	if err != nil {
		t.Fatal(err)
	}
	return set
}

func runningJob(id, name string) events.Task {
	return events.Task{
		TaskRef: events.TaskRef{ID: id, Kind: "Job", Name: name, Attempt: 1},
		State:   events.StateRunning,
	}
}

// switchTask makes the following events be about the running Job "job-<number>".
func (s *scenario) switchTask(namespace string, number int) {
	s.namespace = namespace
	s.task = runningJob(fmt.Sprint("t", number), fmt.Sprint("job-", number))
}

// cause returns a cause that happens now.
func (s *scenario) cause(code events.CauseCode) *events.Cause {
	return &events.Cause{Code: code, Summary: "Why.", At: s.now}
}

// wait moves the clock on in one step, and fires the timers that are then due.
func (s *scenario) wait(d time.Duration) {
	s.now = s.now.Add(d)
	s.collect(s.core.Tick(s.now))
}

// send gives the core any event.
func (s *scenario) send(eventType events.Type, data events.Data) {
	data.Initial = s.initial
	if data.Cluster == "" {
		data.Cluster = defaultCluster
	}
	id := fmt.Sprint(s.now, eventType, s.task.ID, data.Pod)
	e := events.New(id, eventType, s.now, data)
	s.collect(s.core.Handle(&e, s.now))
}

// sendForTask sends an event of the current task, or of one of its pods.
func (s *scenario) sendForTask(eventType events.Type, pod *events.Pod, cause *events.Cause) {
	s.send(eventType, events.Data{Namespace: s.namespace, Task: new(s.task), Pod: pod, Cause: cause})
}

// podBecomes sends the event for a pod of the current task entering a state.
func (s *scenario) podBecomes(name string, state events.State, cause *events.Cause) {
	pod := &events.Pod{UID: s.task.ID + name, Name: name, State: state, Node: s.node}
	s.sendForTask(events.TypeOf(events.KindPod, string(state)), pod, cause)
}

// taskBecomes sends the event for the current task entering a state.
func (s *scenario) taskBecomes(state events.State, cause *events.Cause) {
	s.task.State = state
	s.sendForTask(events.TypeOf(events.KindTask, string(state)), nil, cause)
}

// sendKubeEvent sends a Kubernetes Event about a pod of the current task.
func (s *scenario) sendKubeEvent(eventType events.Type, pod, reason, message string) {
	s.send(eventType, events.Data{
		Namespace: s.namespace,
		Task:      new(s.task),
		Event: &events.KubeEvent{
			Reason:   reason,
			Message:  message,
			Reporter: "kubelet",
			Object:   events.ObjectRef{Kind: "Pod", Name: pod, UID: s.task.ID + pod},
		},
	})
}

func (s *scenario) kubeletWarns(pod, reason, message string) {
	s.sendKubeEvent(events.EventWarning, pod, reason, message)
}

func (s *scenario) scaleUpFor(pod string) {
	s.sendKubeEvent(events.EventNormal, pod, "TriggeredScaleUp", "")
}

// sendForNode sends an event of the current node. An empty code means no cause.
func (s *scenario) sendForNode(eventType events.Type, code events.CauseCode) {
	data := events.Data{Node: &events.Node{Name: s.node}}
	if code != "" {
		data.Cause = &events.Cause{Code: code, Summary: "Node " + s.node + " is unwell."}
	}
	s.send(eventType, data)
}

func (s *scenario) reloadRules(rulesFile string) {
	s.collect(s.core.SetRules(parseRules(s.t, rulesFile), s.now))
}

// silence silences the alerts that match a condition, from now on for a duration.
func (s *scenario) silence(match string, d time.Duration) {
	s.collect(s.core.Silence(Silence{ID: "s", Match: match, Until: s.now.Add(d)}, s.now))
}

// restart replaces the core with one that is loaded from its snapshot.
func (s *scenario) restart() {
	s.core = s.loadSnapshot()
}

func (s *scenario) loadSnapshot() *Core {
	loaded := New(s.core.cfg)
	s.fold(loaded, s.core.Dump())
	return loaded
}

// collect takes the records of one step: it notes their alerts, and checks that the
// state can be rebuilt.
func (s *scenario) collect(records []record.Record) {
	if len(records) == 0 {
		return
	}

	for _, r := range records {
		if r.Event == nil {
			continue
		}
		s.alerts = append(s.alerts, r.Event)
		for _, sink := range s.core.cfg.Rules.SinkNames() {
			if view := View(r.Event, sink); view != nil {
				s.delivered[sink] = append(s.delivered[sink], view)
			}
		}
	}

	s.fold(s.standby, records)
	s.requireSameState("the standby", s.standby)
	s.requireSameState("a core loaded from a snapshot", s.loadSnapshot())
}

// fold applies records to a core by way of JSON, as the journal would.
func (s *scenario) fold(core *Core, records []record.Record) {
	for _, r := range records {
		var stored *events.Event
		if r.Event != nil {
			decoded, err := events.Decode(toJSON(s.t, r.Event))
			if err != nil {
				s.t.Fatal(err)
			}
			stored = &decoded
		}
		if err := core.Fold(stored, toJSON(s.t, r.Private)); err != nil {
			s.t.Fatal(err)
		}
	}
}

func toJSON(t *testing.T, value any) []byte {
	t.Helper()
	encoded, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	return encoded
}

func (s *scenario) requireSameState(name string, other *Core) {
	got, want := other.state, s.core.state

	// Silences hold compiled programs, which cannot be compared.
	if len(got.silences) != len(want.silences) {
		s.t.Fatalf("%s has %d silences, want %d", name, len(got.silences), len(want.silences))
	}
	got.silences, want.silences = nil, nil

	if !reflect.DeepEqual(got, want) {
		s.t.Fatalf("the state of %s differs after %v\n%s%s", name, s.alertLines(),
			cmp.Diff(want.problems, got.problems), cmp.Diff(want.symptomsByProblem, got.symptomsByProblem))
	}
	if other.Due() != s.core.Due() {
		s.t.Fatalf("the next timer of %s is at %v, want %v", name, other.Due(), s.core.Due())
	}
}

// alertLines writes each alert event as "TIME VERB SEVERITY CAUSE PODS [RESOLUTION]",
// with the time counted from start. For example: "5m0s resolved warning volume 1 recovered".
func (s *scenario) alertLines() []string {
	var lines []string
	for _, e := range s.alerts {
		alert := e.Data.Alert
		line := fmt.Sprintf("%s %s %s %s %d %s",
			e.Time.Sub(start), e.Type.Verb(), alert.Severity, e.Data.Cause.Code, alert.Pods, alert.Resolution)
		lines = append(lines, strings.TrimSpace(line))
	}
	return lines
}

// wantAlerts lets every timer run out, and then compares all the alert events with
// want, which is in the form of alertLines. If the last of them is a resolution, no
// problem or symptom may be left.
func (s *scenario) wantAlerts(want ...string) {
	s.t.Helper()
	s.wait(48 * time.Hour)

	if got := s.alertLines(); !slices.Equal(got, want) {
		s.t.Errorf("got alerts:\n%s\nwant:\n%s", strings.Join(got, "\n"), strings.Join(want, "\n"))
	}

	allResolved := len(want) == 0 || strings.Contains(want[len(want)-1], "resolved")
	if allResolved && len(s.core.problems)+len(s.core.symptomsByProblem)+len(s.core.histories) > 0 {
		s.t.Errorf("state is left: %v %v %v", s.core.problems, s.core.symptomsByProblem, s.core.histories)
	}
}

func (s *scenario) wantNoAlerts() {
	s.t.Helper()
	s.wantAlerts()
}

// wantDelivered compares the verbs of the alert events that a sink has had so far.
func (s *scenario) wantDelivered(sink string, verbs ...string) {
	s.t.Helper()
	var got []string
	for _, e := range s.delivered[sink] {
		got = append(got, e.Type.Verb())
	}
	if !slices.Equal(got, verbs) {
		s.t.Errorf("sink %s got %v, want %v", sink, got, verbs)
	}
}

func (s *scenario) wantNothingDelivered(sink string) {
	s.t.Helper()
	s.wantDelivered(sink)
}

// lastAlert returns the alert in the last of some alert events.
func lastAlert(alertEvents []*events.Event) *events.Alert {
	return alertEvents[len(alertEvents)-1].Data.Alert
}
