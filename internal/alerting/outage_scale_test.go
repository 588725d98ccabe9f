package alerting

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// largeOutage loses nodes that each run two tasks. Unlike a scenario, it does not check the
// state after each step, which would take time in proportion to the state.
type largeOutage struct {
	core    *Core
	now     time.Time
	nodes   []events.Node
	records int
	alerts  []*events.Event
}

func newLargeOutage(cfg Config, nodes int) *largeOutage {
	return &largeOutage{core: New(cfg), now: start, nodes: rack(nodes)}
}

func (o *largeOutage) collect(records []record.Record) {
	o.records += len(records)
	for _, r := range records {
		if r.Event != nil {
			o.alerts = append(o.alerts, r.Event)
		}
	}
}

// send moves the clock so that the events of all the nodes and their pods take a minute.
func (o *largeOutage) send(eventType events.Type, data events.Data) {
	o.now = o.now.Add(time.Minute / time.Duration(3*len(o.nodes)))
	data.Cluster = defaultCluster
	o.collect(o.core.Handle(new(events.New(o.now.String(), eventType, o.now, data)), o.now))
}

func (o *largeOutage) wait(d time.Duration) {
	o.now = o.now.Add(d)
	o.collect(o.core.Tick(o.now))
}

// losePods tells of the pods on one node. The last five nodes run tasks of the namespace ml,
// the one before them those of the user ada, and the rest are shared among 20 other namespaces.
func (o *largeOutage) losePods(index int, state events.State) {
	node := o.nodes[index].Name
	for slot := range 2 {
		task := runningJob(fmt.Sprintf("%06d-%d", index, slot), "job")
		namespace := fmt.Sprint("team-", index%20)
		if fromEnd := len(o.nodes) - index; fromEnd <= 5 {
			namespace = "ml"
		} else if fromEnd == 6 {
			task.User = "ada"
		}
		pod := &events.Pod{UID: task.ID, Name: task.ID, Node: node, State: state}
		data := events.Data{Namespace: namespace, Task: &task, Pod: pod, Cause: lostAt(node, start)}
		o.send(events.TypeOf(events.KindPod, string(state)), data)
	}
}

func (o *largeOutage) begin() {
	for i, node := range o.nodes {
		o.send(events.NodeNotReady, events.Data{Node: &node, Cause: lostAt(node.Name, o.now)})
		o.losePods(i, events.StateRunning)
	}
	o.wait(10 * time.Minute)
}

// end brings the nodes back, and has their pods fail after the alert has resolved.
func (o *largeOutage) end() {
	for _, node := range o.nodes {
		node.Ready = true
		o.send(events.NodeReady, events.Data{Node: &node})
	}
	o.wait(time.Minute)
	for i := range o.nodes {
		o.losePods(i, events.StateFailed)
	}
	o.wait(2 * time.Hour)
}

func TestEveryTeamHearsOfItsTasksInAnOutageOfFiveThousandNodes(t *testing.T) {
	const nodes = 5000
	cfg := Defaults
	cfg.Rules = parseRules(t, sinksOnly+`
routes:
  - {name: ml, match: namespace == "ml", sinks: [ml]}
  - {name: rest, sinks: [pager]}
`)
	o := newLargeOutage(cfg, nodes)

	o.begin()
	// A new route takes tasks that the list has had no room for.
	o.collect(o.core.SetRules(parseRules(t, sinksOnly+`
routes:
  - {name: ada, match: task.user == "ada", sinks: [ops]}
  - {name: ml, match: namespace == "ml", sinks: [ml]}
  - {name: rest, sinks: [pager]}
`), o.now))
	o.end()

	checkEachAlertOpensOnceAndResolves(t, o.alerts)
	checkNoStateIsLeft(t, o.core)
	if len(o.alerts) > 7 || o.records > 20*nodes {
		t.Errorf("got %d alert events and %d records", len(o.alerts), o.records)
	}

	last := o.alerts[len(o.alerts)-1]
	whole := View(last, "pager").Data.Alert
	const wantTitle = "5000 nodes in zone a were lost. 10000 tasks are affected."
	if whole.Title != wantTitle || len(whole.Nodes) != maxListedNodes {
		t.Errorf("got %q, with %d nodes listed", whole.Title, len(whole.Nodes))
	}
	if size := len(toJSON(t, last)); size > 512<<10 {
		t.Errorf("the alert has %d bytes", size)
	}
	for sink, want := range map[string]int{"ml": 10, "ops": 2} {
		alert := View(last, sink).Data.Alert
		isOthers := func(task events.AlertTask) bool { return task.Namespace != "ml" && task.User != "ada" }
		if alert.TaskCount != want || alert.Pods != want || slices.ContainsFunc(alert.Tasks, isOthers) {
			t.Errorf("%s should hear of its %d tasks, but got %q", sink, want, alert.Title)
		}
	}
}

// BenchmarkOutage plays a whole outage. The time for each node should not grow with their number.
func BenchmarkOutage(b *testing.B) {
	for _, nodes := range []int{500, 5000, 20000} {
		b.Run(fmt.Sprint(nodes, " nodes"), func(b *testing.B) {
			for b.Loop() {
				o := newLargeOutage(Defaults, nodes)
				o.begin()
				o.end()
			}
			b.ReportMetric(float64(b.Elapsed().Microseconds())/float64(b.N*nodes), "µs/node")
		})
	}
}
