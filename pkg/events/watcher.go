package events

import "time"

// AllClusters stands in for the cluster's name when a gap is not about one cluster,
// because a reader of the stream reported it and not a watcher.
const AllClusters = "_"

// Watcher identifies the process that watches a cluster, or that reports a gap.
type Watcher struct {
	// Name is different for every process.
	Name string `json:"name"`
	// Gap is set on watcher.gap events.
	Gap *Gap `json:"gap,omitempty"`
}

// Gap is a span of time in which changes could not be read. Their net effect is
// published afterwards, in events that have Reconstructed set. An object that was both
// created and deleted within the span leaves no trace.
type Gap struct {
	// Resource names the watch that could not be resumed, such as "pods". It is "stream"
	// or "database" if stored events were lost.
	Resource string `json:"resource"`
	// Reason says in one sentence why there is a gap.
	Reason string    `json:"reason"`
	From   time.Time `json:"from"`
	To     time.Time `json:"to"`
	// Seconds is the length of the gap.
	Seconds float64 `json:"seconds"`
}
