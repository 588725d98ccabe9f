package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

func run(t *testing.T, args ...string) string {
	t.Helper()
	p := testenv.Start(t, args...)
	if code := p.Wait(); code != 0 {
		t.Fatalf("%v: exit %d: %s", args, code, p.Stderr())
	}
	return p.Stdout()
}

func TestUpKeepsEachClustersRecordsAcrossRestarts(t *testing.T) {
	t.Parallel()
	cluster, dir, natsAddress := kube.Start(t, kube.APIOnly()), t.TempDir(), testenv.FreeAddr(t)
	cluster.Namespace(t, "ml")
	hook, hookURL := webhook(t)
	common := []string{"up", "--data-dir", dir, "--nats-listen", natsAddress}
	args := append(common, "--kubeconfig", cluster.Kubeconfig, "--webhook-url", hookURL)
	tasks := func(up service) func() string {
		return func() string { return run(t, "tasks", "--server", up.address) }
	}

	up := start(t, args...)
	awaitText(t, up.Stdout, "Watching  "+cluster.Config.Host)
	shortLives(t, cluster, "first-", 1)
	awaitText(t, up.Stderr, "alert opened: Pod ml/first-00: Container trainer exited with code 3.")
	hook.await(t, events.AlertOpened, "ml/first-00")
	if second := launch(t, args...); second.Wait() != 2 || !strings.Contains(second.Stderr(), "--data-dir: another taskwire up") {
		t.Errorf("a second up: %s", second.Stderr())
	}
	if code := up.Stop(); code != 0 {
		t.Errorf("exit %d", code)
	}

	var showings []string
	for range 2 {
		demo := start(t, append(common[:5:5], "--demo")...)
		awaitText(t, demo.Stdout, "This is a demo")
		awaitText(t, tasks(demo), "reward-model") // The last of its past.
		listed := run(t, "tasks", "--server", demo.address, "-o", "json")
		if strings.Contains(listed, "first-00") {
			t.Error("the demo shows the cluster's records")
		}
		pretraining := regexp.MustCompile(`"name":"llm-pretrain".*?"createdAt":"[^"]+"`).FindAllString(listed, -1)
		if showings = append(showings, pretraining...); len(pretraining) != 1 {
			t.Errorf("the demo lists its training job %d times", len(pretraining))
		}
		demo.Kill()
	}
	if len(slices.Compact(showings)) != 2 {
		t.Errorf("the second demo did not start afresh: %q", showings)
	}

	shortLives(t, cluster, "second-", 1)
	up = start(t, args...)
	hook.await(t, events.AlertOpened, "ml/second-00")
	awaitText(t, tasks(up), "second-00")
	if listed := tasks(up)(); strings.Count(listed, "\n") != 3 || len(hook.of("", "ml/first-00")) != 1 {
		t.Errorf("after a restart: %d calls about the first pod, and\n%s", len(hook.of("", "ml/first-00")), listed)
	}
	if lines := run(t, "tail", "--nats-url", natsAddress, "--from-start", "--no-follow", "-n", "ml"); strings.Count(lines, "pod.failed") != 2 {
		t.Errorf("tail:\n%s", lines)
	}
	if leases := must(cluster.Client.CoordinationV1().Leases("default").List(t.Context(), metav1.ListOptions{}))(t); len(leases.Items) > 0 {
		t.Error("up wrote to the cluster")
	}
}
