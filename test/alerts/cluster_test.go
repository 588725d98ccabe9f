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

// The namespace and the two nodes of the test cluster.
const (
	testNamespace = "ml"
	healthyNode   = "good"
	lostNode      = "lost"
)

// Three things happen to hundreds of pods. A lost node should give one alert, a failed Job another, and a rollout
// none.
func TestARolloutAJobOfSixtyFourAndALostNodeOnARealControlPlane(t *testing.T) {
	const jobsOnLostNode = 20
	r := newRig(t)
	cluster := startCluster(t)
	webhook := startFakeService(t, "webhook")
	r.startNotifier("--webhook-url", webhook.url)
	r.startWatcher(cluster.Kubeconfig)

	for i := range jobsOnLostNode {
		cluster.createJob(fmt.Sprint("small-", i), 1, podTemplate(lostNode, "small"))
	}
	cluster.runPods("small", jobsOnLostNode)
	cluster.CutNode(lostNode)

	cluster.createJob("llm", 64, podTemplate(healthyNode, "llm"))
	cluster.failPods(cluster.runPods("llm", 64))

	cluster.rollOutDeployment(200)

	waitFor(t, "the node's alert to list twenty failed tasks", func() bool {
		return slices.ContainsFunc(alertsBySubject(webhook)[lostNode], func(alert *events.Alert) bool {
			hasNotFailed := func(task events.AlertTask) bool { return !task.Failed }
			return len(alert.Tasks) == jobsOnLostNode && !slices.ContainsFunc(alert.Tasks, hasNotFailed)
		})
	})

	// Alerts arrive in order. Once the alert about this last Job is here, no other can still be on its way.
	cluster.createJob("last", 1, podTemplate(healthyNode, "last"))
	lastPod := cluster.runPods("last", 1)[0]
	cluster.EndPod(t, testNamespace, lastPod.Name, "Error", 1)
	webhook.waitForText("ml/last")

	bySubject := alertsBySubject(webhook)
	if len(bySubject) != 3 {
		t.Errorf("got alerts about %v, want only the node and two Jobs", bySubject)
	}
	if messages := len(bySubject["ml/llm"]); messages < 1 || messages > 2 {
		t.Errorf("got %d messages about the Job of 64 pods, want one or two", messages)
	}
	for subject, alerts := range bySubject {
		if slices.ContainsFunc(alerts, func(alert *events.Alert) bool { return alert.ID != alerts[0].ID }) {
			t.Errorf("%s has several alerts", subject)
		}
		t.Logf("%s: %d messages, the last about %d pods", subject, len(alerts), alerts[len(alerts)-1].Pods)
	}
}

// alertsBySubject groups what a webhook has received by the task or node that it is about.
func alertsBySubject(webhook *fakeService) map[string][]*events.Alert {
	bySubject := map[string][]*events.Alert{}
	for _, event := range webhook.receivedEvents() {
		bySubject[event.Subject] = append(bySubject[event.Subject], event.Data.Alert)
	}
	return bySubject
}

func (r *rig) startWatcher(kubeconfig string) {
	address := testenv.FreeAddr(r.t)
	testenv.Start(r.t, "watcher", "--kubeconfig", kubeconfig, "--nats-url", r.nats.URL(), "--listen", address)
	waitForHTTP(r.t, "the watcher", "http://"+address+"/readyz")
}

// testCluster is a real control plane. It has no kubelets, so the test sets the status of each pod.
type testCluster struct {
	*kube.Cluster
	t *testing.T
}

// startCluster starts a control plane that is quick to give up on a node, and to create pods.
func startCluster(t *testing.T) testCluster {
	cluster := kube.Start(t, kube.Flags(kube.Controllers,
		"--node-monitor-grace-period=10s",
		"--kube-api-qps=500",
		"--kube-api-burst=500",
	))
	cluster.Namespace(t, testNamespace)
	cluster.AddNode(t, healthyNode, nil)
	cluster.AddNode(t, lostNode, nil)
	return testCluster{Cluster: cluster, t: t}
}

// podTemplate describes a pod that is bound to a node, and is evicted 15 seconds after that node is found to be
// unreachable. The test finds pods by their version label.
func podTemplate(node, version string) corev1.PodTemplateSpec {
	return corev1.PodTemplateSpec{
		ObjectMeta: metav1.ObjectMeta{Labels: map[string]string{"version": version, "node": node}},
		Spec: corev1.PodSpec{
			NodeName:                      node,
			RestartPolicy:                 corev1.RestartPolicyNever,
			TerminationGracePeriodSeconds: new(int64(0)),
			Containers:                    []corev1.Container{{Name: "main", Image: "image"}},
			Tolerations: []corev1.Toleration{{
				Key:               corev1.TaintNodeUnreachable,
				Operator:          corev1.TolerationOpExists,
				Effect:            corev1.TaintEffectNoExecute,
				TolerationSeconds: new(int64(15)),
			}},
		},
	}
}

// createJob creates a Job that runs all of its pods at once, and retries none.
func (c testCluster) createJob(name string, pods int32, template corev1.PodTemplateSpec) {
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: batchv1.JobSpec{
			Parallelism:  &pods,
			Completions:  &pods,
			BackoffLimit: new(int32(0)),
			Template:     template,
		},
	}
	must(c.Client.BatchV1().Jobs(testNamespace).Create(c.t.Context(), job, metav1.CreateOptions{}))(c.t)
}

// runPods waits for a number of pods with a version label, and marks them as running.
func (c testCluster) runPods(version string, count int) []corev1.Pod {
	pods := c.WaitPods(c.t, testNamespace, "version="+version, count)
	for _, pod := range pods {
		c.RunPod(c.t, testNamespace, pod.Name)
	}
	return pods
}

// failPods makes the pods of a Job exit with an error. It ignores failures to do so, because the Job's controller
// deletes the other pods once it sees the first one fail.
func (c testCluster) failPods(pods []corev1.Pod) {
	for _, pod := range pods {
		exited := &corev1.ContainerStateTerminated{ExitCode: 1, Reason: "Error", FinishedAt: metav1.Now()}
		container := corev1.ContainerStatus{Name: "main", State: corev1.ContainerState{Terminated: exited}}
		pod.Status = corev1.PodStatus{Phase: corev1.PodFailed, ContainerStatuses: []corev1.ContainerStatus{container}}
		pod.ResourceVersion = ""
		_, _ = c.Client.CoreV1().Pods(testNamespace).UpdateStatus(c.t.Context(), &pod, metav1.UpdateOptions{})
	}
}

// rollOutDeployment runs version 1 of a Deployment, and then replaces all of its pods with version 2 at once.
func (c testCluster) rollOutDeployment(replicas int) {
	ctx := c.t.Context()
	template := podTemplate(healthyNode, "1")
	template.Spec.RestartPolicy = corev1.RestartPolicyAlways
	deployment := &appsv1.Deployment{
		ObjectMeta: metav1.ObjectMeta{Name: "web"},
		Spec: appsv1.DeploymentSpec{
			Replicas: new(int32(replicas)),
			Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"node": healthyNode}},
			Template: template,
			Strategy: appsv1.DeploymentStrategy{
				RollingUpdate: &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromString("100%"))},
			},
		},
	}
	deployments := c.Client.AppsV1().Deployments(testNamespace)
	must(deployments.Create(ctx, deployment, metav1.CreateOptions{}))(c.t)
	c.runPods("1", replicas)

	deployment.Spec.Template.Labels["version"] = "2"
	must(deployments.Update(ctx, deployment, metav1.UpdateOptions{}))(c.t)
	c.runPods("2", replicas)

	oldVersion := metav1.ListOptions{LabelSelector: "version=1"}
	waitFor(c.t, "the old pods to go", func() bool {
		old := must(c.Client.CoreV1().Pods(testNamespace).List(ctx, oldVersion))(c.t)
		return len(old.Items) == 0
	})
}
