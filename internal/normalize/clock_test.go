package normalize

// These tests are about clocks that are wrong, and about true times that only look as if they were.

import (
	"fmt"
	"strconv"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// These are in seconds.
const (
	hour = 3600
	year = 365 * 24 * hour
)

// wrongClocks are how far a clock is ahead.
var wrongClocks = []int{300, -300, 3 * hour, -3 * hour, 3 * year, -3 * year}

func forEachWrongClock(t *testing.T, test func(t *testing.T, c *fakeCluster, ahead int)) {
	for _, ahead := range wrongClocks {
		t.Run(fmt.Sprint(ahead, " seconds ahead"), func(t *testing.T) { test(t, newFakeCluster(t), ahead) })
	}
}

// stamp is a time in a patch. Unlike T+5, it can be before t0.
func stamp(second int) string { return strconv.Quote(atSecond(second).Format(time.RFC3339)) }

// writtenAt says when the API server took in an object's status.
func writtenAt(second int) string {
	return fmt.Sprintf("metadata: {managedFields: [{manager: m, subresource: status, time: %s}]}", stamp(second))
}

// reportsStart is the status of a pod that was created with its node, which has taken it at a time.
func reportsStart(second int) string {
	return fmt.Sprintf(`status: {phase: Running, startTime: %[1]s,
		conditions: [{type: PodScheduled, status: 'True', lastTransitionTime: %[1]s}],
		containerStatuses: [{name: main, state: {running: {startedAt: %[1]s}}}]}`, stamp(second))
}

func reportsFailure(startedAt, finishedAt int) string {
	return fmt.Sprintf(`status: {phase: Failed, containerStatuses: [
		{name: main, state: {terminated: {reason: Error, exitCode: 1, startedAt: %s, finishedAt: %s}}}]}`,
		stamp(startedAt), stamp(finishedAt))
}

func reportsCondition(conditionType, status string, since, heartbeat int) string {
	return fmt.Sprintf("{type: %s, status: %q, lastTransitionTime: %s, lastHeartbeatTime: %s}",
		conditionType, status, stamp(since), stamp(heartbeat))
}

func withConditions(list string) string { return "status: {conditions: [" + list + "]}" }

// write moves the clock to a second, at which the API server takes in a new version of an object.
func (c *fakeCluster) write(second int, object string, patches ...string) {
	c.t.Helper()
	c.advanceTo(second)
	c.apply(object, append(patches, writtenAt(second))...)
}

// wantHeldNode checks from when until when a pod is charged.
func (c *fakeCluster) wantHeldNode(name string, from, until int) {
	c.t.Helper()
	pod := c.latest(events.KindPod, name).Pod
	equal(c.t, pod.ScheduledAt, atSecond(from))
	equal(c.t, pod.FinishedAt, atSecond(until))
}

const (
	firstPod  = "v1 Pod first"
	secondPod = "v1 Pod second"
)

func TestThePodThatFailsFirstIsTheRootCauseWhateverItsNodesClockSays(t *testing.T) {
	// Each says whether the clock is wrong at the pod's start, and at its end.
	histories := map[string]struct{ atStart, atEnd int }{
		"always wrong":   {atStart: 1, atEnd: 1},
		"set right":      {atStart: 1},
		"set wrong late": {atEnd: 1},
	}
	for name, wrong := range histories {
		for _, skewed := range []string{firstPod, secondPod} {
			t.Run(name+" for "+skewed, func(t *testing.T) {
				forEachWrongClock(t, func(t *testing.T, c *fakeCluster, ahead int) {
					aheadFor := map[string]int{skewed: ahead}
					c.apply(job)
					for _, pod := range []string{firstPod, secondPod} {
						c.apply(pod, ownedBy(job))
						c.write(0, pod, reportsStart(wrong.atStart*aheadFor[pod]))
					}
					for i, pod := range []string{firstPod, secondPod} {
						end := 60 + 30*i
						c.write(end, pod, reportsFailure(wrong.atStart*aheadFor[pod], end+wrong.atEnd*aheadFor[pod]))
					}
					c.write(90, job, withConditions("{type: Failed, status: 'True', lastTransitionTime: T+90}"))

					cause := c.wantTask("j", "failed exit_code user").Cause
					equal(t, cause.Pod, "first")
					equal(t, cause.At, atSecond(60))
					c.wantHeldNode("first", 0, 60)
					c.wantHeldNode("second", 0, 90)
				})
			})
		}
	}
}

func TestACorrectedEndIsNoLaterThanItsReport(t *testing.T) {
	forEachWrongClock(t, func(t *testing.T, c *fakeCluster, ahead int) {
		c.apply(firstPod)
		// The start takes two seconds to be reported, so the clock's error is misjudged by that much.
		c.write(2, firstPod, reportsStart(ahead))
		c.write(60, firstPod, reportsFailure(ahead, 60+ahead))
		equal(t, c.latest(events.KindPod, "first").Pod.FinishedAt, atSecond(60))
	})
}

func TestAPodThatIsFoundRunningIsChargedFromNoEarlierThanItsCreation(t *testing.T) {
	forEachWrongClock(t, func(t *testing.T, c *fakeCluster, ahead int) {
		c.advanceTo(40)
		c.origin = Origin{Initial: true}
		c.apply(firstPod, "metadata: {creationTimestamp: T+0}", reportsStart(ahead), writtenAt(0))
		c.origin = Origin{}
		c.write(60, firstPod, reportsFailure(ahead, 60))

		c.wantHeldNode("first", 0, 60)
		equal(t, c.latest(events.KindPod, "first").Pod.TimesEstimated, true)
		equal(t, len(c.notices), 1)
	})
}

func TestAListCorrectsAWrongClockWithoutMovingTheTimesToThePresent(t *testing.T) {
	witnesses := map[string]string{
		"with managed fields": writtenAt(10 * hour),
		"without":             "metadata: {managedFields: []}",
	}
	for name, witness := range witnesses {
		for _, ahead := range []int{0, -3 * hour, 3 * year, -3 * year} {
			t.Run(fmt.Sprint(name, " ", ahead), func(t *testing.T) {
				c := newFakeCluster(t)
				c.advanceTo(100 * hour)
				c.origin = Origin{Initial: true}
				c.apply(firstPod, "metadata: {creationTimestamp: T+0}", witness,
					reportsStart(ahead), reportsFailure(ahead, 10*hour+ahead))
				c.wantHeldNode("first", 0, 10*hour)
			})
		}
	}
}

func TestTrueTimesStayAsTheyAre(t *testing.T) {
	tests := map[string]struct{ startedAt, finishedAt, writtenAt, seenAt int }{
		"a node two seconds ahead":        {startedAt: 2, finishedAt: 62, writtenAt: 60, seenAt: 60},
		"a node two seconds behind":       {startedAt: -2, finishedAt: 58, writtenAt: 60, seenAt: 60},
		"a node that was cut off":         {finishedAt: 60, writtenAt: hour, seenAt: hour},
		"a backlog":                       {finishedAt: 60, writtenAt: 61, seenAt: hour},
		"a watcher whose clock is behind": {finishedAt: 3 * hour, writtenAt: 3 * hour, seenAt: 60},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			c := newFakeCluster(t)
			c.apply(firstPod)
			c.write(0, firstPod, reportsStart(test.startedAt))
			c.advanceTo(test.seenAt)
			c.apply(firstPod, reportsFailure(test.startedAt, test.finishedAt), writtenAt(test.writtenAt))

			pod := c.latest(events.KindPod, "first").Pod
			equal(t, pod.StartedAt, atSecond(test.startedAt))
			equal(t, pod.FinishedAt, atSecond(test.finishedAt))
			equal(t, len(c.notices), 0)
		})
	}

	t.Run("a static pod is older than its mirror", func(t *testing.T) {
		c := newFakeCluster(t)
		c.write(0, firstPod, "metadata: {annotations: {kubernetes.io/config.mirror: m}}", reportsStart(-hour))
		equal(t, c.latest(events.KindPod, "first").Pod.StartedAt, atSecond(-hour))
	})
}

func TestNoClockInTheRecordingsPassesForWrong(t *testing.T) {
	corpus.Each(t, func(t *testing.T, c corpus.Case) {
		core := New(Config{Cluster: "test"})
		var now time.Time
		for _, item := range c.Items {
			now = times.Latest(now, item.Time)
			equal(t, BelievableTime(item.Object, item.Time), item.Time)
			for _, written := range core.Observe(observationOf(item), now) {
				wantNotInJSON(t, written.Private, `"clock`)
				wantNotInJSON(t, written.Private, `"corrected"`)
			}
		}
	})
}

func TestANodesHeartbeatShowsThatItsClockWasSetBackDuringALongRun(t *testing.T) {
	c := newFakeCluster(t)
	c.write(0, node1, withConditions(reportsCondition("Ready", "True", 0, 0)))
	c.write(0, firstPod, reportsStart(0))

	c.write(9*hour, node1, withConditions(reportsCondition("Ready", "True", 0, 6*hour)))
	c.write(10*hour, firstPod, reportsFailure(0, 7*hour))
	c.wantHeldNode("first", 0, 10*hour)
}

func TestAnEndWithNoTimeGoesByTheAPIServersClock(t *testing.T) {
	for name, seenAt := range map[string]int{"in a backlog": 5 * hour, "if the watcher's is behind": 60} {
		t.Run(name, func(t *testing.T) {
			c := newFakeCluster(t)
			c.write(0, firstPod, reportsStart(0))
			c.advanceTo(seenAt)
			c.apply(firstPod, "status: {phase: Failed}", containerLost, writtenAt(hour))
			c.wantHeldNode("first", 0, hour)
		})
	}

	t.Run("of a deletion, if the watcher's is behind", func(t *testing.T) {
		c := newFakeCluster(t)
		c.write(0, firstPod, reportsStart(0))
		c.apply(firstPod, deletionDue(hour, 0), writtenAt(0))
		c.delete(firstPod)
		c.wantHeldNode("first", 0, hour)
	})
}

func TestACorrectedTimeIsPublishedOnce(t *testing.T) {
	forEachWrongClock(t, func(t *testing.T, c *fakeCluster, ahead int) {
		problem := func(heartbeat int) string {
			return withConditions(reportsCondition("Ready", "True", ahead, heartbeat+ahead) + ", " +
				reportsCondition("GPUProblem", "True", 10*hour+ahead, heartbeat+ahead))
		}
		c.write(0, node1, withConditions(reportsCondition("Ready", "True", ahead, ahead)))
		c.write(0, firstPod, reportsStart(ahead))
		c.write(10*hour, node1, problem(10*hour))
		equal(t, c.latest(events.KindNode, "n1").Node.Problems[0].Since, atSecond(10*hour))

		c.advanceTo(11 * hour)
		published := len(c.published)
		c.write(20*hour, node1, problem(20*hour))
		c.write(20*hour, firstPod)
		equal(t, len(c.published), published)
	})
}

func TestANodesOutageIsDatedByTheAPIServer(t *testing.T) {
	forEachWrongClock(t, func(t *testing.T, c *fakeCluster, ahead int) {
		c.write(0, node1, withConditions(reportsCondition("Ready", "True", ahead, ahead)))
		c.write(10*hour, node1, withConditions(reportsCondition("Ready", "False", 10*hour+ahead, 10*hour+ahead)))
		c.advanceTo(11 * hour)
		equal(t, c.latest(events.KindNode, "n1").Cause.At, atSecond(10*hour))
	})
}

func TestAnOwnersAndAQueuesTimesAreChecked(t *testing.T) {
	forEachWrongClock(t, func(t *testing.T, c *fakeCluster, ahead int) {
		holds := func(conditionType string, second int) string {
			return withConditions(fmt.Sprintf("{type: %s, status: 'True', reason: Preempted, lastTransitionTime: %s}",
				conditionType, stamp(second+ahead)))
		}
		c.apply(pytorchJob)
		c.applyPodOf(pytorchJob, "p", running)
		c.apply(jobWorkload, ownedBy(pytorchJob))

		c.write(60, jobWorkload, holds("Evicted", 60))
		c.write(70, jobWorkload)
		c.write(90, pytorchJob, holds("Failed", 90))
		c.write(5*hour, pytorchJob)
		c.write(5*hour, jobWorkload)

		data := c.latest(events.KindTask, "j")
		equal(t, data.Interruption.At, atSecond(60))
		equal(t, data.Task.InterruptionCount, 1)
		equal(t, data.Task.FinishedAt, atSecond(90))
		equal(t, data.Cause.At, atSecond(90))
	})
}

func TestAPodsConditionsAreChecked(t *testing.T) {
	forEachWrongClock(t, func(t *testing.T, c *fakeCluster, ahead int) {
		c.write(0, firstPod, unscheduled, withConditions(
			"{type: PodScheduled, status: 'False', reason: Unschedulable, lastTransitionTime: "+stamp(ahead)+"}"))
		equal(t, c.wantPod("first", "unschedulable unschedulable unknown").Cause.At, atSecond(0))

		c.write(0, secondPod, reportsStart(ahead))
		c.write(10*hour, secondPod, reportsFailure(ahead, 10*hour+ahead), withConditions(
			"{type: DisruptionTarget, status: 'True', reason: TerminationByKubelet, lastTransitionTime: "+
				stamp(10*hour+ahead)+"}"))
		equal(t, c.latest(events.KindPod, "second").Pod.Disruption.Since, atSecond(10*hour))
	})
}

func TestAKubeletsEventsMoveWithItsPodsTimes(t *testing.T) {
	forEachWrongClock(t, func(t *testing.T, c *fakeCluster, ahead int) {
		c.write(0, firstPod, reportsStart(ahead))
		c.advanceTo(hour)
		c.applyEvent("e", "first", writtenAt(hour), fmt.Sprintf(`
			type: Normal, reason: Killing, message: 'Container main failed liveness probe', source: {host: n1},
			firstTimestamp: %[1]s, lastTimestamp: %[1]s`, stamp(hour+ahead)))
		c.write(hour+1, firstPod, reportsFailure(ahead, hour+1+ahead))

		equal(t, c.eventsAbout(events.KindEvent, "e")[0].Time, atSecond(hour))
		equal(t, c.latest(events.KindEvent, "e").Event.FirstAt, atSecond(hour))
		c.wantPod("first", "failed probe_failed user")
	})
}

func TestAnEventIsDatedByItsWriteIfItsOwnTimeIsImpossible(t *testing.T) {
	for reported, want := range map[int]int{3 * hour: 0, -3 * hour: 0, 2: 2, -120: -120} {
		c := newFakeCluster(t)
		c.advanceTo(600)
		c.applyEvent("e", "n1", "involvedObject: {kind: Node}", writtenAt(0), "lastTimestamp: "+stamp(reported))
		equal(t, c.eventsAbout(events.KindEvent, "e")[0].Time, atSecond(want))
	}
}

func TestALogIsAskedForByItsNodesClockAndItsErrorIsDatedByTheAPIServers(t *testing.T) {
	forEachWrongClock(t, func(t *testing.T, c *fakeCluster, ahead int) {
		c.readLogs()
		c.write(0, firstPod, reportsStart(ahead))
		c.write(hour, firstPod, reportsFailure(ahead, hour+ahead))

		request := c.logRequests[0]
		equal(t, request.Exit.StartedAt, atSecond(ahead))
		equal(t, request.Exit.FinishedAt, atSecond(hour+ahead))

		lines := []LogLine{{At: atSecond(hour - 5 + ahead), Text: "OSError: No space left on device"}}
		result := request.Scan(c.live.cfg.Scanner, lines, 50)
		equal(t, result.log.ErrorAt, atSecond(hour-5))

		c.store(c.live.ObserveLog(result, c.now))
		equal(t, c.eventsAbout(events.KindLog, "first")[0].Time, atSecond(hour))
	})
}
