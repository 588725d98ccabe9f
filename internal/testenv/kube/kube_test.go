package kube_test

import (
	"fmt"
	"slices"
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

// One cluster serves all the steps, since starting one is the slow part.
func TestControlPlane(t *testing.T) {
	c := kube.Start(t, kube.APIOnly(), kube.Flags(kube.Controllers, "--node-monitor-grace-period=5s", "--node-monitor-period=1s"))
	c.Namespace(t, "ml")
	c.AddNode(t, "kept", nil)
	spec := corev1.PodSpec{
		RestartPolicy:  corev1.RestartPolicyNever,
		InitContainers: []corev1.Container{{Name: "setup", Image: "none"}},
		Containers:     []corev1.Container{{Name: "main", Image: "none"}},
	}

	t.Run("a pod needs no controllers and outlasts a restart", func(t *testing.T) {
		pods := c.Client.CoreV1().Pods("ml")
		_, err := pods.Create(t.Context(), &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "bare"}, Spec: spec}, metav1.CreateOptions{})
		check(t, err)
		c.StopPart(kube.APIServer)
		if _, err := pods.Get(t.Context(), "bare", metav1.GetOptions{}); err == nil {
			t.Error("a stopped API server answered")
		}
		c.StartPart(kube.APIServer)
		_, err = pods.Get(t.Context(), "bare", metav1.GetOptions{})
		check(t, err)
	})

	t.Run("a limited kubeconfig has only its rules", func(t *testing.T) {
		path := c.KubeconfigFor(t, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list"}})
		config, err := clientcmd.BuildConfigFromFlags("", path)
		check(t, err)
		core := kubernetes.NewForConfigOrDie(config).CoreV1()
		_, err = core.Pods("").List(t.Context(), metav1.ListOptions{})
		check(t, err)
		if _, err := core.Nodes().List(t.Context(), metav1.ListOptions{}); !apierrors.IsForbidden(err) {
			t.Errorf("listing nodes gave %v, want forbidden", err)
		}
	})

	c.StartPart(kube.Scheduler)
	c.StartPart(kube.Controllers)

	t.Run("a Job ends as its pod does", func(t *testing.T) {
		jobs := c.Client.BatchV1().Jobs("ml")
		for exitCode, want := range map[int32]batchv1.JobConditionType{0: batchv1.JobComplete, 137: batchv1.JobFailed} {
			name := fmt.Sprintf("exit-%d", exitCode)
			_, err := jobs.Create(t.Context(), &batchv1.Job{
				ObjectMeta: metav1.ObjectMeta{Name: name},
				Spec:       batchv1.JobSpec{BackoffLimit: new(int32), Template: corev1.PodTemplateSpec{Spec: spec}},
			}, metav1.CreateOptions{})
			check(t, err)
			pod := c.WaitPods(t, "ml", "job-name="+name, 1)[0]
			c.RunPod(t, "ml", pod.Name)
			c.EndPod(t, "ml", pod.Name, "Ended", exitCode)
			testenv.Eventually(t, name+" to be "+string(want), func() error {
				job, err := jobs.Get(t.Context(), name, metav1.GetOptions{})
				if err == nil && !slices.ContainsFunc(job.Status.Conditions, func(c batchv1.JobCondition) bool { return c.Type == want }) {
					return fmt.Errorf("its conditions are %v", job.Status.Conditions)
				}
				return err
			})
		}
	})

	t.Run("only a node that is cut goes unknown", func(t *testing.T) {
		isReady := func(name string, want corev1.ConditionStatus) error {
			node, err := c.Client.CoreV1().Nodes().Get(t.Context(), name, metav1.GetOptions{})
			if err == nil && !slices.ContainsFunc(node.Status.Conditions, func(c corev1.NodeCondition) bool {
				return c.Type == corev1.NodeReady && c.Status == want
			}) {
				return fmt.Errorf("node %s has conditions %v", name, node.Status.Conditions)
			}
			return err
		}
		c.AddNode(t, "cut", nil)
		c.CutNode("cut")
		testenv.Eventually(t, "the node to be missed", func() error { return isReady("cut", corev1.ConditionUnknown) })
		check(t, isReady("kept", corev1.ConditionTrue))
	})
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
