package e2e

import (
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestUpKeepsEachClustersRecordsAcrossRestarts(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t, kube.APIOnly())
	webhook, webhookURL := startWebhook(t)
	natsAddress := testenv.FreeAddr(t)
	commonArgs := []string{"up", "--data-dir", t.TempDir(), "--nats-listen", natsAddress}
	clusterArgs := slices.Concat(commonArgs, []string{"--kubeconfig", cluster.Kubeconfig, "--webhook-url", webhookURL})
	demoArgs := slices.Concat(commonArgs, []string{"--demo"})

	// A pod fails while `up` watches the cluster.
	up := start(t, clusterArgs...)
	awaitText(t, up.Stdout, "Watching  "+cluster.Config.Host)
	cluster.runShortLivedPods(t, "first-", 1)
	awaitText(t, up.Stderr, "alert opened: Pod ml/first-00: Container trainer exited with code 3.")
	webhook.await(t, events.AlertOpened, "ml/first-00")

	// A second `up` cannot use the same directory at the same time.
	second := launch(t, clusterArgs...)
	if second.Wait() != exitUsage || !strings.Contains(second.Stderr(), "--data-dir: another taskwire up") {
		t.Errorf("a second up: %s", second.Stderr())
	}
	up.stopCleanly(t)

	// The demo runs twice in that directory, and starts from nothing each time.
	firstDemoJob := runDemoAndKillIt(t, demoArgs)
	secondDemoJob := runDemoAndKillIt(t, demoArgs)
	if firstDemoJob == secondDemoJob {
		t.Errorf("the second demo did not start afresh: %q", secondDemoJob)
	}

	// Back on the cluster, `up` catches up with a pod that it missed. It still has the first, and does not alert twice.
	cluster.runShortLivedPods(t, "second-", 1)
	up = start(t, clusterArgs...)
	webhook.await(t, events.AlertOpened, "ml/second-00")
	listed := awaitTaskListed(t, up, "second-00")
	if strings.Count(listed, "\n") != 3 {
		t.Errorf("after a restart, want a header and two tasks:\n%s", listed)
	}
	if calls := webhook.find(anyType, "ml/first-00"); len(calls) != 1 {
		t.Errorf("after a restart, %d webhook calls about the first pod", len(calls))
	}

	tailed := runCommand(t, "tail", "--nats-url", natsAddress, "--from-start", "--no-follow", "-n", "ml")
	if strings.Count(tailed, "pod.failed") != 2 {
		t.Errorf("want two failed pods on the stream:\n%s", tailed)
	}
	if cluster.hasLease(t) {
		t.Error("up created a Lease in the cluster")
	}
}

// awaitTaskListed waits until `taskwire tasks` lists a task, and returns a listing made after that.
func awaitTaskListed(t *testing.T, up service, name string) string {
	t.Helper()
	list := func() string { return runCommand(t, "tasks", "--server", up.address) }
	awaitText(t, list, name)
	return list()
}

// demoTrainingJob matches the JSON of one of the demo's tasks, from its name to its creation time.
var demoTrainingJob = regexp.MustCompile(`"name":"llm-pretrain".*?"createdAt":"[^"]+"`)

// runDemoAndKillIt checks that the demo shows only its own records. It returns the match of demoTrainingJob, which
// tells one run of the demo from another.
func runDemoAndKillIt(t *testing.T, args []string) string {
	t.Helper()
	demo := start(t, args...)
	defer demo.Kill()
	awaitText(t, demo.Stdout, "This is a demo")
	awaitTaskListed(t, demo, "reward-model") // This is the last task in the history that the demo starts with.

	listed := runCommand(t, "tasks", "--server", demo.address, "-o", "json")
	if strings.Contains(listed, "first-00") {
		t.Error("the demo shows the cluster's records")
	}
	jobs := demoTrainingJob.FindAllString(listed, -1)
	if len(jobs) != 1 {
		t.Fatalf("the demo lists its training job %d times", len(jobs))
	}
	return jobs[0]
}
