package api

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Overview is the state of the clusters at a glance.
type Overview struct {
	// Since and Until bound Failed and Failures. The other counts are of the present.
	Since time.Time `json:"since"`
	Until time.Time `json:"until"`
	// Running, Waiting and Failed count tasks. One that waits is pending or suspended.
	Running    int `json:"running"`
	Waiting    int `json:"waiting"`
	Failed     int `json:"failed"`
	OpenAlerts int `json:"openAlerts"`
	// Failures has the failed tasks by root cause, in steps of StepSeconds, oldest
	// first. Steps with no failure are there too.
	Failures    []FailureStep   `json:"failures"`
	StepSeconds int             `json:"stepSeconds"`
	Clusters    []ClusterStatus `json:"clusters"`
	Position    Position        `json:"position"`
}

// FailureStep counts the tasks that failed in the step that starts at At.
type FailureStep struct {
	At     time.Time                `json:"at"`
	Causes map[events.CauseCode]int `json:"causes"`
}

// ClusterStatus says whether a cluster's watcher is being heard.
type ClusterStatus struct {
	Cluster string `json:"cluster"`
	// HeardAt is when the stream stored the last archived heartbeat or event of its watcher.
	HeardAt time.Time `json:"heardAt"`
	// Fresh says that this was within [FreshFor].
	Fresh bool `json:"fresh"`
}

// FreshFor is how long a feed counts as fresh after it was last heard.
const FreshFor = 2 * time.Minute

// Changes is a cheap answer to poll.
type Changes struct {
	// Revision differs whenever a record or an event has been written.
	Revision string `json:"revision"`
}

// Overview takes a query's Cluster, Namespace, Since and Until. The window is by
// default the last 24 hours.
func (c *Client) Overview(ctx context.Context, q Query) (Overview, error) {
	var overview Overview
	err := c.get(ctx, OverviewPath, parameters(q.filters()), &overview)
	if err == nil && overview.Clusters == nil {
		err = c.notAnArchiver("its answer is not an overview")
	}
	return overview, err
}
