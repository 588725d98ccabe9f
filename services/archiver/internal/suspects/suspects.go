// Package suspects makes the repair list from the evidence against nodes. It does no I/O.
//
// Package evidence has said what each record means by itself. What depends on other records
// is decided here, in the order of [Rank]:
//
//   - excuses.go drops what was planned, and what struck many nodes at once.
//   - incident.go puts together the records of one incident.
//   - chance.go says whether a node's doubtful failures are too many to be chance.
//   - summary.go words the result.
package suspects

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/evidence"
	"github.com/taskwire/taskwire/internal/util/times"
)

// halfLife is the time in which an incident loses half of its weight.
const halfLife = 14 * 24 * time.Hour

// Node identifies a node by its name, so that its evidence outlives its deletion and return.
type Node struct{ Cluster, Name string }

// Record is one piece of evidence: a failure's root cause, or a period of a node's own trouble.
type Record struct {
	Node Node
	Kind evidence.Kind
	// At is when it began, and EndedAt when it ended. That is far in the future while it lasts.
	At, EndedAt time.Time
	// Cause is the one word for its cause, and Summary the sentence.
	Cause, Summary string

	// The rest is empty for a node's own trouble.
	Task api.IncidentTask
	// Origin is the failure's [evidence.Origin].
	Origin string
	// PodStartedAt is when the pod that failed had started. It is zero if that is not known.
	PodStartedAt time.Time
	LostGPUHours float64
}

func (r *Record) isNodesOwn() bool { return r.Task.ID == "" }

// Alert is a suspect-node alert.
type Alert struct {
	Node     Node
	Summary  string
	OpenedAt time.Time
	// ResolvedAt is far in the future while it is open.
	ResolvedAt time.Time
}

// Case is all that is known of some clusters in a window of time.
type Case struct {
	Since, Until time.Time
	// Records are in the order of their At. They start before the window, since an earlier one
	// can explain those in it.
	Records []Record
	Alerts  []Alert
	// NodeCounts is how many nodes each cluster has.
	NodeCounts map[string]int
	// WorkShares returns the part of each namespace's tasks that each of some nodes ran.
	WorkShares func([]Node) (map[Node]Shares, error)
}

// Shares has a fraction from 0 to 1 for each namespace.
type Shares map[string]float64

// Entry is a node on the list, with its incidents, the oldest first.
type Entry struct {
	Suspect   api.Suspect
	Incidents []api.NodeIncident
}

// HurtTasks reports whether the entry's evidence includes the failure of a task.
func (e Entry) HurtTasks() bool {
	return slices.ContainsFunc(e.Incidents, func(i api.NodeIncident) bool {
		return len(i.Tasks) > 0 || i.Kind == api.IncidentFirstToFail
	})
}

// Rank returns the nodes that there is evidence against, the worst first. Its only errors
// are those of WorkShares.
func Rank(c Case) ([]Entry, error) {
	files := c.fileByNode()
	dropOutages(files)
	for _, f := range files {
		f.incidents = slices.DeleteFunc(f.incidents, func(i *incident) bool { return i.endedAt.Before(c.Since) })
	}
	if err := c.weighDoubtful(files); err != nil {
		return nil, err
	}

	var entries []Entry
	for _, f := range files {
		f.addDoubtfulIncidents()
		f.addOpenAlert(c.Until)
		if len(f.incidents) > 0 {
			entries = append(entries, f.entry(c.Until))
		}
	}
	slices.SortFunc(entries, worstFirst)
	return entries, nil
}

// worstFirst lets names break ties, so that pages fit together.
func worstFirst(a, b Entry) int {
	return cmp.Or(
		cmp.Compare(b.Suspect.Score, a.Suspect.Score),
		cmp.Compare(b.Suspect.LostGPUHours, a.Suspect.LostGPUHours),
		cmp.Compare(a.Suspect.Cluster, b.Suspect.Cluster),
		cmp.Compare(a.Suspect.Name, b.Suspect.Name),
	)
}

// file is what is known against one node.
type file struct {
	node      Node
	incidents []*incident
	// doubtful are the failures in the window that prove nothing alone.
	doubtful []*Record
	alerts   []Alert

	// standsOut says that the doubtful failures are too many to be chance, which would give expected.
	standsOut bool
	expected  float64
}

// fileByNode sorts the records and alerts by node, and makes incidents of those that are beyond doubt.
func (c Case) fileByNode() map[Node]*file {
	files := map[Node]*file{}
	fileOf := func(node Node) *file {
		if files[node] == nil {
			files[node] = &file{node: node}
		}
		return files[node]
	}

	certain := map[Node][]*Record{}
	for i := range c.Records {
		r := &c.Records[i]
		if !r.Kind.IsDoubtful() {
			certain[r.Node] = append(certain[r.Node], r)
		} else if !r.At.Before(c.Since) {
			f := fileOf(r.Node)
			f.doubtful = append(f.doubtful, r)
		}
	}
	for node, records := range certain {
		fileOf(node).incidents = groupIncidents(withoutExcused(records))
	}
	for _, alert := range c.Alerts {
		f := fileOf(alert.Node)
		f.alerts = append(f.alerts, alert)
	}
	return files
}

// entry sums up a file that has incidents, as of a time.
func (f *file) entry(now time.Time) Entry {
	slices.SortStableFunc(f.incidents, func(a, b *incident) int { return a.at.Compare(b.at) })

	entry := Entry{Suspect: api.Suspect{
		Cluster:   f.node.Cluster,
		Name:      f.node.Name,
		Summary:   f.summary(),
		Incidents: len(f.incidents),
	}}
	suspect := &entry.Suspect
	for _, i := range f.incidents {
		described := i.describe(now)
		entry.Incidents = append(entry.Incidents, described)

		age := now.Sub(times.Earliest(i.endedAt, now))
		suspect.Score += math.Exp2(-age.Hours() / halfLife.Hours())
		suspect.LostGPUHours += described.LostGPUHours
		suspect.LastAt = described.At
		suspect.LastCause = described.Summary
	}
	suspect.Score = roundScore(suspect.Score)
	return entry
}

// roundScore keeps three decimals. Of two nodes that failed at about the same time, the
// costlier is then first.
func roundScore(score float64) float64 { return math.Round(score*1000) / 1000 }
