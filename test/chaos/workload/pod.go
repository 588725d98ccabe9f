package workload

import (
	"context"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/test/chaos/check"
)

const container, image = "main", "trainer"

type pod struct {
	remote
	owner *job // nil for a bare pod, which is its own task
	// task is used by a bare pod only.
	entry, task check.Object
}

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever, AutomountServiceAccountToken: new(false),
		Containers: []corev1.Container{{Name: container, Image: image}},
	}
}

func (a *author) newPod(p plot, owner *job) *pod {
	spec := podSpec()
	spec.NodeName = Node(a.rand.IntN(Nodes))
	if p == restartsThenSucceeds {
		spec.RestartPolicy = corev1.RestartPolicyOnFailure
	}
	return &pod{owner: owner, remote: remote{
		Driver: a.Driver, api: a.client.CoreV1().RESTClient(), resource: "pods", blank: func() object { return new(corev1.Pod) },
		object: &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: a.name("pod")}, Spec: spec},
	}}
}

func (p *pod) ending(how plot) story {
	switch how {
	case succeeds:
		return story{p.succeed}
	case restartsThenSucceeds:
		return story{p.restart, p.succeed}
	case fails:
		return story{p.fail}
	case isStopped:
		return story{p.terminate}
	}
	return nil
}

func (p *pod) removal(how plot) story {
	if how == keepsRunning {
		return nil
	}
	return story{p.remove}
}

func (p *pod) status() *corev1.PodStatus { return &p.object.(*corev1.Pod).Status }

// oweBoth notes verbs that a bare pod's task shares with it.
func (p *pod) oweBoth(w check.Write, verbs ...string) {
	owe(&p.entry, w, verbs...)
	owe(&p.task, w, verbs...)
}

func (p *pod) create(ctx context.Context) error {
	if p.owner != nil {
		p.object.SetOwnerReferences([]metav1.OwnerReference{*metav1.NewControllerRef(p.owner.object, batchv1.SchemeGroupVersion.WithKind("Job"))})
	}
	w, err := p.remote.create(ctx)
	uid, name := string(p.object.GetUID()), p.object.GetName()
	if p.owner != nil {
		p.enter(&p.entry, "pod", uid, name, p.owner.entry.UID)
	} else {
		p.enter(&p.entry, "pod", uid, name, uid)
		p.enter(&p.task, "task", uid, name, uid)
	}
	p.oweBoth(w, "created")
	owe(&p.entry, w, "scheduled")
	return err
}

func (p *pod) run(ctx context.Context) error {
	status := p.status()
	status.Phase, status.StartTime = corev1.PodRunning, new(metav1.Now())
	status.ContainerStatuses = []corev1.ContainerStatus{{Name: container, Image: image, Ready: true, State: running()}}
	w, err := p.updateStatus(ctx)
	p.oweBoth(w, "running")
	if p.owner != nil {
		p.owner.podRuns(w)
	}
	return err
}

func (p *pod) restart(ctx context.Context) error {
	c := &p.status().ContainerStatuses[0]
	c.LastTerminationState, c.State, c.RestartCount = exited(c, "Error", 1), running(), 1
	w, err := p.updateStatus(ctx)
	owe(&p.entry, w, "restarted")
	return err
}

func (p *pod) succeed(ctx context.Context) error {
	return p.end(ctx, "succeeded", corev1.PodSucceeded, "Completed", 0)
}

func (p *pod) fail(ctx context.Context) error {
	return p.end(ctx, "failed", corev1.PodFailed, "Error", 1)
}

func (p *pod) end(ctx context.Context, verb string, phase corev1.PodPhase, reason string, code int32) error {
	c := &p.status().ContainerStatuses[0]
	p.status().Phase, c.State, c.Ready = phase, exited(c, reason, code), false
	w, err := p.updateStatus(ctx)
	p.oweBoth(w, verb)
	return err
}

func (p *pod) terminate(ctx context.Context) error {
	w, err := p.delete(ctx, 3600)
	owe(&p.entry, w, "terminating")
	return err
}

func (p *pod) remove(ctx context.Context) error {
	w, err := p.delete(ctx, 0)
	if p.status().Phase == corev1.PodRunning {
		p.oweBoth(w, "stopped")
	}
	p.oweBoth(w, "deleted")
	return err
}

func running() corev1.ContainerState {
	return corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
}

func exited(c *corev1.ContainerStatus, reason string, code int32) corev1.ContainerState {
	return corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		Reason: reason, ExitCode: code, StartedAt: c.State.Running.StartedAt, FinishedAt: metav1.Now(),
	}}
}
