package alerting

// This file makes one problem, an outage, of the nodes that are lost at about the same time.
//
// The first node gets a problem of its own, and its alert opens at once. When a second node is
// lost, that problem becomes the outage. Its alert keeps its id, so a pager has one incident.
// Whatever the rules then find about the loss of those nodes goes to the outage.

import (
	"cmp"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// outageWindow is how close in time to the others a node must be lost to join them. It allows for
	// the cluster's noticing one node later than another, and for a pod's estimate of the time.
	outageWindow = 90 * time.Second
	// maxOutageSpread is the most time between an outage's first loss and its last. Without it,
	// losses that trickle in would make one endless alert, and nobody would be paged for them.
	maxOutageSpread = 5 * time.Minute
	// rebootGrace is how long a node that is back from an outage has for its devices to return.
	rebootGrace = 5 * time.Minute
)

// nodeKey is the object key of a node, and also the key of its own problem.
func nodeKey(cluster, node string) string {
	return cluster + "/node/" + node
}

// isNodeLoss reports whether a cause is that a node was lost or shut down.
func isNodeLoss(cause *events.Cause) bool {
	return cause.Code == events.CauseNodeLost || cause.Code == events.CauseNodeShutdown
}

// findsLostNode reports whether a finding is about the loss of a node, or of work with it.
// candidate is the problem that its rule groups it into.
func findsLostNode(finding rules.Finding, candidate *problem) bool {
	return candidate.Key == nodeKey(candidate.Cluster, candidate.Node) && isNodeLoss(finding.Cause)
}

// isAboutNodes reports whether the problem is a node's or an outage.
func (p *problem) isAboutNodes() bool {
	return p.Node != "" || p.Outage
}

// placeLoss returns the key of the problem that a finding about a lost node belongs to, and
// whether this is the first news of the loss.
func (c *Core) placeLoss(changed drafts, finding rules.Finding, e *events.Event) (problemKey string, isNew bool) {
	key := nodeKey(e.Data.Cluster, finding.Key)
	showsNodeDown := e.Data.Node != nil && finding.Rule.Until == rules.Cleared

	if known := c.latestLoss(key); known != nil {
		// The pods of a loss that is over still belong to it, but the node's next loss does not.
		p := cmp.Or(changed[known.ProblemKey], c.problems[known.ProblemKey])
		if p != nil && (p.TakesNodes || !showsNodeDown) {
			c.renewLostNode(*known, showsNodeDown)
			return known.ProblemKey, false
		}
		c.endLostNode(*known)
	}
	if c.hasLossOfOlderRelease(key, showsNodeDown) {
		return key, false
	}

	node := c.newLostNode(finding, e)
	if nearby := c.lossNear(node); nearby != "" {
		node.ProblemKey = c.widenToOutage(changed, nearby)
	}
	if earlier := c.lostNodes[key][node.ProblemKey]; earlier != nil && node.ProblemKey != key {
		node.LostAt = earlier.LostAt // An outage's span never shrinks.
	}
	c.renewLostNode(node, showsNodeDown)
	return node.ProblemKey, true
}

// hasLossOfOlderRelease reports whether a node's own problem is about a loss that was stored
// with no lostNode. Such a problem runs its course alone.
func (c *Core) hasLossOfOlderRelease(key string, showsNodeDown bool) bool {
	own := c.problems[key]
	if own == nil || c.losses[key] != nil {
		return false
	}
	if own.Alert != nil && isNodeLoss(own.Cause) {
		return true
	}
	return !showsNodeDown && c.hasSymptom(own, func(s *symptom) bool { return s.ReplacesTaskAlert })
}

// lossNear returns the key of a problem whose nodes were lost at about the same time as node,
// or "". It goes by the cluster's clock, because a first list or the end of a gap brings old
// losses all at once. An outage is preferred, so that a node does not start a second beside it.
func (c *Core) lossNear(node lostNode) string {
	var outages, singles []string
	for key, known := range c.losses {
		p := c.problems[key]
		isOpen := p != nil && p.TakesNodes
		if !isOpen || p.Cluster != node.Cluster || key == node.key() || !known.isNear(node.LostAt) {
			continue
		}
		if p.Outage {
			outages = append(outages, key)
		} else {
			singles = append(singles, key)
		}
	}

	// The map has no order, and the same input must always give the same answer.
	slices.Sort(outages)
	slices.Sort(singles)
	return cmp.Or(slices.Concat(outages, singles)...)
}

// isNear reports whether a node that was lost at a time belongs with these.
func (l *loss) isNear(at time.Time) bool {
	gap := max(l.firstAt.Sub(at), at.Sub(l.lastAt))
	spread := max(l.lastAt.Sub(at), at.Sub(l.firstAt))
	return gap < outageWindow && spread <= maxOutageSpread
}

// widenToOutage makes an outage of a node's problem, unless it is one, and returns its key. The
// key changes, because the node may need a problem of its own again before the outage ends.
func (c *Core) widenToOutage(changed drafts, key string) string {
	if c.problems[key].Outage {
		return key
	}

	p := c.draftOf(changed, key)
	delete(changed, key)
	p.Key = p.Cluster + "/outage/" + p.ID
	p.Outage = true
	p.Node = ""
	p.Name = p.Cluster
	if p.Alert != nil {
		// People are looking at one node, so this news does not wait for updateInterval.
		p.evaluateBy(c.now.Add(updateDebounce))
	}
	c.write(storedState{Problem: p})

	for _, s := range sortedValues(c.symptomsByProblem[key]) {
		moved := *s
		moved.ProblemKey = p.Key
		c.write(storedState{Symptom: &moved})
	}
	first := *c.lostNodes[key][key]
	first.ProblemKey = p.Key
	c.write(storedState{LostNode: &first})

	c.write(storedState{Problem: &problem{Key: key, Deleted: true}})
	return p.Key
}

// inOutage returns the record of a problem's node in an outage that it is part of, or has only
// just come back from. It is nil if there is none, or if the problem is not a node's own.
func (c *Core) inOutage(p *problem) *lostNode {
	if known := c.latestLoss(p.Key); known != nil && known.ProblemKey != p.Key {
		return known
	}
	return nil
}

// isOvertakenByOutage reports whether a node's own problem, such as pressure, ends only because
// the node is now down in an outage.
func (c *Core) isOvertakenByOutage(p *problem) bool {
	node := c.inOutage(p)
	return node != nil && node.Until.IsZero()
}

// rebootGraceEnd returns until when other trouble of a problem's node is put down to the outage
// that it is coming back from, or zero. Nodes are often ready before their devices are, and each
// would otherwise open an alert of its own.
func (c *Core) rebootGraceEnd(p *problem) time.Time {
	node := c.inOutage(p)
	switch {
	case node == nil:
		return time.Time{}
	case node.Until.IsZero():
		return c.now.Add(rebootGrace) // This very event shows the node back.
	case node.WellAt.IsZero():
		return time.Time{}
	}
	return node.WellAt.Add(rebootGrace)
}
