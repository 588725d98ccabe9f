package e2e

import (
	"encoding/json"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// formerNodes publishes nodes that have been deleted, and so are in no list of nodes:
//   - gpu.old reported a problem in hostile words, and was lost.
//   - twin was in two clusters.
//   - agent has the name of a task in the namespace "node".
func (h *history) formerNodes(at time.Time) {
	node := &events.Node{UID: "old", Name: "gpu.old", Ready: true, CreatedAt: at}
	h.publish(at, "", events.NodeAdded, events.Data{Node: node})

	node.Problems = []events.Condition{{Type: "KernelDeadlock", Message: hostileText}}
	h.publish(at.Add(time.Minute), "", events.NodeUpdated, events.Data{Node: node})

	node.Ready = false
	lost := &events.Cause{Code: events.CauseNodeLost, Summary: "It stopped responding.", At: at.Add(time.Hour)}
	h.publish(lost.At, "", events.NodeNotReady, events.Data{Node: node, Cause: lost})

	node.DeletedAt = at.Add(2 * time.Hour)
	h.publish(node.DeletedAt, "", events.NodeDeleted, events.Data{Node: node, Cause: lost})

	for _, place := range [][2]string{{"prod", "twin"}, {"dev", "twin"}, {"prod", "agent"}} {
		node := &events.Node{UID: place[0] + place[1], Name: place[1], Ready: true, DeletedAt: at}
		h.publish(at, "", events.NodeDeleted, events.Data{Cluster: place[0], Node: node})
	}
	task := runningTask("Job", "agent", "", at)
	task.State, task.FinishedAt = events.StateSucceeded, at
	h.publish(at, "node", events.TaskSucceeded, events.Data{Task: task})
}

func (term terminal) testWhyNode(t *testing.T) {
	for command, want := range map[string]string{
		"why node/gpu.old": `Node prod:gpu.old: deleted\s+Health It has had 1 incident .*no repair.*` +
			`Repair list It was lost once.*ready for 1 h.*KernelDeadlock for 1 h 59 min.*notready.*incident.*`,
		"why Nodes/gpu-1":                     `Node prod:gpu-1: ready \(8 .*Ran .*/serve .* ml/llm failed for 2 h`,
		"why node/gpu-1 --since 1h":           `.*Ran [^\n]* vision/serve running until now`,
		"why node/gpu-1 --token " + teamToken: `.*Ran [^\n]* vision/serve running until now\nNote Your token [^\n]*`,
		"why node/twin --cluster dev":         `Node dev:twin: deleted.*`,
		"why node/dev:twin":                   `Node dev:twin: deleted.*`,
		"why node/agent":                      `Job prod:node/agent: succeeded.*`,
		"why nodes/agent":                     `Node prod:agent: deleted.*`,
		"__complete why node/g":               `node/gpu-1\nnode/gpu.old\n:4`,
		"nodes --contains PU- --no-headers":   `gpu-1 ready [^\n]*`,
	} {
		if got := term.output(t, command); !matches("(?s)"+want, got) {
			t.Errorf("%s printed\n%swant\n%s", command, got, want)
		}
	}

	var history api.NodeHistory
	noError(t, json.Unmarshal([]byte(term.output(t, "why node/gpu.old -o json")), &history))
	if len(history.States) != 3 || history.Conditions[0].Summary != hostileText {
		t.Errorf("as JSON, the history is %+v", history)
	}

	for command, want := range map[string]string{
		"why node/twin":                   "choose with --cluster",
		"why node/absent":                 `no node in the archive has the name "absent"`,
		"why node/":                       "lacks a node's name",
		"why node/..":                     "lacks a node's name",
		"why node/gpu-1 --interruption 1": "--interruption is for a task",
	} {
		exitCode, stdout, stderr := term.run(t, command)
		if exitCode == 0 || stdout != "" || !strings.Contains(stderr, want) {
			t.Errorf("%s: exit %d: %s%s", command, exitCode, stdout, stderr)
		}
	}

	if _, _, stderr := term.run(t, "nodes -n vision"); !strings.Contains(stderr, "Other namespaces are not counted") {
		t.Errorf("for one namespace, nodes said %q", stderr)
	}
}
