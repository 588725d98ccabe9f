package normalize

// This file holds the object names and the patches that several tests give to fakeCluster.

import (
	"cmp"
	"fmt"
	"strings"
)

const (
	node1 = "v1 Node n1"
	node2 = "v1 Node n2"
)

// Every owner here is called j, and so is its task.
const (
	job          = "batch/v1 Job j"
	pytorchJob   = "kubeflow.org/v1 PyTorchJob j"
	mpiJob       = "kubeflow.org/v2beta1 MPIJob j"
	trainJob     = "trainer.kubeflow.org/v1alpha1 TrainJob j"
	volcanoJob   = "batch.volcano.sh/v1alpha1 Job j"
	rayJob       = "ray.io/v1 RayJob j"
	jobSet       = "jobset.x-k8s.io/v1alpha2 JobSet j"
	sparkApp     = "sparkoperator.k8s.io/v1beta2 SparkApplication j"
	argoWorkflow = "argoproj.io/v1alpha1 Workflow j"
	broadcastJob = "apps.kruise.io/v1alpha1 BroadcastJob j"
	// unknownOwner is of a kind that no table lists.
	unknownOwner = "example.com/v1 AppService j"
)

const (
	suspended = "spec: {suspend: true}"
	resumed   = "spec: {suspend: false}"

	// createdAtStart is for an object that is first seen later.
	createdAtStart = "metadata: {creationTimestamp: T+0}"
)

// ownedBy gives an object a controller.
func ownedBy(owner string) string {
	apiVersion, kind, name := splitObjectName(owner)
	return fmt.Sprintf(
		"metadata: {ownerReferences: [{apiVersion: %s, kind: %s, name: %[3]s, uid: %[3]s, controller: true}]}",
		apiVersion, kind, name)
}

// conditions replaces an object's conditions. Each is written "Type=Status:Reason:message",
// where all but the type may be left out. The status is True by default, and every
// condition last changed at second 20.
func conditions(specs ...string) string {
	var list []string
	for _, spec := range specs {
		typeAndStatus, reasonAndMessage, _ := strings.Cut(spec, ":")
		conditionType, status, _ := strings.Cut(typeAndStatus, "=")
		reason, message, _ := strings.Cut(reasonAndMessage, ":")
		list = append(list, fmt.Sprintf("{type: %s, status: %q, reason: %q, message: %q, lastTransitionTime: T+20}",
			conditionType, cmp.Or(status, "True"), reason, message))
	}
	return "status: {conditions: [" + strings.Join(list, ", ") + "]}"
}

// nodeReady sets a node's Ready condition, and its last heartbeat to the same second.
func nodeReady(status string, since int) string {
	return fmt.Sprintf(
		"status: {conditions: [{type: Ready, status: %q, lastTransitionTime: T+%[2]d, lastHeartbeatTime: T+%[2]d}]}",
		status, since)
}

// The rest are patches for pods.

const (
	unscheduled = "spec: {nodeName: null}"

	// containerLost is what the kubelet reports of a container that it cannot find.
	containerLost = `status: {containerStatuses: [
		{name: main, state: {terminated: {reason: ContainerStatusUnknown, exitCode: 137}}}]}`
)

var running = runningSince(1)

func runningSince(second int) string {
	return fmt.Sprintf(
		"status: {phase: Running, containerStatuses: [{name: main, state: {running: {startedAt: T+%d}}}]}", second)
}

// exited sets a pod's phase, and says that its container ran from second 1 to finishedAt.
func exited(phase, reason string, code, finishedAt int) string {
	return fmt.Sprintf(`status: {phase: %s, containerStatuses: [
		{name: main, state: {terminated: {reason: %s, exitCode: %d, startedAt: T+1, finishedAt: T+%d}}}]}`,
		phase, reason, code, finishedAt)
}

func succeededAt(second int) string { return exited("Succeeded", "Completed", 0, second) }

func failedAt(second int) string { return exited("Failed", "Error", 1, second) }

func oomKilledAt(second int) string { return exited("Failed", "OOMKilled", 137, second) }

// sigtermAt is a pod whose container was ended by SIGTERM.
func sigtermAt(second int) string { return exited("Failed", "Error", 143, second) }

// deletionDue marks a pod as terminating. As in Kubernetes, the time is when the grace
// period ends, so the deletion was asked for graceSeconds earlier.
func deletionDue(second, graceSeconds int) string {
	return fmt.Sprintf("metadata: {deletionTimestamp: T+%d, deletionGracePeriodSeconds: %d}", second, graceSeconds)
}
