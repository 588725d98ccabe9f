package e2e

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

// The statuses that the operators of PyTorchJob, and of a made-up kind AppService, would write.
const (
	torchRunning = "status: {conditions: [{type: Created, status: 'True'}, {type: Running, status: 'True'}]}"
	torchFailed  = "status: {conditions: [{type: Failed, status: 'True', message: '1 Worker replica(s) failed.'}]}"

	appAvailable = "status: {conditions: [{type: Available, status: 'True'}]}"
	appSucceeded = "status: {conditions: [{type: Succeeded, status: 'True'}]}"
	appFailed    = "status: {conditions: [{type: Failed, status: 'True'}]}"
)

// The incidents share one cluster and one `taskwire up`. Every CRD is installed after the watcher has started.
func TestWorkloadsAndWhy(t *testing.T) {
	t.Parallel()
	w := startWorkloadTest(t)

	// These two take a long time to play out, so they are staged first and checked last.
	w.stageLostNode(t)
	w.stageBarePods(t)

	t.Run("an operator's own kind", w.testUnknownKind)
	t.Run("rank 17 of 64 dies first", w.testFirstFailureAmongRanks)
	t.Run("a run that its TTL deletes is started again and again", w.testDuplicateRuns)
	t.Run("a node is lost under a task", w.checkLostNode)
	t.Run("bare pods grouped by the example settings", w.checkBarePods)
}

// workloadTest is what the subtests of TestWorkloadsAndWhy share.
type workloadTest struct {
	cluster   testCluster
	up        service
	stream    *inbox
	torchJobs customKind
}

func startWorkloadTest(t *testing.T) *workloadTest {
	noticeLostNodesSooner := kube.Flags(kube.Controllers, "--node-monitor-grace-period=15s", "--node-monitor-period=1s")
	cluster := startCluster(t, noticeLostNodesSooner)
	cluster.AddNode(t, "node-1", nil)
	cluster.AddNode(t, "node-2", nil)

	natsAddress := testenv.FreeAddr(t)
	up := start(t, "up",
		"--kubeconfig", cluster.Kubeconfig,
		"--data-dir", t.TempDir(),
		"--nats-listen", natsAddress,
		"--log-lines", "0",
		"--config", "../../examples/settings/bare-pods.yaml",
	)
	return &workloadTest{
		cluster:   cluster,
		up:        up,
		stream:    subscribe(t, natsAddress),
		torchJobs: cluster.installCRD(t, "kubeflow.org", "PyTorchJob"),
	}
}

// awaitWhy runs `taskwire why` until its answer contains all the phrases.
func (w *workloadTest) awaitWhy(t *testing.T, task string, phrases ...string) {
	t.Helper()
	testenv.Eventually(t, "why "+task, func() error {
		why := testenv.Start(t, "why", task, "--server", w.up.address)
		why.Wait()
		for _, phrase := range phrases {
			if !strings.Contains(why.Stdout(), phrase) {
				return fmt.Errorf("no %q in:\n%s%s", phrase, why.Stdout(), why.Stderr())
			}
		}
		return nil
	})
}

// stageLostNode cuts off the node of one of two workers. The other worker fails, and the job with it, well before
// Kubernetes notices that the node is gone.
func (w *workloadTest) stageLostNode(t *testing.T) {
	job := w.torchJobs.create(t, "lost", torchRunning)
	w.cluster.startPod(t, podOptions{name: "lost-worker-0", node: "node-1", owner: job})
	w.cluster.startPod(t, podOptions{name: "lost-worker-1", node: "node-2", owner: job})

	w.cluster.CutNode("node-2")
	w.cluster.failPodAt(t, "lost-worker-0", "Error", 1, time.Now().Add(5*time.Second))
	w.torchJobs.patch(t, "lost", torchFailed)
}

func (w *workloadTest) checkLostNode(t *testing.T) {
	w.awaitWhy(t, "lost",
		"PyTorchJob ml/lost: failed",
		"Node node-2 was lost",
		"node_lost",
		"infrastructure",
		"lost-worker-1",
	)
}

// stageBarePods runs two pods with no owner, which the example settings group into task 4711 of the user ana. One
// succeeds and the other fails. The task ends only after the settings' quiet period.
func (w *workloadTest) stageBarePods(t *testing.T) {
	labels := map[string]string{"compute_node": "true", "type": "training"}
	w.cluster.startPod(t, podOptions{name: "ana-4711-0", labels: labels})
	w.cluster.startPod(t, podOptions{name: "ana-4711-1", labels: labels})

	w.cluster.EndPod(t, "ml", "ana-4711-0", "Completed", 0)
	w.awaitWhy(t, "4711", "running")
	w.cluster.EndPod(t, "ml", "ana-4711-1", "Error", 9)
}

func (w *workloadTest) checkBarePods(t *testing.T) {
	task := w.stream.await(t, events.TaskFailed, "ml/4711").Data.Task
	if task.User != "ana" || task.Type != "training" || task.Pods.Total != 2 {
		t.Errorf("the grouped task: %+v", task)
	}
	w.awaitWhy(t, "4711", "failed", "exited with code 9", "ana-4711-1, rank 1")
}

func (w *workloadTest) testUnknownKind(t *testing.T) {
	apps := w.cluster.installCRD(t, "example.com", "AppService")
	app := apps.create(t, "shop", "spec: {replicas: 2}, "+appAvailable)
	w.cluster.startPod(t, podOptions{name: "shop-a", owner: app})
	w.cluster.startPod(t, podOptions{name: "shop-b", owner: app})
	// With a grace period and no kubelet, the pod stays terminating.
	noError(t, w.cluster.Client.CoreV1().Pods("ml").Delete(t.Context(), "shop-b", metav1.DeleteOptions{}))

	task := w.stream.await(t, events.TaskRunning, "ml/shop").Data.Task
	if task.Kind != "AppService" || task.ID != string(app.UID) {
		t.Errorf("the task: %+v", task)
	}

	// The archive has both pods, but counts only one as a current replica.
	fetchTask := func() string {
		body, _ := w.up.get("/api/v1/tasks/" + task.ID)
		return body
	}
	awaitText(t, fetchTask, `"podCounts":{"total":2,"running":1,"terminating":1}`)
	var archived struct {
		Replicas events.Replicas
		Pods     []events.Pod
	}
	body := fetchTask()
	noError(t, json.Unmarshal([]byte(body), &archived))
	if *archived.Replicas.Wanted != 2 || archived.Replicas.Current != 1 {
		t.Errorf("want 1 of 2 replicas: %s", body)
	}
	if len(archived.Pods) != 2 || !strings.HasPrefix(archived.Pods[0].Name, "shop-") {
		t.Errorf("want both pods: %s", body)
	}

	w.cluster.EndPod(t, "ml", "shop-a", "OOMKilled", 137)
	apps.patch(t, "shop", appFailed)
	w.awaitWhy(t, "appservice/shop", "AppService ml/shop: failed", "ran out of memory", "shop-a")
}

func (w *workloadTest) testFirstFailureAmongRanks(t *testing.T) {
	const (
		workers     = 64
		firstToFail = 17
	)
	podName := func(rank int) string { return "llm-worker-" + strconv.Itoa(rank) }

	spec := fmt.Sprintf("spec: {pytorchReplicaSpecs: {Worker: {replicas: %d}}}", workers)
	job := w.torchJobs.create(t, "llm", spec+", "+torchRunning)
	for rank := range workers {
		labels := map[string]string{"training.kubeflow.org/replica-index": strconv.Itoa(rank)}
		w.cluster.startPod(t, podOptions{name: podName(rank), labels: labels, owner: job})
	}

	// One rank runs out of memory, and its peers fail two seconds later. The failures are reported in the order of the
	// ranks, so the first to happen is not the first that the watcher sees.
	outOfMemoryAt := time.Now()
	for rank := range workers {
		if rank == firstToFail {
			w.cluster.failPodAt(t, podName(rank), "OOMKilled", 137, outOfMemoryAt)
		} else {
			w.cluster.failPodAt(t, podName(rank), "Error", 1, outOfMemoryAt.Add(2*time.Second))
		}
	}
	w.torchJobs.patch(t, "llm", torchFailed)
	w.torchJobs.delete(t, "llm")

	w.awaitWhy(t, "llm-worker-3",
		"PyTorchJob ml/llm: failed",
		"ran out of memory (limit 64Gi)",
		"llm-worker-17, rank 17, on node node-1",
		"63 other pods exited with code 1",
	)
	failures := w.stream.find(events.TaskFailed, "ml/llm")
	alerts := w.stream.find(events.AlertOpened, "ml/llm")
	if len(failures) != 1 || len(alerts) != 1 {
		t.Errorf("%d failures and %d alerts, want one of each", len(failures), len(alerts))
	}
}

// testDuplicateRuns plays a cron controller that starts the same scheduled run again each time that a TTL has deleted
// the finished one. The run of March 1 happens three times, and that of March 2 once.
func (w *workloadTest) testDuplicateRuns(t *testing.T) {
	schedules := w.cluster.installCRD(t, "apps.kruise.io", "AdvancedCronJob")
	schedule := schedules.create(t, "nightly", "spec: {}")
	jobs := w.cluster.installCRD(t, "apps.kruise.io", "BroadcastJob")

	const completedRun = `
		metadata: {annotations: {apps.kruise.io/scheduled-at: '2026-03-%sT02:00:00Z'}},
		status: {phase: completed}`
	var taskIDs []string
	for _, day := range []string{"01", "01", "01", "02"} {
		name := "nightly-" + day
		run := jobs.create(t, name, fmt.Sprintf(completedRun, day), *schedule)
		taskIDs = append(taskIDs, string(run.UID))
		w.stream.awaitAtLeast(t, len(taskIDs), events.TaskCreated, "ml/nightly")
		jobs.delete(t, name)
	}

	created := w.stream.find(events.TaskCreated, "ml/nightly")
	if first := created[0].Data; first.Cause != nil {
		t.Errorf("the first run has the cause %+v", first.Cause)
	}
	if second := created[1].Data.Task; second.Parent.Name != "nightly" {
		t.Errorf("the second run has the parent %+v", second.Parent)
	}
	if third := created[2].Data.Task; third.Duplicate.Runs != 3 {
		t.Errorf("the third run is counted as %+v", third.Duplicate)
	}
	if nextDay := created[3].Data; nextDay.Cause != nil {
		t.Errorf("the next day's run has the cause %+v", nextDay.Cause)
	}

	w.awaitWhy(t, taskIDs[2], "duplicate_run", "3 times", "starting deadline")
	alerts := w.stream.awaitAtLeast(t, 1, events.AlertOpened, "ml/nightly")
	if len(alerts) != 1 || alerts[0].Data.Cause.Code != events.CauseDuplicateRun {
		t.Errorf("want one alert about the duplicate runs: %+v", alerts)
	}
}

func TestCustomKindsAcrossARestartAndTheRemovalOfTheirDefinition(t *testing.T) {
	t.Parallel()
	cluster, natsURL := startAPIServerAndNATS(t)
	apps := cluster.installCRD(t, "example.com", "AppService")
	watcher := cluster.startWatcher(t, natsURL)
	stream := subscribe(t, natsURL)
	for _, name := range []string{"ends", "orphaned"} {
		app := apps.create(t, name, appAvailable)
		cluster.startPod(t, podOptions{name: name + "-0", owner: app})
		stream.await(t, events.TaskRunning, "ml/"+name)
	}

	// One task ends while the watcher is down. Only its custom resource says so.
	watcher.Stop()
	apps.patch(t, "ends", appSucceeded)
	watcher = cluster.startWatcher(t, natsURL)
	stream.await(t, events.TaskSucceeded, "ml/ends")

	// The CRD is removed, so the other task's outcome has to come from its pod.
	noError(t, cluster.crds().Delete(t.Context(), "appservices.example.com", metav1.DeleteOptions{}))
	awaitText(t, watcher.Stderr, "no longer has appservices.example.com")
	cluster.EndPod(t, "ml", "orphaned-0", "Error", 2)
	cause := stream.await(t, events.TaskFailed, "ml/orphaned").Data.Cause
	if cause.Code != events.CauseExitCode {
		t.Errorf("the orphaned task has the cause %+v", cause)
	}

	log := watcher.Stderr()
	if count := strings.Count(log, "by their pods") + strings.Count(log, "by its pods"); count != 1 {
		t.Errorf("the watcher said %d times that it falls back on pods:\n%s", count, log)
	}
}
