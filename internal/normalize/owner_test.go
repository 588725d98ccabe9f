package normalize

// These tests are about owners: which one is a pod's task, and what its status means.

import (
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAnOwnersStatusGivesItsTasksState(t *testing.T) {
	const (
		failed       = "failed unknown unknown"
		backoffLimit = "failed backoff_limit unknown"
		deadline     = "failed deadline_exceeded user"
	)
	volcanoPhase := func(phase string) string {
		return "status: {state: {phase: " + phase + "}, conditions: [{status: " + phase + "}]}"
	}
	sparkState := func(state string) string { return "status: {applicationState: {state: '" + state + "'}}" }

	// In every case the task has one pod, which is still running.
	for _, test := range []struct{ owner, patch, want string }{
		{job, conditions("Suspended=False:JobResumed", "FailureTarget:BackoffLimitExceeded"), backoffLimit},
		{job, conditions("Failed:DeadlineExceeded"), deadline},
		{job, conditions("Failed:MaxFailedIndexesExceeded"), backoffLimit},
		{job, conditions("Failed:PodFailurePolicy"), backoffLimit},
		{job, conditions("SuccessCriteriaMet"), "succeeded"},
		{job, conditions("Failed=False"), "running"},
		{job, suspended, "suspended"},

		{pytorchJob, conditions("Created", "Restarting"), "running"},
		{pytorchJob, conditions("Created", "Running=False", "Succeeded"), "succeeded"},
		{pytorchJob, conditions("Created", "Failed:PyTorchJobFailed:1 Worker replica(s) failed."), failed},
		{pytorchJob, conditions("Created", "Suspended"), "suspended"},

		{mpiJob, conditions("Failed:MPIJobEvicted:1/8 workers are evicted"), "failed evicted unknown"},
		{mpiJob, conditions("Failed:BackoffLimitExceeded/Error"), backoffLimit},

		{trainJob, conditions("Complete"), "succeeded"},
		{trainJob, suspended, "suspended"},

		{volcanoJob, volcanoPhase("Completed"), "succeeded"},
		{volcanoJob, volcanoPhase("Failed"), failed},
		{volcanoJob, volcanoPhase("Terminated"), "stopped"},
		{volcanoJob, volcanoPhase("Aborted"), "suspended"},
		{volcanoJob, volcanoPhase("Completing"), "running"},
		{volcanoJob, volcanoPhase("Restarting"), "running"},

		{rayJob, "status: {jobDeploymentStatus: Complete, jobStatus: SUCCEEDED}", "succeeded"},
		{rayJob, "status: {jobDeploymentStatus: Complete, jobStatus: STOPPED}", "stopped"},
		{rayJob, "status: {jobDeploymentStatus: Failed, jobStatus: RUNNING, reason: DeadlineExceeded}", deadline},
		{rayJob, "status: {jobDeploymentStatus: ValidationFailed}", failed},
		{rayJob, "status: {jobDeploymentStatus: Retrying, jobStatus: FAILED}", "running"},
		{rayJob, "status: {jobDeploymentStatus: Suspended}", "suspended"},

		{jobSet, "status: {terminalState: Completed}", "succeeded"},
		{jobSet, conditions("Failed:ReachedMaxRestarts"), backoffLimit},
		{jobSet, "status: {restarts: 1, replicatedJobsStatus: [{name: w, failed: 1}]}", "running"},

		{sparkApp, sparkState("COMPLETED"), "succeeded"},
		{sparkApp, sparkState("FAILED"), failed},
		{sparkApp, sparkState("SUBMISSION_FAILED"), "running"},
		{sparkApp, sparkState("FAILING"), "running"},
		{sparkApp, sparkState(""), "running"},

		{argoWorkflow, "status: {phase: Succeeded}", "succeeded"},
		{argoWorkflow, "status: {phase: Error}", failed},
		{argoWorkflow, `status: {phase: Failed, message: "Stopped with strategy 'Terminate'"}`, "stopped"},
		{argoWorkflow, "spec: {suspend: true}, status: {phase: Running}", "suspended"},

		{broadcastJob, "status: {phase: completed, failed: 0}", "succeeded"},
		{broadcastJob, "status: {phase: completed, failed: 2}", failed},
		{broadcastJob, "status: {phase: paused}", "suspended"},
		{broadcastJob, "status: {phase: running, failed: 1}", "running"},

		{unknownOwner, conditions("Ready=False"), "running"},
		{unknownOwner, conditions("Failed"), failed},
		{unknownOwner, conditions("Completed"), "succeeded"},
	} {
		t.Run(test.owner+" "+test.patch, func(t *testing.T) {
			c := newFakeCluster(t)
			c.apply(test.owner)
			c.applyPodOf(test.owner, "p", running)
			c.advanceTo(20)
			c.apply(test.owner, test.patch)
			c.advanceTo(30)

			c.wantTask("j", test.want)
			equal(t, c.notices, []string{})
		})
	}
}

func TestAPodsTaskIsItsTopOwner(t *testing.T) {
	const (
		topTrainJob = "trainer.kubeflow.org/v1alpha1 TrainJob top"
		innerJobSet = "jobset.x-k8s.io/v1alpha2 JobSet set"
		sparkPi     = "sparkoperator.k8s.io/v1beta2 SparkApplication pi"
	)
	c := newFakeCluster(t)
	c.apply(topTrainJob)
	c.apply(innerJobSet, ownedBy(topTrainJob))
	c.apply(job, ownedBy(innerJobSet), "spec: {completions: 4}")
	c.applyPod("p", ownedBy(job),
		"metadata: {labels: {jobset.sigs.k8s.io/job-index: '2', batch.kubernetes.io/job-completion-index: '3'}}")

	data := c.latest(events.KindPod, "p")
	equal(t, data.Task.Kind, "TrainJob")
	equal(t, *data.Pod.Rank, 2*4+3) // Two Jobs of four pods come before this pod's Job.
	equal(t, len(c.eventsAbout(events.KindTask, "j")), 0)
	equal(t, len(c.eventsAbout(events.KindTask, "set")), 0)

	// The owner in between can be a pod, as a Spark driver is for its executors.
	c.apply(sparkPi)
	c.applyPodOf(sparkPi, "driver", running)
	c.applyPodOf("v1 Pod driver", "executor", failedAt(5))

	data = c.latest(events.KindPod, "executor")
	equal(t, data.Task.Name, "pi")
	equal(t, data.Cause.Retrying, true)
}

func TestThePodsDecideForAnUnusableOwnerWithOneNotice(t *testing.T) {
	const otherOwner = "example.com/v1 Other k"
	for name, setUp := range map[string]func(*fakeCluster){
		"it has no status": func(c *fakeCluster) {
			c.apply(pytorchJob)
		},
		"its status is a string": func(c *fakeCluster) {
			c.apply(pytorchJob, "status: fine")
		},
		"its fields have the wrong types": func(c *fakeCluster) {
			c.apply(pytorchJob, "status: {conditions: {Failed: true}}, spec: {pytorchReplicaSpecs: 7}")
		},
		"its only condition is an unknown one": func(c *fakeCluster) {
			c.apply(pytorchJob, conditions("Exploded"))
		},
		"its owner references form a cycle": func(c *fakeCluster) {
			c.apply(pytorchJob, ownedBy(otherOwner))
			c.apply(otherOwner, ownedBy(pytorchJob))
		},
		"it went during a gap while its pod ran": func(c *fakeCluster) {
			c.apply(pytorchJob, conditions("Running"))
			c.applyPodOf(pytorchJob, "p", running)
			owners := c.live.Find(func(object KnownObject) bool { return object.UID == "j" })
			c.markGone(owners[0])
		},
	} {
		t.Run(name, func(t *testing.T) {
			c := newFakeCluster(t)
			setUp(c)
			c.applyPodOf(pytorchJob, "p", running)
			c.advanceTo(10)
			c.applyPod("p", failedAt(9))
			c.advanceTo(41) // The quiet period is over.

			c.wantTask("j", "failed exit_code user")
			equal(t, len(c.notices), 1)
		})
	}
}

func TestAnUnknownKindIsATaskOnlyOnceItHasPods(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(unknownOwner, conditions("Ready"))
	c.apply("v1 ConfigMap c")
	equal(t, len(c.published), 0)

	c.applyPodOf(unknownOwner, "p", failedAt(5))
	c.advanceTo(5)
	c.applyPodOf(unknownOwner, "q", running)
	c.advanceTo(100)
	equal(t, c.wantTask("j", "running").Task.LongRunning, true)

	c.delete(unknownOwner)
	c.deletePod("q")
	c.wantVerbs(events.KindTask, "j", "created running stopped deleted")
}
