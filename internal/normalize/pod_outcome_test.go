package normalize

// These tests are about how a pod ends: its final state, its cause and its times.

import (
	"fmt"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// outcomeTest is the versions of one pod, in order, and the state and cause that they lead to.
type outcomeTest struct {
	name string
	// versions holds the patches of each version.
	versions [][]string
	want     string
}

func runOutcomeTests(t *testing.T, tests []outcomeTest) {
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			c := newFakeCluster(t)
			for _, patches := range test.versions {
				c.applyPod("p", patches...)
			}

			pod := c.wantPod("p", test.want).Pod
			if pod.State.Ended() && pod.FinishedAt.Before(t0) {
				t.Errorf("the pod has ended, but FinishedAt is %v", pod.FinishedAt)
			}
			if pod.Restarts > 0 {
				t.Errorf("the pod has %d restarts, want none", pod.Restarts)
			}
			maxEvents := len(test.versions) + 2
			if got := len(c.eventsAbout(events.KindPod, "p")); got > maxEvents {
				t.Errorf("got %d events, want at most %d", got, maxEvents)
			}
		})
	}
}

const (
	phaseFailed = "status: {phase: Failed}"

	// containerLostAndCounted is containerLost, which the kubelet has also counted as a restart.
	containerLostAndCounted = `status: {containerStatuses: [
		{name: main, restartCount: 1, state: {terminated: {reason: ContainerStatusUnknown, exitCode: 137}}}]}`
)

// deleting is a deletion that was asked for at second 10.
var deleting = deletionDue(40, 30)

// failedFor is a pod that the kubelet has failed for a reason of its own.
func failedFor(reason string) string { return "status: {phase: Failed, reason: " + reason + "}" }

func statusMessage(message string) string { return fmt.Sprintf("status: {message: %q}", message) }

func TestAContainersExitGivesThePodsOutcome(t *testing.T) {
	runOutcomeTests(t, []outcomeTest{
		{
			name:     "an OOM kill with exit code 0 is only a warning",
			versions: [][]string{{exited("Succeeded", "OOMKilled", 0, 9)}},
			want:     "succeeded oom_killed user",
		},
		{
			name:     "an OOM kill with any other code is a failure",
			versions: [][]string{{exited("Failed", "OOMKilled", 1, 9)}},
			want:     "failed oom_killed user",
		},
		{
			name:     "exit code 137 alone is not an OOM kill",
			versions: [][]string{{exited("Failed", "Error", 137, 9)}},
			want:     "failed exit_code unknown",
		},
		{
			name:     "a lost container has no exit",
			versions: [][]string{{running}, {phaseFailed, containerLostAndCounted}},
			want:     "failed unknown unknown",
		},
		{
			name:     "the node restarted",
			versions: [][]string{{running}, {exited("Failed", "Unknown", 255, 9)}},
			want:     "failed node_lost infrastructure",
		},
		{
			name:     "a second container keeps the pod running",
			versions: [][]string{{exited("Running", "Error", 2, 9)}},
			want:     "running exit_code user",
		},
	})
}

func TestTheKubeletsReasonGivesThePodsOutcome(t *testing.T) {
	evicted := failedFor("Evicted")
	var (
		lowOnMemory = statusMessage(
			"The node was low on resource: memory. Threshold quantity: 100Mi, available: 50Mi. ")
		podDisk       = statusMessage("Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. ")
		containerDisk = statusMessage(`Container c exceeded its local ephemeral storage limit "1Gi". `)
		emptyDir      = statusMessage(`Usage of EmptyDir volume "v" exceeds the limit "1Gi". `)
		diskPressure  = statusMessage("Pod was rejected: The node had condition: [DiskPressure]. ")
		notEnough     = statusMessage("Pod Node didn't have enough resource")
		noDevice      = statusMessage("Pod was rejected: Allocate failed")
		shutdown      = statusMessage("Pod was terminated in response to imminent node shutdown.")
	)

	runOutcomeTests(t, []outcomeTest{
		{
			name:     "evicted for node pressure",
			versions: [][]string{{running}, {evicted, lowOnMemory, containerLostAndCounted}},
			want:     "failed evicted infrastructure",
		},
		{
			name:     "evicted for the pod's disk limit",
			versions: [][]string{{running}, {evicted, podDisk}},
			want:     "failed evicted user",
		},
		{
			name:     "evicted for a container's disk limit",
			versions: [][]string{{running}, {evicted, containerDisk}},
			want:     "failed evicted user",
		},
		{
			name:     "evicted for an emptyDir's limit",
			versions: [][]string{{running}, {evicted, emptyDir}},
			want:     "failed evicted user",
		},
		{
			name:     "rejected under node pressure",
			versions: [][]string{{evicted, diskPressure}},
			want:     "failed admission_rejected infrastructure",
		},
		{
			name:     "rejected for lack of a resource",
			versions: [][]string{{failedFor("OutOfnvidia.com/gpu"), notEnough}},
			want:     "failed admission_rejected infrastructure",
		},
		{
			name:     "rejected for node affinity",
			versions: [][]string{{failedFor("NodeAffinity")}},
			want:     "failed admission_rejected infrastructure",
		},
		{
			name:     "rejected for devices",
			versions: [][]string{{running}, {failedFor("UnexpectedAdmissionError"), noDevice}},
			want:     "failed admission_rejected infrastructure",
		},
		{
			name:     "rejected for topology",
			versions: [][]string{{failedFor("TopologyAffinityError")}},
			want:     "failed admission_rejected infrastructure",
		},
		{
			name:     "preempted by the kubelet",
			versions: [][]string{{running}, {failedFor("Preempting")}},
			want:     "failed preempted infrastructure",
		},
		{
			name:     "a node shutdown, with the reason that older kubelets give",
			versions: [][]string{{running}, {failedFor("Shutdown")}},
			want:     "failed node_shutdown infrastructure",
		},
		{
			name:     "a node shutdown with phase Succeeded",
			versions: [][]string{{running}, {succeededAt(9), "status: {reason: Terminated}", shutdown}},
			want:     "failed node_shutdown infrastructure",
		},
		{
			name:     "rejected during a node shutdown",
			versions: [][]string{{failedFor("NodeShutdown")}},
			want:     "failed node_shutdown infrastructure",
		},
		{
			name:     "the pod's own deadline",
			versions: [][]string{{running}, {failedFor("DeadlineExceeded"), sigtermAt(9)}},
			want:     "failed deadline_exceeded user",
		},
	})
}

func TestAPodThatHasEndedIgnoresALaterRejection(t *testing.T) {
	runOutcomeTests(t, []outcomeTest{
		{
			name:     "it keeps its outcome",
			versions: [][]string{{succeededAt(9)}, {failedFor("UnexpectedAdmissionError")}},
			want:     "succeeded",
		},
		{
			name:     "it keeps its cause",
			versions: [][]string{{failedAt(9)}, {failedFor("UnexpectedAdmissionError")}},
			want:     "failed exit_code user",
		},
	})
}

func TestADisruptionTargetConditionGivesThePodsOutcome(t *testing.T) {
	// disruption is the version in which the pod gets the condition and is deleted.
	disruption := func(status, reason string) []string {
		return []string{deleting, fmt.Sprintf(
			"status: {conditions: [{type: DisruptionTarget, status: %q, reason: %s, lastTransitionTime: T+10}]}",
			status, reason)}
	}

	runOutcomeTests(t, []outcomeTest{
		{
			name:     "preempted with exit code 0",
			versions: [][]string{{running}, disruption("True", "PreemptionByScheduler"), {succeededAt(12)}},
			want:     "failed preempted infrastructure",
		},
		{
			name:     "preempted, with the reason that older schedulers give",
			versions: [][]string{{running}, disruption("True", "PreemptionByKubeScheduler"), {sigtermAt(12)}},
			want:     "failed preempted infrastructure",
		},
		{
			name:     "drained",
			versions: [][]string{{running}, disruption("True", "EvictionByEvictionAPI"), {sigtermAt(12)}},
			want:     "failed evicted infrastructure",
		},
		{
			name:     "a live node was tainted",
			versions: [][]string{{running}, disruption("True", "DeletionByTaintManager"), {sigtermAt(12)}},
			want:     "failed evicted infrastructure",
		},
		{
			name:     "its device was tainted",
			versions: [][]string{{running}, disruption("True", "DeletionByDeviceTaintManager"), {sigtermAt(12)}},
			want:     "failed device_lost infrastructure",
		},
		{
			name:     "garbage collected because its node is gone",
			versions: [][]string{{running}, disruption("True", "DeletionByPodGC"), {phaseFailed}},
			want:     "failed node_lost infrastructure",
		},
		{
			name: "the condition alone does not end the pod",
			versions: [][]string{
				{running},
				{"status: {conditions: [{type: DisruptionTarget, status: 'True', reason: PreemptionByScheduler}]}"},
			},
			want: "running",
		},
		{
			name:     "the disruption was called off",
			versions: [][]string{{running}, disruption("False", "PreemptionByScheduler"), {sigtermAt(12)}},
			want:     "stopped",
		},
	})
}

func TestADeletedPodIsStoppedUnlessItHadAlreadyEnded(t *testing.T) {
	runOutcomeTests(t, []outcomeTest{
		{
			name:     "exit code 143",
			versions: [][]string{{running}, {deleting}, {sigtermAt(12)}},
			want:     "stopped",
		},
		{
			name:     "exit code 1",
			versions: [][]string{{running}, {deleting}, {failedAt(12)}},
			want:     "stopped",
		},
		{
			name:     "exit code 0",
			versions: [][]string{{running}, {deleting}, {succeededAt(10)}},
			want:     "stopped",
		},
		{
			name:     "deleted while pending",
			versions: [][]string{{}, {deleting}, {phaseFailed}},
			want:     "stopped",
		},
		{
			name:     "the exit's time is before the deletion",
			versions: [][]string{{running}, {deleting}, {failedAt(8)}},
			want:     "failed exit_code user",
		},
		{
			name:     "the exit was seen before the deletion, though its time is later",
			versions: [][]string{{exited("Running", "Error", 1, 11)}, {deleting}, {phaseFailed}},
			want:     "failed exit_code user",
		},
		{
			name:     "the time of the deletion request was overwritten",
			versions: [][]string{{deletionDue(20, 0), sigtermAt(12)}},
			want:     "stopped",
		},
		{
			name:     "deleted in the second in which it finished",
			versions: [][]string{{deletionDue(9, 0), succeededAt(9)}},
			want:     "succeeded",
		},
	})
}

func TestALostContainerHasNoExitCodeAndAnEstimatedEnd(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", running)
	c.advanceTo(60)
	c.applyPod("p", phaseFailed, containerLost)

	pod := c.latest(events.KindPod, "p").Pod
	equal(t, pod.ExitCode, nil)
	equal(t, pod.TimesEstimated, true)
	equal(t, pod.FinishedAt, atSecond(60))
}

func TestAStartErrorHasNoStartTime(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", `status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {
		message: 'exec: "train": executable file not found in $PATH',
		reason: StartError, exitCode: 128, startedAt: '1970-01-01T00:00:00Z', finishedAt: T+2}}}]}`)

	pod := c.wantPod("p", "failed start_error user").Pod
	equal(t, pod.StartedAt.IsZero(), true)
}

func TestAProbeKillIsKnownWhetherItsEventComesBeforeOrAfter(t *testing.T) {
	const probeKill = `
		type: Normal, reason: Killing, message: 'Container main failed liveness probe, will be restarted',
		lastTimestamp: T+8, involvedObject: {fieldPath: 'spec.containers{main}'}`
	killed := exited("Failed", "Error", 137, 9)

	c := newFakeCluster(t)
	c.applyEvent("e1", "before", probeKill)
	c.advanceTo(20)
	c.applyPod("before", createdAtStart, killed)
	c.applyPod("after", createdAtStart, killed)
	c.applyEvent("e2", "after", probeKill)

	for _, name := range []string{"before", "after"} {
		c.wantPod(name, "failed probe_failed user")
		c.wantTask(name, "failed probe_failed user")
		c.wantVerbs(events.KindPod, name, "created failed")
	}
}

func TestAPodThatGoesWithNoFinalStatusIsStoppedOrUnknown(t *testing.T) {
	c := newFakeCluster(t)

	// This pod's deletion is seen, so it was stopped.
	c.applyPod("unscheduled", unscheduled)
	c.deletePod("unscheduled")
	c.wantVerbs(events.KindPod, "unscheduled", "created stopped deleted")

	// This one goes during a gap, so nobody knows how it ended.
	c.applyPod("gone", running)
	c.markGone(c.live.Find(anyObject)...)
	c.wantVerbs(events.KindPod, "gone", "created running deleted")
	equal(t, c.wantPod("gone", "unknown").Reconstructed, true)
	c.wantTask("gone", "unknown")
}
