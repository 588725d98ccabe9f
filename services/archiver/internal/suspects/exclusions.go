package suspects

// This file drops the evidence that other records explain away.

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/util/evidence"
	"github.com/taskwire/taskwire/internal/util/times"
)

const (
	// noticeDelay is how long before the cluster notices it a node can have gone.
	noticeDelay = 2 * time.Minute
	// pluginRestartTime is the longest that a node offers no devices while their plugin restarts.
	pluginRestartTime = 10 * time.Minute

	// So many nodes that go within outageWindow share a cause, such as a switch. None is to blame.
	outageNodes  = 5
	outageWindow = 2 * time.Minute
)

// period is a time in which a node was away on purpose.
type period struct{ from, until time.Time }

// explains reports whether a record only shows that the node was away, or was starting again.
func (p period) explains(r *Record) bool {
	if r.At.After(p.until.Add(aftermath)) {
		return false
	}
	if r.isNodesOwn() {
		return !r.At.Before(p.from) && r.Kind != evidence.Device
	}
	return r.Kind == evidence.Lost && !r.At.Before(p.from.Add(-noticeDelay))
}

// withoutPlanned returns those of one node's records that nothing planned explains.
func withoutPlanned(records []*Record) []*Record {
	var planned []period
	for _, r := range records {
		last := len(planned) - 1
		switch {
		case r.Kind == evidence.Planned:
			planned = append(planned, period{from: r.At, until: r.EndedAt})
		case last >= 0 && r.isNodesOwn() && planned[last].explains(r):
			// A node that shuts down goes on to stop responding.
			planned[last].until = times.Latest(planned[last].until, r.EndedAt)
		}
	}

	return slices.DeleteFunc(records, func(r *Record) bool {
		pluginRestarted := r.Kind == evidence.AllDevices && r.EndedAt.Sub(r.At) < pluginRestartTime
		wasPlanned := slices.ContainsFunc(planned, func(p period) bool { return p.explains(r) })
		return r.Kind == evidence.Planned || pluginRestarted || wasPlanned
	})
}

// loss is an incident that began with the loss of a whole node, or of all its devices.
type loss struct {
	node     *nodeEvidence
	incident *incident
}

func (l loss) drop() {
	l.node.incidents = slices.DeleteFunc(l.node.incidents, func(i *incident) bool { return i == l.incident })
}

// dropOutages removes the incidents that struck many nodes of a cluster at once.
func dropOutages(byNode map[Node]*nodeEvidence) {
	lossesByCluster := map[string][]loss{}
	for node, n := range byNode {
		for _, i := range n.incidents {
			if first := i.records[0].Kind; first == evidence.Lost || first == evidence.AllDevices {
				lossesByCluster[node.Cluster] = append(lossesByCluster[node.Cluster], loss{node: n, incident: i})
			}
		}
	}

	for _, losses := range lossesByCluster {
		slices.SortFunc(losses, func(a, b loss) int { return a.incident.at.Compare(b.incident.at) })
		// A node's own incidents are further apart than the window, so those in it are of different nodes.
		for end := outageNodes; end <= len(losses); end++ {
			run := losses[end-outageNodes : end]
			if run[outageNodes-1].incident.at.Sub(run[0].incident.at) > outageWindow {
				continue
			}
			for _, l := range run {
				l.drop()
			}
		}
	}
}
