package api

import (
	"context"
	"net/url"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// NodeHistory is what has happened to a node, and to any earlier machine of its name. States, Conditions, Suspect,
// Incidents and Tasks cover the window from Since to Until. The other fields are of the present.
type NodeHistory struct {
	Cluster string `json:"cluster"`
	Name    string `json:"name"`
	// State is deleted, notready, cordoned or ready. It is unknown if only pods have named the node.
	State string        `json:"state"`
	Cause *events.Cause `json:"cause,omitempty"`
	// Node is the latest machine of this name, as it was last seen. It is absent if State is unknown.
	Node   *events.Node `json:"node,omitempty"`
	Health NodeHealth   `json:"health"`
	// Alerts are the open alerts about the node, the latest first.
	Alerts []Alert `json:"alerts"`

	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// States are the node's states, oldest first, as far as its latest 500 events tell.
	States []NodeState `json:"states"`
	// Conditions are the problems that it reported and the devices that it lacked, oldest first.
	Conditions []NodeCondition `json:"conditions"`
	// Suspect is its entry in the repair list. It is absent if the node is not listed.
	Suspect *Suspect `json:"suspect,omitempty"`
	// Incidents are those that the entry counts, with the tasks that they hurt, the latest first.
	Incidents []NodeIncident `json:"incidents"`
	// IncidentsTruncated is true if Incidents leaves out any. It has at most 200, and 50 tasks of each.
	IncidentsTruncated bool `json:"incidentsTruncated,omitempty"`
	// Tasks are the tasks that had pods on it: those that still have, and then the latest to leave.
	Tasks []NodeTask `json:"tasks"`
	// TasksTruncated is true if Tasks leaves out earlier ones. It has at most 100 tasks, of the latest 2,000 pods.
	TasksTruncated bool `json:"tasksTruncated,omitempty"`

	// Partial is true if the token is for some namespaces. What the node did to other tasks is then left out, of Health
	// too.
	Partial bool `json:"partial,omitempty"`
	// Stale is true if the cluster's watcher has not been heard in the last two minutes.
	Stale    bool     `json:"stale,omitempty"`
	Position Position `json:"position"`
}

// HealthWindow is how far back a [NodeHealth] counts incidents. Its comments state this value.
const HealthWindow = 30 * 24 * time.Hour

// NodeHealth says whether a node has been well since its last repair. It counts the incidents of the last 30 days,
// whatever the window of its answer.
type NodeHealth struct {
	// Status is unwell if the node has a cause now, or Incidents is not 0. Otherwise it is well, or unknown if the
	// node's state is not on record.
	Status string `json:"status"`
	// Summary is one sentence for people. Its wording may change.
	Summary string      `json:"summary"`
	Repair  *NodeRepair `json:"repair,omitempty"`
	// Incidents is the number of incidents that no repair has followed.
	Incidents int `json:"incidents"`
}

// The values of [NodeHealth.Status].
const (
	HealthWell    = "well"
	HealthUnwell  = "unwell"
	HealthUnknown = "unknown"
)

// NodeRepair is the last time that a node went back into service after an incident, a condition or a loss. What was
// done to it cannot be seen.
type NodeRepair struct {
	// At is when it was ready again, with no cause.
	At time.Time `json:"at"`
	// How is uncordoned, or returned if it had been deleted.
	How string `json:"how"`
}

// The values of [NodeRepair.How].
const (
	RepairUncordoned = "uncordoned"
	RepairReturned   = "returned"
)

// Period is a stretch of time, which may begin before the window of its answer and end after it.
type Period struct {
	From time.Time `json:"from"`
	// Until is absent if the period is still going on.
	Until time.Time `json:"until,omitzero"`
}

// NodeState is a period that a node spent in one state.
type NodeState struct {
	Period
	// State is deleted, notready, cordoned or ready. If several apply, it is the first in that order.
	State string `json:"state"`
	// Summary says why the node was not ready.
	Summary string `json:"summary,omitempty"`
}

// NodeCondition is a period in which a node had one problem.
type NodeCondition struct {
	Period
	// Type is the type of the Kubernetes condition, such as DiskPressure. It is device_lost for missing accelerators.
	Type string `json:"type"`
	// Summary is what was first reported of it.
	Summary string `json:"summary,omitempty"`
}

// NodeTask is a task that had pods on a node. Its period is from the first one's arrival to the last one's end.
type NodeTask struct {
	Period
	ID        string `json:"id"`
	Namespace string `json:"namespace,omitempty"`
	Kind      string `json:"kind"`
	Name      string `json:"name"`
	User      string `json:"user,omitempty"`
	// State is the task's latest state. A task that failed need not have failed because of this node.
	State events.State `json:"state"`
	// Pods is the number of its pods that were on the node.
	Pods int `json:"pods"`
}

// NodeHistoryPath returns the path of a node's [NodeHistory].
func NodeHistoryPath(name string) string { return NodesPath + "/" + url.PathEscape(name) + "/history" }

// NodeHistory returns the history of the node that has the query's Name. It also uses Cluster, Namespace, Since and
// Until. The window is by default the last 30 days.
func (c *Client) NodeHistory(ctx context.Context, query Query) (NodeHistory, error) {
	path := NodeHistoryPath(query.Name)
	query.Name = ""

	var history NodeHistory
	if err := c.get(ctx, path, nonEmptyParams(query.filters()), &history); err != nil {
		return history, err
	}
	if history.States == nil {
		return history, c.notAnArchiverError("its answer is not a node's history")
	}
	return history, nil
}
