// Package suspects makes the repair list from the evidence against nodes. It does no I/O.
//
// Package evidence has said what each record means by itself. What depends on other records
// is decided by [Assess], in this order:
//
//   - exclusions.go drops what was planned, and what struck many nodes at once.
//   - incident.go puts together the records of one incident.
//   - chance.go says whether a node's doubtful failures are too many to be chance.
//
// rank.go then scores the nodes over a window, and summary.go words the result.
package suspects

import (
	"maps"
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/evidence"
)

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

// Input is all that is known of some clusters in a window of time.
type Input struct {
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

// Assessment is the incidents of each node. It is never changed, so it can be shared.
type Assessment struct {
	byNode map[Node]*nodeEvidence
	// ranked has the same nodes in their order over the whole window. Most windows keep
	// that order or nearly, which makes them quick to sort.
	ranked []*nodeEvidence
}

// Assess finds each node's incidents. Its only errors are those of WorkShares.
func Assess(in Input) (Assessment, error) {
	byNode := in.groupByNode()
	dropOutages(byNode)
	for _, n := range byNode {
		n.incidents = slices.DeleteFunc(n.incidents, func(i *incident) bool { return i.endedAt.Before(in.Since) })
	}
	if err := in.weighDoubtful(byNode); err != nil {
		return Assessment{}, err
	}

	for node, n := range byNode {
		n.addDoubtfulIncidents()
		n.noteOpenAlert(in.Until)
		slices.SortStableFunc(n.incidents, func(a, b *incident) int { return a.at.Compare(b.at) })
		if len(n.incidents) == 0 && n.openAlert == nil {
			delete(byNode, node)
		}
	}

	assessment := Assessment{byNode: byNode, ranked: slices.Collect(maps.Values(byNode))}
	for i, entry := range assessment.Rank(Window{Since: in.Since, Until: in.Until}) {
		assessment.ranked[i] = entry.node
	}
	return assessment, nil
}

// nodeEvidence is what is known against one node.
type nodeEvidence struct {
	id        Node
	incidents []*incident
	// openAlert stands for an open suspect-node alert. It counts only if no incident does.
	openAlert *incident
	// doubtful are the failures in the window that prove nothing alone.
	doubtful []*Record
	alerts   []Alert

	// standsOut says that the doubtful failures are too many to be chance, which would give expected.
	standsOut bool
	expected  float64
}

// groupByNode sorts the records and alerts by node, and makes incidents of those that are beyond doubt.
func (in Input) groupByNode() map[Node]*nodeEvidence {
	byNode := map[Node]*nodeEvidence{}
	evidenceOf := func(node Node) *nodeEvidence {
		if byNode[node] == nil {
			byNode[node] = &nodeEvidence{id: node}
		}
		return byNode[node]
	}

	certain := map[Node][]*Record{}
	for i := range in.Records {
		r := &in.Records[i]
		if !r.Kind.IsDoubtful() {
			certain[r.Node] = append(certain[r.Node], r)
		} else if !r.At.Before(in.Since) {
			n := evidenceOf(r.Node)
			n.doubtful = append(n.doubtful, r)
		}
	}
	for node, records := range certain {
		evidenceOf(node).incidents = groupIncidents(withoutPlanned(records))
	}
	for _, alert := range in.Alerts {
		n := evidenceOf(alert.Node)
		n.alerts = append(n.alerts, alert)
	}
	return byNode
}
