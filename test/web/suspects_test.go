package web

import (
	"fmt"
	"regexp"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

func TestThePageSaysWhichNodeToDrain(t *testing.T) {
	t.Parallel()
	const (
		repairList = "[aria-label='Nodes to repair']"
		eccError   = "RuntimeError: CUDA error: uncorrectable ECC error encountered"
		usersBug   = "Traceback (most recent call last):\n  File \"train.py\", line 7, in <module>\nKeyError: 'label'"
		lostPeer   = "NCCL error: remote process exited or there was a network error"
	)
	cluster := kube.Start(t, kube.APIOnly())
	cluster.Namespace(t, namespace)
	for _, name := range []string{"broken-gpu", "hosts-bugs", "hosts-victims"} {
		cluster.AddNode(t, name, nil)
	}
	b, origin := openPage(t, "--kubeconfig", cluster.Kubeconfig, "--database-url", testenv.Postgres(t))
	b.waitForText(repairList, "no evidence against any node")

	// By a count of failed pods, the node with the broken GPU comes last.
	for i := range 4 {
		crashOnNode(t, cluster, fmt.Sprint("buggy-", i), "hosts-bugs", usersBug)
		crashOnNode(t, cluster, fmt.Sprint("victim-", i), "hosts-victims", lostPeer)
	}
	crashOnNode(t, cluster, "train", "broken-gpu", eccError)
	b.waitForText(".tile[href*='state=failed']", "9")
	b.waitForText(repairList, "broken-gpu")

	b.activate("nav a", "Nodes")
	b.waitForText("h1", "Nodes")
	b.waitForText(repairList+" li", "It made tasks fail once (gpu_ecc).")
	b.waitForText(repairList+" li", "1 incident")
	b.waitForCount(repairList+" li", 1)
	b.activate(repairList+" a", "broken-gpu")
	b.waitForText("h1", "broken-gpu")

	terminal := testenv.Start(t, "suspects", "--server", origin, "--no-headers")
	terminal.Wait()
	if !regexp.MustCompile(`^broken-gpu +ready +1\S* +1 .*\(gpu_ecc\)\.\n$`).MatchString(terminal.Stdout()) {
		t.Errorf("the terminal lists:\n%s%s", terminal.Stdout(), terminal.Stderr())
	}
}

// crashOnNode runs a bare pod, and has it exit with code 1 and a termination message.
func crashOnNode(t *testing.T, cluster *kube.Cluster, name, node, message string) {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: corev1.PodSpec{
			NodeName:      node,
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: "main"}},
		},
	}
	if _, err := cluster.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	cluster.RunPod(t, namespace, name)
	cluster.SetStatus(t, namespace, name, func(pod *corev1.Pod) {
		status := &pod.Status.ContainerStatuses[0]
		pod.Status.Phase = corev1.PodFailed
		status.State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
			ExitCode:   1,
			Reason:     "Error",
			Message:    message,
			StartedAt:  status.State.Running.StartedAt,
			FinishedAt: metav1.Now(),
		}}
	})
}
