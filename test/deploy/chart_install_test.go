package deploy

import (
	"bytes"
	"fmt"
	"maps"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// These run on the cluster of TestInstallingOnARealControlPlane.

// trialPods counts two pods of each service, and one each of NATS and Postgres.
const trialPods = 8

// testChartLifecycle takes a release with no values through an upgrade, an uninstall and a second install.
func testChartLifecycle(t *testing.T, cluster *kube.Cluster) {
	r := release{name: "demo", namespace: "lifecycle", cluster: cluster}
	r.createRestrictedNamespace(t)
	r.run(t, "install")
	r.awaitPods(t, trialPods)
	secret, generations := r.generatedSecret(t), r.generations(t)

	r.run(t, "upgrade")
	if diff := cmp.Diff(generations, r.generations(t)); diff != "" {
		t.Errorf("an upgrade with the same values changed the Deployments:\n%s", diff)
	}
	r.run(t, "upgrade", "--set", "settings.scheduling-grace=5m")
	// Each service starts a new pod. With no kubelet it never gets ready, so the old ones stay.
	r.awaitPods(t, trialPods+3)
	r.checkSecretIsKept(t, secret, "an upgrade")

	// `helm template` makes up other passwords, which must not replace these.
	reapply := r.kubectl(t, "apply", "--filename", "-")
	reapply.Stdin = bytes.NewReader(r.render(t, "--show-only", "templates/secret.yaml").yaml)
	checkContains(t, refusal(t, reapply), "immutable")

	r.run(t, "uninstall")
	want := []string{
		"persistentvolumeclaim/data-demo-taskwire-nats-0",
		"persistentvolumeclaim/data-demo-taskwire-postgres-0",
		"secret/demo-taskwire-generated",
	}
	if diff := cmp.Diff(want, r.objects(t)); diff != "" {
		t.Errorf("after the uninstall (-want +got):\n%s", diff)
	}

	r.run(t, "install")
	r.checkSecretIsKept(t, secret, "a second install")

	output(t, r.kubectl(t, "delete", "secret", "demo-taskwire-generated"))
	checkContains(t, refusal(t, r.command(t, "upgrade")), "a database whose password is not in the Secret")
}

// testReleasesCoexist installs two releases in one namespace, and a third with the same name in another.
func testReleasesCoexist(t *testing.T, cluster *kube.Cluster) {
	longestName := "1.2." + strings.Repeat("x", 49)
	first := release{name: longestName, namespace: "shared", cluster: cluster}
	neighbour := release{name: "neighbour", namespace: "shared", cluster: cluster}
	namesake := release{name: longestName, namespace: "elsewhere", cluster: cluster}
	first.createRestrictedNamespace(t)
	namesake.createRestrictedNamespace(t)

	first.run(t, "install")
	neighbour.run(t, "install", "--set", "singleNamespace=true")
	namesake.run(t, "install")
	for _, r := range []release{first, neighbour, namesake} {
		r.awaitPods(t, trialPods)
	}

	namesake.run(t, "uninstall")
	for _, r := range []release{first, neighbour} {
		deployments := cluster.Client.AppsV1().Deployments(r.namespace)
		options := metav1.ListOptions{LabelSelector: r.selector() + ",app.kubernetes.io/component=watcher"}
		account := must(deployments.List(t.Context(), options))(t).Items[0].Spec.Template.Spec.ServiceAccountName
		output(t, r.kubectl(t, "auth", "can-i", "watch", "pods", "--as", "system:serviceaccount:shared:"+account))
	}
}

// testChartsServicesRun runs the services with the arguments, variables and files that the company's values give.
func testChartsServicesRun(t *testing.T, cluster *kube.Cluster) {
	r := release{name: "taskwire", namespace: "company", cluster: cluster}
	cluster.Namespace(t, r.namespace)
	cluster.Namespace(t, "research")
	r.run(t, "install", "--values", companyValues)

	in := newInstallation(t, cluster, r.namespace)
	deployments := must(cluster.Client.AppsV1().Deployments(r.namespace).List(t.Context(), metav1.ListOptions{}))(t)
	for _, deployment := range deployments.Items {
		pod := deployment.Spec.Template.Spec
		if got, want := pod.Containers[0].Image, "registry.example.com/taskwire:20261225"; got != want {
			t.Errorf("%s runs %s, want %s", deployment.Name, got, want)
		}
		in.startService(t, pod)
	}

	in.archiverAddress += "/tools/taskwire"
	in.checkAFailedJobIsReported(t, "research")
	awaitText(t, in.webhook.received, `"link": "https://tools.example.com/tools/taskwire/tasks/`)
	awaitResponse(t, in.archiverAddress, "/api/v1/usage", `"EUR"`)

	// The Lease is one of the release's objects, but an upgrade must not take it from its holder.
	in.checkTheLeaseIsHeld(t)
	r.run(t, "upgrade", "--values", companyValues, "--set", "settings.stuck-grace=1m")
	in.checkTheLeaseIsHeld(t)

	r.run(t, "uninstall")
	if left := r.objects(t); len(left) > 0 {
		t.Errorf("the uninstall left %v", left)
	}
}

func (r release) selector() string { return "app.kubernetes.io/instance=" + r.name }

func (r release) kubectl(t *testing.T, args ...string) *exec.Cmd {
	t.Helper()
	flags := []string{"--kubeconfig", r.cluster.Kubeconfig, "--cache-dir", t.TempDir(), "--namespace", r.namespace}
	return kubectl(t, slices.Concat(flags, args)...)
}

// createRestrictedNamespace creates the release's namespace, so that it admits only pods of the restricted level.
func (r release) createRestrictedNamespace(t *testing.T) {
	t.Helper()
	labels := map[string]string{"pod-security.kubernetes.io/enforce": "restricted"}
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: r.namespace, Labels: labels}}
	must(r.cluster.Client.CoreV1().Namespaces().Create(t.Context(), namespace, metav1.CreateOptions{}))(t)
}

// awaitPods waits until the controllers have created this many pods, which shows that the API server admits them.
func (r release) awaitPods(t *testing.T, want int) {
	t.Helper()
	pods := r.cluster.Client.CoreV1().Pods(r.namespace)
	testenv.Eventually(t, "the pods of "+r.name, func() error {
		list := must(pods.List(t.Context(), metav1.ListOptions{LabelSelector: r.selector()}))(t)
		if len(list.Items) != want {
			return fmt.Errorf("there are %d, want %d", len(list.Items), want)
		}
		return nil
	})
}

// objects lists the release's objects as "kind/name", sorted. It leaves out pods, which need a kubelet to go away.
func (r release) objects(t *testing.T) []string {
	t.Helper()
	const kinds = "deployments,statefulsets,services,configmaps,secrets,persistentvolumeclaims,poddisruptionbudgets," +
		"serviceaccounts,leases,roles,rolebindings,clusterroles,clusterrolebindings,ingresses,networkpolicies"
	names := output(t, r.kubectl(t, "get", kinds, "--selector", r.selector(), "--output", "name"))
	return slices.Sorted(strings.FieldsSeq(string(names)))
}

// generations returns the generation of each Deployment, which grows whenever its spec changes.
func (r release) generations(t *testing.T) map[string]int64 {
	t.Helper()
	generations := map[string]int64{}
	deployments := must(r.cluster.Client.AppsV1().Deployments(r.namespace).List(t.Context(), metav1.ListOptions{}))(t)
	for _, deployment := range deployments.Items {
		generations[deployment.Name] = deployment.Generation
	}
	return generations
}

func (r release) generatedSecret(t *testing.T) map[string][]byte {
	t.Helper()
	secrets := r.cluster.Client.CoreV1().Secrets(r.namespace)
	return must(secrets.Get(t.Context(), r.name+"-taskwire-generated", metav1.GetOptions{}))(t).Data
}

func (r release) checkSecretIsKept(t *testing.T, before map[string][]byte, event string) {
	t.Helper()
	if len(before) == 0 || !maps.EqualFunc(before, r.generatedSecret(t), bytes.Equal) {
		t.Errorf("the generated Secret is empty, or was changed by %s", event)
	}
}
