package normalize

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// gang plays the pods of one owner's ranks, with the clock kept in step.
type gang struct {
	*fakeCluster
	owner string
	// podSpec is added to each new pod.
	podSpec string
	// startedAt and restarts are of each pod's container.
	startedAt, restarts map[string]int
}

// newGang creates an owner, and one running pod for each rank: a0, a1 and so on.
func newGang(t *testing.T, owner, ownerSpec, podSpec string, ranks int) *gang {
	g := &gang{
		fakeCluster: newFakeCluster(t), owner: owner, podSpec: podSpec,
		startedAt: map[string]int{}, restarts: map[string]int{},
	}
	g.apply(owner, ownerSpec)
	for rank := range ranks {
		g.create(0, fmt.Sprint("a", rank))
	}
	for rank := range ranks {
		g.start(1, fmt.Sprint("a", rank))
	}
	return g
}

func newJobGang(t *testing.T, ranks int, spec string) *gang {
	return newGang(t, job, fmt.Sprintf("spec: {parallelism: %d, completions: %[1]d, %s}", ranks, spec), "", ranks)
}

const restartsInPlace = "spec: {restartPolicy: OnFailure}"

// create makes pods. The end of a pod's name is its rank.
func (g *gang) create(second int, pods ...string) {
	g.t.Helper()
	g.advanceTo(second)
	for _, pod := range pods {
		rank := fmt.Sprintf("metadata: {labels: {batch.kubernetes.io/job-completion-index: %q}}", pod[1:])
		g.applyPod(pod, ownedBy(g.owner), rank, g.podSpec)
	}
}

func (g *gang) start(second int, pods ...string) {
	g.t.Helper()
	g.advanceTo(second)
	for _, pod := range pods {
		g.startedAt[pod] = second
		g.applyPod(pod, runningSince(second))
	}
}

// replace creates pods, and starts them two seconds later.
func (g *gang) replace(second int, pods ...string) {
	g.t.Helper()
	g.create(second, pods...)
	g.start(second+2, pods...)
}

func (g *gang) terminated(second int, pod string, code int) string {
	reason := map[int]string{0: "Completed", 137: "OOMKilled"}[code]
	return fmt.Sprintf("{terminated: {reason: %q, exitCode: %d, startedAt: T+%d, finishedAt: T+%d}}",
		reason, code, g.startedAt[pod], second)
}

// exit ends pods. Code 137 is an OOM kill.
func (g *gang) exit(second, code int, pods ...string) {
	g.t.Helper()
	g.advanceTo(second)
	phase := "Failed"
	if code == 0 {
		phase = "Succeeded"
	}
	for _, pod := range pods {
		g.applyPod(pod, fmt.Sprintf(
			"status: {phase: %s, containerStatuses: [{name: main, restartCount: %d, state: %s}]}",
			phase, g.restarts[pod], g.terminated(second, pod, code)))
	}
}

// crash ends a pod's container, which has started again a second later.
func (g *gang) crash(second, code int, pod string) {
	g.t.Helper()
	g.advanceTo(second + 1)
	g.restarts[pod]++
	g.applyPod(pod, fmt.Sprintf(
		`status: {containerStatuses: [
			{name: main, restartCount: %d, lastState: %s, state: {running: {startedAt: T+%d}}}]}`,
		g.restarts[pod], g.terminated(second, pod, code), second+1))
	g.startedAt[pod] = second + 1
}

// remove deletes pods, which end by SIGTERM.
func (g *gang) remove(second int, pods ...string) {
	g.t.Helper()
	g.advanceTo(second)
	for _, pod := range pods {
		g.applyPod(pod, deletionDue(second+30, 30))
		g.exit(second, 143, pod)
		g.deletePod(pod)
	}
}

// conditionAt gives the owner one true condition.
func (g *gang) conditionAt(second int, conditionType, reason, message string) {
	g.t.Helper()
	g.advanceTo(second)
	g.apply(g.owner, fmt.Sprintf(
		`status: {conditions: [{type: %s, status: "True", reason: %q, message: %q, lastTransitionTime: T+%d}]}`,
		conditionType, reason, message, second))
}

func (g *gang) giveUp(second int) {
	g.t.Helper()
	g.conditionAt(second, "Failed", "BackoffLimitExceeded", "")
}

// wantInterruptions checks the last word on each interruption of the task j. Each is written
// "cause pod at-resumed", with the times in seconds.
func (c *fakeCluster) wantInterruptions(want ...string) {
	c.t.Helper()
	var got []string
	for _, event := range c.eventsAbout(events.KindTask, "j") {
		if event.Type == events.TaskInterrupted {
			got = append(got, "")
		}
		equal(c.t, event.Data.Task.InterruptionCount, len(got))

		if i := event.Data.Interruption; i != nil {
			text := fmt.Sprintf("%s %s %.0f-", i.Cause.Code, i.Cause.Pod, i.At.Sub(t0).Seconds())
			if !i.ResumedAt.IsZero() {
				text += fmt.Sprint(i.ResumedAt.Sub(t0).Seconds())
			}
			got[i.Number-1] = text
		}
	}
	equal(c.t, strings.Join(got, ", "), strings.Join(want, ", "))
}

// wantFailedBy checks that the task has failed, and never with another pod's cause.
func (c *fakeCluster) wantFailedBy(pod string) {
	c.t.Helper()
	equal(c.t, c.latest(events.KindTask, "j").Task.State, events.StateFailed)
	for _, event := range c.eventsAbout(events.KindTask, "j") {
		if event.Data.Task.State == events.StateFailed {
			equal(c.t, event.Data.Cause.Pod, pod)
		}
	}
}

func TestEachRunOfAGangHasItsOwnCause(t *testing.T) {
	g := newJobGang(t, 2, "backoffLimit: 3")
	g.exit(100, 137, "a1")
	g.exit(103, 1, "a0")
	g.wantInterruptions()

	g.create(110, "b0", "b1")
	g.wantInterruptions("oom_killed a1 100-")
	g.start(112, "b0")
	g.start(115, "b1")
	g.wantInterruptions("oom_killed a1 100-115")
	g.wantTask("j", "running")

	// The owner's watch is ahead of the pods'.
	g.giveUp(503)
	g.wantTask("j", "running")
	g.applyPod("b0", exited("Failed", "Error", 3, 500))
	g.applyPod("b1", failedAt(502))
	g.deletePod("a1")
	g.advanceTo(600)
	g.wantFailedBy("b0")
	g.wantInterruptions("oom_killed a1 100-115")
}

func TestFailuresBeforeTheGangIsWholeJoinTheInterruption(t *testing.T) {
	g := newJobGang(t, 2, "backoffLimit: 9")
	g.exit(100, 137, "a1")
	g.exit(103, 1, "a0")
	g.create(110, "b0", "b1")
	g.start(112, "b0")
	g.exit(700, 1, "b0") // It has waited in vain for b1.
	g.replace(710, "c0")
	g.start(720, "b1")
	g.wantInterruptions("oom_killed a1 100-720")
}

func TestARunThatFailsBeforeItIsWholeGivesTheFinalCause(t *testing.T) {
	g := newJobGang(t, 2, "backoffLimit: 2")
	g.exit(100, 137, "a1")
	g.exit(103, 1, "a0")
	g.create(110, "b0", "b1")
	g.start(112, "b0")
	g.exit(113, 2, "b0")
	g.giveUp(114)
	g.wantFailedBy("b0")
	g.wantInterruptions("oom_killed a1 100-")
}

func TestAShardThatRanThroughAnInterruptionCanHaveTheNext(t *testing.T) {
	g := newJobGang(t, 3, "backoffLimit: 9")
	g.exit(100, 137, "a1")
	g.replace(110, "b1")
	g.exit(131, 1, "a2")
	g.replace(140, "b2")
	g.wantInterruptions("oom_killed a1 100-112", "exit_code a2 131-142")
}

func TestAVictimThatFailsAfterTheRestartStillJoins(t *testing.T) {
	g := newGang(t, job, "spec: {parallelism: 2}", restartsInPlace, 2)
	g.crash(100, 137, "a1")
	g.wantInterruptions("oom_killed a1 100-101")
	g.crash(129, 1, "a0")
	g.wantInterruptions("oom_killed a1 100-130")

	// This container has started since, so its failure is another one, however soon.
	g.crash(130, 2, "a1")
	g.wantInterruptions("oom_killed a1 100-130", "exit_code a1 130-131")
}

func TestTheCrashThatEndsATaskIsNoInterruptionThoughItsContainerRestarts(t *testing.T) {
	g := newGang(t, job, "spec: {backoffLimit: 2}", restartsInPlace, 1)
	g.crash(100, 137, "a0")
	g.crash(200, 3, "a0")
	g.remove(245, "a0") // The owner is slow.
	g.giveUp(246)
	equal(t, *g.wantTask("j", "failed exit_code user").Cause.ExitCode, 3)
	g.wantInterruptions("oom_killed a0 100-101")
}

const exitCodePolicy = `
	spec: {pytorchReplicaSpecs: {Worker: {replicas: 2, restartPolicy: ExitCode}}},
	status: {conditions: [{type: Created, status: "True"}]}`

func TestAReplacementIsNoProofWhileAVictimCanStillEndTheTask(t *testing.T) {
	g := newGang(t, pytorchJob, exitCodePolicy, "", 2)
	g.exit(100, 137, "a1")
	equal(t, g.latest(events.KindPod, "a1").Cause.Retrying, true)
	g.replace(101, "b1")
	g.exit(120, 1, "a0")
	equal(t, g.latest(events.KindPod, "a0").Cause.Retrying, false)
	g.conditionAt(122, "Failed", "PyTorchJobFailed", "")
	g.advanceTo(400)
	g.wantFailedBy("a1")
	g.wantInterruptions()
}

func TestAnInterruptionIsCertainOnceNoVictimCanFollow(t *testing.T) {
	g := newGang(t, pytorchJob, exitCodePolicy, "", 2)
	g.exit(100, 137, "a1")
	g.replace(101, "b1")
	g.advanceTo(129)
	g.wantInterruptions()
	g.advanceTo(130)
	g.wantInterruptions("oom_killed a1 100-103")
}

func TestALateLogCorrectsItsOwnInterruptionAndNotTheTask(t *testing.T) {
	g := newJobGang(t, 1, "backoffLimit: 1")
	g.readLogs()
	g.exit(100, 1, "a0")
	g.replace(101, "b0")
	g.exit(105, 3, "b0")
	g.giveUp(106)

	g.answerLog(g.logRequests[0], "torch.OutOfMemoryError: CUDA out of memory.")
	equal(t, g.latest(events.KindTask, "j").Interruption.Cause.Signature, "cuda_oom")
	g.wantFailedBy("b0")
	g.wantInterruptions("exit_code a0 100-103")
}

func TestAPodThatLingersOnALostNodeDoesNotExplainALaterFailure(t *testing.T) {
	g := newJobGang(t, 1, "backoffLimit: 1")
	g.apply(node1, nodeReady("True", 0))
	g.advanceTo(150)
	g.apply(node1, nodeReady("Unknown", 150))
	g.advanceTo(450)
	g.applyPod("a0", deletionDue(480, 30))

	g.podSpec = "spec: {nodeName: n2}"
	g.replace(460, "b0")
	g.wantTask("j", "running")
	g.exit(900, 137, "b0")
	g.giveUp(901)
	g.wantFailedBy("b0")
	g.wantInterruptions("node_lost a0 100-462")
}

func TestAnOwnersOwnFailureIsNotBlamedOnAnInterruption(t *testing.T) {
	g := newJobGang(t, 1, "backoffLimit: 1")
	g.exit(100, 137, "a0")
	g.replace(110, "b0")
	g.remove(500, "b0") // A Job counts a pod that a person deletes as a failure.
	g.giveUp(501)
	g.advanceTo(510)
	g.wantTask("j", "failed backoff_limit unknown")
}

func TestAnIndexWithNoRetriesLeftIsTheCauseAndNoInterruption(t *testing.T) {
	for _, saysSo := range []string{"the pod", "the Job"} {
		t.Run(saysSo, func(t *testing.T) {
			g := newJobGang(t, 2, "backoffLimitPerIndex: 1")
			g.exit(100, 3, "a0")
			if saysSo == "the pod" {
				g.podSpec = `metadata: {annotations: {batch.kubernetes.io/job-index-failure-count: "1"}}`
			}
			g.replace(110, "b0")
			g.exit(200, 3, "b0")
			g.apply(job, `status: {failedIndexes: "0"}`)

			g.exit(300, 137, "a1")
			g.replace(310, "b1")
			g.exit(400, 0, "b1")
			g.conditionAt(401, "Failed", "FailedIndexes", "")
			g.wantFailedBy("b0")
			g.wantInterruptions("exit_code a0 100-112", "oom_killed a1 300-312")
		})
	}
}

func TestAnIgnoredFailureSpendsNoRetry(t *testing.T) {
	g := newJobGang(t, 1,
		"backoffLimit: 1, podFailurePolicy: {rules: [{action: Ignore, onExitCodes: {operator: In, values: [75]}}]}")
	for i, test := range []struct {
		pod          string
		code         int
		wantRetrying bool
	}{{"a0", 75, true}, {"b0", 1, true}, {"c0", 75, true}, {"d0", 1, false}} {
		if i > 0 {
			g.replace(100*i+10, test.pod)
		}
		g.exit(100*i+100, test.code, test.pod)
		equal(t, g.latest(events.KindPod, test.pod).Cause.Retrying, test.wantRetrying)
	}
}

func TestAVictimThatMatchesAFailJobRuleIsNotTheCause(t *testing.T) {
	g := newJobGang(t, 2,
		"podFailurePolicy: {rules: [{action: FailJob, onExitCodes: {operator: NotIn, values: [137]}}]}")
	g.exit(100, 137, "a1")
	g.exit(103, 1, "a0")
	g.conditionAt(104, "FailureTarget", "PodFailurePolicy",
		"Container main for pod ml/a0 failed with exit code 1 matching FailJob rule at index 0")
	g.wantFailedBy("a1")
	g.wantInterruptions()
}

func TestAFailureThatAnInnerJobRetriesIsRetrying(t *testing.T) {
	const inner = "batch/v1 Job inner"
	for backoffLimit, want := range map[int]bool{0: false, 2: true} {
		c := newFakeCluster(t)
		c.apply(trainJob, conditions("Created"))
		c.apply(inner, ownedBy(trainJob), fmt.Sprintf("spec: {backoffLimit: %d}", backoffLimit))
		c.applyPodOf(inner, "p", failedAt(5))
		equal(t, c.latest(events.KindPod, "p").Cause.Retrying, want)
	}
}

func TestFailuresThatArriveAfterTheOwnersEndWereStillRetried(t *testing.T) {
	ends := map[string]func(*gang){
		"succeeded": func(g *gang) { g.conditionAt(500, "Complete", "", "") },
		"deleted": func(g *gang) {
			g.advanceTo(500)
			g.delete(job)
		},
	}
	for name, endOwner := range ends {
		t.Run(name, func(t *testing.T) {
			g := &gang{fakeCluster: newFakeCluster(t), owner: job}
			g.apply(job, "spec: {backoffLimit: 2}")
			g.applyPodOf(job, "a0", runningSince(1))
			endOwner(g)

			// The pods' watch now catches up.
			g.applyPod("a0", oomKilledAt(100))
			g.applyPodOf(job, "b0", "metadata: {creationTimestamp: T+110}")
			g.applyPod("b0", runningSince(112))
			g.applyPod("b0", failedAt(200))
			g.applyPodOf(job, "c0", "metadata: {creationTimestamp: T+220}")
			g.applyPod("c0", runningSince(222))
			g.advanceTo(600)

			equal(t, g.latest(events.KindPod, "a0").Cause.Retrying, true)
			equal(t, g.latest(events.KindPod, "b0").Cause.Retrying, true)
			equal(t, g.latest(events.KindTask, "j").Task.InterruptionCount, 2)
		})
	}
}

func TestAnOwnersFailureThatArrivesBeforeItsRunsNamesTheLastRun(t *testing.T) {
	g := &gang{fakeCluster: newFakeCluster(t), owner: job}
	g.apply(job, "spec: {backoffLimit: 2}")
	g.applyPodOf(job, "a0", runningSince(1))
	g.giveUp(500)

	// The pods' watch now catches up.
	g.applyPod("a0", oomKilledAt(100))
	g.applyPod("b0", ownedBy(job), "metadata: {creationTimestamp: T+110}")
	g.applyPod("b0", runningSince(112))
	g.applyPod("b0", reportsFailure(112, 200))
	g.applyPod("c0", ownedBy(job), "metadata: {creationTimestamp: T+220}")
	g.applyPod("c0", runningSince(222))
	g.applyPod("c0", reportsFailure(222, 499))

	for _, event := range g.eventsAbout(events.KindTask, "j") {
		if event.Type == events.TaskFailed {
			equal(t, event.Data.Cause.Pod, "c0")
		}
	}
	g.wantVerbs(events.KindTask, "j", "created running interrupted interrupted failed")
	equal(t, g.latest(events.KindPod, "a0").Cause.Retrying, true)
	equal(t, g.latest(events.KindPod, "c0").Cause.Retrying, false)
}

func TestAPeerFromTheSameSecondAsAFailureIsNoReplacement(t *testing.T) {
	g := &gang{fakeCluster: newFakeCluster(t), owner: job}
	g.apply(job, "spec: {parallelism: 2, backoffLimit: 0}")
	g.applyPodOf(job, "early", runningSince(1))
	g.advanceTo(3)
	g.applyPodOf(job, "late", runningSince(3))
	g.applyPod("early", failedAt(3))
	g.advanceTo(4)
	g.applyPod("late", failedAt(4))
	g.giveUp(5)

	g.wantFailedBy("early")
	g.wantInterruptions()
}

func TestAListedVictimOfTheSetbackBeforeDoesNotJoinTheNext(t *testing.T) {
	g := newGang(t, job, "spec: {parallelism: 2, backoffLimit: 20}", restartsInPlace, 2)
	g.crash(10, 4, "a0")

	// After a gap, the list has a0's second crash before a1's first.
	g.origin = Origin{Reconstructed: true}
	g.crash(16, 137, "a0")
	g.applyPod("a1", `status: {containerStatuses: [{name: main, restartCount: 1,
		lastState: `+g.terminated(12, "a1", 1)+`, state: {running: {startedAt: T+13}}}]}`)
	g.restarts["a1"], g.startedAt["a1"] = 1, 13
	g.origin = Origin{}

	g.crash(19, 1, "a1")
	g.advanceTo(100)
	equal(t, g.latest(events.KindTask, "j").Task.InterruptionCount, 2)
	equal(t, g.latest(events.KindTask, "j").Interruption.Cause.Code, events.CauseOOMKilled)
}

func TestAPodsEventNeverHasAnOlderStateOfItsTaskThanTheEventBefore(t *testing.T) {
	g := newJobGang(t, 1, "backoffLimit: 5")
	g.exit(10, 1, "a0")
	g.replace(11, "b0")
	g.conditionAt(50, "Complete", "", "")

	// No timer fires while a list is read, so the outcome is overdue when the next pod comes.
	g.now = atSecond(60)
	g.applyPod("b0", failedAt(20))
	equal(t, g.latest(events.KindTask, "j").Task.State, events.StateSucceeded)
	equal(t, g.latest(events.KindPod, "b0").Task.State, events.StateSucceeded)
}

func TestAKindThatNoTableListsHasInterruptionsToo(t *testing.T) {
	g := newGang(t, unknownOwner, conditions("Running"), "", 2)
	g.exit(100, 137, "a1")
	g.remove(101, "a0")
	g.replace(105, "b0", "b1")
	g.wantInterruptions("oom_killed a1 100-107")
}

func TestServicesAndSidecarsHaveNoInterruptions(t *testing.T) {
	g := newGang(t, "apps/v1 StatefulSet j", "spec: {replicas: 1}", "spec: {restartPolicy: Always}", 1)
	g.crash(100, 137, "a0")
	g.advanceTo(300)
	g.wantInterruptions()

	g = newGang(t, job, "", "spec: {initContainers: [{name: proxy, restartPolicy: Always}]}", 1)
	g.advanceTo(101)
	g.applyPod("a0", `status: {initContainerStatuses: [{name: proxy, restartCount: 1,
		lastState: {terminated: {exitCode: 1, startedAt: T+1, finishedAt: T+100}},
		state: {running: {startedAt: T+101}}}]}`)
	g.advanceTo(300)
	g.wantVerbs(events.KindPod, "a0", "created scheduled running restarted")
	g.wantInterruptions()
}

func TestASuspensionByAPersonIsNoInterruptionEvenIfARankLosesItsPeer(t *testing.T) {
	g := newJobGang(t, 2, "")
	g.remove(100, "a0")
	g.exit(100, 1, "a1")
	g.apply(job, suspended)
	g.conditionAt(100, "Suspended", "JobSuspended", "")

	g.apply(job, resumed, "status: {conditions: null}")
	g.replace(500, "b0", "b1")
	g.advanceTo(600)
	g.wantInterruptions()
}

func TestEachEvictionByAQueueIsOneInterruption(t *testing.T) {
	const workload = "kueue.x-k8s.io/v1beta1 Workload w"
	g := newJobGang(t, 2, "")
	g.apply(workload, ownedBy(job), conditions("QuotaReserved"))

	for run, pods := range [][]string{{"a0", "a1", "b0", "b1"}, {"b0", "b1", "c0", "c1"}} {
		second := 1000 * (run + 1)
		g.advanceTo(second)
		g.apply(workload, fmt.Sprintf(
			`status: {conditions: [{type: Evicted, status: "True", reason: Preempted, lastTransitionTime: T+%d}]}`,
			second))
		equal(t, g.latest(events.KindTask, "j").Task.InterruptionCount, run+1)

		g.apply(job, suspended)
		g.remove(second+1, pods[:2]...)
		g.advanceTo(second + 500)
		g.apply(workload, conditions("QuotaReserved"))
		g.apply(job, resumed)
		g.replace(second+500, pods[2:]...)
	}
	g.wantInterruptions("preempted  1000-1502", "preempted  2000-2502")
}

func TestInterruptionsAreNumberedAcrossAttempts(t *testing.T) {
	g := newGang(t, jobSet, "spec: {failurePolicy: {maxRestarts: 1}}, status: {restarts: 0}", "", 1)
	g.exit(100, 137, "a0")
	g.replace(110, "b0")
	g.exit(200, 1, "b0")
	g.conditionAt(201, "Failed", "ReachedMaxRestarts", "")

	g.apply(jobSet, "status: {conditions: null}")
	equal(t, g.latest(events.KindTask, "j").Interruption == nil, true)
	g.replace(300, "c0")
	g.exit(400, 2, "c0")
	g.replace(410, "d0")
	g.wantInterruptions("oom_killed a0 100-112", "exit_code c0 400-412")
}

// A list gives pods by name, which says nothing of their age.
func TestAListOfSeveralRunsGivesTheLastRunsCauseInAnyOrder(t *testing.T) {
	history := map[string]string{
		"a0": "metadata: {creationTimestamp: T+0}, " + exited("Failed", "Error", 3, 900),
		"a1": "metadata: {creationTimestamp: T+0}, " + oomKilledAt(100),
		"b1": "metadata: {creationTimestamp: T+110}, " + reportsFailure(112, 902),
	}
	for _, order := range []string{"a0 a1 b1", "a0 b1 a1", "a1 a0 b1", "a1 b1 a0", "b1 a0 a1", "b1 a1 a0"} {
		t.Run(order, func(t *testing.T) {
			c := newFakeCluster(t)
			c.advanceTo(1000)
			c.origin = Origin{Initial: true}
			c.apply(job, createdAtStart, conditions("Failed:BackoffLimitExceeded"))
			for pod := range strings.FieldsSeq(order) {
				c.applyPod(pod, ownedBy(job), history[pod])
			}
			equal(t, c.wantTask("j", "failed exit_code user").Cause.Pod, "a0")
		})
	}
}

func TestARestartInsideAGapIsOneInterruptionInEitherOrderOfTheList(t *testing.T) {
	for _, replacementFirst := range []bool{false, true} {
		g := newJobGang(t, 1, "")
		g.advanceTo(500)
		g.origin = Origin{Reconstructed: true}
		if !replacementFirst {
			g.applyPod("a0", oomKilledAt(100))
		}
		g.applyPod("b0", ownedBy(job), runningSince(112),
			`metadata: {creationTimestamp: T+110, labels: {batch.kubernetes.io/job-completion-index: "0"}}`)
		g.applyPod("a0", oomKilledAt(100))
		g.wantInterruptions("oom_killed a0 100-112")
	}
}

func TestATaskInANamespaceThatIsDeletedIsStopped(t *testing.T) {
	g := newJobGang(t, 1, "backoffLimit: 0")
	g.advanceTo(100)
	g.apply("v1 Namespace ml", "metadata: {deletionTimestamp: T+100}")
	g.remove(105, "a0")
	g.giveUp(106)
	g.advanceTo(140)
	g.delete(job)
	g.delete("v1 Namespace ml")
	g.wantVerbs(events.KindTask, "j", "created running stopped deleted")
}

func TestAnOperatorsRankVariableIsThePodsRank(t *testing.T) {
	const worker2 = `metadata: {labels: {training.kubeflow.org/replica-index: "2"}}`
	for _, test := range []struct {
		name, labels, variable string
		want                   int
	}{
		{name: "a worker behind a master", labels: worker2, variable: "3", want: 3},
		{name: "a constant in the template", labels: worker2, variable: "0", want: 2},
		{name: "not a number", labels: worker2, variable: "$(INDEX)", want: 2},
		{name: "a Job's pod", labels: `metadata: {labels: {batch.kubernetes.io/job-completion-index: "2"}}`,
			variable: "3", want: 2},
	} {
		c := newFakeCluster(t)
		c.applyPod("p", test.labels, fmt.Sprintf("spec: {containers: [{name: main, env: [{name: RANK, value: %q}]}]}",
			test.variable))
		if got := *c.latest(events.KindPod, "p").Pod.Rank; got != test.want {
			t.Errorf("%s: rank %d, want %d", test.name, got, test.want)
		}
	}
}
