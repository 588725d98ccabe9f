package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// watcherSilent is made up for the rules when heartbeats stop. It is never published.
const watcherSilent events.Type = "taskwire.watcher.silent"

// stall is a pause in the stream that means an outage of NATS or of the
// notifier, which stores a marker every two seconds.
const stall = 6 * time.Second

// cluster is the little that is stored of a cluster as a whole.
type cluster struct {
	Name string `json:"name"`
	// Beating says that heartbeats are expected.
	Beating      bool   `json:"beating,omitempty"`
	FirstNode    string `json:"firstNode,omitempty"`
	SeveralNodes bool   `json:"severalNodes,omitempty"`
}

// pulse is not stored, so that a heartbeat costs no record. A new leader gives
// every cluster its full time again, as it would after an outage.
type pulse struct {
	last map[string]time.Time
	// moving is since when the stream has moved without a stall.
	moving time.Time
}

func (c *Core) noteCluster(e *events.Event) {
	old := cluster{Name: e.Data.Cluster}
	if known := c.clusters[old.Name]; known != nil {
		old = *known
	}
	now, node := old, ""
	switch d := &e.Data; {
	case e.Type == events.WatcherHeartbeat && !d.Initial:
		now.Beating, c.pulse.last[old.Name] = true, c.now
	case e.Type == events.WatcherElected && !d.Initial && c.byObject[objectOf(e)] != nil:
		now.Beating, c.pulse.last[old.Name] = true, c.now // It ends the silence, so heartbeats must follow.
	case d.Node != nil:
		node = d.Node.Name
	case d.Pod != nil:
		node = d.Pod.Node
	}
	if now.FirstNode == "" {
		now.FirstNode = node
	}
	if now.SeveralNodes = old.SeveralNodes || node != "" && node != now.FirstNode; now != old {
		c.write(nil, note{Cluster: new(now)})
	}
}

// listen finds the clusters that have fallen silent. It counts only time in
// which the stream moved: nobody can be heard while it stands still.
func (c *Core) listen(before time.Time) {
	if c.pulse.moving.IsZero() || c.now.Sub(before) > stall {
		c.pulse.moving = c.now
	}
	silent := map[string]*cluster{}
	for name, each := range c.clusters {
		if each.Beating && c.cfg.SilentAfter > 0 && c.now.Sub(latest(c.pulse.last[name], c.pulse.moving)) >= c.cfg.SilentAfter {
			silent[name] = each
		}
	}
	for _, each := range sorted(silent) {
		quiet := *each
		quiet.Beating = false
		delete(c.pulse.last, each.Name)
		c.write(nil, note{Cluster: &quiet})
		e := events.New(record.ID(each.Name, c.now.String()), watcherSilent, c.now, events.Data{Cluster: each.Name, Watcher: &events.Watcher{}})
		c.take(&e)
	}
}
