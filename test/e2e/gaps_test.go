package e2e

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// In these tests history is lost, in Kubernetes or in NATS.

// snapshotBucket is the NATS object store in which the services keep their snapshots.
const snapshotBucket = "TASKWIRE_SNAPSHOTS"

func TestAfterA410TheNetChangesAreReconstructedAndTheGapIsReported(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	for _, name := range []string{"fails", "vanishes", "stays"} {
		cluster.createPod(t, name)
	}
	watcher := cluster.startWatcher(t, natsURL)
	stream := subscribe(t, natsURL)
	if !stream.await(t, events.PodCreated, "ml/stays").Data.Initial {
		t.Error("the first list is not marked initial")
	}

	// While the watcher is down, two pods change and the API server forgets how. It remembers what comes later.
	watcher.Stop()
	cluster.EndPod(t, "ml", "fails", "OOMKilled", 137)
	cluster.deletePod(t, "vanishes")
	cluster.dropWatchHistory()
	laterPods := cluster.runShortLivedPods(t, "since-", 10)
	cluster.startWatcher(t, natsURL)

	laterPods.checkPublishedOnce(t, stream)

	failed := stream.await(t, events.PodFailed, "ml/fails").Data
	if !failed.Reconstructed || failed.Initial || failed.Cause.Code != events.CauseOOMKilled {
		t.Errorf("the pod that failed: %+v", failed)
	}
	vanished := stream.await(t, events.PodDeleted, "ml/vanishes").Data
	if !vanished.Reconstructed || vanished.Pod.State != events.StateUnknown {
		t.Errorf("the pod that vanished: %+v", vanished.Pod)
	}
	unchanged := len(stream.find(events.PodCreated, "ml/stays")) + len(stream.find(events.PodUpdated, "ml/stays"))
	if unchanged != 1 {
		t.Errorf("%d events about a pod that did not change, want 1", unchanged)
	}

	hasDuration := func(gap *events.Gap) bool { return gap.Seconds > 0 }
	if !slices.ContainsFunc(stream.gaps("pods"), hasDuration) {
		t.Error("no gap was reported for pods")
	}
}

func TestAJobThatCameAndWentInsideAGapEndsThoughItsPodRemains(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	watcher := cluster.startWatcher(t, natsURL)
	stream := subscribe(t, natsURL)

	// Both Jobs are gone when the watcher returns, but the API server still has the history of the second.
	watcher.Stop()
	runJobAndDeleteIt(t, cluster, "unseen")
	cluster.dropWatchHistory()
	runJobAndDeleteIt(t, cluster, "replayed")
	cluster.startWatcher(t, natsURL)

	replayed := stream.await(t, events.TaskDeleted, "ml/replayed").Data.Task
	if replayed.State != events.StateStopped || replayed.Attempt != 1 {
		t.Errorf("the Job whose history remains: %+v", replayed)
	}
	unseen := stream.await(t, events.TaskDeleted, "ml/unseen").Data
	if unseen.Task.State != events.StateFailed || unseen.Cause.Code != events.CauseOOMKilled || !unseen.Reconstructed {
		t.Errorf("the Job that is known only from its pod: %+v with cause %+v", unseen.Task, unseen.Cause)
	}
}

// The real Job controller writes the Event here, and the real garbage collector removes the pod.
func TestAJobThatFailedAndWasDeletedInsideAGapIsKnownToHaveFailed(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startCluster(t), testenv.NATS(t).URL()
	watcher := cluster.startWatcher(t, natsURL)
	stream := subscribe(t, natsURL)
	cluster.AddNode(t, "node-1", resourceList("memory", "8Gi"))
	cluster.createJob(t, "train", resourceList("memory", "1Gi"))
	pod := cluster.WaitPods(t, "ml", "job-name=train", 1)[0]
	stream.await(t, events.TaskCreated, "ml/train")

	watcher.Stop()
	cluster.EndPod(t, "ml", pod.Name, "Error", 1)
	testenv.Eventually(t, "the Job controller's Event", func() error {
		options := metav1.ListOptions{FieldSelector: "reason=" + batchv1.JobReasonBackoffLimitExceeded}
		found := must(cluster.Client.CoreV1().Events("ml").List(t.Context(), options))(t)
		if len(found.Items) == 0 {
			return errors.New("there is none")
		}
		return nil
	})
	cluster.deleteJob(t, "train")
	testenv.Eventually(t, "the pod to be deleted", func() error {
		_, err := cluster.Client.CoreV1().Pods("ml").Get(t.Context(), pod.Name, metav1.GetOptions{})
		if !apierrors.IsNotFound(err) {
			return errors.New("it is still there")
		}
		return nil
	})
	cluster.dropWatchHistory()
	cluster.startWatcher(t, natsURL)

	failed := stream.await(t, events.TaskFailed, "ml/train").Data
	if failed.Cause.Code != events.CauseBackoffLimit || !failed.Reconstructed {
		t.Errorf("the task is %+v, with cause %+v", failed.Task, failed.Cause)
	}
	stream.await(t, events.TaskDeleted, "ml/train")
}

// runJobAndDeleteIt creates a Job whose pod runs out of memory, and deletes the Job. No garbage collector is running,
// so the pod remains.
func runJobAndDeleteIt(t *testing.T, cluster testCluster, name string) {
	t.Helper()
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: name},
		Spec: batchv1.JobSpec{
			Template: corev1.PodTemplateSpec{Spec: podSpec(resourceList("memory", "1Gi"))},
		},
	}
	job = must(cluster.Client.BatchV1().Jobs("ml").Create(t.Context(), job, metav1.CreateOptions{}))(t)

	owner := metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))
	cluster.startPod(t, podOptions{name: name + "-0", owner: owner})
	cluster.EndPod(t, "ml", name+"-0", "OOMKilled", 137)
	cluster.deleteJob(t, name)
}

func TestAnEtcdRestoreIsNoticedRepairedAndReported(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	cluster.createPod(t, "kept")
	restoreEtcd := cluster.BackUp(t)
	watcher := cluster.startWatcher(t, natsURL)
	start(t, "notifier", "--nats-url", natsURL)
	stream := subscribe(t, natsURL)

	// The cluster moves on, until its resourceVersion is well ahead of the backup's.
	cluster.createPod(t, "undone")
	cluster.runShortLivedPods(t, "p-", 50)
	cluster.RunPod(t, "ml", "kept")
	stream.await(t, events.PodRunning, "ml/kept")

	restoreEtcd()
	stream.awaitGap(t, "pods", "etcd restore")
	undone := stream.await(t, events.TaskDeleted, "ml/undone").Data.Task
	if undone.State != events.StateUnknown {
		t.Errorf("a task that the restore undid is %s", undone.State)
	}

	// This change has a lower resourceVersion than the last one that the watcher published for the pod.
	cluster.EndPod(t, "ml", "kept", "Error", 1)
	stream.await(t, events.PodFailed, "ml/kept")

	awaitText(t, stream.alertTitles, "restore")
	const oneGap = `taskwire_watcher_gaps_total{cluster="default",resource="pods"} 1`
	if metrics := watcher.metrics(); !strings.Contains(metrics, oneGap) {
		t.Errorf("the gap was not counted:\n%s", metrics)
	}
}

func TestAPodIsStillKnownAfterRetentionHasRemovedItsEvents(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	cluster.createPod(t, "old")
	cluster.RunPod(t, "ml", "old")
	watcher := cluster.startWatcher(t, natsURL)
	js := must(connectNATS(t, natsURL).JetStream())(t)
	awaitSnapshot(t, js)
	watcher.Stop()

	// Remove everything up to the pod's last event, as retention would in time.
	last := must(js.GetLastMsg(events.Stream, "taskwire.default.ml.>"))(t)
	noError(t, js.PurgeStream(events.Stream, &nats.StreamPurgeRequest{Sequence: last.Sequence + 1}))

	// A new archiver learns of the pod all the same.
	database := testenv.Postgres(t)
	start(t, "archiver", "--nats-url", natsURL, "--database-url", database)
	cluster.startWatcher(t, natsURL)
	awaitRow(t, database, "select state from taskwire.tasks where name = 'old'", "running")

	// The new watcher goes on counting the pod's revisions, and does not announce it as new.
	stream := subscribe(t, natsURL)
	cluster.EndPod(t, "ml", "old", "Error", 1)
	failed := stream.await(t, events.PodFailed, "ml/old").Data
	announcedAgain := len(stream.find(events.PodCreated, anySubject)) > 0
	if failed.Revision != 3 || announcedAgain {
		t.Errorf("the pod was forgotten: %+v", failed)
	}
}

func awaitSnapshot(t *testing.T, js nats.JetStreamContext) {
	t.Helper()
	testenv.Eventually(t, "a snapshot", func() error {
		store, err := js.ObjectStore(snapshotBucket)
		if err != nil {
			return err
		}
		_, err = store.List() // An empty store is an error.
		return err
	})
}

func TestADeletedStreamIsCreatedAgainAndTheRecordsAreRepaired(t *testing.T) {
	t.Parallel()
	const taskStates = `
		select coalesce(string_agg(name || ' ' || state, ', ' order by name), '')
		from taskwire.tasks`

	cluster, natsURL := startAPIServerAndNATS(t)
	database := testenv.Postgres(t)
	watcher := cluster.startWatcher(t, natsURL)
	start(t, "archiver", "--nats-url", natsURL, "--database-url", database)
	start(t, "notifier", "--nats-url", natsURL)
	for _, name := range []string{"gone", "fails", "stays"} {
		cluster.createPod(t, name)
		cluster.RunPod(t, "ml", name)
	}
	awaitRow(t, database, taskStates, "fails running, gone running, stays running")

	// The snapshots are deleted too, so nothing in NATS says that the pod "gone" ever existed.
	watcher.Stop()
	js := must(connectNATS(t, natsURL).JetStream())(t)
	_ = js.DeleteObjectStore(snapshotBucket) // There may be none yet.
	noError(t, js.DeleteStream(events.Stream))
	cluster.deletePod(t, "gone")
	cluster.EndPod(t, "ml", "fails", "Error", 1)
	cluster.startWatcher(t, natsURL)

	awaitRow(t, database, taskStates, "fails failed, gone unknown, stays running")

	// The gap opens an alert. The failed pod does not, because it comes in the watcher's first list.
	stream := subscribe(t, natsURL)
	stream.awaitGap(t, "stream", "created again")
	stream.await(t, events.AlertOpened, anySubject)
	if alerts := stream.find(events.AlertOpened, "ml/"); len(alerts) > 0 {
		t.Errorf("a first list opened an alert: %s", alerts[0].Data.Alert.Title)
	}
}
