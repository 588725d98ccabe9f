package events

import "time"

// Alert is one problem, however many pods show it.
type Alert struct {
	// ID is shared by the alert's opened, updated and resolved events.
	ID string `json:"id"`
	// Name is the name of the task in trouble.
	Name     string   `json:"name"`
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	// Title names the task and its root cause. Its wording may change.
	Title string `json:"title"`
	// Pods is how many pods show the problem.
	Pods     int       `json:"pods"`
	OpenedAt time.Time `json:"openedAt,omitzero"`
	// Resolution and ResolvedAt are set at the end.
	Resolution Resolution `json:"resolution,omitempty"`
	ResolvedAt time.Time  `json:"resolvedAt,omitzero"`
}

// Severity is how urgent an alert is.
type Severity string

// The severities. A failure that the owner will retry is info.
const (
	SeverityInfo     Severity = "info"
	SeverityWarning  Severity = "warning"
	SeverityCritical Severity = "critical"
)

// Resolution is how an alert ended.
type Resolution string

// The resolutions.
const (
	ResolutionRecovered Resolution = "recovered"
	// ResolutionExpired ends an alert about a finished task. It needs no message to people.
	ResolutionExpired Resolution = "expired"
	ResolutionDeleted Resolution = "deleted"
)
