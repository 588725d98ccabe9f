package explain

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

const maxNodes = 3

// NodeTrouble is what was wrong with a node while the task had a pod on it.
type NodeTrouble struct {
	Name  string        `json:"name"`
	At    time.Time     `json:"at"`
	Cause *events.Cause `json:"cause"`
}

func nodeTrouble(task *api.TaskDetail, culprit *FocusPod) (nodes []NodeTrouble, omitted int) {
	used := map[string]bool{}
	for _, pod := range task.Pods {
		if pod.Attempt >= task.Attempt || !pod.State.Ended() {
			used[pod.Node] = true
		}
	}
	for _, e := range task.NodeTrouble {
		if e.Data.Node == nil || e.Data.Cause == nil || !used[e.Data.Node.Name] {
			continue
		}
		at := len(nodes)
		if culprit != nil && culprit.Node == e.Data.Node.Name {
			at = 0
		}
		nodes = slices.Insert(nodes, at, NodeTrouble{e.Data.Node.Name, began(&e.Event), e.Data.Cause})
	}
	shown := min(len(nodes), maxNodes)
	return nodes[:shown], len(nodes) - shown
}

// began is when a node's trouble began. That can be after the event's time:
// node.added is dated at the node's creation, and carries the cause that it has now.
func began(e *events.Event) time.Time {
	if cause := e.Data.Cause; cause != nil && cause.At.After(e.Time) {
		return cause.At
	}
	return e.Time
}
