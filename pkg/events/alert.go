package events

import "time"

// Alert is one problem, however many pods show it.
type Alert struct {
	// ID is shared by the alert's opened, updated and resolved events.
	ID string `json:"id"`
	// Name is the name of the task, node or cluster in trouble.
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

	// Count is how often it has happened, for gaps, duplicate runs and the like.
	Count int `json:"count,omitempty"`
	// Tasks lists the tasks of an alert that is not about one task, such as those
	// that a lost node took down. It holds the first 256 of TaskCount.
	Tasks     []AlertTask `json:"tasks,omitempty"`
	TaskCount int         `json:"taskCount,omitempty"`
	// Change says why an update was published.
	Change Change `json:"change,omitempty"`
	// Sinks are those to which this event is addressed as a whole.
	Sinks []string `json:"sinks,omitempty"`
	// Silence is the id of the silence that keeps it from its routes.
	Silence string `json:"silence,omitempty"`
}

// AlertTask is one of the tasks that an alert lists.
type AlertTask struct {
	TaskRef
	Namespace string `json:"namespace"`
	// Owner is the task's taskwire.io/owner annotation.
	Owner  string `json:"owner,omitempty"`
	Pods   int    `json:"pods,omitempty"`
	Failed bool   `json:"failed,omitempty"`
	// Sinks are those to which this event is addressed for this task's sake. They
	// are not told of the other tasks.
	Sinks []string `json:"sinks,omitempty"`
}

// Change is what is new in an update.
type Change string

// The changes.
const (
	ChangeSeverity Change = "severity"
	ChangeCause    Change = "cause"
	// ChangeSpread says that it has reached another task, or that a count has doubled.
	ChangeSpread Change = "spread"
	// ChangeCount is a smaller rise in a count. It needs no message to people.
	ChangeCount Change = "count"
	// ChangeDetail adds what a log showed to the cause. People were sent the lines themselves.
	ChangeDetail   Change = "detail"
	ChangeReminder Change = "reminder"
	// ChangeRoute brings an open alert to a sink that has not heard of it.
	ChangeRoute Change = "route"
)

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
