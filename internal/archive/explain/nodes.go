package explain

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxNodes is the most nodes that an explanation lists.
const maxNodes = 3

// NodeTrouble is what was wrong with a node while the task had a pod on it.
type NodeTrouble struct {
	Name string `json:"name"`
	// At is when the trouble began.
	At    time.Time     `json:"at"`
	Cause *events.Cause `json:"cause"`
}

// troubledNodes returns the first few nodes that were in trouble during the task's latest run, and the number of
// the rest. The node of the focus pod, which may be nil, comes first.
func troubledNodes(task *api.TaskDetail, run latestRun, focus *FocusPod) (nodes []NodeTrouble, omitted int) {
	usedByRun := map[string]bool{}
	for _, pod := range run.pods {
		usedByRun[pod.Node] = true
	}

	for _, event := range task.NodeTrouble {
		node, cause := event.Data.Node, event.Data.Cause
		if node == nil || cause == nil || !usedByRun[node.Name] {
			continue
		}
		trouble := NodeTrouble{Name: node.Name, At: effectiveTime(&event.Event), Cause: cause}
		hadFocusPod := focus != nil && focus.Node == node.Name
		struckAgain := hadFocusPod && focus.Cause != nil && focus.Cause.Code == cause.Code
		if run.beganAfter(trouble.At) && !struckAgain {
			continue
		}
		if hadFocusPod {
			nodes = slices.Insert(nodes, 0, trouble)
		} else {
			nodes = append(nodes, trouble)
		}
	}

	shown := min(len(nodes), maxNodes)
	return nodes[:shown], len(nodes) - shown
}

// effectiveTime is when what a node event reports became true. That can be later than the event's own time:
// node.added is dated at the node's creation, but carries the cause that the node had when it was first seen.
func effectiveTime(event *events.Event) time.Time {
	cause := event.Data.Cause
	if cause != nil && cause.At.After(event.Time) {
		return cause.At
	}
	return event.Time
}
