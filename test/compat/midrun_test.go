package compat

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/taskwire/taskwire/internal/testenv/kube"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnUpgradeWhileATaskIsBetweenTwoRuns(t *testing.T) {
	if *storeMidRun != "" && !t.Run("store", func(t *testing.T) { storeMidRunRelease(t, *storeMidRun) }) {
		return
	}
	releases := must(filepath.Glob(midRunDir + "/*.zip"))(t)
	if len(releases) == 0 {
		t.Fatalf("there is nothing in %s", midRunDir)
	}
	for _, path := range releases {
		t.Run(strings.TrimSuffix(filepath.Base(path), ".zip"), func(t *testing.T) {
			checkStoredRows(t, path)
			t.Run("from the snapshots", func(t *testing.T) {
				t.Parallel()
				checkMidRunUpgrade(t, unzip(t, path))
			})
			t.Run("from the stream alone", func(t *testing.T) {
				t.Parallel()
				checkMidRunUpgrade(t, unzipWithoutSnapshots(t, path))
			})
		})
	}
}

// checkMidRunUpgrade goes on from the stored data, on a cluster that has the stored objects.
func checkMidRunUpgrade(t *testing.T, dir string) {
	stored := string(must(os.ReadFile(filepath.Join(dir, eventsName)))(t))
	var storedUsage usageReport
	must(0, json.Unmarshal(must(os.ReadFile(filepath.Join(dir, usageName)))(t), &storedUsage))(t)

	c, database := restoreCluster(t, dir), restore(t, dir)
	webhook, posted := listen(t)
	u := startUp(t, c, filepath.Join(dir, dataName), database, webhook)
	stream, conn := u.follow(), connect(t, database)
	checkFinishedUsage(t, u, storedUsage)

	// The Job controller replaces the failed pods at once, since its back-off is long over.
	c.StartPart(kube.Scheduler)
	c.StartPart(kube.Controllers)
	replacements := runNewPods(t, c, waitingJob, 2)
	interruption := awaitEvent(t, stream, events.TaskInterrupted, "ml/"+waitingJob).Data.Interruption
	storedFailure := awaitEvent(t, stream, events.PodFailed, "ml/"+waitingJob+"-1").Data.Pod
	hasStoredCause := interruption.Cause.Code == events.CauseOOMKilled && interruption.PodUID == storedFailure.UID
	if interruption.Number != 1 || !hasStoredCause {
		t.Errorf("the interruption is %+v, with the cause %+v", interruption, interruption.Cause)
	}

	// Both Jobs now fail of something else, which their records and their alerts must name.
	c.EndPod(t, "ml", replacements[0], "Error", 3)
	c.EndPod(t, "ml", replacements[1], "Error", 1)
	c.EndPod(t, "ml", runningPodOf(t, c, recoveredJob), "Error", 4)
	for job, exitCode := range map[string]int{waitingJob: 3, recoveredJob: 4} {
		const failedTask = `{"name": %q, "state": "failed", "cause": {"code": "exit_code", "exitCode": %d}}`
		awaitRow(t, conn, row{"tasks", fmt.Appendf(nil, failedTask, job, exitCode)})
		const criticalAlert = `{"name": %q, "severity": "critical", "cause_code": "exit_code"}`
		awaitRow(t, conn, row{"alerts", fmt.Appendf(nil, criticalAlert, job)})
	}
	const archived = `{"number": 1, "cause_code": "oom_killed", "pod": %q}`
	awaitRow(t, conn, row{"interruptions", fmt.Appendf(nil, archived, storedFailure.Name)})

	sinceUpgrade := decodeAll(t, stream())[strings.Count(stored, "\n"):]
	checkOneInterruptionAndNoGap(t, sinceUpgrade)
	checkNoPageForEarlierRun(t, sinceUpgrade)
	checkNothingSkippedOrRepeated(t, u, stored, stream(), posted())
	checkFinishedUsage(t, u, storedUsage)
	checkFirstRunsStayLostToOOM(t, u.usage(runningUser, storedUsage.Since, storedUsage.Until), decodeAll(t, stored))
}

// checkOneInterruptionAndNoGap wants no interruption for recoveredJob, which ran again before the upgrade.
func checkOneInterruptionAndNoGap(t *testing.T, sinceUpgrade []events.Event) {
	t.Helper()
	var interrupted []string
	for _, e := range sinceUpgrade {
		if e.Type == events.TaskInterrupted {
			interrupted = append(interrupted, e.Data.Task.Name)
		}
		if e.Type == events.WatcherGap {
			t.Errorf("the watcher did not go on where it stopped: %+v", e.Data.Watcher.Gap)
		}
	}
	if !slices.Equal(interrupted, []string{waitingJob}) {
		t.Errorf("task.interrupted was published for %v, want it once, for %s", interrupted, waitingJob)
	}
}

// checkNoPageForEarlierRun checks that each alert names the final failure from the moment that it is critical.
func checkNoPageForEarlierRun(t *testing.T, sinceUpgrade []events.Event) {
	t.Helper()
	for _, e := range sinceUpgrade {
		alert := e.Data.Alert
		if alert == nil || alert.Severity != events.SeverityCritical || e.Data.Task.User != runningUser {
			continue
		}
		if e.Data.Cause.Code != events.CauseExitCode {
			t.Errorf("a critical alert names an earlier run's failure: %s", alert.Title)
		}
	}
}

// restoreCluster starts an API server that has the stored objects. Its versions are past the stored ones, so that the
// watcher resumes its watches, as it does after a real upgrade.
func restoreCluster(t *testing.T, dir string) *kube.Cluster {
	t.Helper()
	c := kube.Start(t, kube.APIOnly(), onlyJobController)
	c.SetIdentity(t, identity)

	// A stored position can be later than every stored object, so this goes well past them.
	const margin = 200
	var objects [][]byte
	newestVersion := 0
	for _, line := range readLines(t, filepath.Join(dir, objectsName)) {
		var object unstructured.Unstructured
		must(0, object.UnmarshalJSON([]byte(line)))(t)
		newestVersion = max(newestVersion, must(strconv.Atoi(object.GetResourceVersion()))(t))
		object.SetResourceVersion("")
		objects = append(objects, must(object.MarshalJSON())(t))
	}
	advanceVersion(t, c, newestVersion+margin)

	for _, object := range objects {
		c.PutObject(t, object)
	}
	c.Namespace(t, "ml")
	return c
}

// advanceVersion makes changes until the cluster has reached a resourceVersion.
func advanceVersion(t *testing.T, c *kube.Cluster, to int) {
	t.Helper()
	for version := 0; version < to; {
		filler := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprint("filler-", version)}}
		created := must(c.Client.CoreV1().ConfigMaps("default").Create(t.Context(), filler, metav1.CreateOptions{}))(t)
		version = must(strconv.Atoi(created.ResourceVersion))(t)
	}
}

func runningPodOf(t *testing.T, c *kube.Cluster, job string) string {
	t.Helper()
	options := metav1.ListOptions{LabelSelector: "job-name=" + job, FieldSelector: "status.phase=Running"}
	pods := must(c.Client.CoreV1().Pods("ml").List(t.Context(), options))(t)
	if len(pods.Items) != 1 {
		t.Fatalf("%s has %d running pods, want one", job, len(pods.Items))
	}
	return pods.Items[0].Name
}

// checkFinishedUsage checks that the Jobs which had finished have the figures that the release gave them.
func checkFinishedUsage(t *testing.T, u up, stored usageReport) {
	t.Helper()
	if diff := cmp.Diff(stored, u.usage(finishedUser, stored.Since, stored.Until)); diff != "" {
		t.Errorf("the usage of finished tasks has changed (-stored +now):\n%s", diff)
	}
}

// checkFirstRunsStayLostToOOM checks that the pods which failed before the upgrade, the victim too, are charged to the
// OOM kills and not to their Jobs' final failures.
func checkFirstRunsStayLostToOOM(t *testing.T, report usageReport, stored []events.Event) {
	t.Helper()
	var want, got float64
	for _, e := range stored {
		if e.Type == events.PodFailed && e.Data.Task.User == runningUser {
			want += gpusPerPod * e.Data.Pod.FinishedAt.Sub(e.Data.Pod.ScheduledAt).Hours()
		}
	}
	for _, item := range report.Items {
		if item.Cause == string(events.CauseOOMKilled) {
			got += item.LostGPUHours
		}
	}

	const roundingError = 1e-9
	if want == 0 || math.Abs(got-want) > roundingError {
		t.Errorf("%g GPU-hours are lost to OOM kills, want %g: %+v", got, want, report.Items)
	}
}
