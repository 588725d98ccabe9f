package workloads

import (
	"strings"
	"testing"
)

// workflowWith builds a Workflow from lines of the form "name type phase child...". A node's
// id is its name, and nodes finish in the order given.
func workflowWith(lines ...string) map[string]any {
	nodes := map[string]any{}
	for i, line := range lines {
		words := strings.Fields(line)
		var children []any
		for _, child := range words[3:] {
			children = append(children, child)
		}
		nodes[words[0]] = map[string]any{
			"name": words[0], "type": words[1], "phase": words[2], "children": children,
			"finishedAt": "2026-03-01T03:00:0" + string(rune('0'+i)) + "Z",
		}
	}
	return map[string]any{"status": map[string]any{"phase": "Failed", "nodes": nodes}}
}

func TestTheStepThatFailedAWorkflow(t *testing.T) {
	for _, test := range []struct {
		name  string
		nodes []string
		want  string
	}{
		{name: "no nodes are shown"},
		{
			name: "another branch is retried",
			nodes: []string{
				"w.b(0) Pod Failed", "w.a Pod Failed", "w.b(1) Pod Succeeded", "w.b Retry Succeeded w.b(0) w.b(1)",
			},
			want: "w.a",
		},
		{
			name:  "a step runs out of retries",
			nodes: []string{"w.a(0) Pod Failed", "w.a(1) Pod Error", "w.a Retry Failed w.a(0) w.a(1)"},
			want:  "w.a",
		},
		{
			name: "the template around it is retried",
			nodes: []string{
				"w(0).a Pod Failed", "w(0) DAG Failed", "w(1).b Pod Failed", "w(1) DAG Failed",
				"w Retry Failed w(0) w(1)",
			},
			want: "w.b",
		},
		{name: "it continues on a failure", nodes: []string{"w.a Pod Failed w.b", "w.b Pod Failed"}, want: "w.b"},
		{name: "the next step is omitted", nodes: []string{"w.a Pod Failed w.b", "w.b Skipped Omitted"}, want: "w.a"},
		{name: "only the exit handler fails", nodes: []string{"w.onExit Pod Failed"}},
		{name: "an item of a loop", nodes: []string{"w.a(3:x) Pod Failed"}, want: "w.a(3:x)"},
	} {
		if got := Table(nil).Read(argoWorkflow, workflowWith(test.nodes...)).FailedStep; got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}
