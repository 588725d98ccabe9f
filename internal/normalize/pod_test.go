package normalize

// These tests are about a pod's identity and its life before it ends.
// pod_outcome_test.go is about how it ends.

import (
	"fmt"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestInitContainersAndSidecarsDoNotEndAPodThatGoesOn(t *testing.T) {
	withInitContainers := func(restartPolicy string) string {
		return fmt.Sprintf(
			"spec: {restartPolicy: %s, initContainers: [{name: side, restartPolicy: Always}, {name: init}]}",
			restartPolicy)
	}
	// Each run lasts four seconds, and starts ten seconds after the one before.
	initExit := func(container, reason string, code, restarts int) string {
		startedAt := 1 + 10*restarts
		return fmt.Sprintf(`status: {initContainerStatuses: [{name: %s, restartCount: %d,
			state: {terminated: {reason: %s, exitCode: %d, startedAt: T+%d, finishedAt: T+%d}}}]}`,
			container, restarts, reason, code, startedAt, startedAt+4)
	}
	c := newFakeCluster(t)

	// An init container that keeps crashing leaves its pod stuck.
	c.applyPod("loops", withInitContainers("Always"))
	c.applyPod("loops", initExit("init", "OOMKilled", 137, 0))
	c.applyPod("loops", initExit("init", "OOMKilled", 137, 1))
	c.wantVerbs(events.KindPod, "loops", "created scheduled restarted stuck restarted")
	cause := c.wantPod("loops", "stuck oom_killed user").Cause
	equal(t, cause.Summary, "Init container init ran out of memory (no limit is set).")

	// One that exits with code 0 is no trouble, even if it is marked OOMKilled.
	c.applyPod("goes-on", withInitContainers("Never"))
	c.applyPod("goes-on", initExit("init", "OOMKilled", 0, 0))
	c.applyPod("goes-on", running)
	c.wantPod("goes-on", "running")

	// A sidecar's crash is a cause while the pod runs.
	c.applyPod("job", withInitContainers("Never"))
	c.applyPod("job", running)
	c.applyPod("job", initExit("side", "Error", 1, 0))
	c.wantPod("job", "running exit_code user")

	// Its exit after the main container has finished is not.
	c.applyPod("job", exited("Running", "Completed", 0, 14))
	c.applyPod("job", initExit("side", "Error", 143, 1))
	c.applyPod("job", "status: {phase: Succeeded}")
	c.wantVerbs(events.KindPod, "job", "created scheduled running restarted succeeded")
	c.wantPod("job", "succeeded")
}

func TestAWaitingContainersReasonGivesTheCause(t *testing.T) {
	for reason, want := range map[string]string{
		"ErrImagePull":               "stuck image_pull unknown",
		"ImagePullBackOff":           "stuck image_pull unknown",
		"InvalidImageName":           "stuck image_pull user",
		"CreateContainerConfigError": "stuck config_error user",
		"CreateContainerError":       "stuck start_error unknown",
		"RunContainerError":          "stuck start_error unknown",
	} {
		t.Run(reason, func(t *testing.T) {
			c := newFakeCluster(t)
			// Statuses are sorted by name, so they do not line up with the spec.
			c.applyPod("p", fmt.Sprintf(`
				spec: {containers: [{name: z, image: z}, {name: a, image: a}]},
				status: {containerStatuses: [
					{name: a, state: {running: {}}},
					{name: z, state: {waiting: {reason: %s}}}]}`, reason))
			equal(t, c.wantPod("p", want).Cause.Container, "z")
		})
	}
}

func TestAlternatingPullReasonsAreOneCause(t *testing.T) {
	c := newFakeCluster(t)
	for _, reason := range []string{"ErrImagePull", "ImagePullBackOff", "ErrImagePull", "ImagePullBackOff"} {
		c.applyPod("p", fmt.Sprintf(
			"status: {containerStatuses: [{name: main, state: {waiting: {reason: %[1]s, message: %[1]s}}}]}", reason))
	}
	equal(t, len(c.eventsAbout(events.KindPod, "p")), 2)
}

func TestOnlyACrashIsARestartAndItStaysTheCauseForTenMinutes(t *testing.T) {
	const restartAlways = "spec: {restartPolicy: Always}"
	restartedAtSecond10 := func(restartCount, exitCode int) string {
		return fmt.Sprintf(`status: {containerStatuses: [{name: main, restartCount: %d,
			state: {running: {startedAt: T+10}},
			lastState: {terminated: {exitCode: %d, startedAt: T+5, finishedAt: T+10}}}]}`, restartCount, exitCode)
	}

	c := newFakeCluster(t)
	c.applyPod("clean", restartAlways, running)
	c.applyPod("skips", restartAlways, running)
	c.advanceTo(10)
	c.applyPod("clean", restartedAtSecond10(1, 0))
	c.wantVerbs(events.KindPod, "clean", "created running")

	// The watch skips from no restarts to three, which gives one event.
	c.applyPod("skips", restartedAtSecond10(3, 1))
	c.wantVerbs(events.KindPod, "skips", "created running restarted")
	equal(t, c.wantPod("skips", "running exit_code user").Pod.CrashLoop, true)

	c.advanceTo(609)
	c.wantPod("skips", "running exit_code user")
	c.advanceTo(610)
	c.wantPod("skips", "running")
	c.wantTask("skips", "running")
}

func TestAMirrorPodIsItsOwnTaskAndGetsItsStaticPodsEvents(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("etcd", "metadata: {annotations: {kubernetes.io/config.mirror: abc123}}", ownedBy(node1), running)
	// The kubelet's Events name the static pod's UID, which is in the annotation.
	c.applyEvent("e", "etcd", "reason: Unhealthy, involvedObject: {uid: abc123}")
	c.deletePod("etcd")

	data := c.latest(events.KindEvent, "e")
	equal(t, data.Task.Kind, "Pod")
	equal(t, data.Event.Object.UID, "etcd")
	c.wantVerbs(events.KindPod, "etcd", "created running deleted")
}

func TestAReusedNameIsAnotherPod(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("web-0", running)
	c.advanceTo(30)
	c.deletePod("web-0")
	c.applyPod("web-0", "metadata: {uid: second}")

	// These Events have no UID, so only their times tell which pod they are about.
	c.applyEvent("old", "web-0", "reason: FailedMount, lastTimestamp: T+5, involvedObject: {uid: null}")
	c.applyEvent("new", "web-0", "reason: Unhealthy, lastTimestamp: T+31, involvedObject: {uid: null}")
	c.advanceTo(40)

	c.wantVerbs(events.KindPod, "web-0", "created running stopped deleted created scheduled")
	equal(t, c.latest(events.KindEvent, "old").Task, nil)
	equal(t, c.latest(events.KindEvent, "new").Task.ID, "second")
}

func TestAGatedPodIsNotUnschedulableUntilItsGateIsLifted(t *testing.T) {
	notScheduled := func(reason string) string {
		return fmt.Sprintf(`status: {conditions: [{type: PodScheduled, status: 'False', lastTransitionTime: T+0,
			reason: %s, message: '0/1 nodes are available: 1 Insufficient cpu.'}]}`, reason)
	}

	c := newFakeCluster(t)
	c.applyPod("p", unscheduled, notScheduled("SchedulingGated"))
	c.wantPod("p", "pending")

	// The condition's lastTransitionTime does not move, because its status is still False.
	c.advanceTo(300)
	c.applyPod("p", unscheduled, notScheduled("Unschedulable"))
	equal(t, c.wantPod("p", "unschedulable unschedulable unknown").Cause.At, atSecond(300))

	c.advanceTo(400)
	c.applyPod("p", `
		spec: {nodeName: n1},
		status: {conditions: [{type: PodScheduled, status: 'True', lastTransitionTime: T+360}]}`)
	waits := toJSON(t, c.latest(events.KindTask, "p").Task.Waits)
	equal(t, string(waits), `[{"for":"gate","seconds":300},{"for":"insufficient","resource":"cpu","seconds":60}]`)
}

func TestRequestsAreTheEffectiveOnesInBaseUnits(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", `spec: {
		overhead: {cpu: 100m},
		initContainers: [{name: i, resources: {requests: {memory: 2Gi}}}],
		containers: [
			{name: a, resources: {requests: {cpu: 400m, memory: 1Ki, nvidia.com/gpu: 8}}},
			{name: b, resources: {requests: {cpu: 1}}}]}`)

	want := map[string]float64{"cpu": 1.5, "memory": 2 << 30, "nvidia.com/gpu": 8}
	equal(t, c.latest(events.KindPod, "p").Pod.Requests, want)
}
