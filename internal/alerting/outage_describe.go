package alerting

// This file builds the parts of an outage's alert that tell of its nodes.

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// maxListedNodes bounds Alert.Nodes. Alert.NodeCount still counts them all.
const maxListedNodes = 1000

// outageCause is rootCause for an outage. The cause names no node, since it is about them all.
func (c *Core) outageCause(p *problem, symptoms []*symptom) (cause *events.Cause, rule string) {
	switch {
	case len(symptoms) > 0:
		lead := c.leadSymptom(symptoms)
		cause, rule = lead.Cause, lead.Rule
	case p.Alert != nil:
		// Nodes can be deleted before the update that counts them, which must still be sent.
		cause, rule = p.Cause, p.Alert.Rule
	}
	known := c.losses[p.Key]
	if cause == nil || known == nil {
		return cause, rule
	}

	code, verb := events.CauseNodeShutdown, "shut down"
	for _, node := range known.nodes {
		if node.Code != events.CauseNodeShutdown {
			code, verb = events.CauseNodeLost, "lost"
		}
	}
	return &events.Cause{
		Code:    code,
		Fault:   cause.Fault,
		Summary: fmt.Sprintf("%d nodes%s were %s.", len(known.nodes), sharedLocation(known).phrase(), verb),
		At:      known.firstAt,
		Advice:  cause.Advice,
	}, rule
}

// sharedLocation returns the zone and the group, if any, that all the nodes are known to be in.
func sharedLocation(known *loss) location {
	var shared location
	isFirst := true
	for _, node := range known.nodes {
		if isFirst {
			shared, isFirst = node.Location, false
		}
		if node.Location.Zone != shared.Zone {
			shared.Zone = ""
		}
		if node.Location.Group != shared.Group {
			shared.Group = ""
		}
	}
	return shared
}

// phrase gives words such as " in zone a and group h100", or nothing.
func (l location) phrase() string {
	var parts []string
	if l.Zone != "" {
		parts = append(parts, "zone "+l.Zone)
	}
	if l.Group != "" {
		parts = append(parts, "group "+l.Group)
	}
	if len(parts) == 0 {
		return ""
	}
	return " in " + strings.Join(parts, " and ")
}

// listNodes puts an outage's nodes in its alert, with those that are still down first.
func (c *Core) listNodes(p *problem, alert *events.Alert) {
	if !p.Outage {
		return
	}

	var down, others []string
	for _, node := range sortedValues(c.nodesOf(p.Key)) {
		if node.isDown(c.now) {
			down = append(down, node.Name)
		} else {
			others = append(others, node.Name)
		}
	}
	all := slices.Concat(down, others)

	alert.Nodes = all[:min(len(all), maxListedNodes)]
	alert.NodeCount = len(all)
	alert.NodesDown = len(down)
}

// nextNodeWellAt returns when the next node of an outage stops counting as down, or zero.
func (c *Core) nextNodeWellAt(p *problem) time.Time {
	var next time.Time
	for _, node := range c.nodesOf(p.Key) {
		if p.Outage && node.WellAt.After(c.now) {
			next = times.Earliest(next, node.WellAt)
		}
	}
	return next
}

// outageDiffers reports whether an outage's alert has minor news of its nodes: that some are
// back or down again, or where they stand. The return of the last is left to the resolution.
func outageDiffers(p *problem, alert *events.Alert, cause *events.Cause) bool {
	isEnding := !p.ResolveAt.IsZero() || alert.NodesDown == 0
	if !p.Outage || isEnding {
		return false
	}
	return alert.NodesDown != p.Alert.NodesDown || cause.Summary != p.Cause.Summary
}
