package archiver_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
)

// interruptionBy returns an interruption whose root cause is an exit of a pod's container "main".
func interruptionBy(number int, podUID string, code events.CauseCode, at time.Time) events.Interruption {
	cause := &events.Cause{Code: code, Fault: events.FaultUser, Pod: podUID, Container: "main", At: at}
	return events.Interruption{Number: number, Cause: cause, PodUID: podUID, At: at}
}

// interruptionEvent is an event of the running task "train" that carries an interruption.
func interruptionEvent(eventType events.Type, interruption events.Interruption) events.Event {
	task := job("train")
	task.CreatedAt = second(0)
	task.InterruptionCount = interruption.Number
	return newEvent(eventType, events.Data{Task: task, Interruption: &interruption})
}

// exitLogEvent has the one line that a container in the task "train" printed before it exited at some time.
func exitLogEvent(podUID, container string, exitedAt time.Time, line string) events.Event {
	e := logEvent("train", podUID)
	e.Time = exitedAt
	e.Data.Log.Container = container
	e.Data.Log.Lines = []string{line}
	return e
}

// describeInterruption returns the pod and the last line of one interruption of the task "train", or "-" for each.
func (r *replica) describeInterruption(number int) string {
	r.t.Helper()
	detail, err := r.client.Interruption(r.t.Context(), "train", number)
	must(r.t, err)
	pod, line := "-", "-"
	if detail.Pod != nil {
		pod = detail.Pod.UID
	}
	if detail.Log != nil {
		line = detail.Log.Data.Log.Lines[0]
	}
	return pod + " " + line
}

func (r *replica) wantInterruptions(descriptions ...string) {
	r.t.Helper()
	for i, want := range descriptions {
		if got := r.describeInterruption(i + 1); got != want {
			r.t.Errorf("interruption %d has %q, want %q", i+1, got, want)
		}
	}
}

func TestAnInterruptionIsRecordedAsItWasLastReported(t *testing.T) {
	first := interruptionBy(1, "victim", events.CauseExitCode, second(12))
	corrected := interruptionBy(1, "root", events.CauseOOMKilled, second(10))
	corrected.Cause.Summary = "Out of memory."
	corrected.Cause.Rank = new(3)
	corrected.Cause.Node = "gpu-1"
	corrected.ResumedAt = second(20)
	preempted := &events.Cause{Code: events.CausePreempted, Fault: events.FaultInfrastructure}
	inNextAttempt := interruptionEvent(events.TaskInterrupted,
		events.Interruption{Number: 2, Cause: preempted, At: second(50)})
	inNextAttempt.Data.Task.Attempt = 2
	published := []events.Event{
		taskEvent("calm", events.StateRunning),
		interruptionEvent(events.TaskInterrupted, first),
		interruptionEvent(events.TaskUpdated, corrected),
		inNextAttempt,
	}

	inOneBatchAndInMany(t, published, func(h *harness) {
		h.wantRows(`
			SELECT task_id, cluster, namespace, attempt, number, cause_code, cause_fault, cause_summary, cause->>'code',
				pod, rank, node, interrupted_at::time, resumed_at::time
			FROM taskwire.interruptions ORDER BY number`,
			"train|prod|ml|1|1|oom_killed|user|Out of memory.|oom_killed|root|3|gpu-1|00:00:10|00:00:20",
			"train|prod|ml|2|2|preempted|infrastructure||preempted|-|-|-|00:00:50|-")
		h.wantRows(`SELECT id, interruptions FROM taskwire.tasks ORDER BY id`, "calm|0", "train|2")

		r := h.start()
		r.wantLists(api.TasksPath, "interruptionCount", map[string]string{"name=train": "2"})
		for _, view := range []string{"full", "brief"} {
			var train, calm api.TaskDetail
			r.get(api.TasksPath+"/train?view="+view, &train)
			r.get(api.TasksPath+"/calm?view="+view, &calm)
			got := train.Interruptions
			if len(got) != 2 || got[0].PodUID != "root" || !got[0].ResumedAt.Equal(second(20)) || got[1].Attempt != 2 {
				h.t.Errorf("the %s view has %+v", view, got)
			}
			if calm.Interruptions == nil || len(calm.Interruptions) > 0 {
				h.t.Errorf("the %s view of a calm task has %#v, want an empty array", view, calm.Interruptions)
			}
		}
	})
}

func TestAnInterruptionThatHasNotChangedIsNotWrittenAgain(t *testing.T) {
	const selectRowVersion = `SELECT xmin FROM taskwire.interruption_records`
	h := newHarness(t)
	h.start()
	interruption := interruptionBy(1, "p", events.CauseExitCode, second(10))
	h.publish(interruptionEvent(events.TaskInterrupted, interruption))
	h.awaitArchived()
	version := h.sql(selectRowVersion)

	h.publish(interruptionEvent(events.TaskUpdated, interruption))
	h.awaitArchived()
	h.wantRows(selectRowVersion, version)
}

func TestASnapshotGivesItsInterruptionUnlessTheArchiveHasNewer(t *testing.T) {
	h := newHarness(t)
	onlyInSnapshot := interruptionEvent(events.TaskUpdated, interruptionBy(7, "q", events.CauseExitCode, second(5)))
	onlyInSnapshot.Data.Task.ID = "other"
	outdated := interruptionEvent(events.TaskUpdated, interruptionBy(1, "p", events.CauseExitCode, second(10)))
	h.storeSnapshot("watcher_prod", onlyInSnapshot, outdated)
	h.publish(interruptionEvent(events.TaskUpdated, interruptionBy(1, "p", events.CauseOOMKilled, second(10))))
	h.expireAllBut(1)

	h.start().awaitMetric("snapshots_applied_total", 1)
	h.wantRows(`SELECT task_id, number, cause_code FROM taskwire.interruptions ORDER BY task_id`,
		"other|7|exit_code", "train|1|oom_killed")
}

func TestEachInterruptionHasItsOwnLastLinesForAsLongAsItsTask(t *testing.T) {
	h := newHarness(t)
	now := time.Now().Truncate(time.Second)
	deletedPod := func(uid string) events.Event {
		e := podEvent("train", uid, events.StateFailed)
		e.Data.Pod.DeletedAt = now
		return e
	}
	eviction := interruptionBy(3, "evicted", events.CauseEvicted, second(300))
	eviction.Cause.Container = ""
	h.publish(
		// One container crashes three times. Nobody could fetch the lines of its second exit.
		deletedPod("loop"),
		exitLogEvent("loop", "main", second(100), "first"),
		exitLogEvent("loop", "helper", second(100), "another container"),
		interruptionEvent(events.TaskInterrupted, interruptionBy(1, "loop", events.CauseExitCode, second(100))),
		interruptionEvent(events.TaskInterrupted, interruptionBy(2, "loop", events.CauseExitCode, second(110))),
		exitLogEvent("loop", "main", second(120), "third"),

		deletedPod("evicted"),
		exitLogEvent("evicted", "main", second(200), "an earlier crash"),
		exitLogEvent("evicted", "main", second(310), "terminated"),
		interruptionEvent(events.TaskInterrupted, eviction),

		logEvent("train", "last"),
	)
	r := h.start()
	h.awaitArchived()
	r.wantInterruptions("loop first", "loop -", "evicted terminated")

	// After 7 days the events are still there, since they are not routine.
	h.pruneAfterDays(89)
	h.wantRows(`SELECT count(*) FROM taskwire.events WHERE type = 'taskwire.task.interrupted'`, "3")

	// The task is still in its cluster, so it outlives even its own retention.
	h.pruneAfterDays(402)
	r.wantInterruptions("- first", "- -", "- terminated")
	h.wantRows(`SELECT data#>>'{log,lines,0}' FROM taskwire.events ORDER BY time`, "first", "terminated")

	deleted := taskEvent("train", events.StateStopped)
	deleted.Data.Task.DeletedAt = now
	h.publish(deleted)
	h.awaitArchived()
	h.pruneAfterDays(402)
	h.wantRows(selectContents, "- / - / - / - / -")
	h.wantRows(`SELECT count(*) FROM taskwire.interruptions`, "0")
}

func TestACulpritThatOutlastedItsVictimsHasItsLatestLines(t *testing.T) {
	h := newHarness(t)
	logOfRun := func(podUID string, run int, at time.Time, line string) events.Event {
		e := exitLogEvent(podUID, "main", at, line)
		e.Data.Log.Run = run
		e.Data.Log.Signature = &events.Signature{Name: "python_exception"}
		return e
	}
	hang := interruptionBy(1, "hung", events.CauseStalled, second(100))
	hang.ResumedAt = second(130)
	crash := interruptionBy(2, "loop", events.CauseExitCode, second(200))
	crash.Cause.Signature = "python_exception"
	crash.ResumedAt = second(230)
	h.publish(
		// A running container's log is dated when it is read, and that can be later than the time of its exit.
		logOfRun("hung", 1, second(103), "read first"),
		logOfRun("hung", 1, second(102), "read again"),
		interruptionEvent(events.TaskInterrupted, hang),

		logOfRun("loop", 4, second(190), "the crash before"),
		logOfRun("loop", 5, second(210), "its own"),
		logOfRun("loop", 6, second(240), "the crash after"),
		interruptionEvent(events.TaskInterrupted, crash),
	)
	r := h.start()
	h.awaitArchived()
	r.wantInterruptions("- read again", "- its own")

	h.pruneAfterDays(402)
	r.wantInterruptions("- read again", "- its own")
}

func TestAnInterruptionThatCannotBeShownIsRefusedClearly(t *testing.T) {
	h := newHarness(t)
	elsewhere := []events.Event{
		podEvent("train", "p", events.StateFailed),
		exitLogEvent("p", "main", second(10), "hidden"),
	}
	for i := range elsewhere {
		elsewhere[i].Data.Namespace = "secret"
	}
	h.publish(interruptionEvent(events.TaskInterrupted, interruptionBy(1, "p", events.CauseExitCode, second(10))))
	h.publish(elsewhere...)
	r := h.start()
	h.awaitArchived()

	unlimited := newDirectAPI(t, h.databaseURL)
	wantAnswer := func(caller directAPI, path string, wantStatus int, wantInBody string) {
		t.Helper()
		status, body := caller.get(api.TasksPath + path)
		if status != wantStatus || !strings.Contains(body, wantInBody) {
			t.Errorf("%s gave %d %s, want %d with %q", path, status, body, wantStatus, wantInBody)
		}
	}
	wantAnswer(unlimited, "/train/interruptions/2", http.StatusNotFound, "has no interruption 2")
	wantAnswer(unlimited, "/train/interruptions/99999999999", http.StatusNotFound, "has no interruption")
	wantAnswer(unlimited, "/absent/interruptions/1", http.StatusNotFound, "no task has the id")
	for _, number := range []string{"0", "-1", "first", "1.5"} {
		wantAnswer(unlimited, "/train/interruptions/"+number, http.StatusBadRequest, "a whole number from 1")
	}

	// A scope hides the task, and also what the task has in another namespace.
	outsider := unlimited.withScope([]string{"secret"})
	wantAnswer(outsider, "/train/interruptions/1", http.StatusNotFound, "no task has the id")
	r.wantInterruptions("p hidden")
	status, body := unlimited.withScope([]string{"ml"}).get(api.TasksPath + "/train/interruptions/1")
	if status != http.StatusOK || strings.Contains(body, "secret") {
		t.Errorf("in scope, the interruption gave %d %s", status, body)
	}
}

func TestTheCauseNamesTheFirstFailureAndNotItsReplacement(t *testing.T) {
	h := newHarness(t)
	for i, uid := range []string{"earlier", "blamed", "replacement"} {
		pod := gpuPod{task: "train", uid: uid, from: hour(i), until: hour(i + 1)}.failed()
		pod.Data.Pod.Name = "train-0"
		pod.Data.Pod.DeletedAt = hour(i + 1)
		log := logEvent("train", uid)
		log.Data.Log.Name = "train-0"
		h.publish(pod, log)
	}
	failed := failedTaskEvent("train", hour(0), hour(3), &events.Cause{Code: events.CauseOOMKilled, Pod: "train-0"})
	failed.Data.Task.FirstFailure = &events.Failure{UID: "blamed", Pod: "train-0"}
	h.publish(failed)
	r := h.start()
	h.awaitArchived()
	wantOneLog(t, r.task("train"), "bye from blamed")

	h.pruneAfterDays(91)
	wantOneLog(t, r.task("train"), "bye from blamed")
	h.wantRows(`SELECT object_uid FROM taskwire.events`, "blamed")
}

func TestATaskThatRestartedOftenGivesItsLatestRuns(t *testing.T) {
	const (
		interruptions = 2010
		// These are the most interruptions that a detail holds, and how many pods are enough of such a task.
		maxDetailInterruptions = 2000
		latestPods             = 500
	)
	h := newHarness(t)
	for n := 1; n <= interruptions; n++ {
		uid := fmt.Sprint("run-", n)
		h.publish(
			gpuPod{task: "train", uid: uid, from: second(60*n - 50), until: second(60 * n)}.failed(),
			interruptionEvent(events.TaskInterrupted, interruptionBy(n, uid, events.CauseOOMKilled, second(60*n))),
		)
	}
	// This pod is the oldest and has no cause, but it still runs.
	h.publish(gpuPod{task: "train", uid: "launcher", from: second(0)}.running())
	r := h.start()
	h.awaitArchived()

	detail := r.task("train")
	if got := detail.Interruptions; len(got) != maxDetailInterruptions || got[0].Number != 11 {
		t.Errorf("there are %d interruptions, from number %d", len(got), got[0].Number)
	}
	if len(detail.Pods) != latestPods || detail.PodsOmitted != interruptions+1-latestPods {
		t.Fatalf("there are %d pods, with %d omitted", len(detail.Pods), detail.PodsOmitted)
	}
	if first, last := detail.Pods[0].UID, detail.Pods[latestPods-1].UID; first != "launcher" || last != "run-2010" {
		t.Errorf("the pods go from %s to %s", first, last)
	}
	r.wantInterruptions("run-1 -")
}
