package show

import (
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

func wantAll(t *testing.T, page string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(page, part) || strings.Contains(page, "\x1b") {
			t.Errorf("no %q, or an escape, in %q", part, page)
		}
	}
}

func TestEachKindHasItsDetail(t *testing.T) {
	for want, e := range map[string]events.Event{
		"main: boom":           {Type: events.LogCaptured, Data: events.Data{Log: &events.Log{Container: "main", Lines: []string{"a", "\x1b[2Jboom"}}}},
		"main printed nothing": {Type: events.LogCaptured, Data: events.Data{Log: &events.Log{Container: "main"}}},
		"2 ready endpoints, at 192.0.2.1": {
			Type: events.ServiceAvailable, Data: events.Data{Service: &events.Service{ReadyEndpoints: 2, LoadBalancer: []string{"192.0.2.1"}}},
		},
		"Secret": {Type: events.ResourceCreated, Data: events.Data{Resource: &events.Resource{ObjectRef: events.ObjectRef{Kind: "Secret"}}}},
	} {
		wantAll(t, Style(false).Event(&e), want)
	}
}

func TestANodeShowsItsTenantsAndTrouble(t *testing.T) {
	agent := api.NodePod{Namespace: "sys", Task: events.TaskRef{Kind: "DaemonSet", Name: "agent"}}
	node := api.Node{
		Node:  events.Node{Name: "gpu-1\x1b[2J", Accelerators: []events.Accelerator{{Resource: "nvidia.com/gpu", Count: 8, Model: "H100"}}},
		InUse: map[string]float64{"nvidia.com/gpu": 2},
		State: "notready", Cause: &events.Cause{Code: events.CauseNodeLost, Summary: "Gone."},
		Pods: []api.NodePod{agent, agent, agent, {
			Namespace: "ml", Task: events.TaskRef{Name: "llm"}, Rank: new(3), User: "ann", Requests: map[string]float64{"nvidia.com/gpu": 2},
		}},
	}
	var out strings.Builder
	if err := Style(false).Table(&out, []Row{Node(&node, time.Now())}, Layout{}); err != nil {
		t.Fatal(err)
	}
	wantAll(t, out.String(), "gpu-1 ", "notready", "2/8 H100", "ml/llm rank 3 (ann), sys/agent, sys/agent, and 1 more", "node_lost: Gone.")
}

func TestATableNamesTheClusterOnlyIfThereAreSeveral(t *testing.T) {
	for second, want := range map[string]string{"prod": "NAMESPACE", "dev": "CLUSTER"} {
		var out strings.Builder
		rows := []Row{Alert(&api.Alert{Cluster: "prod"}, time.Now()), Alert(&api.Alert{Cluster: second}, time.Now())}
		if err := Style(false).Table(&out, rows, Layout{}); err != nil || !strings.HasPrefix(out.String(), want) {
			t.Errorf("with %s: %v\n%s", second, err, &out)
		}
	}
}
