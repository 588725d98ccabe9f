package kube

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/cenkalti/backoff/v4"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
)

// WaitPods waits until at least n of the pods that match labelSelector are bound to nodes. It returns all the bound
// ones, including any that have finished, in the order of their names.
func (c *Cluster) WaitPods(t testing.TB, ns, labelSelector string, n int) []corev1.Pod {
	t.Helper()
	var bound []corev1.Pod
	testenv.Eventually(t, fmt.Sprintf("%d pods in %s that match %q to be bound", n, ns, labelSelector), func() error {
		list, err := c.Client.CoreV1().Pods(ns).List(t.Context(), metav1.ListOptions{LabelSelector: labelSelector})
		if err != nil {
			return err
		}
		bound = slices.DeleteFunc(list.Items, func(pod corev1.Pod) bool { return pod.Spec.NodeName == "" })
		if len(bound) < n {
			return fmt.Errorf("%d of %d are bound", len(bound), len(list.Items))
		}
		return nil
	})
	return bound
}

// SetStatus reads a pod, lets change edit its status, and writes that status back. After a conflict it starts again,
// so change may be called more than once.
func (c *Cluster) SetStatus(t testing.TB, ns, name string, change func(*corev1.Pod)) {
	t.Helper()
	pods := c.Client.CoreV1().Pods(ns)
	testenv.Eventually(t, "the status of pod "+ns+"/"+name+" to be written", func() error {
		pod, err := pods.Get(t.Context(), name, metav1.GetOptions{})
		if err == nil {
			change(pod)
			_, err = pods.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{})
		}
		if apierrors.IsConflict(err) {
			return err
		}
		return backoff.Permanent(err)
	})
}

// RunPod reports a pod as Running and ready: its init containers have
// completed, and its sidecars and containers run.
func (c *Cluster) RunPod(t testing.TB, ns, name string) {
	t.Helper()
	c.SetStatus(t, ns, name, func(pod *corev1.Pod) {
		running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
		fillStatus(pod, corev1.PodRunning, running, running)
	})
}

// EndPod reports that a pod's containers have just ended, with a reason such as
// "Completed", "Error" or "OOMKilled". Exit code 0 makes it Succeeded, any other
// Failed. Its sidecars always exit with 0.
func (c *Cluster) EndPod(t testing.TB, ns, name, reason string, exitCode int32) {
	t.Helper()
	phase := corev1.PodFailed
	if exitCode == 0 {
		phase = corev1.PodSucceeded
	}
	c.SetStatus(t, ns, name, func(pod *corev1.Pod) {
		began, now := startTime(pod), metav1.Now()
		mainState := terminated(reason, exitCode, began, now)
		sidecarState := terminated("Completed", 0, began, now)
		fillStatus(pod, phase, mainState, sidecarState)
	})
}

// CreatePodAt creates a pod as if that had happened at a time in the past. The watcher does not believe a pod's status
// about a time before its creation, and the API does not let a client choose that.
func (c *Cluster) CreatePodAt(t testing.TB, ns string, pod *corev1.Pod, createdAt time.Time) {
	t.Helper()
	pods := c.Client.CoreV1().Pods(ns)
	pod, err := pods.Create(t.Context(), pod, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	must(t, "complete a pod", err)

	pod.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
	pod.CreationTimestamp = metav1.NewTime(createdAt)
	object, err := json.Marshal(pod)
	must(t, "encode a pod", err)
	c.PutObject(t, object)
}
