package alerts

import (
	"fmt"
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

func template(node string, restart corev1.RestartPolicy, version string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"version": version, "node": node}}, Spec: corev1.PodSpec{
		NodeName: node, RestartPolicy: restart, TerminationGracePeriodSeconds: new(int64(0)),
		Containers:  []corev1.Container{{Name: "main", Image: "image"}},
		Tolerations: []corev1.Toleration{{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: new(int64(15))}},
	}}
}

func TestARolloutAJobOfSixtyFourAndALostNodeOnARealControlPlane(t *testing.T) {
	r := newRig(t)
	cluster := kube.Start(t, kube.Flags(kube.Controllers, "--node-monitor-grace-period=10s", "--kube-api-qps=500", "--kube-api-burst=500"))
	cluster.Namespace(t, "ml")
	cluster.AddNode(t, "good", nil)
	cluster.AddNode(t, "doomed", nil)
	hook := serve(t, "webhook")
	r.start("--webhook-url", hook.url)
	address := testenv.FreeAddr(t)
	testenv.Start(t, "watcher", "--kubeconfig", cluster.Kubeconfig, "--nats-url", r.nats.URL(), "--listen", address)
	testenv.Eventually(t, "the watcher", func() error {
		_, err := get("http://" + address + "/readyz")
		return err
	})
	run := func(version string, n int) []corev1.Pod {
		pods := cluster.WaitPods(t, "ml", "version="+version, n)
		for _, pod := range pods {
			cluster.RunPod(t, "ml", pod.Name)
		}
		return pods
	}
	job := func(name, node, version string, pods int32) {
		must(cluster.Client.BatchV1().Jobs("ml").Create(t.Context(), &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{
			Parallelism: &pods, Completions: &pods, BackoffLimit: new(int32(0)), Template: template(node, corev1.RestartPolicyNever, version),
		}}, metav1.CreateOptions{}))(t)
	}

	for i := range 20 {
		job(fmt.Sprint("small-", i), "doomed", "small", 1)
	}
	run("small", 20)
	cluster.CutNode("doomed")

	job("llm", "good", "llm", 64)
	for _, pod := range run("llm", 64) {
		// The Job's controller deletes the rest once it sees the first failure.
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{{Name: "main", State: corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: metav1.Now()},
		}}}}
		pod.ResourceVersion = ""
		_, _ = cluster.Client.CoreV1().Pods("ml").UpdateStatus(t.Context(), &pod, metav1.UpdateOptions{})
	}

	deployments := cluster.Client.AppsV1().Deployments("ml")
	web := &appsv1.Deployment{ObjectMeta: metav1.ObjectMeta{Name: "web"}, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(200)), Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"node": "good"}}, Template: template("good", corev1.RestartPolicyAlways, "1"),
		Strategy: appsv1.DeploymentStrategy{RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("100%"))}},
	}}
	must(deployments.Create(t.Context(), web, metav1.CreateOptions{}))(t)
	run("1", 200)
	web.Spec.Template.Labels["version"] = "2"
	must(deployments.Update(t.Context(), web, metav1.UpdateOptions{}))(t)
	run("2", 200)
	await(t, "the old pods to go", func() bool {
		return len(must(cluster.Client.CoreV1().Pods("ml").List(t.Context(), metav1.ListOptions{LabelSelector: "version=1"}))(t).Items) == 0
	})

	heard := func() map[string][]*events.Alert {
		bySubject := map[string][]*events.Alert{}
		for _, c := range hook.calls() {
			e := must(events.Decode(c.body))(t)
			bySubject[e.Subject] = append(bySubject[e.Subject], e.Data.Alert)
		}
		return bySubject
	}
	await(t, "the node's alert to list twenty failed tasks", func() bool {
		return slices.ContainsFunc(heard()["doomed"], func(a *events.Alert) bool {
			return len(a.Tasks) == 20 && !slices.ContainsFunc(a.Tasks, func(task events.AlertTask) bool { return !task.Failed })
		})
	})
	job("last", "good", "last", 1) // Its alert comes after any about the rest.
	cluster.EndPod(t, "ml", run("last", 1)[0].Name, "Error", 1)
	hook.await("ml/last")
	all := heard()
	if len(all) != 3 || len(all["ml/llm"]) == 0 || len(all["ml/llm"]) > 2 {
		t.Errorf("heard %v", all)
	}
	for subject, alerts := range all {
		if slices.ContainsFunc(alerts, func(a *events.Alert) bool { return a.ID != alerts[0].ID }) {
			t.Errorf("%s has several alerts", subject)
		}
		t.Logf("%s: %d messages, the last about %d pods", subject, len(alerts), alerts[len(alerts)-1].Pods)
	}
}
