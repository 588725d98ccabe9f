package e2e

import (
	"fmt"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/pkg/events"
)

// failHugePod fails a pod whose whole event would have over 1 MiB. Its last container has run out of memory.
func (c testCluster) failHugePod(t *testing.T, name string) {
	t.Helper()
	const containersOfEachRole = 256
	quotes := strings.Repeat(`"`, 250)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}}
	pod.Spec.NodeName = "node-1"
	pod.Spec.RestartPolicy = corev1.RestartPolicyNever

	var statuses []corev1.ContainerStatus
	for i := range 2 * containersOfEachRole {
		container := corev1.Container{Name: fmt.Sprint("c", i), Image: strings.Repeat("i", 250)}
		if i < containersOfEachRole {
			pod.Spec.InitContainers = append(pod.Spec.InitContainers, container)
		} else {
			pod.Spec.Containers = append(pod.Spec.Containers, container)
		}
		status := corev1.ContainerStatus{Name: container.Name}
		status.State.Waiting = &corev1.ContainerStateWaiting{Reason: quotes, Message: quotes}
		status.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{Reason: quotes, Message: quotes}
		statuses = append(statuses, status)
	}
	oomKill := &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137, FinishedAt: metav1.Now()}
	statuses[len(statuses)-1].State = corev1.ContainerState{Terminated: oomKill}

	must(c.Client.CoreV1().Pods("ml").Create(t.Context(), pod, metav1.CreateOptions{}))(t)
	c.SetStatus(t, "ml", name, func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodFailed
		pod.Status.InitContainerStatuses = statuses[:containersOfEachRole]
		pod.Status.ContainerStatuses = statuses[containersOfEachRole:]
	})
}

func TestAHugePodAndMissingOwnersStopNothingAcrossAFailover(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	leader := cluster.startWatcher(t, natsURL)
	cluster.startWatcher(t, natsURL)
	stream := subscribe(t, natsURL)

	cluster.failHugePod(t, "huge")
	huge := stream.await(t, events.PodFailed, "ml/huge").Data
	containers := huge.Pod.Containers
	if !huge.Trimmed || huge.Cause.Code != events.CauseOOMKilled || containers[len(containers)-1].Name != "c511" {
		t.Errorf("trimmed is %t, with %d containers and the cause %+v", huge.Trimmed, len(containers), huge.Cause)
	}

	const orphans = 30
	for i := range orphans {
		job := fmt.Sprintf("gone-%02d", i)
		owner := &metav1.OwnerReference{
			APIVersion: "batch/v1", Kind: "Job", Name: job, UID: types.UID(job), Controller: new(true),
		}
		cluster.startPod(t, podOptions{name: job, owner: owner})
	}
	// The leader stops within the second for which it holds the last of those pods.
	ordinary := cluster.runShortLivedPods(t, "p-", 2)
	leader.stopCleanly(t)

	// The successor has the whole pod, so it finds nothing new in it but its deletion.
	cluster.deletePod(t, "huge")
	stream.await(t, events.PodDeleted, "ml/huge")
	stream.awaitAtLeast(t, orphans, events.PodRunning, "ml/gone-")

	ordinary.checkPublishedOnce(t, stream)
	created := len(stream.find(events.PodCreated, "ml/gone-"))
	failed := len(stream.find(events.PodFailed, "ml/huge"))
	if created != orphans || failed != 1 {
		t.Errorf("%d pods of missing Jobs were created, and the huge one failed %d times", created, failed)
	}
	stream.checkNoGap(t)
}
