package api

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

// Overview is the state of the clusters at a glance. Failed and Failures cover the window from Since to Until. The
// other counts are of the present.
type Overview struct {
	// Since is the start of the window.
	Since time.Time `json:"since"`
	// Until is the end of the window.
	Until time.Time `json:"until"`
	// Running is the number of tasks that are running.
	Running int `json:"running"`
	// Waiting is the number of tasks that are pending or suspended.
	Waiting int `json:"waiting"`
	// Failed is the number of tasks that failed in the window.
	Failed     int `json:"failed"`
	OpenAlerts int `json:"openAlerts"`
	// Failures divides the window into steps of StepSeconds, oldest first, and counts each step's failed tasks by root
	// cause. Steps with no failure are included.
	Failures    []FailureStep   `json:"failures"`
	StepSeconds int             `json:"stepSeconds"`
	Clusters    []ClusterStatus `json:"clusters"`
	Position    Position        `json:"position"`
}

// FailureStep counts, by cause code, the tasks that failed in the step of time that starts at At.
type FailureStep struct {
	At     time.Time                `json:"at"`
	Causes map[events.CauseCode]int `json:"causes"`
}

// ClusterStatus says whether the archive is receiving events from a cluster's watcher.
type ClusterStatus struct {
	Cluster string `json:"cluster"`
	// HeardAt is when the stream stored the latest of the watcher's heartbeats and events that has been archived.
	HeardAt time.Time `json:"heardAt"`
	// Fresh is true if HeardAt is within the last two minutes.
	Fresh bool `json:"fresh"`
}

// FreshFor is how long a cluster counts as fresh after its watcher was last heard. The comment on
// ClusterStatus.Fresh states this value.
const FreshFor = 2 * time.Minute

// Changes is a cheap answer that a client can poll to learn when to load other answers again.
type Changes struct {
	// Revision changes whenever a record or an event is written to the archive.
	Revision string `json:"revision"`
	// Silent lists the clusters that are not fresh. Their records may be out of date, though Revision stands still.
	Silent []ClusterStatus `json:"silent,omitempty"`
}

// Overview returns the overview for the query's Cluster, Namespace, Since and Until. The window is by default the
// last 24 hours.
func (c *Client) Overview(ctx context.Context, query Query) (Overview, error) {
	var overview Overview
	if err := c.get(ctx, OverviewPath, nonEmptyParams(query.filters()), &overview); err != nil {
		return overview, err
	}
	if overview.Clusters == nil {
		return overview, c.notAnArchiverError("its answer is not an overview")
	}
	return overview, nil
}
