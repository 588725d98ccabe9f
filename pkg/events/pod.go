package events

import "time"

// Pod is a pod's normalized state. It never holds commands or environment values.
type Pod struct {
	UID   string `json:"uid"`
	Name  string `json:"name"`
	State State  `json:"state"`
	Node  string `json:"node,omitempty"`
	// Rank is the pod's index within its task, where it has one.
	Rank *int `json:"rank,omitempty"`
	// Role is its part in the task, such as master or worker. Ranks count within a role.
	Role string `json:"role,omitempty"`
	// Labels and Annotations are those that the watcher's settings choose.
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Requests are the pod's effective requests in base units (cores, bytes,
	// devices). The pod holds them from ScheduledAt to FinishedAt.
	Requests map[string]float64 `json:"requests,omitempty"`
	// ExitCode is that of the container named by the cause, or 0 after success.
	ExitCode *int `json:"exitCode,omitempty"`
	Restarts int  `json:"restarts,omitempty"`
	// CrashLoop says that a container keeps ending badly soon after it starts.
	CrashLoop bool `json:"crashLoop,omitempty"`

	CreatedAt   time.Time `json:"createdAt,omitzero"`
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	// TerminatingAt is when deletion was asked for, if the pod had not ended by then.
	TerminatingAt time.Time `json:"terminatingAt,omitzero"`
	FinishedAt    time.Time `json:"finishedAt,omitzero"`
	DeletedAt     time.Time `json:"deletedAt,omitzero"`
	// TimesEstimated says that the cluster gave no time for ScheduledAt or FinishedAt.
	TimesEstimated bool `json:"timesEstimated,omitempty"`

	// Phase, Reason, Message and RestartPolicy are Kubernetes' own words.
	Phase         string `json:"phase,omitempty"`
	Reason        string `json:"reason,omitempty"`
	Message       string `json:"message,omitempty"`
	RestartPolicy string `json:"restartPolicy,omitempty"`
	// Unscheduled is the PodScheduled condition while it is false.
	Unscheduled *Condition `json:"unscheduled,omitempty"`
	// Disruption is the DisruptionTarget condition while it is true.
	Disruption *Condition `json:"disruption,omitempty"`
	// Containers has the init containers and sidecars first, in the spec's order.
	Containers []Container `json:"containers"`
}

// Condition is a Kubernetes condition that holds, and since when.
type Condition struct {
	Type    string    `json:"type,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

// ContainerRole tells init containers and sidecars from a pod's main containers.
type ContainerRole string

// The roles. A main container's is empty.
const (
	RoleInit ContainerRole = "init"
	// RoleSidecar is an init container with restartPolicy Always.
	RoleSidecar ContainerRole = "sidecar"
)

// ContainerState is what a container is doing now.
type ContainerState string

// The container states.
const (
	ContainerWaiting    ContainerState = "waiting"
	ContainerRunning    ContainerState = "running"
	ContainerTerminated ContainerState = "terminated"
)

// Container is one container of a pod.
type Container struct {
	Name  string         `json:"name"`
	Role  ContainerRole  `json:"role,omitempty"`
	Image string         `json:"image,omitempty"`
	State ContainerState `json:"state"`
	// Reason and Message say why it waits, unless it is simply being created.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// MemoryLimit is in bytes; 0 means none.
	MemoryLimit int64 `json:"memoryLimit,omitempty"`
	Restarts    int   `json:"restarts,omitempty"`
	// StartedAt is when the running instance started.
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Exit is the latest exit: this instance's if terminated, else an earlier one's.
	Exit *Exit `json:"exit,omitempty"`
}

// Exit is how one instance of a container ended.
type Exit struct {
	// Run counts the container's instances from 1.
	Run int `json:"run"`
	// Code is nil when the kubelet lost track of the container.
	Code       *int      `json:"code,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Message    string    `json:"message,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Interrupted says that it ended because it was told to: its pod was being
	// deleted or taken away, or it is a sidecar whose work was over.
	Interrupted bool `json:"interrupted,omitempty"`
}
