package normalize

import (
	"cmp"
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

// node is what was last said of a node, and what no event says.
type node struct {
	events.Data
	nodeMemo
}

type nodeMemo struct {
	RV string `json:"rv,omitempty"`
	// Expected is how many of each accelerator it should have.
	Expected map[string]int `json:"expected,omitempty"`
	// Unbalanced says that it is kept out of load balancers.
	Unbalanced bool `json:"unbalanced,omitempty"`
	// Pending is a change of readiness that is believed at Due, if it lasts.
	Pending *readiness `json:"pending,omitempty"`
	Due     time.Time  `json:"due,omitzero"`
}

// readiness is a node's Ready condition. It has a cause unless the node is ready.
type readiness struct {
	Cause *events.Cause `json:"cause,omitempty"`
	Since time.Time     `json:"since,omitzero"`
}

func (n *node) edit() *node {
	edited := *n
	edited.Node = new(*n.Node)
	return &edited
}

// lost reports that the node is known and has stopped responding.
func (n *node) lost() bool {
	return n != nil && n.Cause != nil && n.Cause.Reason == silentNode
}

func (c *Core) observeNode(obj *corev1.Node, deleted bool) {
	facts, ready := c.readNode(obj)
	old := c.nodes[facts.Name]
	if old != nil && Older(obj.ResourceVersion, old.RV) && (old.Node.DeletedAt.IsZero() || !c.origin.Reconstructed) {
		return
	}
	if old != nil && old.Node.UID != facts.UID { // The name was reused.
		c.deleteNode(old)
		old = nil
	}
	n := &node{Data: events.Data{Node: facts}, nodeMemo: nodeMemo{RV: obj.ResourceVersion}}
	if old != nil && !old.Node.DeletedAt.IsZero() {
		if deleted {
			return
		}
		n.Revision, old = old.Revision, nil // It is back in the watched scope.
	}
	_, n.Unbalanced = obj.Labels[corev1.LabelNodeExcludeBalancers]
	facts.Accelerators, n.Expected = readAccelerators(obj, facts.Allocatable, valueOr(old, node{}).Expected)
	if old != nil && old.Pending != nil && (ready.Cause == nil) == old.Node.Ready && !old.Pending.Since.IsZero() &&
		ready.Since.Sub(old.Pending.Since) > readyDebounce {
		// A backlog can bring both ends of a long outage at once.
		c.believeNode(old)
		old = c.nodes[facts.Name]
	}

	if old == nil || (ready.Cause == nil) == old.Node.Ready {
		c.setReadiness(n, ready, old)
	} else {
		c.setReadiness(n, readiness{Cause: old.notReady()}, old)
		n.Pending, n.Due = &ready, cmp.Or(old.Due, c.now.Add(readyDebounce))
	}
	c.saveNode(n, old, ready.Since)
	if deleted {
		c.deleteNode(c.nodes[facts.Name])
	}
}

func (n *node) notReady() *events.Cause {
	if n.Node.Ready {
		return nil
	}
	return n.Cause
}

func (c *Core) setReadiness(n *node, r readiness, old *node) {
	n.Node.Ready, n.Pending, n.Due = r.Cause == nil, nil, time.Time{}
	if n.Cause = cmp.Or(r.Cause, nodeTrouble(n)); n.Cause == nil {
		return
	}
	n.Cause = new(*n.Cause)
	n.Cause.Node = n.Node.Name
	if !n.Node.Ready {
		n.Cause.At = cmp.Or(n.Cause.At, r.Since)
	}
	if old != nil && old.Cause != nil && old.Cause.Code == n.Cause.Code {
		n.Cause.At = cmp.Or(n.Cause.At, old.Cause.At)
	}
	n.Cause.At = cmp.Or(n.Cause.At, c.now)
}

// believeNode accepts a change of readiness that has lasted.
func (c *Core) believeNode(old *node) {
	n := old.edit()
	c.setReadiness(n, *old.Pending, old)
	c.saveNode(n, old, old.Pending.Since)
}

func (c *Core) deleteNode(old *node) {
	if old == nil || !old.Node.DeletedAt.IsZero() {
		return
	}
	if old.Pending != nil && old.Pending.Cause != nil {
		c.believeNode(old) // It will not come back to say otherwise.
		old = c.nodes[old.Node.Name]
	}
	n := old.edit()
	n.Node.DeletedAt, n.Pending, n.Due = c.now, nil, time.Time{}
	c.saveNode(n, old, time.Time{})
}

// saveNode publishes what is new about a node, and about the pods on it.
func (c *Core) saveNode(n, old *node, readySince time.Time) {
	var news []announcement
	was := &events.Node{Ready: !n.Node.Ready}
	if old == nil {
		news = append(news, announcement{events.NodeAdded, n.Node.CreatedAt})
	} else {
		was, n.Revision = old.Node, old.Revision
	}
	if n.Node.Ready != was.Ready {
		news = append(news, announcement{choose(n.Node.Ready, events.NodeReady, events.NodeNotReady), readySince})
	}
	if n.Node.Cordoned != was.Cordoned {
		news = append(news, announcement{Type: choose(n.Node.Cordoned, events.NodeCordoned, events.NodeUncordoned)})
	}
	if !n.Node.DeletedAt.IsZero() {
		news = append(news, announcement{events.NodeDeleted, n.Node.DeletedAt})
	}
	if len(news) == 0 && (!same(n.Node, was) || !same(n.Cause, old.Cause)) {
		news = append(news, announcement{Type: events.NodeUpdated})
	}
	if len(news) == 0 && same(n.Pending, old.Pending) && same(n.Expected, old.Expected) && n.Unbalanced == old.Unbalanced {
		return
	}
	c.publish(n.Node.UID, 0, &n.Data, note{Node: new(n.nodeMemo)}, news)
	c.putNode(n)
	if n.lost() != old.lost() {
		for _, uid := range slices.Sorted(maps.Keys(c.podsOnNode[n.Node.Name])) {
			c.rejudge(c.pods.Get(uid))
		}
	}
	if n.Cause != nil && n.Cause.Code == events.CauseDeviceLost && old != nil && (old.Cause == nil || old.Cause.Code != n.Cause.Code) {
		c.blameDevices(n.Node.Name)
	}
	if n.takesTraffic() != old.takesTraffic() {
		c.nodesChanged()
	}
}

func (c *Core) putNode(n *node) {
	c.nodes[n.Node.Name] = n
	key := timerKey{aNode, n.Node.Name}
	c.timers.waits.set(key, n.Due, originOf(&n.Data))
	c.timers.expiries.set(key, c.expiry(n.Node.DeletedAt, tombstoneLife), Origin{})
}

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
