package api

import (
	"context"
	"iter"
	"time"
)

// Suspect is a node on the repair list: one that there is evidence against.
type Suspect struct {
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
	// Score orders the list. Each incident adds 1 while it lasts, and then half as much for every 14 days since.
	Score float64 `json:"score"`
	// Summary says in one sentence why the node is listed. Its wording may change.
	Summary string `json:"summary"`
	// Incidents counts the separate times that the node was in trouble, however many tasks each one hurt.
	Incidents int `json:"incidents"`
	// LostGPUHours is what those tasks lost to the incidents, on all their nodes.
	LostGPUHours float64 `json:"lostGpuHours"`
	// LastAt is when the latest incident began.
	LastAt time.Time `json:"lastAt"`
	// LastCause is the sentence that describes the latest incident.
	LastCause string `json:"lastCause"`
	// State is the node's present state: ready, notready, cordoned or deleted. It is absent if the node is not on
	// record.
	State string `json:"state,omitempty"`
}

// NodeIncident is one time that a node was in trouble, with all that followed from it.
type NodeIncident struct {
	// Kind is lost if the node was lost, device if it lost a device, fault if it was the root cause of a failure, and
	// first_to_fail for a failure that counts because the node has more of them than its peers.
	Kind string `json:"kind"`
	// At is when it began.
	At time.Time `json:"at"`
	// EndedAt is when the last sign of it ended. It is absent while the trouble lasts.
	EndedAt time.Time `json:"endedAt,omitzero"`
	// Summary is one sentence for people.
	Summary string `json:"summary"`
	// Tasks are those that it interrupted or made fail.
	Tasks []IncidentTask `json:"tasks,omitempty"`
	// LostGPUHours is what those tasks lost to it.
	LostGPUHours float64 `json:"lostGpuHours"`
}

// The kinds of a [NodeIncident].
const (
	IncidentLost        = "lost"
	IncidentDevice      = "device"
	IncidentFault       = "fault"
	IncidentFirstToFail = "first_to_fail"
)

// IncidentTask is a task that an incident hurt.
type IncidentTask struct {
	ID        string `json:"id"`
	Namespace string `json:"namespace"`
	Name      string `json:"name"`
}

// Suspects yields the repair list, the worst node first. It uses the query's Cluster, Namespace, Since, Until and
// Limit. The window is by default the last 30 days.
func (c *Client) Suspects(ctx context.Context, query Query) iter.Seq2[Suspect, error] {
	return listItems[Suspect](ctx, c, SuspectsPath, query.Limit, query.filters())
}
