package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

// testCluster is a control plane with a namespace "ml", in which its methods work unless they say otherwise.
type testCluster struct {
	*kube.Cluster
}

func startCluster(t *testing.T, options ...kube.Option) testCluster {
	t.Helper()
	cluster := kube.Start(t, options...)
	cluster.Namespace(t, "ml")
	return testCluster{cluster}
}

// startAPIServerAndNATS starts the least that a watcher needs. With no scheduler and no controllers, only the test
// changes objects.
func startAPIServerAndNATS(t *testing.T) (cluster testCluster, natsURL string) {
	t.Helper()
	return startCluster(t, kube.APIOnly()), testenv.NATS(t).URL()
}

// startWatcher starts a watcher with an administrator's rights in the cluster, and waits until it is ready.
func (c testCluster) startWatcher(t *testing.T, natsURL string, flags ...string) service {
	t.Helper()
	args := []string{"watcher", "--kubeconfig", c.Kubeconfig, "--nats-url", natsURL}
	return start(t, slices.Concat(args, flags)...)
}

// dropWatchHistory restarts the API server, which keeps no history across a restart. A watch that tries to resume
// from an earlier version then gets "410 Gone".
func (c testCluster) dropWatchHistory() {
	c.StopPart(kube.APIServer)
	c.StartPart(kube.APIServer)
}

// hasLease reports whether there is a Lease in "default", where a watcher creates its own.
func (c testCluster) hasLease(t *testing.T) bool {
	t.Helper()
	leases := must(c.Client.CoordinationV1().Leases("default").List(t.Context(), metav1.ListOptions{}))(t)
	return len(leases.Items) > 0
}

// podSpec describes a pod with one container, "trainer", that has the secret in its environment.
func podSpec(limits corev1.ResourceList) corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy: corev1.RestartPolicyNever,
		Containers: []corev1.Container{{
			Name:      "trainer",
			Image:     "trainer:1",
			Resources: corev1.ResourceRequirements{Limits: limits},
			Env:       []corev1.EnvVar{{Name: "TOKEN", Value: secret}},
		}},
	}
}

func resourceList(name corev1.ResourceName, quantity string) corev1.ResourceList {
	return corev1.ResourceList{name: resource.MustParse(quantity)}
}

// createJob creates a Job that fails as soon as its pod does.
func (c testCluster) createJob(t *testing.T, name string, limits corev1.ResourceList) {
	t.Helper()
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			Template:     corev1.PodTemplateSpec{Spec: podSpec(limits)},
		},
	}
	must(c.Client.BatchV1().Jobs("ml").Create(t.Context(), job, metav1.CreateOptions{}))(t)
}

// failJob takes the place of a Job's controller that has run out of retries.
func (c testCluster) failJob(t *testing.T, namespace, name string) {
	t.Helper()
	jobs := c.Client.BatchV1().Jobs(namespace)
	job := must(jobs.Get(t.Context(), name, metav1.GetOptions{}))(t)
	job.Status.StartTime = &job.CreationTimestamp
	for _, conditionType := range []batchv1.JobConditionType{batchv1.JobFailureTarget, batchv1.JobFailed} {
		job.Status.Conditions = append(job.Status.Conditions, batchv1.JobCondition{
			Type:               conditionType,
			Status:             corev1.ConditionTrue,
			Reason:             batchv1.JobReasonBackoffLimitExceeded,
			LastTransitionTime: metav1.Now(),
		})
	}
	must(jobs.UpdateStatus(t.Context(), job, metav1.UpdateOptions{}))(t)
}

// deleteJob deletes a Job at once, and leaves its pods to the garbage collector, if one is running.
func (c testCluster) deleteJob(t *testing.T, name string) {
	t.Helper()
	options := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	noError(t, c.Client.BatchV1().Jobs("ml").Delete(t.Context(), name, options))
}

// createPod creates a pod that has no owner and is already bound to node-1.
func (c testCluster) createPod(t *testing.T, name string) {
	t.Helper()
	c.createPodIn(t, "ml", name, nil)
}

// createPodIn is createPod with a choice of namespace and labels.
func (c testCluster) createPodIn(t *testing.T, namespace, name string, labels map[string]string) {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: labels},
		Spec:       podSpec(nil),
	}
	pod.Spec.NodeName = "node-1"
	must(c.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{}))(t)
}

// podOptions describes a pod for startPod. Only the name is required.
type podOptions struct {
	name   string
	node   string // The default is node-1.
	labels map[string]string
	owner  *metav1.OwnerReference
}

// startPod creates a pod with a memory limit of 64Gi, and reports it as running.
func (c testCluster) startPod(t *testing.T, options podOptions) {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: options.name, Labels: options.labels},
		Spec:       podSpec(resourceList("memory", "64Gi")),
	}
	pod.Spec.NodeName = "node-1"
	if options.node != "" {
		pod.Spec.NodeName = options.node
	}
	if options.owner != nil {
		pod.OwnerReferences = []metav1.OwnerReference{*options.owner}
	}

	must(c.Client.CoreV1().Pods("ml").Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	c.RunPod(t, "ml", options.name)
}

// failPodAt reports that a running pod's container ended at the given time.
func (c testCluster) failPodAt(t *testing.T, name, reason string, exitCode int32, finishedAt time.Time) {
	t.Helper()
	terminated := &corev1.ContainerStateTerminated{
		Reason:     reason,
		ExitCode:   exitCode,
		FinishedAt: metav1.NewTime(finishedAt),
	}
	c.SetStatus(t, "ml", name, func(pod *corev1.Pod) {
		terminated.StartedAt = *pod.Status.StartTime
		pod.Status.Phase = corev1.PodFailed
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: terminated}
	})
}

// deletePod deletes a pod with no grace period, since no kubelet is there to finish the deletion.
func (c testCluster) deletePod(t *testing.T, name string) {
	t.Helper()
	options := metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	noError(t, c.Client.CoreV1().Pods("ml").Delete(t.Context(), name, options))
}

// shortLivedPods is a series of pods that came and went. With the prefix "p-" they are p-00, p-01 and so on.
type shortLivedPods struct {
	prefix string
	count  int
}

// runShortLivedPods creates pods one after another. Each fails with exit code 3 and is deleted at once.
func (c testCluster) runShortLivedPods(t *testing.T, prefix string, count int) shortLivedPods {
	t.Helper()
	pods := shortLivedPods{prefix: prefix, count: count}
	for i := range count {
		name := pods.name(i)
		c.createPod(t, name)
		c.EndPod(t, "ml", name, "Error", 3)
		c.deletePod(t, name)
	}
	return pods
}

func (p shortLivedPods) name(index int) string {
	return fmt.Sprintf("%s%02d", p.prefix, index)
}

// checkPublishedOnce checks that each step in each pod's life was seen on a watch, rather than inferred from a list,
// and was published exactly once.
func (p shortLivedPods) checkPublishedOnce(t *testing.T, stream *inbox) {
	t.Helper()
	stream.awaitAtLeast(t, p.count, events.TaskDeleted, "ml/"+p.prefix)

	const want = "created scheduled failed deleted"
	for i := range p.count {
		var verbs []string
		for _, event := range stream.find(anyType, "ml/"+p.name(i)) {
			fromList := event.Data.Initial || event.Data.Reconstructed
			if event.Type.Kind() == events.KindPod && !fromList {
				verbs = append(verbs, event.Type.Verb())
			}
		}
		if got := strings.Join(verbs, " "); got != want {
			t.Errorf("pod %s: got %q, want %q", p.name(i), got, want)
		}
	}
}
