package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// watcherSilent is the type of the event that is made up for the rules when a
// cluster's heartbeats stop. It is never published.
const watcherSilent events.Type = "taskwire.watcher.silent"

// maxTickInterval is the longest pause that a healthy stream can have, given that
// the notifier stores a marker every two seconds. A longer one means that NATS or
// the notifier was down.
const maxTickInterval = 6 * time.Second

// cluster is what is stored about a cluster as a whole.
type cluster struct {
	Name string `json:"name"`
	// ExpectsHeartbeats says that the cluster's watcher has been heard from, and has
	// not been reported silent since.
	ExpectsHeartbeats bool `json:"beating,omitempty"`
	// FirstNode is the first node that was seen, and SeveralNodes says that another has
	// been seen too. The only node of a cluster is never suspect.
	FirstNode    string `json:"firstNode,omitempty"`
	SeveralNodes bool   `json:"severalNodes,omitempty"`
}

// heartbeats tracks when each cluster was last heard from. It is not stored, so
// that a heartbeat costs no record. A new leader therefore gives every cluster its
// full time again, as it would after an outage.
type heartbeats struct {
	lastSeen map[string]time.Time // by cluster name
	// streamHealthySince is when the stream last resumed after a long pause.
	streamHealthySince time.Time
}

// updateCluster notes what an event says about its cluster: that the watcher is
// alive, or that a node exists.
func (c *Core) updateCluster(e *events.Event) {
	before := cluster{Name: e.Data.Cluster}
	if known := c.clusters[before.Name]; known != nil {
		before = *known
	}

	after := before
	if c.countsAsHeartbeat(e) {
		after.ExpectsHeartbeats = true
		c.heartbeats.lastSeen[after.Name] = c.now
	} else if node := nodeName(e); node != "" {
		after.noteNode(node)
	}

	if after != before {
		c.write(storedState{Cluster: new(after)})
	}
}

func (cl *cluster) noteNode(name string) {
	if cl.FirstNode == "" {
		cl.FirstNode = name
	}
	if name != cl.FirstNode {
		cl.SeveralNodes = true
	}
}

// countsAsHeartbeat reports whether an event shows that its cluster's watcher is alive.
func (c *Core) countsAsHeartbeat(e *events.Event) bool {
	if e.Data.Initial {
		return false
	}
	if e.Type == events.WatcherElected {
		// An election clears the alert about a silent watcher. If no heartbeat follows,
		// that alert must open again.
		return c.symptomsByObject[objectKey(e)] != nil
	}
	return e.Type == events.WatcherHeartbeat
}

// checkHeartbeats passes a watcher.silent event to the rules for each cluster whose
// heartbeats have stopped.
func (c *Core) checkHeartbeats(previousTick time.Time) {
	if c.heartbeats.streamHealthySince.IsZero() || c.now.Sub(previousTick) > maxTickInterval {
		c.heartbeats.streamHealthySince = c.now
	}

	silent := map[string]*cluster{}
	for name, known := range c.clusters {
		if c.hasFallenSilent(known) {
			silent[name] = known
		}
	}
	for _, known := range sortedValues(silent) {
		c.reportSilent(*known)
	}
}

// hasFallenSilent reports whether a cluster's heartbeats are overdue. Only time in
// which the stream was healthy counts, since no heartbeat can arrive while it is not.
func (c *Core) hasFallenSilent(known *cluster) bool {
	if !known.ExpectsHeartbeats || c.cfg.SilentAfter <= 0 {
		return false
	}
	waitingSince := times.Latest(c.heartbeats.lastSeen[known.Name], c.heartbeats.streamHealthySince)
	return c.now.Sub(waitingSince) >= c.cfg.SilentAfter
}

// reportSilent makes up the watcher.silent event, and runs the rules on it.
func (c *Core) reportSilent(silent cluster) {
	// Stop expecting heartbeats, so that it is reported only once.
	silent.ExpectsHeartbeats = false
	delete(c.heartbeats.lastSeen, silent.Name)
	c.write(storedState{Cluster: &silent})

	id := record.ID(silent.Name, c.now.String())
	e := events.New(id, watcherSilent, c.now, events.Data{Cluster: silent.Name, Watcher: &events.Watcher{}})
	c.applyRules(&e)
}
