package events

import "time"

// Cause says why a pod, task or node is in trouble. A task's cause is its root
// cause: that of the pod that failed first, or of the node that failed under it.
type Cause struct {
	Code  CauseCode `json:"code"`
	Fault Fault     `json:"fault"`
	// Summary is one sentence for people. Its wording may change.
	Summary string `json:"summary"`
	// At is when the trouble began.
	At time.Time `json:"at,omitzero"`
	// Retrying says that the pod's owner is expected to replace it.
	Retrying bool `json:"retrying,omitempty"`

	Pod       string `json:"pod,omitempty"`
	Node      string `json:"node,omitempty"`
	Rank      *int   `json:"rank,omitempty"`
	Container string `json:"container,omitempty"`
	ExitCode  *int   `json:"exitCode,omitempty"`
	// Reason and Message are the cluster's own words, cleaned and cut.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	// Signature names what the container's last words showed, such as cuda_oom.
	Signature string `json:"signature,omitempty"`
	// Advice is what to try, where a signature or the cause itself says.
	Advice string `json:"advice,omitempty"`

	// TotalNodes and Reasons explain [CauseUnschedulable].
	TotalNodes *int               `json:"totalNodes,omitempty"`
	Reasons    []SchedulingReason `json:"reasons,omitempty"`
}

// SchedulingReason is one of the scheduler's objections. A node can have
// several, so the counts may add up to more than the cluster has.
type SchedulingReason struct {
	// Code is "other" for text that could not be parsed.
	Code string `json:"code"`
	// Nodes is 0 when the reason is about the pod, not about some nodes.
	Nodes    int    `json:"nodes,omitempty"`
	Resource string `json:"resource,omitempty"`
	Text     string `json:"text"`
}

// Fault is whose doing a cause looks like.
type Fault string

// The faults.
const (
	FaultUser           Fault = "user"
	FaultInfrastructure Fault = "infrastructure"
	FaultUnknown        Fault = "unknown"
)

// CauseCode classifies a cause.
type CauseCode string

// The cause codes.
const (
	CauseOOMKilled         CauseCode = "oom_killed"
	CauseExitCode          CauseCode = "exit_code"
	CauseStartError        CauseCode = "start_error"
	CauseProbeFailed       CauseCode = "probe_failed"
	CauseImagePull         CauseCode = "image_pull"
	CauseConfigError       CauseCode = "config_error"
	CauseVolume            CauseCode = "volume"
	CauseSandbox           CauseCode = "sandbox"
	CauseEvicted           CauseCode = "evicted"
	CausePreempted         CauseCode = "preempted"
	CauseNodeLost          CauseCode = "node_lost"
	CauseNodeShutdown      CauseCode = "node_shutdown"
	CauseNodePressure      CauseCode = "node_pressure"
	CauseDeviceLost        CauseCode = "device_lost"
	CauseAdmissionRejected CauseCode = "admission_rejected"
	CauseDeadlineExceeded  CauseCode = "deadline_exceeded"
	CauseBackoffLimit      CauseCode = "backoff_limit"
	CauseUnschedulable     CauseCode = "unschedulable"
	CauseCreateFailed      CauseCode = "create_failed"
	CauseDuplicateRun      CauseCode = "duplicate_run"
	CauseUnknown           CauseCode = "unknown"
)
