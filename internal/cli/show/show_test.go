package show

import (
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// clearScreen is an escape sequence that must never reach the terminal.
const clearScreen = "\x1b[2J"

var noColour = Style{}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// wantPlainTextWith checks that output has all the parts, and no escape sequence.
func wantPlainTextWith(t *testing.T, output string, parts ...string) {
	t.Helper()
	if strings.Contains(output, "\x1b") {
		t.Errorf("an escape sequence is in %q", output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			t.Errorf("no %q in %q", part, output)
		}
	}
}

func TestEachKindOfEventHasItsDetail(t *testing.T) {
	for _, tc := range []struct {
		eventType events.Type
		data      events.Data
		want      string
	}{
		{
			eventType: events.LogCaptured,
			data:      events.Data{Log: &events.Log{Container: "main", Lines: []string{"a", clearScreen + "boom"}}},
			want:      "main: boom",
		},
		{
			eventType: events.LogCaptured,
			data:      events.Data{Log: &events.Log{Container: "main"}},
			want:      "main printed nothing",
		},
		{
			eventType: events.ServiceAvailable,
			data:      events.Data{Service: &events.Service{ReadyEndpoints: 2, LoadBalancer: []string{"192.0.2.1"}}},
			want:      "2 ready endpoints, at 192.0.2.1",
		},
		{
			eventType: events.ResourceCreated,
			data:      events.Data{Resource: &events.Resource{ObjectRef: events.ObjectRef{Kind: "Secret"}}},
			want:      "Secret",
		},
		{
			eventType: events.TaskInterrupted,
			data: events.Data{
				Task:  &events.Task{TaskRef: events.TaskRef{Kind: "Job"}},
				Cause: &events.Cause{Code: events.CauseUnschedulable},
				Interruption: &events.Interruption{
					Number: 2,
					Cause:  &events.Cause{Code: events.CauseNodeLost, Summary: clearScreen + "Gone."},
				},
			},
			want: "Job, interruption 2, node_lost: Gone.",
		},
		{
			eventType: events.TaskUpdated,
			data: events.Data{
				Task:         &events.Task{State: events.StateRunning, Pods: &events.PodCounts{Running: 4}},
				Interruption: &events.Interruption{Number: 2, ResumedAt: time.Now()},
			},
			want: "4 running, resumed after interruption 2",
		},
	} {
		line := noColour.Event(&events.Event{Type: tc.eventType, Data: tc.data})
		wantPlainTextWith(t, line, tc.want)
	}
}

func TestATaskCountsItsInterruptionsApartFromItsRestarts(t *testing.T) {
	row := Task(&api.Task{Task: events.Task{InterruptionCount: 7}, Restarts: 3}, time.Now())

	var table, csv strings.Builder
	must(t, noColour.Table(&table, []Row{row}, Layout{}))
	must(t, CSVHeader(&csv, row))
	must(t, CSV(&csv, row))

	wantPlainTextWith(t, table.String(), "RESTARTS   AGE      INTERRUPTIONS", "3          <none>   7")
	wantPlainTextWith(t, csv.String(), ",cause_summary,interruptions\n", ",7\n")
}

func TestANodeShowsItsPodsAndItsCause(t *testing.T) {
	agent := api.NodePod{Namespace: "sys", Task: events.TaskRef{Kind: "DaemonSet", Name: "agent"}}
	trainer := api.NodePod{
		Namespace: "ml",
		Task:      events.TaskRef{Name: "llm"},
		Rank:      new(3),
		User:      "ann",
		Requests:  map[string]float64{"nvidia.com/gpu": 2},
	}
	node := api.Node{
		Node: events.Node{
			Name:         "gpu-1" + clearScreen,
			Accelerators: []events.Accelerator{{Resource: "nvidia.com/gpu", Count: 8, Model: "H100"}},
		},
		InUse: map[string]float64{"nvidia.com/gpu": 2},
		State: "notready",
		Cause: &events.Cause{Code: events.CauseNodeLost, Summary: "Gone."},
		Pods:  []api.NodePod{agent, agent, agent, trainer},
	}

	var table strings.Builder
	must(t, noColour.Table(&table, []Row{Node(&node, time.Now())}, Layout{}))

	wantPlainTextWith(t, table.String(),
		"gpu-1 ",
		"notready",
		"2/8 H100",
		"ml/llm rank 3 (ann), sys/agent, sys/agent, and 1 more",
		"node_lost: Gone.",
	)
}

func TestATableNamesTheClusterOnlyIfThereAreSeveral(t *testing.T) {
	for _, tc := range []struct {
		clusters        []string
		wantFirstColumn string
	}{
		{clusters: []string{"prod", "prod"}, wantFirstColumn: "NAMESPACE"},
		{clusters: []string{"prod", "dev"}, wantFirstColumn: "CLUSTER"},
	} {
		var rows []Row
		for _, cluster := range tc.clusters {
			rows = append(rows, Alert(&api.Alert{Cluster: cluster}, time.Now()))
		}

		var table strings.Builder
		must(t, noColour.Table(&table, rows, Layout{}))

		if !strings.HasPrefix(table.String(), tc.wantFirstColumn) {
			t.Errorf("with the clusters %s:\n%s", tc.clusters, &table)
		}
	}
}
