package suspects

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/times"
)

// halfLife is the time in which an incident loses half of its weight.
const halfLife = 14 * 24 * time.Hour

// Window is the time over which incidents count. It must not begin before the assessment's.
type Window struct{ Since, Until time.Time }

// Entry is a node on the repair list.
type Entry struct {
	node *nodeEvidence
	// incidents are those in the window, the oldest first.
	incidents    []*incident
	score        float64
	lostGPUHours float64
}

// Rank returns the nodes that there is evidence against in a window, the worst first.
func (a Assessment) Rank(window Window) []Entry {
	entries := make([]Entry, 0, len(a.ranked))
	for _, n := range a.ranked {
		if entry, isListed := n.entry(window); isListed {
			entries = append(entries, entry)
		}
	}
	slices.SortFunc(entries, worstFirst)
	return entries
}

// Entry returns what [Assessment.Rank] would for one node.
func (a Assessment) Entry(node Node, window Window) (entry Entry, isListed bool) {
	n := a.byNode[node]
	if n == nil {
		return Entry{}, false
	}
	return n.entry(window)
}

// worstFirst lets names break ties, so that pages fit together.
func worstFirst(a, b Entry) int {
	if a.score != b.score {
		return cmp.Compare(b.score, a.score)
	}
	return cmp.Or(
		cmp.Compare(b.lostGPUHours, a.lostGPUHours),
		cmp.Compare(a.node.id.Cluster, b.node.id.Cluster),
		cmp.Compare(a.node.id.Name, b.node.id.Name),
	)
}

func (n *nodeEvidence) entry(window Window) (entry Entry, isListed bool) {
	entry = Entry{node: n, incidents: n.incidentsSince(window.Since)}
	for _, i := range entry.incidents {
		age := window.Until.Sub(times.Earliest(i.endedAt, window.Until))
		entry.score += math.Exp2(-age.Hours() / halfLife.Hours())
		entry.lostGPUHours += i.lostGPUHours
	}

	// With three decimals, the costlier of two nodes that failed at about the same time is first.
	entry.score = math.Round(entry.score*1000) / 1000
	return entry, len(entry.incidents) > 0
}

// incidentsSince returns the incidents that had not ended by a time. The caller must not change them.
func (n *nodeEvidence) incidentsSince(since time.Time) []*incident {
	endedEarlier := func(i *incident) bool { return i.endedAt.Before(since) }
	incidents := n.incidents
	if slices.ContainsFunc(incidents, endedEarlier) {
		incidents = slices.DeleteFunc(slices.Clone(incidents), endedEarlier)
	}
	if len(incidents) == 0 && n.openAlert != nil {
		return []*incident{n.openAlert}
	}
	return incidents
}

// Node returns the node that the entry is about.
func (e Entry) Node() Node { return e.node.id }

// HurtTasks reports whether the entry's evidence includes the failure of a task.
func (e Entry) HurtTasks() bool {
	isOfTask := func(r *Record) bool { return !r.isNodesOwn() }
	return slices.ContainsFunc(e.incidents, func(i *incident) bool {
		return i.kind == api.IncidentFirstToFail || slices.ContainsFunc(i.records, isOfTask)
	})
}

// Suspect returns the entry as the API gives it, but for the node's state.
func (e Entry) Suspect() api.Suspect {
	last := e.incidents[len(e.incidents)-1]
	return api.Suspect{
		Cluster:      e.node.id.Cluster,
		Name:         e.node.id.Name,
		Score:        e.score,
		Summary:      e.summary(),
		Incidents:    len(e.incidents),
		LostGPUHours: e.lostGPUHours,
		LastAt:       last.at.UTC(),
		LastCause:    last.summary,
	}
}

// Incidents returns the entry's incidents as the API gives them at a time, the oldest first.
func (e Entry) Incidents(now time.Time) []api.NodeIncident {
	var described []api.NodeIncident
	for _, i := range e.incidents {
		described = append(described, i.describe(now))
	}
	return described
}
