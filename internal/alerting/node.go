package alerting

import (
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/pkg/events"
)

// together is how soon after a task's first failure those on other nodes are
// taken to follow from it.
const together = time.Minute

// coveredUntil is how long the trouble of the event's task is put down to a lost node.
func (c *Core) coveredUntil(e *events.Event) (until time.Time) {
	for _, s := range c.byObject[memberOf(e)] {
		if s.Covers {
			until = latest(until, s.Since.Add(s.Life))
		}
	}
	return until
}

// passesOver reports a pod's failure that only follows from another: one under a
// lost node, or the first of its task on a node that may be suspect.
func (c *Core) passesOver(f rules.Finding, e *events.Event) bool {
	if e.Data.Task == nil || e.Type.Kind() != events.KindPod {
		return false
	}
	covered := c.coveredUntil(e).After(c.now)
	if f.Rule.OutlierThreshold == 0 {
		own := c.problems[taskKey(e)]
		return covered && f.Rule.Until == rules.Recovered && (own == nil || own.Alert == nil)
	}
	for _, s := range c.byObject[memberOf(e)] {
		if s.Rule == f.Rule.Name && f.Cause.At.Sub(s.Cause.At).Abs() < together {
			return true
		}
	}
	return covered
}

// standsOut reports whether enough tasks have failed on a problem's node alone,
// and more than twice as many as on any other. When work fails everywhere, or
// there is nowhere else, the node is not to blame.
func (c *Core) standsOut(p *problem, r *rules.Rule) bool {
	own := 0
	for _, s := range c.symptoms[p.Key] {
		nodes := 0
		for _, other := range c.byObject[s.Object] {
			nodes += choose(other.Rule == r.Name, 1, 0)
		}
		own += choose(nodes == 1, 1, 0)
	}
	if known := c.clusters[p.Cluster]; own < r.OutlierThreshold || known == nil || !known.SeveralNodes {
		return false
	}
	for _, other := range c.problems {
		if other.Node != p.Node && other.Key == p.Cluster+"/node/"+other.Node+"/"+r.Name && 2*len(c.symptoms[other.Key]) >= own {
			return false
		}
	}
	return true
}
