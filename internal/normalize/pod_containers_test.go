package normalize

// These tests are about what a pod's containers add to its cause: their own restart
// policies, their limits, their probes and their devices.

import (
	"fmt"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

// withStatuses sets a pod's phase and the statuses of its containers.
func withStatuses(phase string, statuses ...string) string {
	return fmt.Sprintf("status: {phase: %s, containerStatuses: [%s]}", phase, strings.Join(statuses, ", "))
}

func runningContainer(name string) string {
	return fmt.Sprintf("{name: %s, state: {running: {startedAt: T+1}}}", name)
}

func exitedContainer(name string, code, second int, message string) string {
	return fmt.Sprintf("{name: %s, state: {terminated: {exitCode: %d, startedAt: T+1, finishedAt: T+%d, message: %q}}}",
		name, code, second, message)
}

func TestAContainersRulesAndThenItsPolicyOverrideThePods(t *testing.T) {
	const rule = `restartPolicy: Never,
		restartPolicyRules: [{action: Restart, exitCodes: {operator: %s, values: [42]}}]`

	for _, test := range []struct {
		podPolicy, container string
		exitCode             int
		restarts             bool
	}{
		{podPolicy: "OnFailure", container: "restartPolicy: Never", exitCode: 1},
		{podPolicy: "Never", container: "restartPolicy: OnFailure", exitCode: 1, restarts: true},
		{podPolicy: "Never", container: fmt.Sprintf(rule, "In"), exitCode: 42, restarts: true},
		{podPolicy: "Always", container: fmt.Sprintf(rule, "In"), exitCode: 1},
		{podPolicy: "Never", container: fmt.Sprintf(rule, "NotIn"), exitCode: 42},
		{podPolicy: "Never", container: fmt.Sprintf(rule, "NotIn"), exitCode: 1, restarts: true},
	} {
		t.Run(fmt.Sprint(test), func(t *testing.T) {
			c := newFakeCluster(t)
			spec := fmt.Sprintf("spec: {restartPolicy: %s, containers: [{name: main, %s}]}",
				test.podPolicy, test.container)
			c.applyPod("p", spec, running)
			c.applyPod("p", exited("Running", "Error", test.exitCode, 9))
			c.deletePod("p")

			want := "created running failed deleted"
			if test.restarts {
				want = "created running restarted stopped deleted"
			}
			c.wantVerbs(events.KindPod, "p", want)
		})
	}
}

func TestContainersThatAreRestartedWithAnotherHaveNotFailed(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", withStatuses("Running", runningContainer("main"), runningContainer("watcher")), `
		spec: {containers: [{name: main}, {name: watcher, restartPolicy: Never,
			restartPolicyRules: [{action: RestartAllContainers, exitCodes: {operator: In, values: [88]}}]}]}`)
	c.applyPod("p", withStatuses("Running",
		exitedContainer("main", 137, 10, ""), exitedContainer("watcher", 88, 9, "")))

	equal(t, c.wantPod("p", "running exit_code user").Cause.Container, "watcher")
	c.wantVerbs(events.KindPod, "p", "created running restarted")
}

func TestAnOOMKillNamesThePodsLimitToo(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", oomKilledAt(9),
		"spec: {resources: {limits: {memory: 24Gi}}, containers: [{name: main, resources: {limits: {memory: 16Gi}}}]}")
	equal(t, c.wantPod("p", "failed oom_killed user").Cause.Summary,
		"Container main ran out of memory (limit 16Gi, and 24Gi for the whole pod).")
}

func TestAResizeChangesTheRequests(t *testing.T) {
	const requesting = `metadata: {generation: %d},
		spec: {containers: [{name: main, resources: {requests: {cpu: %d}}}]}`
	for name, generations := range map[string][2]int{"with generations": {1, 2}, "before Kubernetes 1.33": {0, 0}} {
		t.Run(name, func(t *testing.T) {
			c := newFakeCluster(t)
			c.applyPod("p", fmt.Sprintf(requesting, generations[0], 4))
			c.applyPod("p", running)
			equal(t, c.wantPod("p", "running").Pod.Requests["cpu"], 4.0)

			c.applyPod("p", fmt.Sprintf(requesting, generations[1], 8))
			equal(t, c.wantPod("p", "running").Pod.Requests["cpu"], 8.0)
		})
	}
}

func TestARefusedResizeChangesNeitherTheRequestsNorTheLimit(t *testing.T) {
	const (
		held   = "{requests: {memory: 1Gi}, limits: {memory: 1Gi}}"
		wanted = "{requests: {memory: 900Gi}, limits: {memory: 900Gi}}"
	)
	c := newFakeCluster(t)
	c.applyPod("p", "spec: {containers: [{name: main, resources: "+wanted+"}]}",
		conditions("PodResizePending:Infeasible"),
		withStatuses("Running", "{name: main, state: {running: {startedAt: T+1}}, resources: "+held+"}"))
	equal(t, c.wantPod("p", "running").Pod.Requests["memory"], float64(1<<30))

	// The last status shows neither the refusal nor what the container had.
	c.applyPod("p", conditions(), oomKilledAt(30))
	data := c.wantPod("p", "failed oom_killed user")
	equal(t, data.Pod.Requests["memory"], float64(1<<30))
	wantContains(t, data.Cause.Summary, "(limit 1Gi)")
}

func TestAContainerThatIsStoppedAfterFailingAProbeWasKilledForIt(t *testing.T) {
	const ofMain = "involvedObject: {fieldPath: 'spec.containers{main}'}"
	for _, test := range []struct {
		name, unhealthy string
		stoppedAt       int
		deleted         bool
		want            string
	}{
		{name: "liveness", unhealthy: "Liveness probe failed: 500", stoppedAt: 8, want: "failed probe_failed user"},
		{name: "startup", unhealthy: "Startup probe failed: refused", stoppedAt: 8, want: "failed probe_failed user"},
		{name: "readiness", unhealthy: "Readiness probe failed: 503", stoppedAt: 8, want: "failed exit_code unknown"},
		{name: "long ago", unhealthy: "Liveness probe failed: 500", stoppedAt: 900, want: "failed exit_code unknown"},
		{name: "deleted", unhealthy: "Liveness probe failed: 500", stoppedAt: 10, deleted: true, want: "stopped"},
	} {
		for _, eventsComeFirst := range []bool{true, false} {
			t.Run(fmt.Sprint(test.name, ", before the pod: ", eventsComeFirst), func(t *testing.T) {
				c := newFakeCluster(t)
				ended := []string{exited("Failed", "Error", 137, test.stoppedAt+30)}
				if test.deleted {
					ended = append(ended, deleting)
				}

				if !eventsComeFirst {
					c.applyPod("p", ended...)
				}
				c.applyEvent("e1", "p", ofMain,
					fmt.Sprintf("reason: Unhealthy, message: %q, lastTimestamp: T+8", test.unhealthy))
				c.applyEvent("e2", "p", ofMain, "type: Normal, reason: Killing, message: Stopping container main",
					fmt.Sprintf("lastTimestamp: T+%d", test.stoppedAt))
				c.applyPod("p", ended...)

				if cause := c.wantPod("p", test.want).Cause; cause != nil && cause.Code == events.CauseProbeFailed {
					wantContains(t, cause.Summary, "its "+test.name+" probe")
				}
			})
		}
	}
}

func TestAContainerThatDiesByItselfWhileUnhealthyWasNotKilledForIt(t *testing.T) {
	c := newFakeCluster(t)
	c.applyPod("p", running)
	c.applyEvent("e", "p", "reason: Unhealthy, message: 'Liveness probe failed: 500', lastTimestamp: T+8")
	c.applyPod("p", failedAt(9))
	c.wantPod("p", "failed exit_code user")
}

func TestASkippedTektonStepIsNeverTheCause(t *testing.T) {
	const (
		taskRun = "tekton.dev/v1 TaskRun j"
		started = `[{"key":"StartedAt","value":"2026-03-01T03:00:01Z","type":3}]`
		skipped = `[{"key":"Reason","value":"Skipped","type":3}]`
	)
	c := newFakeCluster(t)
	c.apply(taskRun, conditions("Succeeded=Unknown:Running"))
	c.applyPod("p", ownedBy(taskRun), "spec: {containers: [{name: step-train}, {name: step-publish}]}",
		withStatuses("Failed",
			exitedContainer("step-publish", 1, 9, skipped),
			exitedContainer("step-train", 1, 10, started)))
	c.apply(taskRun, conditions("Succeeded=False:Failed"))

	equal(t, c.wantTask("j", "failed exit_code user").Cause.Summary, "Container step-train exited with code 1.")
}

func TestTektonSaysWhetherARunTimedOutOrWasCancelled(t *testing.T) {
	for reason, want := range map[string]string{
		"PipelineRunTimeout": "failed deadline_exceeded user",
		"Cancelled":          "stopped",
	} {
		c := newFakeCluster(t)
		c.apply("tekton.dev/v1 PipelineRun j", conditions("Succeeded=False:"+reason))
		c.wantTask("j", want)
	}
}

func TestOnlyAContainerThatServesOthersIsNamedAsKeepingThePodRunning(t *testing.T) {
	for name, isSidecar := range map[string]bool{
		"linkerd-proxy":    true,
		"consul-dataplane": true,
		"kuma-sidecar":     true,
		"vault-agent":      true,
		"rl-agent":         false,
		"uploader":         false,
	} {
		c := newFakeCluster(t)
		c.applyPod("p", fmt.Sprintf("spec: {containers: [{name: %s}, {name: main}]}", name),
			withStatuses("Running", runningContainer(name), exitedContainer("main", 2, 9, "")))

		data := c.wantPod("p", "running exit_code user")
		equal(t, data.Pod.Containers[0].ActsAsSidecar, isSidecar)
		equal(t, strings.Contains(data.Cause.Summary, name), isSidecar)
	}
}

func TestWhoseFaultItIsThatClaimsAreNotPrepared(t *testing.T) {
	for message, want := range map[string]string{
		"NodePrepareResources failed: rpc error: code = DeadlineExceeded":          "stuck sandbox infrastructure",
		`error decoding config parameters: strict decoding error: unknown field x`: "stuck sandbox user",
		"pod p is not allowed to use ResourceClaim gpu":                            "stuck sandbox unknown",
	} {
		c := newFakeCluster(t)
		c.applyPod("p")
		c.applyEvent("e", "p", fmt.Sprintf("reason: FailedPrepareDynamicResources, message: %q", message))
		c.wantPod("p", want)

		c.applyPod("p", running)
		c.wantPod("p", "running")
	}
}

func TestADeviceThatThePodsStatusCallsUnhealthyExplainsItsExit(t *testing.T) {
	for health, want := range map[string]string{
		"Unhealthy": "failed device_lost infrastructure",
		"Unknown":   "failed exit_code user",
	} {
		c := newFakeCluster(t)
		c.applyPod("p", withStatuses("Failed", `{name: main, state: {terminated: {exitCode: 1, finishedAt: T+9}},
			allocatedResourcesStatus: [{name: 'claim:gpu', resources: [{resourceID: gpu-3, health: `+health+`}]}]}`))
		c.wantPod("p", want)
	}
}
