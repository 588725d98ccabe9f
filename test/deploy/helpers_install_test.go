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
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// installation is an overlay or a release of the chart in a cluster. There is no kubelet, so each Deployment's
// container runs as a process, with the arguments, variables and files that the manifest gives it. The watcher has
// only the token of its own ServiceAccount.
type installation struct {
	cluster   *kube.Cluster
	namespace string
	// secret stands for the Secret "taskwire", which a user creates by hand.
	secret  map[string]string
	webhook *webhook

	envByService    map[string][]string
	watcher         *testenv.Process
	archiverAddress string
}

// newInstallation starts the servers that the services need.
func newInstallation(t *testing.T, cluster *kube.Cluster, namespace string) *installation {
	return &installation{
		cluster:   cluster,
		namespace: namespace,
		secret: map[string]string{
			"nats-url":     testenv.NATS(t).URL(),
			"database-url": testenv.Postgres(t),
			"api-token":    apiToken,
		},
		webhook:      startWebhook(t),
		envByService: map[string][]string{},
	}
}

// install applies an overlay in a namespace, and waits until its services are ready.
func install(t *testing.T, cluster *kube.Cluster, overlay, namespace string) *installation {
	rendered := render(t, overlay)
	in := newInstallation(t, cluster, namespace)

	cluster.Namespace(t, namespace)
	apply(t, cluster, rendered.yaml, "--namespace", namespace)
	for _, deployment := range objectsOfKind[appsv1.Deployment](t, rendered, "Deployment") {
		in.startService(t, deployment.Spec.Template.Spec)
	}
	return in
}

// startService runs a pod's container as a process, and waits for its readiness probe to pass.
func (in *installation) startService(t *testing.T, pod corev1.PodSpec) {
	container := pod.Containers[0]
	service := container.Args[0]
	address := testenv.FreeAddr(t)

	root := t.TempDir()
	in.mountConfigMaps(t, pod, root)
	env := append(in.resolveEnv(container, root), "TASKWIRE_LISTEN="+address)
	switch service {
	case "watcher":
		env = append(env, "KUBECONFIG="+in.writeKubeconfig(t, pod.ServiceAccountName))
	case "notifier":
		env = append(env, "TASKWIRE_WEBHOOK_URL="+in.webhook.url)
	case "archiver":
		in.archiverAddress = address
	}
	in.envByService[service] = env

	// The watcher's ClusterRole is empty until a controller has aggregated the labelled roles into it.
	in.awaitCheck(t, service)

	process := testenv.StartEnv(t, env, container.Args...)
	if service == "watcher" {
		in.watcher = process
	}
	awaitResponse(t, address, container.ReadinessProbe.HTTPGet.Path, "200 OK")
}

// awaitCheck runs `taskwire check` in a service's environment until it passes.
func (in *installation) awaitCheck(t *testing.T, service string, flags ...string) {
	t.Helper()
	args := append([]string{"check", service}, flags...)
	testenv.Eventually(t, "the check to pass", func() error {
		check := testenv.StartEnv(t, in.envByService[service], args...)
		if check.Wait() != exitOK {
			return errors.New(check.Stdout() + check.Stderr())
		}
		return nil
	})
}

// mountConfigMaps writes the files of the container's ConfigMap volumes under root, which stands for its "/".
func (in *installation) mountConfigMaps(t *testing.T, pod corev1.PodSpec, root string) {
	configMaps := in.cluster.Client.CoreV1().ConfigMaps(in.namespace)
	for _, mount := range pod.Containers[0].VolumeMounts {
		isMounted := func(volume corev1.Volume) bool { return volume.Name == mount.Name }
		volume := pod.Volumes[slices.IndexFunc(pod.Volumes, isMounted)]
		if volume.ConfigMap == nil {
			continue
		}

		dir := filepath.Join(root, mount.MountPath)
		noError(t, os.MkdirAll(dir, 0o700))
		configMap := must(configMaps.Get(t.Context(), volume.ConfigMap.Name, metav1.GetOptions{}))(t)
		for name, content := range configMap.Data {
			noError(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
		}
	}
}

// resolveEnv works out a container's variables as a kubelet would, and moves each absolute path under root.
func (in *installation) resolveEnv(container corev1.Container, root string) []string {
	var env []string
	for _, variable := range container.Env {
		value, source := variable.Value, variable.ValueFrom
		switch {
		case strings.HasPrefix(value, "/"):
			value = root + value
		case source != nil && source.SecretKeyRef != nil:
			value = in.secret[source.SecretKeyRef.Key]
		case source != nil && source.FieldRef != nil && source.FieldRef.FieldPath == "metadata.namespace":
			value = in.namespace
		}
		env = append(env, variable.Name+"="+value)
	}
	return env
}

// writeKubeconfig returns the path of a kubeconfig with just what Kubernetes gives a pod: the cluster's certificate
// authority, the pod's namespace and its ServiceAccount's token.
func (in *installation) writeKubeconfig(t *testing.T, serviceAccount string) string {
	accounts := in.cluster.Client.CoreV1().ServiceAccounts(in.namespace)
	request := &authenticationv1.TokenRequest{}
	token := must(accounts.CreateToken(t.Context(), serviceAccount, request, metav1.CreateOptions{}))(t).Status.Token

	config := must(clientcmd.LoadFromFile(in.cluster.Kubeconfig))(t)
	current := config.Contexts[config.CurrentContext]
	current.Namespace = in.namespace
	config.AuthInfos = map[string]*clientcmdapi.AuthInfo{current.AuthInfo: {Token: token}}

	path := filepath.Join(t.TempDir(), "kubeconfig")
	noError(t, clientcmd.WriteToFile(*config, path))
	return path
}

// webhook collects the alerts that the notifier sends.
type webhook struct {
	url string

	mu     sync.Mutex
	bodies string
}

func startWebhook(t *testing.T) *webhook {
	hook := &webhook{}
	server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		hook.mu.Lock()
		defer hook.mu.Unlock()
		hook.bodies += string(body)
	}))
	t.Cleanup(server.Close)
	hook.url = server.URL
	return hook
}

// received returns the bodies of all requests so far, joined.
func (w *webhook) received() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.bodies
}
