package web

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"github.com/jackc/pgx/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

const (
	apiToken = "a-token-for-the-page-0123456789abcdef"

	namespace = "ml"
	podName   = "hostile"

	// Anyone who can create a pod can choose these texts. The page must show them as text.
	hostileUser    = "<b>mallory</b>"
	hostileMessage = `<script>document.title = "ran"</script><img src=x onerror="document.title = 'ran'">`
)

// Nothing in this test reloads the page, so every change that it sees comes from a live update.
func TestALivePageWithATokenHostileTextAndAnOutage(t *testing.T) {
	t.Parallel()
	cluster := kube.Start(t, kube.APIOnly())
	cluster.Namespace(t, namespace)
	database, databaseURL := postgresBehindProxy(t)
	b, _ := openPage(t, "--kubeconfig", cluster.Kubeconfig, "--database-url", databaseURL, "--api-token", apiToken)

	// The page asks for a token until it gets the right one.
	b.submitText("#token", "wrong")
	b.waitForText("[role=alert]", "not accepted")
	b.submitText("#token", apiToken)
	b.waitForText("h1", "Overview")
	b.activate("nav a", "Tasks")
	b.waitForText("main", "no tasks yet")

	// A pod runs and fails. The update leaves the focus on its link, so Enter opens the task.
	runHostilePod(t, cluster)
	b.waitForText("tbody", "Running")
	b.focus("tbody a", podName)
	failHostilePod(t, cluster)
	b.waitForText("tbody", "exited with code 3")
	b.pressEnter()

	// Its markup is shown, and is neither parsed nor run.
	b.waitForText("[aria-label='Last lines']", hostileMessage)
	b.waitForText(".heading", hostileUser)
	b.waitForCount("main :is(script, img, b)", 0)
	b.waitUntil(fmt.Sprintf("document.title.startsWith(%q)", podName))

	followANodeThroughItsRepair(t, b, cluster)
	b.waitForText(".sentence", "exited with code 3")

	// While Postgres is down the page says so and keeps what it had. Then it recovers by itself.
	database.Set(testenv.Refuse)
	b.waitForText("[role=alert]", "The database is not answering")
	b.waitForText(".sentence", "exited with code 3")
	database.Set(testenv.Healthy)
	b.waitUntil("document.querySelector('[role=alert]').innerText === ''")

	for _, url := range b.requestedURLs {
		if strings.Contains(url, apiToken) {
			t.Errorf("the token is in the URL %s", url)
		}
	}
	b.activate("button", "Forget token")
	b.waitForText("h1", "needs a token")
}

// runHostilePod creates a running pod whose user's name is markup.
func runHostilePod(t *testing.T, cluster *kube.Cluster) {
	t.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:        podName,
			Annotations: map[string]string{"taskwire.io/user": hostileUser},
		},
		Spec: corev1.PodSpec{
			NodeName:      "node-1",
			RestartPolicy: corev1.RestartPolicyNever,
			Containers:    []corev1.Container{{Name: "main", Image: "main"}},
		},
	}
	if _, err := cluster.Client.CoreV1().Pods(namespace).Create(t.Context(), pod, metav1.CreateOptions{}); err != nil {
		t.Fatal(err)
	}
	cluster.RunPod(t, namespace, podName)
}

// failHostilePod has the pod exit with code 3, and with markup as its termination message.
func failHostilePod(t *testing.T, cluster *kube.Cluster) {
	t.Helper()
	cluster.SetStatus(t, namespace, podName, func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodFailed
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{
			Terminated: &corev1.ContainerStateTerminated{
				ExitCode:   3,
				Message:    hostileMessage,
				FinishedAt: metav1.Now(),
			},
		}
	})
}

// postgresBehindProxy returns the URL of a new database, and the proxy with which a test can cut it off.
func postgresBehindProxy(t *testing.T) (proxy *testenv.Proxy, url string) {
	t.Helper()
	config, err := pgx.ParseConfig(testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}

	socket := filepath.Join(config.Host, fmt.Sprintf(".s.PGSQL.%d", config.Port))
	proxy = testenv.NewProxy(t, socket)
	url = fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", config.User, proxy.Address, config.Database)
	return proxy, url
}
