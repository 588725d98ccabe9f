package deploy

import (
	"os"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// The subtests share one cluster, since starting it is slow.
func TestInstallingOnARealControlPlane(t *testing.T) {
	t.Parallel()
	cluster := kube.Start(t)
	installCRD(t, cluster, "monitoring.coreos.com", "PodMonitor")
	installCRD(t, cluster, "monitoring.coreos.com", "PrometheusRule")
	t.Run("every overlay is accepted as restricted", func(t *testing.T) {
		testOverlaysAreAccepted(t, cluster)
	})

	cluster.AddNode(t, "node-1", nil)
	t.Run("the watcher's own token is enough", func(t *testing.T) {
		t.Run("cluster-wide", func(t *testing.T) {
			t.Parallel()
			testClusterWideInstallation(t, cluster)
		})
		t.Run("in one namespace", func(t *testing.T) {
			t.Parallel()
			testSingleNamespaceInstallation(t, cluster)
		})
	})

	t.Run("the chart", func(t *testing.T) {
		t.Run("installs, upgrades and uninstalls", func(t *testing.T) {
			t.Parallel()
			testChartLifecycle(t, cluster)
		})
		t.Run("has releases that coexist", func(t *testing.T) {
			t.Parallel()
			testReleasesCoexist(t, cluster)
		})
		t.Run("gives settings that work", func(t *testing.T) {
			t.Parallel()
			testChartsServicesRun(t, cluster)
		})
	})
}

func testOverlaysAreAccepted(t *testing.T, cluster *kube.Cluster) {
	createRestrictedNamespace(t, cluster)

	otherComponents := componentsBesidesTrialServers(t)
	builds := map[string]manifests{"trial with every component": render(t, "trial", otherComponents...)}
	for _, overlay := range namesIn(t, "overlays") {
		builds[overlay] = render(t, overlay)
	}

	for build, rendered := range builds {
		apply(t, cluster, rendered.yaml, "--dry-run=server", "--namespace", "taskwire")

		var names []string
		for _, workload := range objectsOfKind[appsv1.StatefulSet](t, rendered, "Deployment", "StatefulSet") {
			names = append(names, strings.TrimPrefix(workload.Name, "taskwire-"))
			pod := podOf(workload)
			if err := dryRunPod(t, cluster, pod); err != nil {
				t.Errorf("%s: a pod of %s: %v", build, workload.Name, err)
			}

			mountsToken := pod.AutomountServiceAccountToken == nil || *pod.AutomountServiceAccountToken
			isWatcher := workload.Name == "taskwire-watcher"
			if mountsToken != isWatcher {
				t.Errorf("%s: only the watcher may mount a token, and it must: see %s", build, workload.Name)
			}
		}
		if got, want := strings.Join(names, " "), wantedWorkloads(build); got != want {
			t.Errorf("%s runs %s, want %s", build, got, want)
		}
	}
}

// wantedWorkloads names what a build should run, in the order in which kustomize prints it.
func wantedWorkloads(build string) string {
	switch {
	case build == "further-cluster":
		return "watcher"
	case strings.HasPrefix(build, "trial"):
		return "archiver notifier watcher nats postgres"
	default:
		return "archiver notifier watcher"
	}
}

// createRestrictedNamespace creates the manifests' own Namespace and ServiceAccount, which a dry run of a pod needs.
// It checks that the namespace enforces Pod Security, since otherwise any pod would pass.
func createRestrictedNamespace(t *testing.T, cluster *kube.Cluster) {
	rendered := render(t, "own-servers")
	namespace := objectsOfKind[corev1.Namespace](t, rendered, "Namespace")[0]
	account := objectsOfKind[corev1.ServiceAccount](t, rendered, "ServiceAccount")[0]

	core := cluster.Client.CoreV1()
	must(core.Namespaces().Create(t.Context(), &namespace, metav1.CreateOptions{}))(t)
	cluster.Namespace(t, "taskwire") // This adds the default ServiceAccount.
	must(core.ServiceAccounts("taskwire").Create(t.Context(), &account, metav1.CreateOptions{}))(t)

	err := dryRunPod(t, cluster, ordinaryPod())
	if err == nil || !strings.Contains(err.Error(), `violates PodSecurity "restricted`) {
		t.Fatalf("the namespace does not enforce restricted: %v", err)
	}
}

// podOf returns the pod that a workload's controller would create, with a volume for each of its claim templates.
func podOf(workload appsv1.StatefulSet) corev1.PodSpec {
	pod := workload.Spec.Template.Spec
	for _, claim := range workload.Spec.VolumeClaimTemplates {
		volume := corev1.Volume{Name: claim.Name}
		volume.PersistentVolumeClaim = &corev1.PersistentVolumeClaimVolumeSource{ClaimName: claim.Name}
		pod.Volumes = append(pod.Volumes, volume)
	}
	return pod
}

// dryRunPod returns the API server's reason for refusing a pod in the namespace "taskwire", or nil.
func dryRunPod(t *testing.T, cluster *kube.Cluster, spec corev1.PodSpec) error {
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "trial"}, Spec: spec}
	options := metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}}
	_, err := cluster.Client.CoreV1().Pods("taskwire").Create(t.Context(), pod, options)
	return err
}

func testClusterWideInstallation(t *testing.T, cluster *kube.Cluster) {
	in := install(t, cluster, "own-servers", "taskwire")
	in.checkAFailedJobIsReported(t, "ml")
	in.checkTheLeaseIsHeld(t)
	awaitResponse(t, in.archiverAddress, "/api/v1/nodes", `"node-1"`)
	if log := in.watcher.Stderr(); strings.Contains(log, "missing permission") {
		t.Errorf("the watcher lacked a permission:\n%s", log)
	}

	// The watcher may not read a user's own kind, and check says so.
	const experiments = "experiments.example.com"
	installCRD(t, cluster, "example.com", "Experiment")
	printed := runTaskwire(t, exitFailure, in.envByService["watcher"], "check", "watcher", "--resources", experiments)
	checkContains(t, printed, "missing permission: get, list, watch "+experiments, "1 of the checks failed")

	// The ClusterRole that the documentation gives as an example grants it.
	apply(t, cluster, documentedClusterRole(t))
	in.awaitCheck(t, "watcher", "--resources", experiments)
}

// documentedClusterRole returns the first RBAC example in docs/deploy.md.
func documentedClusterRole(t *testing.T) []byte {
	const start = "apiVersion: rbac"
	page := string(must(os.ReadFile("../../docs/deploy.md"))(t))
	_, afterStart, _ := strings.Cut(page, "```yaml\n"+start)
	rest, _, _ := strings.Cut(afterStart, "```")
	return []byte(start + rest)
}

func testSingleNamespaceInstallation(t *testing.T, cluster *kube.Cluster) {
	in := install(t, cluster, "single-namespace", "team")
	in.checkAFailedJobIsReported(t, "team")
	in.checkTheLeaseIsHeld(t)

	// A Role cannot grant nodes or namespaces, so the watcher does without those.
	for line := range strings.Lines(in.watcher.Stderr()) {
		isClusterScoped := strings.Contains(line, "nodes") || strings.Contains(line, "namespaces")
		if strings.Contains(line, "missing permission") && !isClusterScoped {
			t.Errorf("the watcher lacked a permission: %s", line)
		}
	}
	env := in.envByService["watcher"]
	printed := runTaskwire(t, exitOK, env, "check", "watcher")
	checkContains(t, printed, "note get, list, watch nodes: missing permission")

	// The token is no good for another namespace or another Lease.
	printed = runTaskwire(t, exitFailure, env, "check", "watcher", "--namespaces", "default", "--lease-name", "other")
	checkContains(t, printed,
		"missing permission: get, list, watch pods in namespace default",
		"missing permission: get pods/log in namespace default",
		"missing permission: get, create, update leases.coordination.k8s.io other in namespace team",
	)
}

// checkAFailedJobIsReported has a Job run out of memory, and waits for that to reach the webhook and the archive.
func (in *installation) checkAFailedJobIsReported(t *testing.T, namespace string) {
	t.Helper()
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "train"},
		Spec: batchv1.JobSpec{
			BackoffLimit: new(int32(0)),
			Template:     corev1.PodTemplateSpec{Spec: ordinaryPod()},
		},
	}
	in.cluster.Namespace(t, namespace)
	must(in.cluster.Client.BatchV1().Jobs(namespace).Create(t.Context(), job, metav1.CreateOptions{}))(t)
	pod := in.cluster.WaitPods(t, namespace, "job-name=train", 1)[0].Name
	in.cluster.RunPod(t, namespace, pod)
	in.cluster.EndPod(t, namespace, pod, "OOMKilled", 137)

	awaitText(t, in.webhook.received, "Job "+namespace+"/train: Container trainer ran out of memory")
	failedJobs := "/api/v1/tasks?kind=Job&state=failed&namespace=" + namespace
	awaitResponse(t, in.archiverAddress, failedJobs, `"code":"oom_killed"`)
}

func (in *installation) checkTheLeaseIsHeld(t *testing.T) {
	t.Helper()
	leases := in.cluster.Client.CoordinationV1().Leases(in.namespace)
	lease := must(leases.Get(t.Context(), "taskwire-watcher", metav1.GetOptions{}))(t)
	if holder := lease.Spec.HolderIdentity; holder == nil || *holder == "" {
		t.Error("the watcher does not hold its Lease")
	}
}
