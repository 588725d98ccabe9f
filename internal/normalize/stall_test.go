package normalize

// These tests are about tasks that stop printing. Those of package stall cover which logs are read, and when.

import (
	"fmt"
	"slices"
	"testing"

	"github.com/taskwire/taskwire/internal/normalize/stall"
	"github.com/taskwire/taskwire/pkg/events"
)

const isStalled = "running stalled unknown"

func stallAfter(value string) string {
	return fmt.Sprintf("metadata: {annotations: {%s: %q}}", events.StallAnnotation, value)
}

// printingCluster is a fakeCluster whose containers have logs.
type printingCluster struct {
	*fakeCluster
	// lastLines and read are by "pod/container".
	lastLines map[string]stall.LastLine
	read      []string
}

func newPrintingCluster(t *testing.T) *printingCluster {
	c := &printingCluster{fakeCluster: newFakeCluster(t), lastLines: map[string]stall.LastLine{}}
	c.readLogs()
	c.advanceTo(1)
	return c
}

// newStalledJob returns a cluster at second 20, whose Job of two pods has been stalled since second 11.
func newStalledJob(t *testing.T) *printingCluster {
	const gpus = "spec: {containers: [{name: main, resources: {requests: {nvidia.com/gpu: 8, cpu: 4}}}]}"
	c := newPrintingCluster(t)
	c.apply(job, stallAfter("10s"), "spec: {parallelism: 2, completions: 2}")
	for _, pod := range []string{"a", "b"} {
		c.applyPod(pod, ownedBy(job), gpus, running)
	}
	c.runTo(10)
	c.wantTask("j", "running")
	c.runTo(20)
	c.wantTask("j", isStalled)
	return c
}

func (c *printingCluster) print(container string) {
	c.lastLines[container] = stall.LastLine{At: c.now, Text: "step"}
}

// runTo is advanceTo, and makes the checks that are due at each second.
func (c *printingCluster) runTo(second int) {
	c.t.Helper()
	for next := int(c.now.Sub(t0).Seconds()) + 1; next <= second; next++ {
		c.advanceTo(next)
		for {
			check, isDue := c.live.NextStallCheck(c.now)
			if !isDue {
				break
			}
			c.answer(check)
		}
	}
}

func (c *printingCluster) answer(check StallCheck) {
	c.t.Helper()
	var lines []stall.LastLine
	for _, log := range check.Logs {
		container := log.Pod + "/" + log.Container
		line := c.lastLines[container]
		line.Readable = true
		lines = append(lines, line)
		c.read = append(c.read, container)
	}
	c.store(c.live.ObserveStallCheck(check, lines, c.now))
}

// failOver replaces the live Core with one that is loaded from its snapshot.
func (c *printingCluster) failOver(readsLogs bool) {
	c.t.Helper()
	loaded := New(c.live.cfg)
	fold(c.t, loaded, slices.Collect(c.live.Dump()))
	c.live = loaded
	if readsLogs {
		c.readLogs()
	}
	c.store(c.live.ReviewStallDetectors(c.now))
}

func TestASilentTaskIsStalledUntilItPrints(t *testing.T) {
	c := newStalledJob(t)
	cause := c.wantTask("j", isStalled).Cause
	equal(t, cause.Summary, "It has printed nothing for at least 10 seconds, and holds 16 accelerators.")
	equal(t, cause.At, atSecond(1))

	c.print("b/main")
	c.runTo(21)
	c.wantTask("j", "running")

	c.runTo(40)
	equal(t, c.wantTask("j", isStalled).Task.InterruptionCount, 0)
	c.wantVerbs(events.KindTask, "j", "created running")
}

func TestOnlyRunningTasksThatAskAreRead(t *testing.T) {
	c := newPrintingCluster(t)
	c.applyPod("plain", running)
	c.applyPod("bad-value", stallAfter("soon"), running)
	c.applyPod("pending", stallAfter("5s"))
	c.apply(job, stallAfter("5s"))
	c.applyPodOf(job, "started", running)
	c.applyPodOf(job, "starting")
	c.runTo(30)
	equal(t, c.read, "[]")
}

func TestANamespacesLimitAppliesUnlessATaskSaysZero(t *testing.T) {
	c := newPrintingCluster(t)
	c.applyPod("inherits", running)
	c.applyPod("exempt", stallAfter("0"), running)
	c.apply("v1 Namespace ml", stallAfter("5 S"))
	c.runTo(10)
	c.wantTask("inherits", isStalled)
	c.wantTask("exempt", "running")

	c.apply("v1 Namespace ml", stallAfter("6s"))
	c.wantTask("inherits", isStalled)
	c.apply("v1 Namespace ml", stallAfter("1h"))
	c.wantTask("inherits", "running")
}

func TestOnlyTheContainerThatDoesTheWorkIsRead(t *testing.T) {
	const (
		bothRun = `status: {phase: Running, containerStatuses: [
			{name: %s, state: {running: {startedAt: T+1}}}, {name: %s, state: {running: {startedAt: T+1}}}]}`
		defaultIsMain = "metadata: {annotations: {kubectl.kubernetes.io/default-container: main}}"
	)
	for name, test := range map[string]struct{ first, second, resources, patch string }{
		"the first":         {first: "main", second: "logger"},
		"behind a proxy":    {first: "istio-proxy", second: "main"},
		"with accelerators": {first: "logger", second: "main", resources: "limits: {amd.com/gpu: 1}"},
		"kubectl's default": {first: "wait", second: "main", patch: defaultIsMain},
	} {
		t.Run(name, func(t *testing.T) {
			c := newPrintingCluster(t)
			spec := fmt.Sprintf("spec: {containers: [{name: %s}, {name: %s, resources: {%s}}]}",
				test.first, test.second, test.resources)
			c.applyPod("p", stallAfter("5s"), spec, test.patch, fmt.Sprintf(bothRun, test.first, test.second))
			c.runTo(10)
			equal(t, slices.Compact(c.read), "[p/main]")
		})
	}
}

func TestARestartStartsTheCountAgain(t *testing.T) {
	c := newPrintingCluster(t)
	c.apply(job, stallAfter("10s"))
	c.applyPod("p", ownedBy(job), "spec: {restartPolicy: OnFailure}", running)
	c.runTo(20)
	c.wantTask("j", isStalled)

	c.applyPod("p", `status: {containerStatuses: [{name: main, restartCount: 1, state: {running: {startedAt: T+20}},
		lastState: {terminated: {reason: Error, exitCode: 1, startedAt: T+1, finishedAt: T+19}}}]}`)
	c.runTo(29)
	equal(t, c.latest(events.KindTask, "j").Cause.IsSilence(), false)
	c.runTo(30)
	equal(t, c.wantTask("j", isStalled).Cause.At, atSecond(20))
}

func TestASuspensionStartsTheCountAgain(t *testing.T) {
	c := newStalledJob(t)
	c.apply(job, suspended)
	c.wantTask("j", "suspended")
	c.runTo(40)
	c.apply(job, resumed)
	c.runTo(49)
	c.wantTask("j", "running")
	c.runTo(50)
	c.wantTask("j", isStalled)
}

func TestAPodThatEndsMayHavePrintedUntilThen(t *testing.T) {
	c := newPrintingCluster(t)
	c.apply(job, stallAfter("10s"))
	c.applyPodOf(job, "a", running)
	c.applyPodOf(job, "b", running)
	c.runTo(8)
	c.applyPod("a", succeededAt(8))
	c.runTo(17)
	c.wantTask("j", "running")
	c.runTo(18)
	c.wantTask("j", isStalled)
}

func TestACheckFromBeforeARestartIsIgnored(t *testing.T) {
	c := newPrintingCluster(t)
	c.applyPod("p", stallAfter("5s"), running)
	c.advanceTo(10)
	check, _ := c.live.NextStallCheck(c.now)
	c.applyPod("p", runningSince(10))
	c.answer(check)
	c.wantTask("p", "running")
}

func TestAFailedRankExplainsItsPeersSilence(t *testing.T) {
	c := newStalledJob(t)
	c.applyPod("a", oomKilledAt(20))
	c.wantTask("j", "running oom_killed user")
	c.runTo(60)
	c.wantTask("j", "running oom_killed user")
}

func TestSilenceDoesNotExplainAFailure(t *testing.T) {
	c := newPrintingCluster(t)
	c.apply(job, stallAfter("5s"))
	c.applyPodOf(job, "p", running)
	c.runTo(20)
	c.wantTask("j", isStalled)

	// What a pod prints as it is stopped is no recovery.
	c.applyPod("p", deletionDue(50, 30))
	c.print("p/main")
	c.runTo(25)
	c.wantTask("j", isStalled)

	c.apply(job, conditions("Failed:DeadlineExceeded"))
	c.runTo(40)
	equal(t, c.wantTask("j", "failed deadline_exceeded user").Task.InterruptionCount, 0)
	equal(t, len(c.live.stalls.byTask), 0)
}

func TestAStallSurvivesAFailover(t *testing.T) {
	c := newStalledJob(t)
	c.print("a/main")
	c.runTo(40)
	published := len(c.published)

	c.advanceTo(41)
	_, wasUnderWay := c.live.NextStallCheck(c.now)
	equal(t, wasUnderWay, true)
	c.failOver(true)
	c.runTo(60)
	c.wantTask("j", isStalled)
	equal(t, len(c.published), published)

	// This line is printed while no watcher leads.
	c.print("a/main")
	c.failOver(true)
	c.runTo(61)
	c.wantTask("j", "running")
}

func TestANewLeaderCountsSilenceOnlyIfItReadsLogs(t *testing.T) {
	c := newStalledJob(t)
	c.failOver(false)
	c.runTo(40)
	c.wantTask("j", "running")

	c.failOver(true)
	c.runTo(50)
	c.wantTask("j", isStalled)
}
