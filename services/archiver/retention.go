package archiver

import "time"

// Retention says how long the archive keeps what has ended. Zero means the default.
type Retention struct {
	// Events is for routine events: 7 days.
	Events time.Duration
	// Pods is for pods, alerts, deleted nodes and the events that tell of trouble: 90 days.
	Pods time.Duration
	// Tasks is for tasks with their root cause and last lines, and for usage: 400 days.
	Tasks time.Duration
}
