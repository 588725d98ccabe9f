package events

import "time"

// Cause says why a pod, task or node is in trouble. A task's cause is its root cause:
// that of the pod that the others' failures follow from, or of the node under that pod.
type Cause struct {
	// Code classifies the cause for programs, for example oom_killed.
	Code CauseCode `json:"code"`
	// Fault says whether the user or the infrastructure seems to be responsible.
	Fault Fault `json:"fault"`
	// Summary is one sentence for people. Its wording may change.
	Summary string `json:"summary"`
	// At is when the trouble began.
	At time.Time `json:"at,omitzero"`
	// Retrying is true if the pod's owner is expected to replace the pod.
	Retrying bool `json:"retrying,omitempty"`
	// Victim is true if the pod failed only because another one did. A task's cause is a
	// victim's only while nothing better is known.
	Victim bool `json:"victim,omitempty"`

	// Pod, Node, Rank and Container say where the trouble is, as far as they apply. A task's
	// cause has no Node and no Rank if no single pod is to blame. Pod is then an example.
	Pod       string `json:"pod,omitempty"`
	Node      string `json:"node,omitempty"`
	Rank      *int   `json:"rank,omitempty"`
	Container string `json:"container,omitempty"`
	ExitCode  *int   `json:"exitCode,omitempty"`
	// Reason and Message are copied from Kubernetes, cleaned of unprintable text and
	// truncated.
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`

	// Signature names the failure signature that was found in the container's last log
	// lines, such as cuda_oom.
	Signature string `json:"signature,omitempty"`
	// Advice suggests what to try, if the signature or the cause itself has a suggestion.
	Advice string `json:"advice,omitempty"`
	// LogForbidden is true in a task's cause if a log could have said more, but the watcher
	// has no permission to read logs.
	LogForbidden bool `json:"logForbidden,omitempty"`

	// TotalNodes and Reasons explain an unschedulable pod: how many nodes there are, and
	// why the scheduler rejected them.
	TotalNodes *int               `json:"totalNodes,omitempty"`
	Reasons    []SchedulingReason `json:"reasons,omitempty"`
}

// PodIsExample reports whether the cause of a task or an interruption blames no one pod, so
// that Pod is only an example: of the victims, or of ranks that all have the same error.
func (c *Cause) PodIsExample() bool {
	return c.Victim || (c.Signature != "" && c.Rank == nil && c.Node == "")
}

// IsSilence reports whether the cause is that a running task prints nothing. A rank that
// hung has the same code, but its cause names a pod and explains a failure. c may be nil.
func (c *Cause) IsSilence() bool { return c != nil && c.Code == CauseStalled && c.Pod == "" }

// SchedulingReason is one of the scheduler's reasons for not placing a pod. A node can
// be rejected for several, so the counts may add up to more nodes than the cluster
// has.
type SchedulingReason struct {
	// Code classifies the reason, for example "insufficient". It is "other" for text that
	// could not be parsed.
	Code string `json:"code"`
	// Nodes is how many nodes were rejected for this reason. It is 0 if the reason is
	// about the pod itself.
	Nodes int `json:"nodes,omitempty"`
	// Resource is the resource that the reason is about, if any, such as nvidia.com/gpu.
	Resource string `json:"resource,omitempty"`
	// Text is the reason as the scheduler worded it.
	Text string `json:"text"`
}

// Fault says who seems to be responsible for a cause.
type Fault string

// The faults.
const (
	// FaultUser points to the workload's code or settings, as when it runs out of memory.
	FaultUser Fault = "user"
	// FaultInfrastructure points to the cluster, as when a node is lost.
	FaultInfrastructure Fault = "infrastructure"
	// FaultUnknown means that it could be either.
	FaultUnknown Fault = "unknown"
)

// CauseCode classifies a cause.
type CauseCode string

// The cause codes.
const (
	// CauseOOMKilled means that the runtime reported OOMKilled. Exit code 137 alone does
	// not count.
	CauseOOMKilled CauseCode = "oom_killed"
	// CauseExitCode is any bad exit that no other code explains.
	CauseExitCode CauseCode = "exit_code"
	// CauseStartError means that a container could not be created or started.
	CauseStartError CauseCode = "start_error"
	// CauseProbeFailed means that a container was killed after a liveness or startup
	// probe.
	CauseProbeFailed CauseCode = "probe_failed"
	// CauseImagePull means that an image cannot be pulled.
	CauseImagePull CauseCode = "image_pull"
	// CauseConfigError means that a Secret, a ConfigMap or one of their keys is missing.
	CauseConfigError CauseCode = "config_error"
	// CauseVolume means that a volume cannot be attached or mounted.
	CauseVolume CauseCode = "volume"
	// CauseSandbox means that the pod's sandbox or network cannot be set up.
	CauseSandbox CauseCode = "sandbox"
	// CauseEvicted means that the pod was evicted: for its own disk limit, node pressure,
	// a drain or a taint.
	CauseEvicted CauseCode = "evicted"
	// CausePreempted means that the scheduler or the kubelet preempted the pod.
	CausePreempted CauseCode = "preempted"
	// CauseNodeLost means that the node stopped being ready or went away.
	CauseNodeLost CauseCode = "node_lost"
	// CauseNodeShutdown means that the node was shut down.
	CauseNodeShutdown CauseCode = "node_shutdown"
	// CauseNodePressure means that the node reports a problem, such as DiskPressure.
	CauseNodePressure CauseCode = "node_pressure"
	// CauseDeviceLost means that the node offers fewer accelerators than it used to.
	// It is also the cause of a pod that held such a device and failed at about that time.
	CauseDeviceLost CauseCode = "device_lost"
	// CauseAdmissionRejected means that the kubelet refused the pod.
	CauseAdmissionRejected CauseCode = "admission_rejected"
	// CauseDeadlineExceeded means that the pod or its owner passed its deadline.
	CauseDeadlineExceeded CauseCode = "deadline_exceeded"
	// CauseBackoffLimit means that the owner gave up retrying, and no pod shows why.
	CauseBackoffLimit CauseCode = "backoff_limit"
	// CauseUnschedulable means that no node can take the pod. See [Cause.Reasons].
	CauseUnschedulable CauseCode = "unschedulable"
	// CauseCreateFailed means that the owner cannot create pods, for example because of a
	// quota.
	CauseCreateFailed CauseCode = "create_failed"
	// CauseDuplicateRun means that a schedule started the same run again.
	CauseDuplicateRun CauseCode = "duplicate_run"
	// CauseStalled means that a rank hung while its peers timed out waiting for it, or that
	// a task has printed nothing for as long as its annotation taskwire.io/stall-after says.
	CauseStalled CauseCode = "stalled"
	// CauseUnknown means that nothing in the cluster says why.
	CauseUnknown CauseCode = "unknown"
)
