// Package web reads the archiver's page in headless Chromium, by keyboard alone.
package web

import (
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// up starts `taskwire up`, and a browser on its page.
func up(t *testing.T, args ...string) (b *browser, origin string) {
	address := testenv.FreeAddr(t)
	origin = "http://" + address
	testenv.Start(t, append([]string{"up", "--data-dir", t.TempDir(), "--nats-listen", testenv.FreeAddr(t), "--listen", address}, args...)...)
	b = openBrowser(t, origin)
	testenv.Eventually(t, "readiness", func() error {
		resp, err := http.Get(origin + "/readyz")
		if err != nil {
			return err
		}
		if _ = resp.Body.Close(); resp.StatusCode != http.StatusOK {
			return fmt.Errorf("%s", resp.Status)
		}
		return nil
	})
	b.open(origin)
	return b, origin
}

func TestTheDemoFromTheOverviewToEachCause(t *testing.T) {
	t.Parallel()
	b, origin := up(t, "--demo", "--database-url", testenv.Postgres(t))
	b.see("header", "Demo")
	b.see("[aria-label='Feeds']", "Fresh")
	b.see("[aria-label='Waiting tasks']", "reward-model")
	b.see("[aria-label='Open alerts']", "gpu-15")
	b.see(".legend", "Out of memory")

	// The rank that died first, and not the eleven that timed out on it.
	b.follow("[aria-label='Failed tasks'] a", "llm-pretrain")
	b.see(".sentence", "a GPU reported an uncorrectable error")
	b.see(".lane.first", "rank 7")
	b.see(".lane.node", "gpu-08")
	b.see(".lane.warning", "FailedScheduling")
	b.see("[aria-label='Last lines'] mark", "uncorrectable ECC error")
	b.see("[aria-label='Warnings']", "and 11 others")
	b.await("document.querySelectorAll('a.lane').length === 12")
	b.follow("a.lane", "rank 3")
	b.see(".pod .log", "[rank3]: Watchdog caught")

	// The address alone gives the same view.
	address, _ := b.eval("location.href")
	b.open("about:blank")
	b.open(address)
	b.see(".pod .log", "[rank3]: Watchdog caught")

	b.follow(".verdict a", "gpu-08")
	b.see("h1", "as they were")
	b.see("tbody", "llm-pretrain")
	b.follow("nav a", "Nodes")
	b.await(find("tbody tr", "gpu-15") + ".innerText.includes('Not ready')")
	b.await(find("tbody tr", "gpu-01") + ".innerText.match(/8 of 8[^]*video-diffusion/) !== null")

	b.follow("nav a", "Usage")
	b.see("[aria-label='Lost to failures']", "Node lost")
	b.follow("a.tab", "By user")
	b.see("[aria-label='Requested']", "foundation")
	b.open(origin + "/usage?since=24h&until=" + time.Now().UTC().AddDate(0, 0, -3).Format(time.DateOnly))
	b.see("[aria-label='Requested']", "384") // That day of a server with 16 GPUs.

	b.follow("nav a", "Events")
	b.see("h1", "Events")
	b.fill("input[name=q]", "unpack")
	b.await("document.querySelector('tbody').innerText.match(/dedupe-crawl/) && document.querySelectorAll('tbody tr').length === 1")

	// A thousand pods take little more room than a dozen, and each can be found.
	b.follow("nav a", "Tasks")
	b.see("h1", "Tasks")
	b.fill("input[name=q]", "shards")
	b.await("document.querySelectorAll('tbody tr').length === 1")
	b.follow("tbody a", "filter-shards")
	b.see(".crowd", "All 1,000 pods")
	b.see("a.lane.first", "Out of memory")
	b.await("document.querySelector('.timeline').offsetHeight < innerHeight")
	b.fill("input[name=find]", "rank 999")
	b.await("[...document.querySelectorAll('a.lane .who')].map((e) => e.innerText).join() === 'rank 999'")

	b.must("Emulation.setEmulatedMedia", object{"features": []object{{"name": "prefers-color-scheme", "value": "dark"}}}, nil)
	const brightness = `getComputedStyle(document.body).backgroundColor.match(/\d+/)[0]`
	b.await(brightness + " < 50")
	b.follow("button", "Light")
	b.await(brightness + " > 200")

	b.open(origin + "/tasks?since=lately")
	b.see("[role=alert]", "since")
	b.open(origin + "/tasks/nothing")
	b.see("[role=alert]", "no such task")
}

func TestALivePageWithATokenHostileTextAndAnOutage(t *testing.T) {
	t.Parallel()
	const (
		token  = "a-token-for-the-page-0123456789abcdef"
		markup = `<script>document.title = "ran"</script><img src=x onerror="document.title = 'ran'">`
	)
	cluster := kube.Start(t, kube.APIOnly())
	cluster.Namespace(t, "ml")
	database, databaseURL := faultyPostgres(t)
	b, _ := up(t, "--kubeconfig", cluster.Kubeconfig, "--database-url", databaseURL, "--api-token", token)

	b.fill("#token", "wrong")
	b.see("[role=alert]", "not accepted")
	b.fill("#token", token)
	b.see("h1", "Overview")
	b.follow("nav a", "Tasks")
	b.see("main", "no tasks yet")

	// From here on nothing reloads the page.
	_, err := cluster.Client.CoreV1().Pods("ml").Create(t.Context(), &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "hostile", Annotations: map[string]string{"taskwire.io/user": "<b>mallory</b>"}},
		Spec:       corev1.PodSpec{NodeName: "node-1", RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "main"}}},
	}, metav1.CreateOptions{})
	if err != nil {
		t.Fatal(err)
	}
	cluster.RunPod(t, "ml", "hostile")
	b.see("tbody", "Running")
	b.focus("tbody a", "hostile")
	cluster.SetStatus(t, "ml", "hostile", func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodFailed
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 3, Message: markup, FinishedAt: metav1.Now()}}
	})
	b.see("tbody", "exited with code 3")
	b.enter() // The update has left the focus where it was.
	b.see("[aria-label='Last lines']", markup)
	b.see(".heading", "<b>mallory</b>")
	b.await("document.querySelector('main :is(script, img, b)') === null && document.title.startsWith('hostile')")

	database.Set(testenv.Refuse)
	b.see("[role=alert]", "The database is not answering")
	b.see(".sentence", "exited with code 3")
	database.Set(testenv.Healthy)
	b.await("document.querySelector('[role=alert]').innerText === ''")

	for _, url := range b.requests {
		if strings.Contains(url, token) {
			t.Errorf("the token is in the address %s", url)
		}
	}
	b.follow("button", "Forget token")
	b.see("h1", "needs a token")
}

func faultyPostgres(t *testing.T) (*testenv.Proxy, string) {
	config, err := pgx.ParseConfig(testenv.Postgres(t))
	if err != nil {
		t.Fatal(err)
	}
	proxy := testenv.NewProxy(t, filepath.Join(config.Host, fmt.Sprint(".s.PGSQL.", config.Port)))
	return proxy, fmt.Sprintf("postgres://%s@%s/%s?sslmode=disable", config.User, proxy.Address, config.Database)
}
