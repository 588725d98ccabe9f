package normalize

// These tests are about a task's life: its start, its replicas and its attempts.
// task_cause_test.go is about why it failed.

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAJobFailsOnceAndKeepsItsFirstStart(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(job)
	c.applyPodOf(job, "a", running)
	c.apply(job, suspended)
	c.advanceTo(10)
	c.deletePod("a")

	// Kubernetes resets a Job's startTime when it is resumed.
	c.advanceTo(15)
	c.apply(job, resumed, "status: {startTime: T+15}")
	c.applyPodOf(job, "b", runningSince(16))

	// It reports a failure twice: as FailureTarget, and then as Failed.
	c.advanceTo(20)
	c.applyPod("b", failedAt(19))
	c.apply(job, conditions("FailureTarget:BackoffLimitExceeded"))
	c.apply(job, conditions("FailureTarget:BackoffLimitExceeded", "Failed:BackoffLimitExceeded"))

	c.wantVerbs(events.KindTask, "j", "created running suspended running failed")
	equal(t, c.wantTask("j", "failed exit_code user").Task.StartedAt, atSecond(1))
}

func TestATaskRunsOnceAPodHasStartedThoughItWasNotSeenToRun(t *testing.T) {
	for name, patches := range map[string][]string{
		"already terminating": {deletionDue(40, 30), running},
		"already succeeded":   {succeededAt(9)},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFakeCluster(t)
			c.apply(job)
			c.applyPodOf(job, "a", patches...)
			equal(t, c.wantTask("j", "running").Task.StartedAt, atSecond(1))
		})
	}
}

func TestReplicasLeaveOutATerminatingPod(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(pytorchJob, "spec: {pytorchReplicaSpecs: {Master: {}, Worker: {replicas: 3}}}")
	c.applyPod("a", ownedBy(pytorchJob),
		"metadata: {labels: {training.kubeflow.org/replica-index: '2', training.kubeflow.org/replica-type: worker}}")
	c.applyPodOf(pytorchJob, "b", "metadata: {deletionTimestamp: T+30}")
	c.advanceTo(2)

	replicas := c.latest(events.KindTask, "j").Task.Replicas
	equal(t, *replicas.Wanted, 4)
	equal(t, replicas.Current, 1)

	worker := c.latest(events.KindPod, "a").Pod
	equal(t, *worker.Rank, 2)
	equal(t, worker.Role, "worker")
}

func TestAFinishedOwnerCanRunAgain(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(argoWorkflow, "status: {phase: Running}")
	c.applyPodOf(argoWorkflow, "a", failedAt(5))
	c.apply(argoWorkflow, "status: {phase: Failed}")

	// Someone retries the Workflow. Its new pod arrives before its new status.
	c.advanceTo(60)
	c.applyPodOf(argoWorkflow, "b", running)
	c.apply(argoWorkflow, "status: {phase: Running}")
	c.applyPod("b", succeededAt(70))
	c.apply(argoWorkflow, "status: {phase: Succeeded}")

	c.wantVerbs(events.KindTask, "j", "created running failed created running succeeded")
	task := c.wantTask("j", "succeeded").Task
	equal(t, task.Attempt, 2)
	equal(t, *task.Pods, events.PodCounts{Total: 1, Succeeded: 1})
	equal(t, task.FirstFailure, nil)
}

func TestAnEarlierAttemptsPodDoesNotStartTheNext(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPodOf(job, "a", failedAt(9))
	c.apply(job, conditions("Failed"))
	c.apply(job, conditions("Failed=False"))

	c.advanceTo(30)
	c.deletePod("a")
	c.advanceTo(40)
	equal(t, c.wantTask("j", "pending").Task.StartedAt, time.Time{})
}
