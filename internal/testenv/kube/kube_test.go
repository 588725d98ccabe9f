package kube_test

import (
	"fmt"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// The subtests share one cluster, since starting it is slow.
func TestTheControlPlaneBehavesLikeACluster(t *testing.T) {
	noticeLostNodesSooner := kube.Flags(kube.Controllers, "--node-monitor-grace-period=5s", "--node-monitor-period=1s")
	cluster := kube.Start(t, kube.APIOnly(), noticeLostNodesSooner)
	cluster.Namespace(t, "ml")
	cluster.AddNode(t, "kept", nil)

	t.Run("a pod needs no controllers and outlasts a restart", func(t *testing.T) { testRestart(t, cluster) })
	t.Run("a limited kubeconfig has only its rules", func(t *testing.T) { testLimitedKubeconfig(t, cluster) })

	cluster.StartPart(kube.Scheduler)
	cluster.StartPart(kube.Controllers)

	t.Run("a Job ends as its pod does", func(t *testing.T) {
		testJobOutcome(t, cluster, 0, batchv1.JobComplete)
		testJobOutcome(t, cluster, 137, batchv1.JobFailed)
	})
	t.Run("only a node that is cut goes unknown", func(t *testing.T) { testCutNode(t, cluster) })
}

func testRestart(t *testing.T, cluster *kube.Cluster) {
	pods := cluster.Client.CoreV1().Pods("ml")
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "bare"}, Spec: podSpec()}
	_, err := pods.Create(t.Context(), pod, metav1.CreateOptions{})
	noError(t, err)

	cluster.StopPart(kube.APIServer)
	if _, err := pods.Get(t.Context(), "bare", metav1.GetOptions{}); err == nil {
		t.Error("a stopped API server answered")
	}

	cluster.StartPart(kube.APIServer)
	_, err = pods.Get(t.Context(), "bare", metav1.GetOptions{})
	noError(t, err)
}

func testLimitedKubeconfig(t *testing.T, cluster *kube.Cluster) {
	listPods := rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}}
	config, err := clientcmd.BuildConfigFromFlags("", cluster.KubeconfigFor(t, listPods))
	noError(t, err)
	core := kubernetes.NewForConfigOrDie(config).CoreV1()

	_, err = core.Pods("").List(t.Context(), metav1.ListOptions{})
	noError(t, err)
	if _, err := core.Nodes().List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
		t.Errorf("listing nodes gave %v, want forbidden", err)
	}
}

// testJobOutcome ends a Job's only pod with an exit code, and waits for the Job controller to set a condition.
func testJobOutcome(t *testing.T, cluster *kube.Cluster, exitCode int32, want batchv1.JobConditionType) {
	name := fmt.Sprintf("exit-%d", exitCode)
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			Template:     corev1.PodTemplateSpec{Spec: podSpec()},
		},
	}
	jobs := cluster.Client.BatchV1().Jobs("ml")
	_, err := jobs.Create(t.Context(), job, metav1.CreateOptions{})
	noError(t, err)

	pod := cluster.WaitPods(t, "ml", "job-name="+name, 1)[0]
	cluster.RunPod(t, "ml", pod.Name)
	cluster.EndPod(t, "ml", pod.Name, "Ended", exitCode)

	testenv.Eventually(t, name+" to be "+string(want), func() error {
		current, err := jobs.Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, condition := range current.Status.Conditions {
			if condition.Type == want {
				return nil
			}
		}
		return fmt.Errorf("its conditions are %v", current.Status.Conditions)
	})
}

func testCutNode(t *testing.T, cluster *kube.Cluster) {
	checkReadyIs := func(name string, want corev1.ConditionStatus) error {
		node, err := cluster.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
		if err != nil {
			return err
		}
		for _, condition := range node.Status.Conditions {
			if condition.Type == corev1.NodeReady && condition.Status == want {
				return nil
			}
		}
		return fmt.Errorf("node %s has conditions %v", name, node.Status.Conditions)
	}

	cluster.AddNode(t, "cut", nil)
	cluster.CutNode("cut")
	testenv.Eventually(t, "the node to be missed", func() error {
		return checkReadyIs("cut", corev1.ConditionUnknown)
	})
	noError(t, checkReadyIs("kept", corev1.ConditionTrue))
}

func podSpec() corev1.PodSpec {
	return corev1.PodSpec{
		RestartPolicy:  corev1.RestartPolicyNever,
		InitContainers: []corev1.Container{{Name: "setup", Image: "none"}},
		Containers:     []corev1.Container{{Name: "main", Image: "none"}},
	}
}

func noError(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
