package workload

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/test/chaos/check"
)

const (
	containerName = "main"
	image         = "trainer"
	// longGraceSeconds is the grace period of a pod that is terminating until a later step removes it.
	longGraceSeconds = 3600
)

// pod makes the writes that a pod's creator and the kubelet would make to one pod.
type pod struct {
	objectClient
	// owner is nil for a bare pod, which is its own task.
	owner *job
	// entry is the pod in the ledger. Only a bare pod has a taskEntry there too.
	entry, taskEntry check.Object
}

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy:                corev1.RestartPolicyNever,
		AutomountServiceAccountToken: new(false),
		Containers:                   []corev1.Container{{Name: containerName, Image: image}},
	}
}

// newPod returns a pod that is already bound to a random node, because no scheduler runs.
func (w *writer) newPod(end outcome, owner *job) *pod {
	spec := podSpec()
	spec.NodeName = NodeName(w.rand.IntN(NodeCount))
	if end == restartsThenSucceeds {
		spec.RestartPolicy = corev1.RestartPolicyOnFailure
	}
	return &pod{
		owner: owner,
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

// expectOfPodAndTask expects an event about the pod. For a bare pod, it expects the same event about its task.
func (p *pod) expectOfPodAndTask(write check.Write, verb string) {
	expect(&p.entry, write, verb)
	if p.owner == nil {
		expect(&p.taskEntry, write, verb)
	}
}

func (p *pod) create(ctx context.Context) error {
	if p.owner != nil {
		// The reference needs the Job's UID, which was not known until the Job's own step had created it.
		reference := metav1.NewControllerRef(p.owner.object, batchv1.SchemeGroupVersion.WithKind("Job"))
		p.object.SetOwnerReferences([]metav1.OwnerReference{*reference})
	}
	write, err := p.createObject(ctx)

	uid, name := string(p.object.GetUID()), p.object.GetName()
	if p.owner != nil {
		p.driver.addToLedger(&p.entry, "pod", uid, name, p.owner.entry.UID)
	} else {
		p.driver.addToLedger(&p.entry, "pod", uid, name, uid)
		p.driver.addToLedger(&p.taskEntry, "task", uid, name, uid)
	}
	p.expectOfPodAndTask(write, "created")
	expect(&p.entry, write, "scheduled")
	return err
}

func (p *pod) run(ctx context.Context) error {
	status := p.status()
	status.Phase = corev1.PodRunning
	status.StartTime = new(metav1.Now())
	status.ContainerStatuses = []corev1.ContainerStatus{
		{Name: containerName, Image: image, Ready: true, State: runningState()},
	}

	write, err := p.updateStatus(ctx)
	p.expectOfPodAndTask(write, "running")
	if p.owner != nil {
		p.owner.notePodRunning(write)
	}
	return err
}

// restart reports that the container has crashed once, and is running again.
func (p *pod) restart(ctx context.Context) error {
	container := &p.status().ContainerStatuses[0]
	container.LastTerminationState = terminatedState(container, "Error", 1)
	container.State = runningState()
	container.RestartCount = 1

	write, err := p.updateStatus(ctx)
	expect(&p.entry, write, "restarted")
	return err
}

func (p *pod) succeed(ctx context.Context) error {
	return p.end(ctx, "succeeded", corev1.PodSucceeded, "Completed", 0)
}

func (p *pod) fail(ctx context.Context) error {
	return p.end(ctx, "failed", corev1.PodFailed, "Error", 1)
}

// end reports that the container has exited for good, which must produce an event with this verb.
func (p *pod) end(ctx context.Context, verb string, phase corev1.PodPhase, reason string, exitCode int32) error {
	status := p.status()
	status.Phase = phase
	container := &status.ContainerStatuses[0]
	container.State = terminatedState(container, reason, exitCode)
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

func runningState() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
}

// terminatedState returns the state that a running container has if it exits now.
func terminatedState(container *corev1.ContainerStatus, reason string, exitCode int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		Reason:     reason,
		ExitCode:   exitCode,
		StartedAt:  container.State.Running.StartedAt,
		FinishedAt: metav1.Now(),
	}}
}
