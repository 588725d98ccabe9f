package events

import "time"

// AllClusters is the cluster of a gap that a reader of the stream reports.
const AllClusters = "_"

// Watcher is the process that watches a cluster, or that reports a gap.
type Watcher struct {
	// Name differs for every process.
	Name string `json:"name"`
	// Gap is set on [WatcherGap].
	Gap *Gap `json:"gap,omitempty"`
}

// Gap is a span in which changes could not be read. Their net effect is
// published with Reconstructed set; an object that came and went inside the
// span leaves no trace.
type Gap struct {
	// Resource is the watch that lost its place, such as "pods", or "stream" or
	// "database" if stored events were lost.
	Resource string `json:"resource"`
	// Reason says why, in one sentence.
	Reason  string    `json:"reason"`
	From    time.Time `json:"from"`
	To      time.Time `json:"to"`
	Seconds float64   `json:"seconds"`
}
