package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/clientcmd"
	clientapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

func awaitGap(t *testing.T, stream *inbox, resource, reason string) {
	t.Helper()
	awaitText(t, func() (all string) {
		for _, e := range stream.of(events.WatcherGap, "") {
			if gap := e.Data.Watcher.Gap; gap.Resource == resource {
				all += gap.Reason
			}
		}
		return all
	}, reason)
}

func TestAnEtcdRestoreIsNoticedRepairedAndReported(t *testing.T) {
	cluster, natsURL, args := watched(t)
	createPod(t, cluster, "ml", "kept", nil)
	restore := cluster.BackUp(t)
	watcher := start(t, args...)
	start(t, "notifier", "--nats-url", natsURL)
	stream := subscribe(t, natsURL)
	createPod(t, cluster, "ml", "undone", nil)
	shortLives(t, cluster, "p-", 50) // to get well ahead
	cluster.RunPod(t, "ml", "kept")
	stream.await(t, events.PodRunning, "ml/kept")

	restore()
	awaitGap(t, stream, "pods", "etcd restore")
	if state := stream.await(t, events.TaskDeleted, "ml/undone").Data.Task.State; state != events.StateUnknown {
		t.Errorf("a task that the restore undid is %s", state)
	}
	cluster.EndPod(t, "ml", "kept", "Error", 1) // at a version below the one that we had
	stream.await(t, events.PodFailed, "ml/kept")
	awaitText(t, func() string { return titles(stream) }, "restore")
	if metrics, _ := watcher.get("/metrics"); !strings.Contains(metrics, `taskwire_watcher_gaps_total{cluster="default",resource="pods"} 1`) {
		t.Errorf("%s", metrics)
	}
}

func titles(stream *inbox) (all string) {
	for _, e := range append(stream.of(events.AlertOpened, ""), stream.of(events.AlertUpdated, "")...) {
		all += e.Data.Alert.Title + "\n"
	}
	return all
}

func awaitSnapshot(t *testing.T, js nats.JetStreamContext) {
	t.Helper()
	testenv.Eventually(t, "a snapshot", func() error {
		store, err := js.ObjectStore("TASKWIRE_SNAPSHOTS")
		if err == nil {
			_, err = store.List()
		}
		return err
	})
}

func TestAPodIsStillKnownAfterRetentionHasRemovedItsEvents(t *testing.T) {
	cluster, natsURL, args := watched(t)
	createPod(t, cluster, "ml", "old", nil)
	cluster.RunPod(t, "ml", "old")
	first := start(t, args...)
	js := must(connect(t, natsURL).JetStream())(t)
	awaitSnapshot(t, js)
	first.Stop()
	last := must(js.GetLastMsg(events.Stream, "taskwire.default.ml.>"))(t)
	must(0, js.PurgeStream(events.Stream, &nats.StreamPurgeRequest{Sequence: last.Sequence + 1}))(t)

	database := testenv.Postgres(t)
	start(t, "archiver", "--nats-url", natsURL, "--database-url", database)
	start(t, args...)
	awaitRow(t, database, "select state from taskwire.tasks where name = 'old'", "running")
	stream := subscribe(t, natsURL)
	cluster.EndPod(t, "ml", "old", "Error", 1)
	if failed := stream.await(t, events.PodFailed, "ml/old"); failed.Data.Revision != 3 || len(stream.of(events.PodCreated, "")) > 0 {
		t.Errorf("the pod was forgotten: %+v", failed.Data)
	}
}

func TestAStreamThatIsDeletedIsMadeAgainAndTheRecordsRepaired(t *testing.T) {
	cluster, natsURL, args := watched(t)
	database := testenv.Postgres(t)
	watcher := start(t, args...)
	start(t, "archiver", "--nats-url", natsURL, "--database-url", database)
	start(t, "notifier", "--nats-url", natsURL)
	for _, name := range []string{"gone", "fails", "stays"} {
		createPod(t, cluster, "ml", name, nil)
		cluster.RunPod(t, "ml", name)
	}
	const states = "select coalesce(string_agg(name || ' ' || state, ', ' order by name), '') from taskwire.tasks"
	awaitRow(t, database, states, "fails running, gone running, stays running")

	// With no snapshot either, nothing on the stream says that "gone" ever was.
	watcher.Stop()
	js := must(connect(t, natsURL).JetStream())(t)
	_ = js.DeleteObjectStore("TASKWIRE_SNAPSHOTS") // There may be none yet.
	must(0, js.DeleteStream(events.Stream))(t)
	deletePod(t, cluster, "gone")
	cluster.EndPod(t, "ml", "fails", "Error", 1)
	start(t, args...)

	awaitRow(t, database, states, "fails failed, gone unknown, stays running")
	stream := subscribe(t, natsURL)
	awaitGap(t, stream, "stream", "created again")
	stream.await(t, events.AlertOpened, "")
	if paged := stream.of(events.AlertOpened, "ml/"); len(paged) > 0 {
		t.Errorf("a first list paged: %s", paged[0].Data.Alert.Title)
	}
}

func TestOneWatcherForSeveralClustersOfWhichOneIsAway(t *testing.T) {
	near, natsURL, _ := watched(t)
	far := kube.Start(t, kube.APIOnly())
	far.Namespace(t, "ml")
	far.StopPart(kube.APIServer)
	merged := clientapi.NewConfig()
	for name, c := range map[string]*kube.Cluster{"Far_1": far, "near": near} {
		one := must(clientcmd.Load(must(os.ReadFile(c.Kubeconfig))(t)))(t)
		context := one.Contexts[one.CurrentContext]
		merged.Clusters[name], merged.AuthInfos[name] = one.Clusters[context.Cluster], one.AuthInfos[context.AuthInfo]
		merged.Contexts[name] = &clientapi.Context{Cluster: name, AuthInfo: name}
	}
	kubeconfig := filepath.Join(t.TempDir(), "config")
	must(0, clientcmd.WriteToFile(*merged, kubeconfig))(t)

	watcher := start(t, "watcher", "--kubeconfig", kubeconfig, "--context", "Far_1", "--context", "near", "--nats-url", natsURL)
	stream := subscribe(t, natsURL)
	shortLives(t, near, "near-", 2)
	checkShortLives(t, stream, "near-", 2)
	far.StartPart(kube.APIServer)
	createPod(t, far, "ml", "far", nil)
	if a, b := stream.await(t, events.PodCreated, "ml/far").Data.Cluster, stream.await(t, events.PodCreated, "ml/near").Data.Cluster; a != "far-1" || b != "near" {
		t.Errorf("clusters %q and %q", a, b)
	}
	metrics := func() string { text, _ := watcher.get("/metrics"); return text }
	awaitText(t, metrics, `taskwire_watcher_leader{cluster="far-1"} 1`)
	awaitText(t, metrics, `taskwire_watcher_watch_age_seconds{cluster="near",watch="pods"}`)
}

func TestAJobThatCameAndWentInsideAGapEndsThoughItsPodRemains(t *testing.T) {
	cluster, natsURL, args := watched(t)
	first := start(t, args...)
	stream := subscribe(t, natsURL)
	first.Stop()

	jobs := cluster.Client.BatchV1().Jobs("ml")
	comeAndGo := func(name string) {
		job := must(jobs.Create(t.Context(), &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: podSpec(amount("memory", "1Gi"))}},
		}, metav1.CreateOptions{}))(t)
		runOwned(t, cluster, name+"-0", "node-1", nil, *metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job")))
		cluster.EndPod(t, "ml", name+"-0", "OOMKilled", 137)
		must(0, jobs.Delete(t.Context(), name, metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))(t)
	}
	comeAndGo("unseen")
	cluster.StopPart(kube.APIServer)
	cluster.StartPart(kube.APIServer)
	comeAndGo("replayed") // It is as gone, but its watch still has its history.
	start(t, args...)

	if task := stream.await(t, events.TaskDeleted, "ml/replayed").Data.Task; task.State != events.StateStopped || task.Attempt != 1 {
		t.Errorf("%+v", task)
	}
	d := stream.await(t, events.TaskDeleted, "ml/unseen").Data
	if d.Task.State != events.StateFailed || d.Cause.Code != events.CauseOOMKilled || !d.Reconstructed {
		t.Errorf("%+v %+v", d.Task, d.Cause)
	}
}
