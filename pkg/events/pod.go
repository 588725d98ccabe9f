package events

import "time"

// Pod is a pod's normalized state. It never holds commands or environment values.
type Pod struct {
	UID   string `json:"uid"`
	Name  string `json:"name"`
	State State  `json:"state"`
	Node  string `json:"node,omitempty"`
	// Rank is the pod's index within its task, if it has one.
	Rank *int `json:"rank,omitempty"`
	// Role is the pod's part in its task, such as master or worker. Each role numbers its
	// ranks separately, unless the operator numbers them across roles, as for PyTorch.
	Role string `json:"role,omitempty"`
	// Labels and Annotations hold only the keys that the watcher is configured to copy
	// (--labels and --annotations).
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
	// Requests are the pod's effective resource requests in base units (cores, bytes,
	// devices). The pod holds these resources from ScheduledAt to FinishedAt.
	Requests map[string]float64 `json:"requests,omitempty"`
	// Accelerators are the GPUs and similar devices that the pod holds, by its requests and
	// its ResourceClaims. They are set once it is scheduled. An older watcher sets none.
	Accelerators []PodAccelerator `json:"accelerators,omitempty"`
	// MemoryLimit is the limit that the pod sets for all its containers together, in bytes.
	// It is 0 if only the containers have limits.
	MemoryLimit int64 `json:"memoryLimit,omitempty"`
	// ExitCode is the exit code of the container that the cause names, or 0 if the pod
	// succeeded.
	ExitCode *int `json:"exitCode,omitempty"`
	Restarts int  `json:"restarts,omitempty"`
	// CrashLoop is true if a container keeps ending badly soon after it starts.
	CrashLoop bool `json:"crashLoop,omitempty"`

	CreatedAt   time.Time `json:"createdAt,omitzero"`
	ScheduledAt time.Time `json:"scheduledAt,omitzero"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	// TerminatingAt is when the pod's deletion was requested, if the pod had not ended by
	// then.
	TerminatingAt time.Time `json:"terminatingAt,omitzero"`
	FinishedAt    time.Time `json:"finishedAt,omitzero"`
	DeletedAt     time.Time `json:"deletedAt,omitzero"`
	// TimesEstimated is true if one of these times is an estimate, because the cluster
	// gave no time for it, or because the node's clock is wrong.
	TimesEstimated bool `json:"timesEstimated,omitempty"`

	// Phase, Reason, Message and RestartPolicy are copied from the Kubernetes pod.
	Phase         string `json:"phase,omitempty"`
	Reason        string `json:"reason,omitempty"`
	Message       string `json:"message,omitempty"`
	RestartPolicy string `json:"restartPolicy,omitempty"`
	// Unscheduled is the PodScheduled condition while it is false.
	Unscheduled *Condition `json:"unscheduled,omitempty"`
	// Disruption is the DisruptionTarget condition while it is true, or what Kueue or
	// Volcano sets in its place.
	Disruption *Condition `json:"disruption,omitempty"`
	// Containers lists the init containers and sidecars first, then the main containers,
	// in the order of the pod's spec.
	Containers []Container `json:"containers"`
	// OmittedContainers counts those that a very large pod's event leaves out of Containers.
	OmittedContainers int `json:"omittedContainers,omitempty"`
}

// PodAccelerator is what a pod holds of one kind of accelerator.
type PodAccelerator struct {
	// Resource is the extended resource that the pod requests, such as nvidia.com/gpu, or the
	// driver of its ResourceClaim, such as gpu.nvidia.com.
	Resource string `json:"resource"`
	// Devices counts physical devices, so a quarter of a shared GPU is 0.25.
	Devices float64 `json:"devices"`
	// Model is the product, such as NVIDIA-H100-80GB-HBM3, if the node's labels give it.
	Model string `json:"model,omitempty"`
}

// Condition is a Kubernetes status condition that currently applies, and since when.
type Condition struct {
	Type string `json:"type,omitempty"`
	// Status is "False" for a node's problem that is the lack of something good, such as
	// StorageReady. It is empty otherwise.
	Status  string    `json:"status,omitempty"`
	Reason  string    `json:"reason,omitempty"`
	Message string    `json:"message,omitempty"`
	Since   time.Time `json:"since,omitzero"`
}

// ContainerRole tells init containers and sidecars from a pod's main containers.
type ContainerRole string

// The container roles. A main container has the empty role.
const (
	// RoleInit is an init container that runs to completion before the main containers
	// start.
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
	// Reason and Message say why the container is waiting. They are empty if it is simply
	// being created.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
	// ActsAsSidecar is true for a main container whose name shows that it only serves the
	// others, such as istio-proxy. Kubernetes does not stop it when they have ended.
	ActsAsSidecar bool `json:"actsAsSidecar,omitempty"`
	// RestartPolicy is the container's own, which overrides the pod's. It is empty if the
	// container has none, and for the role sidecar.
	RestartPolicy string `json:"restartPolicy,omitempty"`
	// MemoryLimit is in bytes. It is 0 if there is no limit.
	MemoryLimit int64 `json:"memoryLimit,omitempty"`
	Restarts    int   `json:"restarts,omitempty"`
	// StartedAt is when the running instance started.
	StartedAt time.Time `json:"startedAt,omitzero"`
	// Exit is the latest exit. If the container is terminated, that is the current
	// instance's; otherwise it is an earlier instance's.
	Exit *Exit `json:"exit,omitempty"`
}

// Exit says how one instance of a container ended. Each restart begins a new instance.
type Exit struct {
	// Run numbers the container's instances, starting at 1.
	Run int `json:"run"`
	// Code is the exit code. It is absent if the kubelet lost track of the container.
	Code       *int      `json:"code,omitempty"`
	Reason     string    `json:"reason,omitempty"`
	Message    string    `json:"message,omitempty"`
	StartedAt  time.Time `json:"startedAt,omitzero"`
	FinishedAt time.Time `json:"finishedAt,omitzero"`
	// Interrupted is true if the container ended because it was told to: its pod was being
	// deleted or taken away by the cluster, it is a sidecar whose work was over, or it was
	// skipped or restarted because of another container's exit.
	Interrupted bool `json:"interrupted,omitempty"`
	// RestartAction is Restart or RestartAllContainers if one of the pod's restartPolicyRules
	// starts the container again, whatever its restart policy.
	RestartAction string `json:"restartAction,omitempty"`
}
