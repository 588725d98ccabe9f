package archiver_test

// These tests are about which hours are lost, and to what. Most take their events from the watcher's core, as
// fixtures_watcher_test.go plays them.

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

// wantGPUHours checks the GPU-hours of the first day by cause and fault, the most first. Those that are not lost
// are called "kept".
func (r *replica) wantGPUHours(stage, want string) {
	r.t.Helper()
	report := r.usage(api.UsageQuery{By: "cause,fault", Since: rfc3339(hour(0)), Until: rfc3339(hour(24))})
	var groups []string
	for _, row := range report.Items {
		name, wantLost := groupOf(row), row.GPUHours
		if name == "" {
			name, wantLost = "kept", 0
		}
		if row.LostGPUHours != wantLost {
			r.t.Errorf("%s: %s has %v lost GPU-hours, want %v", stage, name, row.LostGPUHours, wantLost)
		}
		groups = append(groups, fmt.Sprint(name, " ", row.GPUHours))
	}
	if got := strings.Join(groups, ", "); got != want {
		r.t.Errorf("%s:\ngot  %s\nwant %s", stage, got, want)
	}
}

// wantGPUHoursHoweverDelivered checks that the events give the same figures in one batch and in many, and again after
// each of them has come a second time.
func wantGPUHoursHoweverDelivered(t *testing.T, published []events.Event, want string) {
	inOneBatchAndInMany(t, published, func(h *harness) {
		r := h.start()
		r.wantGPUHours("at first", want)
		for _, e := range published {
			h.publish(e)
			h.awaitArchived()
		}
		r.wantGPUHours("after redelivery", want)
	})
}

// gangWithThreeFailures has a node drained under it, is preempted, and then fails by a bug of its own.
func gangWithThreeFailures(checkpointEvery string) []events.Event {
	w := newWatchedJob(corev1.RestartPolicyNever, checkpointEvery)
	w.at(10, 0).drainNodeOf(1)
	w.at(10, 15).exit(exitError, 0) // It has timed out waiting for its peer.
	w.at(10, 30).exit(exitBySIGTERM, 1)

	w.at(11, 0).startPods(0, 1)
	w.at(15, 0).preemptByQueue()
	w.at(15, 15).exit(exitBySIGTERM, 0, 1)

	w.at(17, 0).readmit()
	w.at(20, 0).exit(exitError, 0)
	w.end(batchv1.JobFailed, batchv1.JobReasonBackoffLimitExceeded)
	w.deletePods(1)
	w.at(20, 15).exit(exitBySIGTERM, 1)
	return w.eventsOfTheDay()
}

// Each of the gang's two pods holds 8 GPUs.
//
//	run  cause      starts  fails  pods end      hours before the failure  pod-hours after it
//	1    evicted     0:00   10:00  10:15, 10:30  10                        0.25 + 0.5  = 0.75
//	2    preempted  11:00   15:00  15:15, 15:15   4                        0.25 + 0.25 = 0.5
//	3    exit_code  17:00   20:00  20:00, 20:15   3                        0    + 0.25 = 0.25
//
// A run loses 8 × (2 × the hours before, at most one checkpoint's + the pod-hours after), and the rest is kept:
//
//	run   no checkpoints           every 30m                every 5h
//	1     8 × (20 + 0.75) = 166    8 × (1 + 0.75) = 14      8 × (10 + 0.75) = 86
//	2     8 × (8 + 0.5)   =  68    8 × (1 + 0.5)  = 12      8 × (8 + 0.5)   = 68
//	3     8 × (6 + 0.25)  =  50    8 × (1 + 0.25) = 10      8 × (6 + 0.25)  = 50
//	kept                      0    284 - 36      = 248      284 - 204       = 80
const (
	gangWithoutCheckpoints = "evicted infrastructure 166, preempted infrastructure 68, exit_code user 50"
	gangEvery30Minutes     = "kept 248, evicted infrastructure 14, preempted infrastructure 12, exit_code user 10"
	gangEvery5Hours        = "evicted infrastructure 86, kept 80, preempted infrastructure 68, exit_code user 50"
)

func TestEachRunOfAGangIsLostToItsOwnRootCause(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct{ checkpointEvery, want string }{
		"no checkpoints":      {"", gangWithoutCheckpoints},
		"frequent ones":       {"30m", gangEvery30Minutes},
		"rare ones":           {"5h", gangEvery5Hours},
		"a value that is bad": {"500 steps", gangWithoutCheckpoints},
	} {
		t.Run(name, func(t *testing.T) {
			wantGPUHoursHoweverDelivered(t, gangWithThreeFailures(test.checkpointEvery), test.want)
		})
	}
}

func TestLossesDoNotDependOnWhetherTasksOrPodsComeFirst(t *testing.T) {
	t.Parallel()
	var ofTask, ofPods []events.Event
	for _, e := range gangWithThreeFailures("30m") {
		if e.Type.Kind() == events.KindTask {
			ofTask = append(ofTask, e)
		} else {
			ofPods = append(ofPods, e)
		}
	}
	for name, published := range map[string][]events.Event{
		"the task": slices.Concat(ofTask, ofPods),
		"the pods": slices.Concat(ofPods, ofTask),
	} {
		t.Run(name, func(t *testing.T) {
			inOneBatchAndInMany(t, published, func(h *harness) { h.start().wantGPUHours(name, gangEvery30Minutes) })
		})
	}
}

// Rank 0 loses its 2 hours, which are 16 GPU-hours. Its retry keeps 3 hours, and rank 1 keeps 6: 8 × 9 = 72.
func TestAShardThatRanOnLosesNothing(t *testing.T) {
	w := newWatchedJob(corev1.RestartPolicyNever, "")
	w.at(2, 0).exit(exitOutOfMemory, 0)
	w.at(3, 0).startPods(0)
	w.at(6, 0).exit(exitSuccess, 0, 1)
	w.end(batchv1.JobComplete, "")
	wantGPUHoursHoweverDelivered(t, w.eventsOfTheDay(), "kept 72, oom_killed user 16")
}

// One shard fails after 2 hours, and its retry never starts. A person deletes the Job at hour 6. The other shard has
// then run for 6 hours, which are 48 GPU-hours.
func TestAShardLosesNothingIfItsTaskIsDeletedBeforeItResumes(t *testing.T) {
	running := gpuPod{task: "train", uid: "shard", gpus: 8, from: hour(0)}
	stopped := running
	stopped.until = hour(6)
	failed := gpuPod{task: "train", uid: "failed", gpus: 8, from: hour(0), until: hour(2)}

	interruption := interruptionBy(1, "failed", events.CauseOOMKilled, hour(2))
	deleted := interruptionEvent(events.TaskStopped, interruption)
	deleted.Data.Task.State = events.StateStopped
	deleted.Data.Task.FinishedAt = hour(6)

	published := []events.Event{
		running.running(),
		failed.failed(),
		interruptionEvent(events.TaskInterrupted, interruption),
		stopped.event(events.StateStopped),
		deleted,
	}
	wantGPUHoursHoweverDelivered(t, published, "kept 48, oom_killed user 16")
}

// Both pods hold 8 GPUs from hour 0 to hour 8, which makes 128 GPU-hours.
//
//	cause       pods  start  fail  restart  no checkpoints       every 30m
//	oom_killed  2     0:00   2:00  2:15     16 × 2.25 = 36       16 × (0.5 + 0.25) = 12
//	exit_code   1     2:15   5:00  5:15      8 × 3    = 24        8 × (0.5 + 0.25) =  6
//
// If the Job then fails at hour 8 by a deadline, that loses what is left: 128 - 60 = 68, or 16 × 0.5 = 8.
func TestEachRunOfAContainerRestartedInPlaceIsLostToItsInterruption(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		checkpointEvery string
		fails           bool
		want            string
	}{
		"succeeds":                  {"", false, "kept 68, oom_killed user 36, exit_code user 24"},
		"succeeds with checkpoints": {"30m", false, "kept 110, oom_killed user 12, exit_code user 6"},
		"fails":                     {"", true, "deadline_exceeded user 68, oom_killed user 36, exit_code user 24"},
		"fails with checkpoints": {
			"30m", true, "kept 102, oom_killed user 12, deadline_exceeded user 8, exit_code user 6",
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWatchedJob(corev1.RestartPolicyOnFailure, test.checkpointEvery)
			w.at(2, 0).exit(exitOutOfMemory, 0)
			w.exit(exitError, 1) // This is a victim.
			w.at(2, 15).restartInPlace(0, 1)
			w.at(5, 0).exit(exitError, 1)
			w.at(5, 15).restartInPlace(1)

			w.at(8, 0)
			if test.fails {
				w.end(batchv1.JobFailed, batchv1.JobReasonDeadlineExceeded)
				w.deletePods(0, 1)
				w.exit(exitBySIGTERM, 0, 1)
			} else {
				w.exit(exitSuccess, 0, 1)
				w.end(batchv1.JobComplete, "")
			}
			wantGPUHoursHoweverDelivered(t, w.eventsOfTheDay(), test.want)
		})
	}
}

func TestACorrectedCauseTakesTheLossWithIt(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	w := newWatchedJob(corev1.RestartPolicyOnFailure, "")
	w.at(2, 0).exit(exitError, 0) // This container is restarted in place, and the other pod is replaced.
	w.deletePods(1)
	w.exit(exitBySIGTERM, 1)
	w.at(3, 0).restartInPlace(0)
	w.startPods(1)
	w.at(4, 0).exit(exitSuccess, 0, 1)
	w.end(batchv1.JobComplete, "")
	h.publish(w.eventsOfTheDay()...)
	h.awaitArchived()
	// Rank 0 loses 3 hours and rank 1 loses 2. Each keeps 1.
	r.wantGPUHours("at first", "exit_code user 40, kept 16")

	corrected := r.task("train").Interruptions[0].Interruption
	corrected.Cause.Code = events.CauseDeviceLost
	corrected.Cause.Fault = events.FaultInfrastructure
	h.publish(interruptionEvent(events.TaskUpdated, corrected))
	h.awaitArchived()
	r.wantGPUHours("after the correction", "device_lost infrastructure 40, kept 16")
}

func TestAFailedTaskLosesItsHoursToTheFaultThatItsLogsShow(t *testing.T) {
	victim := gpuPod{task: "train", uid: "victim", gpus: 8, from: hour(0), until: hour(2)}.failed()
	victim.Data.Cause = &events.Cause{Code: events.CauseExitCode, Fault: events.FaultUnknown, Victim: true, At: hour(2)}
	culprit := gpuPod{task: "train", uid: "culprit", gpus: 8, from: hour(0), until: hour(3)}
	taskFailsBy := func(pod string, fault events.Fault) events.Event {
		cause := &events.Cause{Code: events.CauseExitCode, Fault: fault, Pod: pod, At: hour(2)}
		return failedTaskEvent("train", hour(0), hour(3), cause)
	}

	// The culprit never fails: its owner deletes it.
	published := []events.Event{
		victim,
		taskFailsBy("victim", events.FaultUser),
		culprit.event(events.StateStopped),
		taskFailsBy("culprit", events.FaultInfrastructure),
	}
	wantGPUHoursHoweverDelivered(t, published, "exit_code infrastructure 40")
}

// The kubelet dates an eviction when it reports it, which can be well after the pod's containers have exited.
func TestAnEvictedPodStaysLostToItsInterruption(t *testing.T) {
	evictedAt := second(2*secondsPerHour + 20)
	interruption := interruptionBy(1, "evicted", events.CauseEvicted, evictedAt)
	interruption.Cause.Fault = events.FaultInfrastructure
	interruption.ResumedAt = hour(3)
	evicted := gpuPod{task: "train", uid: "evicted", gpus: 8, from: hour(0), until: hour(2)}.failed()
	evicted.Data.Cause = interruption.Cause

	published := []events.Event{
		evicted,
		interruptionEvent(events.TaskInterrupted, interruption),
		gpuPod{task: "train", uid: "retry", gpus: 8, from: hour(3), until: hour(4)}.failed(),
		failedTaskEvent("train", hour(0), hour(4), outOfMemory),
	}
	wantGPUHoursHoweverDelivered(t, published, "evicted infrastructure 16, oom_killed user 8")
}

// The pod has no interruption, because nothing runs it again. It loses the last 30 of its 120 minutes.
func TestAFailedPodKeepsTheCheckpointsThatItsTaskHadThen(t *testing.T) {
	annotated := func(checkpointEvery string) events.Event {
		e := taskEvent("train", events.StateRunning)
		e.Data.Task.Annotations = map[string]string{events.CheckpointAnnotation: checkpointEvery}
		return e
	}
	pod := gpuPod{task: "train", uid: "p", gpus: 8, from: hour(0), until: hour(2)}
	published := []events.Event{
		annotated("30m"), pod.event(events.StatePending), pod.failed(), annotated("1m"), pod.failed(),
	}
	wantGPUHoursHoweverDelivered(t, published, "kept 12, oom_killed user 4")
}

func TestLossesOutliveTheirPods(t *testing.T) {
	h := newHarness(t)
	r := h.start()
	w := newWatchedJob(corev1.RestartPolicyOnFailure, "30m")
	w.at(2, 0).exit(exitOutOfMemory, 0)
	w.at(2, 30).restartInPlace(0)
	w.at(4, 0).deletePods(0, 1)
	w.exit(exitBySIGTERM, 0, 1)
	published := w.eventsOfTheDay()
	h.publish(published...)
	h.awaitArchived()
	const want = "kept 56, oom_killed user 8"
	r.wantGPUHours("at first", want)

	// Retention keeps a pod whose latest event was stored recently, so make those events look old.
	h.sql(`UPDATE taskwire.pod_records SET stamp = 0`)
	h.prune(store.Cutoffs{Events: hour(0), Pods: hour(48), Tasks: hour(0)})
	h.wantRows(`SELECT (SELECT count(*) FROM taskwire.pods), count(*) FROM taskwire.container_runs`, "0|0")
	r.wantGPUHours("after retention", want)

	h.publish(published...)
	h.awaitArchived()
	r.wantGPUHours("after redelivery", want)
}
