package alerting

// This file routes an outage once for each of its nodes, as if it were about that node alone.
// A route or a silence that names a node then means what it does when the node is lost by itself.

import (
	"slices"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

// aboutNode returns a copy of an outage's alert event that is about one of its nodes.
func aboutNode(e *events.Event, node string, code events.CauseCode) *events.Event {
	part := *e
	part.Data.Alert = new(*e.Data.Alert)
	part.Data.Alert.Name = node
	part.Data.Cause = new(*e.Data.Cause)
	part.Data.Cause.Node = node
	part.Data.Cause.Code = code
	return &part
}

// outageSilence returns the id of a silence on an outage, or "". Silences must cover every node
// that is not back, so that one node's maintenance does not hide the loss of others.
func (c *Core) outageSilence(p *problem, e *events.Event) string {
	nodes := sortedValues(c.nodesOf(p.Key))
	isBack := func(node *lostNode) bool { return node.isBack(c.now) }
	if away := slices.DeleteFunc(slices.Clone(nodes), isBack); len(away) > 0 {
		nodes = away
	}

	var id string
	for _, node := range nodes {
		id = c.matchingSilence(aboutNode(e, node.Name, node.Code))
		if id == "" {
			break
		}
	}
	return id
}

// routeNodes adds the sinks that the routes choose for an outage's nodes. A sink hears of every
// task only if it is chosen for every node. One that follows a team's own nodes would otherwise
// learn of the tasks on other teams'.
func (c *Core) routeNodes(routed *routing, p *problem, e *events.Event) {
	routedNodes := 0
	nodesBySink := map[string]int{}
	for _, node := range sortedValues(c.nodesOf(p.Key)) {
		part := aboutNode(e, node.Name, node.Code)
		if c.matchingSilence(part) != "" {
			continue
		}
		routedNodes++
		for _, sink := range c.routedSinks(part) {
			nodesBySink[sink]++
		}
	}

	for sink, taskIndexes := range routed.all {
		isUnrouted := sink == rules.WebhookSink && c.cfg.Webhook
		if slices.Contains(taskIndexes, allTasks) && nodesBySink[sink] < routedNodes && !isUnrouted {
			routed.all[sink] = []int{someNodes}
		}
	}
	for sink, nodes := range nodesBySink {
		if nodes == routedNodes {
			routed.add(sink, allTasks)
		} else {
			routed.add(sink, someNodes)
		}
	}
}
