package alerting

// This file stores which nodes a problem has lost, and where they stood. Each node is a record
// of its own, so that the last node of an outage costs no more than the first.

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// lossMemory is how long after a node is back its pods' events still belong to its loss.
	lossMemory = 15 * time.Minute
	// locationMemory is how long the location of a node that went away in silence is kept.
	locationMemory = time.Hour
)

// location is what nodes can have in common. Its fields are empty if they are not known.
type location struct {
	Zone  string `json:"zone,omitempty"`
	Group string `json:"group,omitempty"`
}

func locationOf(node *events.Node) location {
	return location{Zone: node.Zone, Group: node.Group}
}

// lostNode is one node of a problem about lost nodes. It is removed with its problem.
type lostNode struct {
	ProblemKey string           `json:"problem"`
	Cluster    string           `json:"cluster"`
	Name       string           `json:"name"`
	Location   location         `json:"location,omitzero"`
	Code       events.CauseCode `json:"code"`
	// LostAt is by the cluster's clock.
	LostAt time.Time `json:"lostAt"`
	// Until is when findings about the node stop going to this problem. It is zero while the
	// node's own events show it down. A node that is known only from its pods never counts as down.
	Until time.Time `json:"until,omitzero"`
	// WellAt is when a node that is back or gone will have been so for its rule's "settle".
	WellAt time.Time `json:"wellAt,omitzero"`
}

func (n *lostNode) key() string { return nodeKey(n.Cluster, n.Name) }

// isDown includes a node that has only just come back, so that one that flaps causes no updates.
func (n *lostNode) isDown(now time.Time) bool { return n.Until.IsZero() || n.WellAt.After(now) }

func (n *lostNode) isBack(now time.Time) bool { return !n.WellAt.IsZero() && !n.isDown(now) }

// loss sums up the lost nodes of one problem. It is derived from their records.
type loss struct {
	nodes           map[string]*lostNode // by nodeKey
	firstAt, lastAt time.Time
}

// departedNode is a node that is not ready or is deleted, though no rule has found it lost, as
// when it was cordoned. Its pods may yet show that it was. A record with no ExpireAt removes it.
type departedNode struct {
	Key      string    `json:"key"`
	Location location  `json:"location,omitzero"`
	ExpireAt time.Time `json:"expires,omitzero"`
}

// newLostNode returns the node of a finding, as the only one of its own problem.
func (c *Core) newLostNode(finding rules.Finding, e *events.Event) lostNode {
	node := lostNode{
		Cluster: e.Data.Cluster,
		Name:    finding.Key,
		Code:    finding.Cause.Code,
		LostAt:  cmp.Or(finding.Cause.At, e.Time).UTC(),
	}
	node.ProblemKey = node.key()
	node.Until = c.now

	if e.Data.Node != nil {
		node.Location = locationOf(e.Data.Node)
	} else if departed := c.departedNodes[node.key()]; departed != nil {
		node.Location = departed.Location
	}
	return node
}

// latestLoss returns the record of the loss that findings about a node go to now, or nil. A node
// can have several records, but placeLoss ends one before it begins the next.
func (c *Core) latestLoss(key string) *lostNode {
	for _, node := range c.lostNodes[key] {
		if node.Until.IsZero() || node.Until.After(c.now) {
			return node
		}
	}
	return nil
}

// renewLostNode stores a node of which there is a new finding.
func (c *Core) renewLostNode(node lostNode, showsNodeDown bool) {
	if showsNodeDown {
		node.Until = time.Time{}
		node.WellAt = time.Time{}
	} else if !node.Until.IsZero() {
		node.Until = c.now.Add(lossMemory)
	}
	c.writeLostNode(node)
}

// endLostNode keeps further findings about a node from going to its problem.
func (c *Core) endLostNode(node lostNode) {
	node.Until = c.now
	c.writeLostNode(node)
}

// noteNodeBack is called when a symptom is removed. If that was a node's loss, the node is back or gone.
func (c *Core) noteNodeBack(s *symptom) {
	known := c.lostNodes[s.ObjectKey][s.ProblemKey]
	if known == nil || !known.Until.IsZero() {
		return
	}
	node := *known
	node.Until = c.now.Add(lossMemory)
	node.WellAt = c.now.Add(s.Settle)
	c.writeLostNode(node)
}

// noteLocation keeps a node's zone and group for a loss that only its pods tell of, since their
// events have neither.
func (c *Core) noteLocation(e *events.Event) {
	node := e.Data.Node
	if node == nil || locationOf(node) == (location{}) {
		return
	}
	key := nodeKey(e.Data.Cluster, node.Name)

	if known := c.latestLoss(key); known != nil {
		located := *known
		located.Location = locationOf(node)
		c.writeLostNode(located)
		return
	}
	if !node.Ready || isDeleted(e) {
		departed := &departedNode{Key: key, Location: locationOf(node), ExpireAt: c.now.Add(locationMemory)}
		c.write(storedState{DepartedNode: departed})
	}
}

func (c *Core) writeLostNode(node lostNode) {
	if stored := c.lostNodes[node.key()][node.ProblemKey]; stored == nil || *stored != node {
		c.write(storedState{LostNode: &node})
	}
}

func (c *Core) applyLostNode(node *lostNode) {
	known := c.losses[node.ProblemKey]
	// A node's own problem has only that node, so a new record replaces all that was known.
	if known == nil || node.ProblemKey == node.key() {
		known = &loss{nodes: map[string]*lostNode{}}
		c.losses[node.ProblemKey] = known
	}
	known.nodes[node.key()] = node
	known.firstAt = times.Earliest(known.firstAt, node.LostAt)
	known.lastAt = times.Latest(known.lastAt, node.LostAt)
	c.lostNodes.put(node.key(), node.ProblemKey, node)
}

// dropLostNodes is part of applying the record that removes a problem.
func (c *Core) dropLostNodes(problemKey string) {
	for key := range c.nodesOf(problemKey) {
		c.lostNodes.remove(key, problemKey)
	}
	delete(c.losses, problemKey)
}

// nodesOf returns the lost nodes of a problem, by nodeKey.
func (c *Core) nodesOf(problemKey string) map[string]*lostNode {
	if known := c.losses[problemKey]; known != nil {
		return known.nodes
	}
	return nil
}

func (c *Core) applyDepartedNode(node *departedNode) {
	if node.ExpireAt.IsZero() {
		delete(c.departedNodes, node.Key)
	} else {
		c.departedNodes[node.Key] = node
	}
	setTimer(c.expiryTimers, timerKey{departedNode: node.Key}, node.ExpireAt)
}
