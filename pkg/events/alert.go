package events

import "time"

// Alert reports one problem, however many pods show it.
type Alert struct {
	// ID is the same on the alert's opened, updated and resolved events.
	ID string `json:"id"`
	// Name is the name of the task, node or cluster that has the problem. A node's alert takes
	// the cluster's name when it becomes an outage's.
	Name string `json:"name"`
	// Rule is the name of the alert rule that matched.
	Rule     string   `json:"rule"`
	Severity Severity `json:"severity"`
	// Title names the task and its root cause. Its wording may change.
	Title string `json:"title"`
	// Pods is how many pods show the problem.
	Pods     int       `json:"pods"`
	OpenedAt time.Time `json:"openedAt,omitzero"`
	// Resolution and ResolvedAt are set once the alert is resolved.
	Resolution Resolution `json:"resolution,omitempty"`
	ResolvedAt time.Time  `json:"resolvedAt,omitzero"`

	// Count is how often the problem has happened, for those that repeat, such as gaps and
	// duplicate runs.
	Count int `json:"count,omitempty"`
	// Tasks lists the affected tasks if the alert is not about a single task: for example,
	// those that a lost node took down. It holds at most 256 tasks of one namespace that have the
	// same routes, and fewer if there are many namespaces. See [AlertTask.UnlistedTasks].
	Tasks []AlertTask `json:"tasks,omitempty"`
	// TaskCount is the number of affected tasks, including any that Tasks leaves out.
	TaskCount int `json:"taskCount,omitempty"`
	// Nodes names the nodes of an outage: several nodes that were lost at about the same time.
	// It holds at most 1,000, and begins with those that are still down. An alert about one
	// node has none, and gives the node as Name.
	Nodes []string `json:"nodes,omitempty"`
	// NodeCount is the number of an outage's nodes, including any that Nodes leaves out.
	NodeCount int `json:"nodeCount,omitempty"`
	// NodesDown is how many of them are known to be still down.
	NodesDown int `json:"nodesDown,omitempty"`
	// Change says why an alert.updated event was published.
	Change Change `json:"change,omitempty"`
	// Sinks names the sinks (destinations, such as a Slack channel) that receive this
	// event with all of its tasks.
	Sinks []string `json:"sinks,omitempty"`
	// NodeSinks names the sinks that receive this event because of some of an outage's nodes.
	// They are told only about the tasks that name them too.
	NodeSinks []string `json:"nodeSinks,omitempty"`
	// Silence is the ID of the silence, if any, that keeps the alert from being sent along
	// its routes.
	Silence string `json:"silence,omitempty"`
}

// AlertTask is one of the tasks that an alert lists.
type AlertTask struct {
	TaskRef
	Namespace string `json:"namespace"`
	// Owner is the task's taskwire.io/owner annotation.
	Owner string `json:"owner,omitempty"`
	// Pods is how many of the task's pods are affected.
	Pods   int  `json:"pods,omitempty"`
	Failed bool `json:"failed,omitempty"`
	// UnlistedTasks counts the tasks with this one's namespace and routes that the alert has no
	// room to list, and UnlistedPods their affected pods. Each is counted on one listed task.
	UnlistedTasks int `json:"unlistedTasks,omitempty"`
	UnlistedPods  int `json:"unlistedPods,omitempty"`
	// Sinks names the sinks that receive this event because of this task. They are not
	// told about the alert's other tasks.
	Sinks []string `json:"sinks,omitempty"`
}

// Change says what is new in an [AlertUpdated] event.
type Change string

// The reasons for updating an alert.
const (
	// ChangeSeverity means that the alert has a new severity.
	ChangeSeverity Change = "severity"
	// ChangeCause means that the alert has a new cause.
	ChangeCause Change = "cause"
	// ChangeSpread means that the problem has reached another task or node, or that a count
	// has doubled.
	ChangeSpread Change = "spread"
	// ChangeCount means that a count has risen by less than that, or that Alert.NodesDown has
	// changed. People need not be notified.
	ChangeCount Change = "count"
	// ChangeDetail means that what a container's log showed was added to the cause. People
	// have already been sent the log lines themselves.
	ChangeDetail Change = "detail"
	// ChangeReminder repeats an alert that is still open.
	ChangeReminder Change = "reminder"
	// ChangeRoute sends an open alert to a sink that has not received it yet.
	ChangeRoute Change = "route"
)

// Severity is how urgent an alert is.
type Severity string

// The severities, from least to most urgent. A failure that the pod's owner will retry
// is info.
const (
	SeverityInfo     Severity = "info"
	SeverityWarning  Severity = "warning"
	SeverityCritical Severity = "critical"
)

// Resolution is how an alert ended.
type Resolution string

// The ways in which an alert ends.
const (
	// ResolutionRecovered means that the problem has gone away.
	ResolutionRecovered Resolution = "recovered"
	// ResolutionExpired ends an alert after a time, as for a finished task, which cannot
	// recover. People need not be notified.
	ResolutionExpired Resolution = "expired"
	// ResolutionDeleted means that the object with the problem was deleted.
	ResolutionDeleted Resolution = "deleted"
	// ResolutionNotice marks a message that a task asked for with [NotifyAnnotation]. Nothing
	// was ever open: its alert.resolved is its only event, and people are to be told of it.
	ResolutionNotice Resolution = "notice"
)

// NotifyAnnotation asks for a message when a task has started, when it has finished, or both,
// as in "started,finished".
const NotifyAnnotation = AnnotationPrefix + "notify"
