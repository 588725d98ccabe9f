package normalize

// These tests are about which failure, of a pod or of the owner, explains a task.

import (
	"fmt"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAJobsDeadlineOutranksThePodsThatItDeletes(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(job)
	c.applyPodOf(job, "p", running)
	c.advanceTo(20)
	c.apply(job, conditions("FailureTarget:DeadlineExceeded"))
	c.applyPod("p", "metadata: {deletionTimestamp: T+20}", sigtermAt(21))

	c.wantPod("p", "stopped")
	c.wantTask("j", "failed deadline_exceeded user")
}

func TestAJobThatRestartsInPlaceKeepsTheCrashOfItsDeletedPod(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(job)
	c.applyPodOf(job, "p", "spec: {restartPolicy: OnFailure}", exited("Running", "OOMKilled", 137, 5))

	// At its backoff limit the Job deletes the pod, which never reaches phase Failed.
	c.advanceTo(20)
	c.applyPod("p", "metadata: {deletionTimestamp: T+20}")
	c.deletePod("p")
	c.apply(job, conditions("Failed:BackoffLimitExceeded"))
	c.wantTask("j", "failed oom_killed user")
}

func TestTheRootCauseGoesByExitTimesAndNotByOrderOfArrival(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(job)
	for rank := range 4 {
		c.applyPodOf(job, fmt.Sprint("r", rank), running)
	}
	c.advanceTo(20)
	c.applyPod("r0", failedAt(15))
	c.apply(job, conditions("Failed:BackoffLimitExceeded"))

	// r1 and r2 failed first, in the same second. Only r2 has a reason of its own.
	c.applyPod("r1", failedAt(12))
	c.applyPod("r2", oomKilledAt(12))
	c.applyPod("r3", failedAt(16))

	equal(t, c.wantTask("j", "failed oom_killed user").Task.FirstFailure.Pod, "r2")
	c.wantVerbs(events.KindTask, "j", "created running failed")
}

func TestALostNodeIsTheCauseThoughAPeerFailedBeforeItWasMarked(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(node2, conditions("Ready"))
	c.apply(job)
	c.applyPodOf(job, "peer", running)
	c.applyPod("victim", ownedBy(job), "spec: {nodeName: n2}", running)

	// n2 has died, but all that shows so far is the failure of the peer on n1.
	c.advanceTo(110)
	c.applyPod("peer", failedAt(110))
	c.apply(job, conditions("Failed:BackoffLimitExceeded"))
	c.applyPod("victim", "metadata: {deletionTimestamp: T+111}")
	c.wantTask("j", "failed exit_code user")

	c.advanceTo(145)
	c.apply(node2, "status: {conditions: [{type: Ready, status: Unknown, lastTransitionTime: T+145}]}")
	c.advanceTo(155)
	data := c.wantTask("j", "failed node_lost infrastructure")
	equal(t, data.Cause.Node, "n2")
	equal(t, len(data.Task.Waits), 0)
}

// Spark replaces executor a with b and goes on. Much later its driver runs out of memory.
func TestAReplacedExecutorIsNotTheRootCause(t *testing.T) {
	const appFailed = "status: {applicationState: {state: FAILED}}"

	t.Run("seen by a watch", func(t *testing.T) {
		c := newFakeCluster(t)
		c.apply(sparkApp)
		c.applyPodOf(sparkApp, "driver", running)
		c.applyPodOf(sparkApp, "a", failedAt(60))
		c.advanceTo(61)
		c.applyPodOf(sparkApp, "b", running)

		c.advanceTo(905)
		c.applyPod("driver", oomKilledAt(900))
		c.applyPod("b", failedAt(902))
		c.apply(sparkApp, appFailed)
		c.wantTask("j", "failed oom_killed user")
	})

	t.Run("seen by a list afterwards", func(t *testing.T) {
		c := newFakeCluster(t)
		c.advanceTo(905)
		c.apply(sparkApp, appFailed)
		c.applyPod("driver", ownedBy(sparkApp), "metadata: {creationTimestamp: T+0}", oomKilledAt(900))
		c.applyPod("a", ownedBy(sparkApp), "metadata: {creationTimestamp: T+0}", failedAt(60))
		c.applyPod("b", ownedBy(sparkApp), "metadata: {creationTimestamp: T+61}", running)
		c.wantTask("j", "failed oom_killed user")
	})
}

func TestAnOwnerThatPausesOnAFailureHasThatFailureAsItsCause(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(broadcastJob, "status: {phase: paused}")
	c.applyPodOf(broadcastJob, "p", failedAt(5))
	c.wantTask("j", "suspended exit_code user")
}
