package e2e

import (
	"strings"
	"testing"

	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

// watched is an API server with a namespace "ml", and the arguments to watch it.
func watched(t *testing.T) (cluster *kube.Cluster, natsURL string, args []string) {
	t.Parallel()
	cluster, natsURL = kube.Start(t, kube.APIOnly()), testenv.NATS(t).URL()
	cluster.Namespace(t, "ml")
	return cluster, natsURL, []string{"watcher", "--kubeconfig", cluster.Kubeconfig, "--nats-url", natsURL}
}

func TestPodsThatLiveAndDieWhileTheWatcherIsDeadArePublishedOnce(t *testing.T) {
	cluster, natsURL, args := watched(t)
	first := start(t, args...)
	stream := subscribe(t, natsURL)
	shortLives(t, cluster, "before-", 5)
	first.Kill()
	shortLives(t, cluster, "during-", 50)
	start(t, args...)
	shortLives(t, cluster, "after-", 5)

	checkShortLives(t, stream, "after-", 5)
	checkShortLives(t, stream, "during-", 50)
	checkShortLives(t, stream, "before-", 5)
	if gaps := stream.of(events.WatcherGap, ""); len(gaps) > 0 {
		t.Errorf("gap: %+v", gaps[0].Data.Watcher.Gap)
	}
}

func TestAStandbyTakesOverOnSIGTERM(t *testing.T) {
	cluster, natsURL, args := watched(t)
	leader := start(t, args...)
	standby := start(t, args...)
	stream := subscribe(t, natsURL)
	shortLives(t, cluster, "before-", 10)
	if strings.Contains(standby.Stderr(), "elected") {
		t.Fatal("both lead")
	}
	if code := leader.Stop(); code != 0 {
		t.Errorf("exit %d", code)
	}
	shortLives(t, cluster, "after-", 10)
	checkShortLives(t, stream, "after-", 10)
	checkShortLives(t, stream, "before-", 10)
}

func TestAfterA410TheNetChangesAreReconstructedAndTheGapIsSaid(t *testing.T) {
	cluster, natsURL, args := watched(t)
	for _, name := range []string{"fails", "vanishes", "stays"} {
		createPod(t, cluster, "ml", name, nil)
	}
	first := start(t, args...)
	stream := subscribe(t, natsURL)
	if !stream.await(t, events.PodCreated, "ml/stays").Data.Initial {
		t.Error("the first list is not marked initial")
	}
	first.Stop()

	cluster.EndPod(t, "ml", "fails", "OOMKilled", 137)
	deletePod(t, cluster, "vanishes")
	cluster.StopPart(kube.APIServer) // It keeps no history across a restart.
	cluster.StartPart(kube.APIServer)
	shortLives(t, cluster, "since-", 10)
	start(t, args...)

	checkShortLives(t, stream, "since-", 10)
	if d := stream.await(t, events.PodFailed, "ml/fails").Data; !d.Reconstructed || d.Initial || d.Cause.Code != events.CauseOOMKilled {
		t.Errorf("failed: %+v", d)
	}
	if d := stream.await(t, events.PodDeleted, "ml/vanishes").Data; !d.Reconstructed || d.Pod.State != events.StateUnknown {
		t.Errorf("vanished: %+v", d.Pod)
	}
	if n := len(stream.of(events.PodCreated, "ml/stays")) + len(stream.of(events.PodUpdated, "ml/stays")); n != 1 {
		t.Errorf("%d events about a pod that did not change", n)
	}
	for _, e := range stream.of(events.WatcherGap, "") {
		if gap := e.Data.Watcher.Gap; gap.Resource == "pods" && gap.Seconds > 0 {
			return
		}
	}
	t.Error("no gap was reported for pods")
}

func TestAMissingPermissionIsNamedAndTheRestGoesOn(t *testing.T) {
	cluster, natsURL, _ := watched(t)
	podsOnly := cluster.KubeconfigFor(t, rbacv1.PolicyRule{APIGroups: []string{""}, Resources: []string{"pods"}, Verbs: []string{"list", "watch"}})
	watcher := start(t, "watcher", "--kubeconfig", podsOnly, "--nats-url", natsURL)
	shortLives(t, cluster, "p-", 2)
	checkShortLives(t, subscribe(t, natsURL), "p-", 2)
	for _, want := range []string{"list jobs.batch", "list nodes", "get leases.coordination.k8s.io"} {
		if n := strings.Count(watcher.Stderr(), "missing permission: "+want); n != 1 {
			t.Errorf("%q is named %d times:\n%s", want, n, watcher.Stderr())
		}
	}
}

func TestScope(t *testing.T) {
	cluster, natsURL, args := watched(t)
	cluster.Namespace(t, "other")
	chosen := map[string]string{"team": "a"}
	first := start(t, append(args, "--namespaces", "ml", "--selector", "team=a")...)
	stream := subscribe(t, natsURL)
	createJob(t, cluster, "unlabelled-job", nil)
	createPod(t, cluster, "other", "elsewhere", chosen)
	createPod(t, cluster, "ml", "unlabelled", nil)
	createPod(t, cluster, "ml", "chosen", chosen)
	stream.await(t, events.PodScheduled, "ml/chosen")
	first.Stop()
	if n := len(stream.of("", "other/")) + len(stream.of("", "ml/unlabelled")); n > 0 {
		t.Errorf("%d events from outside the scope", n)
	}

	start(t, append(args, "--namespaces", "other")...)
	if !stream.await(t, events.PodCreated, "other/elsewhere").Data.Initial {
		t.Error("what enters the scope is not initial")
	}
	if state := stream.await(t, events.PodDeleted, "ml/chosen").Data.Pod.State; state != events.StateUnknown {
		t.Errorf("what leaves the scope is %s", state)
	}
}

func TestADryRunPrintsAndWritesNowhere(t *testing.T) {
	cluster, natsURL, args := watched(t)
	watcher := start(t, append(args, "--dry-run")...)
	shortLives(t, cluster, "p-", 1)
	awaitText(t, watcher.Stdout, `"type":"taskwire.pod.failed"`)
	if leases := must(cluster.Client.CoordinationV1().Leases("default").List(t.Context(), metav1.ListOptions{}))(t); len(leases.Items) > 0 {
		t.Error("it made a Lease")
	}
	js := must(connect(t, natsURL).JetStream())(t)
	if _, err := js.StreamInfo(events.Stream); err == nil {
		t.Error("it made the stream")
	}
}

func TestServersThatAreNotUpYetAreWaitedFor(t *testing.T) {
	t.Parallel()
	cluster, server := kube.Start(t, kube.APIOnly()), testenv.NATS(t)
	server.Stop()
	cluster.StopPart(kube.APIServer)
	watcher := launch(t, "watcher", "--kubeconfig", cluster.Kubeconfig, "--nats-url", server.URL())
	awaitText(t, watcher.Stderr, "waiting for the API server")
	if _, err := watcher.get("/readyz"); err == nil {
		t.Error("ready with no server")
	}
	cluster.StartPart(kube.APIServer)
	awaitText(t, watcher.Stderr, "waiting for NATS")
	server.Start()
	watcher.awaitReady(t)
	if n := strings.Count(watcher.Stderr(), `"message":"waiting for`); n != 2 {
		t.Errorf("said %d times:\n%s", n, watcher.Stderr())
	}
}

func TestAnotherClusterUnderTheSameNameIsRefused(t *testing.T) {
	_, natsURL, args := watched(t)
	start(t, args...)
	awaitText(t, start(t, append(args, "--cluster", "second")...).Stderr, `also on the stream as \"default\"`)
	other := launch(t, "watcher", "--kubeconfig", kube.Start(t, kube.APIOnly()).Kubeconfig, "--nats-url", natsURL)
	if code := other.Wait(); code != 2 || !strings.Contains(other.Stderr(), `--cluster: the name "default" belongs to another cluster`) {
		t.Errorf("exit %d: %s", code, other.Stderr())
	}
}
