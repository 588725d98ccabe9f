package workload

import (
	"context"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/test/chaos/check"
)

const (
	containerName = "main"
	image         = "trainer"
	gpusPerPod    = 8
	// longGraceSeconds is the grace period of a pod that is terminating until a later step removes it.
	longGraceSeconds = 3600
)

// pod makes the writes that a pod's creator and the kubelet would make to one pod.
type pod struct {
	objectClient
	// owner is nil for a pod that decides its task's outcome: a bare pod, or one whose owner cannot be read.
	owner *job
	// entry is the pod in the ledger. Only a pod whose owner is nil has a taskEntry there too.
	entry, taskEntry check.Object
	// clockSkew is how far the clock of the pod's node is ahead.
	clockSkew time.Duration
}

func podSpec(restartPolicy corev1.RestartPolicy) corev1.PodSpec {
	gpus := corev1.ResourceList{"nvidia.com/gpu": *resource.NewQuantity(gpusPerPod, resource.DecimalSI)}
	container := corev1.Container{Name: containerName, Image: image}
	container.Resources.Limits = gpus
	return corev1.PodSpec{
		RestartPolicy:                restartPolicy,
		AutomountServiceAccountToken: new(false),
		Containers:                   []corev1.Container{container},
	}
}

// newPod returns a pod that is already bound to a random node, because no scheduler runs.
func (w *writer) newPod(restartPolicy corev1.RestartPolicy, owner *job) *pod {
	spec := podSpec(restartPolicy)
	spec.NodeName = NodeName(w.rand.IntN(NodeCount))
	return &pod{
		owner: owner,
		entry: check.Object{GPUs: gpusPerPod},
		objectClient: objectClient{
			driver:   w.driver,
			api:      w.driver.client.CoreV1().RESTClient(),
			resource: "pods",
			object:   &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: w.nextName("pod")}, Spec: spec},
			newEmpty: func() apiObject { return new(corev1.Pod) },
		},
	}
}

func (p *pod) status() *corev1.PodStatus { return &p.object.(*corev1.Pod).Status }

// now returns the time by the clock of the pod's node.
func (p *pod) now() metav1.Time { return metav1.NewTime(time.Now().Add(p.clockSkew)) }

// setController names the pod's owner, which must have its UID by now.
func (p *pod) setController(owner metav1.Object, kind schema.GroupVersionKind) {
	p.object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(owner, kind)})
}

// task returns the ledger's entry for the pod's task.
func (p *pod) task() *check.Object {
	if p.owner != nil {
		return &p.owner.entry
	}
	return &p.taskEntry
}

// lastWrite returns the write of the pod's latest change.
func (p *pod) lastWrite() check.Write { return p.entry.Changes[len(p.entry.Changes)-1].Write }

// expectOfPodAndTask expects an event about the pod. If the pod decides for its task, the task gets the same one.
func (p *pod) expectOfPodAndTask(write check.Write, verb string) {
	expect(&p.entry, write, verb)
	if p.owner == nil {
		expect(&p.taskEntry, write, verb)
	}
}

func (p *pod) create(ctx context.Context) error {
	if p.owner != nil {
		// The reference needs the Job's UID, which was not known until the Job's own step had created it.
		p.setController(p.owner.object, batchv1.SchemeGroupVersion.WithKind("Job"))
	}
	write, err := p.createObject(ctx)

	uid, name := string(p.object.GetUID()), p.object.GetName()
	taskID, taskName := uid, name
	if controller := metav1.GetControllerOf(p.object); controller != nil {
		taskID, taskName = string(controller.UID), controller.Name
	}
	p.driver.addToLedger(&p.entry, "pod", uid, name, taskID)
	if p.owner == nil {
		p.driver.addToLedger(&p.taskEntry, "task", taskID, taskName, taskID)
	}
	p.expectOfPodAndTask(write, "created")
	expect(&p.entry, write, "scheduled")
	return err
}

func (p *pod) run(ctx context.Context) error {
	status := p.status()
	status.Phase = corev1.PodRunning
	status.StartTime = new(p.now())
	// No scheduler has bound the pod, so the kubelet sets this condition.
	status.Conditions = []corev1.PodCondition{
		{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: p.now()},
	}
	status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: containerName, Image: image, Ready: true, State: runningState(p.now())},
	}

	write, err := p.updateStatus(ctx)
	p.expectOfPodAndTask(write, "running")
	if p.owner != nil {
		p.owner.notePodRunning(write)
	}
	return err
}

// restart reports that the container crashed at a time, and has been running again since.
func (p *pod) restart(ctx context.Context, how exit, at metav1.Time) error {
	container := &p.status().ContainerStatuses[0]
	container.LastTerminationState = terminatedState(container, how, at)
	container.State = runningState(at)
	container.RestartCount++
	change := check.Change{Verb: "restarted", Restarts: int(container.RestartCount)}

	var err error
	change.Write, err = p.updateStatus(ctx)
	p.entry.Changes = append(p.entry.Changes, change)
	return err
}

func (p *pod) succeed(ctx context.Context) error {
	return p.end(ctx, "succeeded", corev1.PodSucceeded, completed, p.now())
}

func (p *pod) fail(ctx context.Context) error {
	return p.failAt(ctx, plainError, p.now())
}

func (p *pod) failAt(ctx context.Context, how exit, at metav1.Time) error {
	return p.end(ctx, "failed", corev1.PodFailed, how, at)
}

// end reports that the container has exited for good, which must produce an event with this verb.
func (p *pod) end(ctx context.Context, verb string, phase corev1.PodPhase, how exit, at metav1.Time) error {
	status := p.status()
	status.Phase = phase
	container := &status.ContainerStatuses[0]
	container.State = terminatedState(container, how, at)
	container.Ready = false

	write, err := p.updateStatus(ctx)
	p.expectOfPodAndTask(write, verb)
	return err
}

// terminate begins a graceful deletion. The pod stays on the API server, since no kubelet completes the deletion.
func (p *pod) terminate(ctx context.Context) error {
	write, err := p.deleteObject(ctx, longGraceSeconds)
	expect(&p.entry, write, "terminating")
	return err
}

// remove deletes the pod at once.
func (p *pod) remove(ctx context.Context) error {
	write, err := p.deleteObject(ctx, 0)
	if p.status().Phase == corev1.PodRunning {
		p.expectOfPodAndTask(write, "stopped")
	}
	p.expectOfPodAndTask(write, "deleted")
	return err
}

func runningState(since metav1.Time) corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: since}}
}

// exit is how a container ends.
type exit struct {
	reason string
	code   int32
	// cause is the cause code that docs/events.md gives to such an exit.
	cause string
}

var (
	completed  = exit{reason: "Completed"}
	plainError = errorExit(1)
	oomKill    = exit{reason: "OOMKilled", code: 137, cause: "oom_killed"}
)

func errorExit(code int32) exit { return exit{reason: "Error", code: code, cause: "exit_code"} }

// terminatedState returns the state that a running container has if it exits at a time.
func terminatedState(container *corev1.ContainerStatus, how exit, at metav1.Time) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		Reason:     how.reason,
		ExitCode:   how.code,
		StartedAt:  container.State.Running.StartedAt,
		FinishedAt: at,
	}}
}
