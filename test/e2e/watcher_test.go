package e2e

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestPodsThatLiveAndDieWhileTheWatcherIsDeadArePublishedOnce(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	watcher := cluster.startWatcher(t, natsURL)
	stream := subscribe(t, natsURL)

	before := cluster.runShortLivedPods(t, "before-", 5)
	watcher.Kill()
	during := cluster.runShortLivedPods(t, "during-", 50)
	cluster.startWatcher(t, natsURL)
	after := cluster.runShortLivedPods(t, "after-", 5)

	// The newest pods are checked first: once they have arrived, so has any duplicate of an earlier one.
	after.checkPublishedOnce(t, stream)
	during.checkPublishedOnce(t, stream)
	before.checkPublishedOnce(t, stream)
	stream.checkNoGap(t)
}

func TestAStandbyTakesOverOnSIGTERM(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	leader := cluster.startWatcher(t, natsURL)
	standby := cluster.startWatcher(t, natsURL)
	stream := subscribe(t, natsURL)

	before := cluster.runShortLivedPods(t, "before-", 10)
	if strings.Contains(standby.Stderr(), "elected") {
		t.Fatal("both watchers lead")
	}
	leader.stopCleanly(t)
	after := cluster.runShortLivedPods(t, "after-", 10)

	after.checkPublishedOnce(t, stream)
	before.checkPublishedOnce(t, stream)
}

func TestAMissingPermissionIsNamedOnceAndPodsAreStillWatched(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	podsOnly := cluster.KubeconfigFor(t, rbacv1.PolicyRule{
		APIGroups: []string{""},
		Resources: []string{"pods"},
		Verbs:     []string{"list", "watch"},
	})
	watcher := start(t, "watcher", "--kubeconfig", podsOnly, "--nats-url", natsURL)

	pods := cluster.runShortLivedPods(t, "p-", 2)
	pods.checkPublishedOnce(t, subscribe(t, natsURL))

	log := watcher.Stderr()
	for _, permission := range []string{"list jobs.batch", "list nodes", "get leases.coordination.k8s.io"} {
		if count := strings.Count(log, "missing permission: "+permission); count != 1 {
			t.Errorf("%q is named %d times:\n%s", permission, count, log)
		}
	}
}

func TestNamespacesAndTheSelectorLimitWhatIsPublished(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	cluster.Namespace(t, "other")
	watcher := cluster.startWatcher(t, natsURL, "--namespaces", "ml", "--selector", "team=a")
	stream := subscribe(t, natsURL)

	// Only the last of these has both the namespace and the label.
	teamA := map[string]string{"team": "a"}
	cluster.createJob(t, "unlabelled-job", nil)
	cluster.createPodIn(t, "other", "elsewhere", teamA)
	cluster.createPodIn(t, "ml", "unlabelled", nil)
	cluster.createPodIn(t, "ml", "chosen", teamA)
	stream.await(t, events.PodScheduled, "ml/chosen")
	watcher.Stop()

	outside := len(stream.find(anyType, "other/")) + len(stream.find(anyType, "ml/unlabelled"))
	if outside > 0 {
		t.Errorf("%d events from outside the scope", outside)
	}

	// The watcher comes back with another scope.
	cluster.startWatcher(t, natsURL, "--namespaces", "other")
	entered := stream.await(t, events.PodCreated, "other/elsewhere").Data
	if !entered.Initial {
		t.Error("a pod that entered the scope is not marked initial")
	}
	left := stream.await(t, events.PodDeleted, "ml/chosen").Data.Pod
	if left.State != events.StateUnknown {
		t.Errorf("a pod that left the scope is %s", left.State)
	}
}

func TestADryRunPrintsEventsAndWritesNothing(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	watcher := cluster.startWatcher(t, natsURL, "--dry-run")

	cluster.runShortLivedPods(t, "p-", 1)
	awaitText(t, watcher.Stdout, `"type":"taskwire.pod.failed"`)

	if cluster.hasLease(t) {
		t.Error("the dry run created a Lease")
	}
	js := must(connectNATS(t, natsURL).JetStream())(t)
	if _, err := js.StreamInfo(events.Stream); err == nil {
		t.Error("the dry run created the stream")
	}
}

func TestServersThatAreNotUpYetAreWaitedFor(t *testing.T) {
	t.Parallel()
	cluster := kube.Start(t, kube.APIOnly())
	natsServer := testenv.NATS(t)
	natsServer.Stop()
	cluster.StopPart(kube.APIServer)

	watcher := launch(t, "watcher", "--kubeconfig", cluster.Kubeconfig, "--nats-url", natsServer.URL())
	awaitText(t, watcher.Stderr, "waiting for the API server")
	if _, err := watcher.get("/readyz"); err == nil {
		t.Error("the watcher is ready with no server")
	}

	cluster.StartPart(kube.APIServer)
	awaitText(t, watcher.Stderr, "waiting for NATS")
	natsServer.Start()
	watcher.awaitReady(t)

	log := watcher.Stderr()
	if count := strings.Count(log, `"message":"waiting for`); count != 2 {
		t.Errorf("the watcher logged its wait %d times, want once for each server:\n%s", count, log)
	}
}
