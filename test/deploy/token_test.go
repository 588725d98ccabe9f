package deploy

import (
	"errors"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// installation is an overlay that has been applied. With no kubelet, its containers
// run as processes: with their arguments, variables and files, and the watcher's token.
type installation struct {
	*kube.Cluster
	manifests
	namespace string
	secret    map[string]string
	// env is each service's environment.
	env      map[string][]string
	watcher  *testenv.Process
	archiver string

	mu     sync.Mutex
	alerts string
}

func install(t *testing.T, c *kube.Cluster, overlay, namespace string) *installation {
	in := &installation{Cluster: c, manifests: render(t, overlay), namespace: namespace, env: map[string][]string{}, secret: map[string]string{
		"nats-url": testenv.NATS(t).URL(), "database-url": testenv.Postgres(t), "api-token": apiToken,
	}}
	c.Namespace(t, namespace)
	apply(t, c, in.yaml, "--namespace", namespace)
	hook := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		in.mu.Lock()
		defer in.mu.Unlock()
		in.alerts += string(body)
	}))
	t.Cleanup(hook.Close)

	for _, d := range all[appsv1.Deployment](t, in.manifests, "Deployment") {
		args, address := d.Spec.Template.Spec.Containers[0].Args, testenv.FreeAddr(t)
		service := args[0]
		env := append(in.environment(t, d.Spec.Template.Spec), "TASKWIRE_LISTEN="+address)
		switch service {
		case "watcher":
			env = append(env, "KUBECONFIG="+in.kubeconfig(t, d.Spec.Template.Spec.ServiceAccountName))
		case "notifier":
			env = append(env, "TASKWIRE_WEBHOOK_URL="+hook.URL)
		case "archiver":
			in.archiver = address
		}
		in.env[service] = env
		in.awaitCheck(t, service) // A controller has yet to add up the roles.
		if p := testenv.StartEnv(t, env, args...); service == "watcher" {
			in.watcher = p
		}
		awaitAnswer(t, address, d.Spec.Template.Spec.Containers[0].ReadinessProbe.HTTPGet.Path, "200 OK")
	}
	return in
}

func (in *installation) awaitCheck(t *testing.T, service string, flags ...string) {
	t.Helper()
	testenv.Eventually(t, "the check to pass", func() error {
		if p := testenv.StartEnv(t, in.env[service], append([]string{"check", service}, flags...)...); p.Wait() != 0 {
			return errors.New(p.Stdout() + p.Stderr())
		}
		return nil
	})
}

// environment does the kubelet's work for a container, with a directory as its root.
func (in *installation) environment(t *testing.T, pod corev1.PodSpec) []string {
	root, container := t.TempDir(), pod.Containers[0]
	for _, mount := range container.VolumeMounts {
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name })]
		if volume.ConfigMap != nil {
			must(0, os.MkdirAll(root+mount.MountPath, 0o700))(t)
			for name, text := range must(in.Client.CoreV1().ConfigMaps(in.namespace).Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{}))(t).Data {
				must(0, os.WriteFile(filepath.Join(root, mount.MountPath, name), []byte(text), 0o600))(t)
			}
		}
	}
	var env []string
	for _, v := range container.Env {
		switch from := v.ValueFrom; {
		case strings.HasPrefix(v.Value, "/"):
			v.Value = root + v.Value
		case from != nil && from.SecretKeyRef != nil:
			v.Value = in.secret[from.SecretKeyRef.Key]
		case from != nil && from.FieldRef != nil && from.FieldRef.FieldPath == "metadata.namespace":
			v.Value = in.namespace
		}
		env = append(env, v.Name+"="+v.Value)
	}
	return env
}

// kubeconfig holds what a pod is given: the authority, its namespace and its account's token.
func (in *installation) kubeconfig(t *testing.T, account string) string {
	token := must(in.Client.CoreV1().ServiceAccounts(in.namespace).CreateToken(t.Context(), account, &authenticationv1.TokenRequest{}, metav1.CreateOptions{}))(t)
	config := must(clientcmd.LoadFromFile(in.Kubeconfig))(t)
	current := config.Contexts[config.CurrentContext]
	current.Namespace, config.AuthInfos = in.namespace, map[string]*clientapi.AuthInfo{current.AuthInfo: {Token: token.Status.Token}}
	path := filepath.Join(t.TempDir(), "kubeconfig")
	must(0, clientcmd.WriteToFile(*config, path))(t)
	return path
}

func ordinaryPod() corev1.PodSpec {
	return corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "trainer", Image: "trainer:1"}}}
}

// failJob runs a Job out of memory, and follows that to the webhook and the archive.
func (in *installation) failJob(t *testing.T, namespace string) {
	t.Helper()
	in.Namespace(t, namespace)
	must(in.Client.BatchV1().Jobs(namespace).Create(t.Context(), &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "train"},
		Spec:       batchv1.JobSpec{BackoffLimit: new(int32(0)), Template: corev1.PodTemplateSpec{Spec: ordinaryPod()}},
	}, metav1.CreateOptions{}))(t)
	pod := in.WaitPods(t, namespace, "job-name=train", 1)[0].Name
	in.RunPod(t, namespace, pod)
	in.EndPod(t, namespace, pod, "OOMKilled", 137)

	awaitText(t, "Job "+namespace+"/train: Container trainer ran out of memory", func() string {
		in.mu.Lock()
		defer in.mu.Unlock()
		return in.alerts
	})
	awaitAnswer(t, in.archiver, "/api/v1/tasks?kind=Job&state=failed&namespace="+namespace, `"code":"oom_killed"`)

	lease := must(in.Client.CoordinationV1().Leases(in.namespace).Get(t.Context(), "taskwire-watcher", metav1.GetOptions{}))(t)
	if holder := lease.Spec.HolderIdentity; holder == nil || *holder == "" {
		t.Error("the watcher does not hold its Lease")
	}
}

func testClusterWide(t *testing.T, c *kube.Cluster) {
	in := install(t, c, "own-servers", "taskwire")
	in.failJob(t, "ml")
	awaitAnswer(t, in.archiver, "/api/v1/nodes", `"node-1"`)
	if log := in.watcher.Stderr(); strings.Contains(log, "missing permission") {
		t.Errorf("the watcher lacked something:\n%s", log)
	}

	// A kind of one's own is refused, and named, until a role with the label grants it.
	define(t, c, "example.com", "Experiment")
	flags := []string{"--resources", "experiments.example.com"}
	wantAll(t, taskwire(t, 1, in.env["watcher"], append([]string{"check", "watcher"}, flags...)...), "missing permission: get, list, watch experiments.example.com", "1 of the checks failed")
	_, role, _ := strings.Cut(string(must(os.ReadFile("../../docs/deploy.md"))(t)), "```yaml\napiVersion: rbac")
	role, _, _ = strings.Cut(role, "```")
	apply(t, c, []byte("apiVersion: rbac"+role))
	in.awaitCheck(t, "watcher", flags...)
}

func testOneNamespace(t *testing.T, c *kube.Cluster) {
	in := install(t, c, "single-namespace", "team")
	in.failJob(t, "team")
	for line := range strings.Lines(in.watcher.Stderr()) {
		if strings.Contains(line, "missing permission") && !strings.Contains(line, "nodes") && !strings.Contains(line, "namespaces") {
			t.Errorf("the watcher lacked something: %s", line)
		}
	}
	wantAll(t, taskwire(t, 0, in.env["watcher"], "check", "watcher"), "note get, list, watch nodes: missing permission")
	wantAll(t, taskwire(t, 1, in.env["watcher"], "check", "watcher", "--namespaces", "default", "--lease-name", "other"),
		"missing permission: get, list, watch pods in namespace default", "missing permission: get pods/log in namespace default",
		"missing permission: get, create, update leases.coordination.k8s.io other in namespace team")
}
