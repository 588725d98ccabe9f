package normalize

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestHowAPodEnds(t *testing.T) {
	const (
		lost     = "containerStatuses: [{name: main, restartCount: 1, state: {terminated: {reason: ContainerStatusUnknown, exitCode: 137}}}]"
		deleting = "metadata: {deletionTimestamp: T+40, deletionGracePeriodSeconds: 30}"
		shutdown = "message: 'Pod was terminated in response to imminent node shutdown.'"
	)
	failed := func(rest string) string { return "status: {phase: Failed, " + rest + "}" }
	disrupted := func(reason string) string {
		return deleting + ", status: {conditions: [{type: DisruptionTarget, status: 'True', reason: " + reason + ", lastTransitionTime: T+10}]}"
	}
	killed := failed(exited("Error", 143, 12))
	for name, tc := range map[string]struct {
		steps []string
		want  string
	}{
		"OOM with exit 0 is a warning":     {[]string{"status: {phase: Succeeded, " + exited("OOMKilled", 0, 9) + "}"}, "succeeded oom_killed user"},
		"OOM with any other code fails":    {[]string{failed(exited("OOMKilled", 1, 9))}, "failed oom_killed user"},
		"137 alone is no OOM":              {[]string{failed(exited("Error", 137, 9))}, "failed exit_code unknown"},
		"a lost container has no exit":     {[]string{running, failed(lost)}, "failed unknown unknown"},
		"a node that restarted":            {[]string{running, failed(exited("Unknown", 255, 9))}, "failed node_lost infrastructure"},
		"a second container keeps it up":   {[]string{"status: {phase: Running, " + exited("Error", 2, 9) + "}"}, "running exit_code user"},
		"evicted for node pressure":        {[]string{running, failed("reason: Evicted, message: 'The node was low on resource: memory. Threshold quantity: 100Mi, available: 50Mi. ', " + lost)}, "failed evicted infrastructure"},
		"evicted for the pod's disk":       {[]string{running, failed("reason: Evicted, message: 'Pod ephemeral local storage usage exceeds the total limit of containers 1Gi. '")}, "failed evicted user"},
		"evicted for a container's disk":   {[]string{running, failed(`reason: Evicted, message: 'Container c exceeded its local ephemeral storage limit "1Gi". '`)}, "failed evicted user"},
		"evicted for an emptyDir":          {[]string{running, failed(`reason: Evicted, message: 'Usage of EmptyDir volume "v" exceeds the limit "1Gi". '`)}, "failed evicted user"},
		"refused under pressure":           {[]string{failed("reason: Evicted, message: 'Pod was rejected: The node had condition: [DiskPressure]. '")}, "failed admission_rejected infrastructure"},
		"out of a resource":                {[]string{failed("reason: OutOfnvidia.com/gpu, message: 'Pod Node didn''t have enough resource'")}, "failed admission_rejected infrastructure"},
		"refused for affinity":             {[]string{failed("reason: NodeAffinity")}, "failed admission_rejected infrastructure"},
		"refused for devices":              {[]string{running, failed("reason: UnexpectedAdmissionError, message: 'Pod was rejected: Allocate failed'")}, "failed admission_rejected infrastructure"},
		"refused for topology":             {[]string{failed("reason: TopologyAffinityError")}, "failed admission_rejected infrastructure"},
		"the first outcome stands":         {[]string{succeededAt(9), failed("reason: UnexpectedAdmissionError")}, "succeeded"},
		"and so does the first cause":      {[]string{failedAt(9), failed("reason: UnexpectedAdmissionError")}, "failed exit_code user"},
		"preempted with exit 0":            {[]string{running, disrupted("PreemptionByScheduler"), succeededAt(12)}, "failed preempted infrastructure"},
		"preempted, in the early word":     {[]string{running, disrupted("PreemptionByKubeScheduler"), killed}, "failed preempted infrastructure"},
		"drained":                          {[]string{running, disrupted("EvictionByEvictionAPI"), killed}, "failed evicted infrastructure"},
		"tainted on a live node":           {[]string{running, disrupted("DeletionByTaintManager"), killed}, "failed evicted infrastructure"},
		"its device tainted":               {[]string{running, disrupted("DeletionByDeviceTaintManager"), killed}, "failed device_lost infrastructure"},
		"collected with its node gone":     {[]string{running, disrupted("DeletionByPodGC"), failed("")}, "failed node_lost infrastructure"},
		"preempted by the kubelet":         {[]string{running, failed("reason: Preempting")}, "failed preempted infrastructure"},
		"a disruption needs an end":        {[]string{running, "status: {conditions: [{type: DisruptionTarget, status: 'True', reason: PreemptionByScheduler}]}"}, "running"},
		"a disruption that was called off": {[]string{running, strings.Replace(disrupted("PreemptionByScheduler"), "True", "False", 1), killed}, "stopped"},
		"shut down, in the old word":       {[]string{running, failed("reason: Shutdown")}, "failed node_shutdown infrastructure"},
		"shut down with phase Succeeded":   {[]string{running, "status: {phase: Succeeded, reason: Terminated, " + shutdown + ", " + exited("Completed", 0, 9) + "}"}, "failed node_shutdown infrastructure"},
		"refused in a shutdown":            {[]string{failed("reason: NodeShutdown")}, "failed node_shutdown infrastructure"},
		"deleted, exit 143":                {[]string{running, deleting, killed}, "stopped"},
		"deleted, exit 1":                  {[]string{running, deleting, failedAt(12)}, "stopped"},
		"deleted, exit 0":                  {[]string{running, deleting, succeededAt(10)}, "stopped"},
		"deleted while pending":            {[]string{"", deleting, failed("")}, "stopped"},
		"an exit before the deletion":      {[]string{running, deleting, failedAt(8)}, "failed exit_code user"},
		"the watch's order over clocks":    {[]string{"status: {phase: Running, " + exited("Error", 1, 11) + "}", deleting, failed("")}, "failed exit_code user"},
		"the request time rewritten":       {[]string{"metadata: {deletionTimestamp: T+20, deletionGracePeriodSeconds: 0}, " + killed}, "stopped"},
		"deleted the second it finished":   {[]string{"metadata: {deletionTimestamp: T+9, deletionGracePeriodSeconds: 0}, " + succeededAt(9)}, "succeeded"},
		"its own deadline":                 {[]string{running, failed("reason: DeadlineExceeded, " + exited("Error", 143, 9))}, "failed deadline_exceeded user"},
	} {
		t.Run(name, func(t *testing.T) {
			s := newScene(t)
			for _, step := range tc.steps {
				s.pod("p", step)
			}
			d := s.want(thePod, "p", tc.want)
			if d.Pod.State.Ended() && d.Pod.FinishedAt.Before(t0) || d.Pod.Restarts > 0 || len(s.about(thePod, "p")) > len(tc.steps)+2 {
				t.Errorf("%+v", d.Pod)
			}
		})
	}
}

func TestALostContainerHasNoExitCodeAndAnEstimatedEnd(t *testing.T) {
	s := newScene(t).pod("p", running).at(60)
	s.pod("p", "status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {reason: ContainerStatusUnknown, exitCode: 137}}}]}")
	p := s.last(thePod, "p").Pod
	equal(t, []any{p.ExitCode, p.TimesEstimated, p.FinishedAt.Sub(t0)}, "[<nil> true 1m0s]")
}

func TestInitContainersAndSidecars(t *testing.T) {
	const spec = "spec: {restartPolicy: %s, initContainers: [{name: side, restartPolicy: Always}, {name: init}]}"
	exit := func(name, state, reason string, code, restarts int) string {
		return fmt.Sprintf("status: {initContainerStatuses: [{name: %s, restartCount: %d, %s: {terminated: {reason: %s, exitCode: %d, startedAt: T+%d, finishedAt: T+%d}}}]}",
			name, restarts, state, reason, code, 1+10*restarts, 5+10*restarts)
	}

	s := newScene(t).pod("loops", fmt.Sprintf(spec, "Always")).pod("loops", exit("init", "state", "OOMKilled", 137, 0)).pod("loops", exit("init", "state", "OOMKilled", 137, 1))
	s.wantVerbs(thePod, "loops", "created scheduled restarted stuck restarted")
	equal(t, s.want(thePod, "loops", "stuck oom_killed user").Cause.Summary, "Init container init ran out of memory (no limit is set).")

	s.pod("goes-on", fmt.Sprintf(spec, "Never")).pod("goes-on", exit("init", "state", "OOMKilled", 0, 0)).pod("goes-on", running)
	s.want(thePod, "goes-on", "running")

	s.pod("job", fmt.Sprintf(spec, "Never")).pod("job", running).pod("job", exit("side", "state", "Error", 1, 0))
	s.want(thePod, "job", "running exit_code user")
	s.pod("job", "status: {"+exited("Completed", 0, 14)+"}").pod("job", exit("side", "state", "Error", 143, 1)).pod("job", "status: {phase: Succeeded}")
	s.wantVerbs(thePod, "job", "created scheduled running restarted succeeded")
	s.want(thePod, "job", "succeeded")
}

func TestWhyAContainerWaits(t *testing.T) {
	for reason, want := range map[string]string{
		"ErrImagePull": "image_pull unknown", "ImagePullBackOff": "image_pull unknown", "InvalidImageName": "image_pull user",
		"CreateContainerConfigError": "config_error user", "CreateContainerError": "start_error unknown", "RunContainerError": "start_error unknown",
	} {
		// Statuses are sorted by name, so they do not line up with the spec.
		s := newScene(t).pod("p", "spec: {containers: [{name: z, image: z}, {name: a, image: a}]}, status: {containerStatuses: [{name: a, state: {running: {}}}, {name: z, state: {waiting: {reason: "+reason+"}}}]}")
		equal(t, s.want(thePod, "p", "stuck "+want).Cause.Container, "z")
	}
}

func TestAlternatingPullReasonsAreOneCause(t *testing.T) {
	s := newScene(t)
	for _, reason := range []string{"ErrImagePull", "ImagePullBackOff", "ErrImagePull", "ImagePullBackOff"} {
		s.pod("p", "status: {containerStatuses: [{name: main, state: {waiting: {reason: "+reason+", message: "+reason+"}}}]}")
	}
	equal(t, len(s.about(thePod, "p")), 2)
}

func TestAStartErrorHasNoStartTime(t *testing.T) {
	s := newScene(t).pod("p", "status: {phase: Failed, containerStatuses: [{name: main, state: {terminated: {reason: StartError, exitCode: 128, startedAt: '1970-01-01T00:00:00Z', finishedAt: T+2}}}]}")
	equal(t, s.want(thePod, "p", "failed start_error user").Pod.StartedAt.IsZero(), true)
}

func TestRestarts(t *testing.T) {
	restarted := func(count, code, at int) string {
		return fmt.Sprintf("status: {containerStatuses: [{name: main, restartCount: %d, state: {running: {startedAt: T+%d}}, lastState: {terminated: {exitCode: %d, startedAt: T+%d, finishedAt: T+%[2]d}}}]}", count, at, code, at-5)
	}
	s := newScene(t).pod("clean", "spec: {restartPolicy: Always}, "+running).pod("skips", "spec: {restartPolicy: Always}, "+running)
	s.at(10).pod("clean", restarted(1, 0, 10)).pod("skips", restarted(3, 1, 10))
	s.wantVerbs(thePod, "clean", "created running")
	s.wantVerbs(thePod, "skips", "created running restarted")
	equal(t, s.want(thePod, "skips", "running exit_code user").Pod.CrashLoop, true)
	s.at(609).want(thePod, "skips", "running exit_code user")
	s.at(610).want(thePod, "skips", "running")
	s.want(theTask, "skips", "running")
}

func TestAProbeKillIsKnownFromItsEventBeforeOrAfter(t *testing.T) {
	const kill = "type: Normal, reason: Killing, message: 'Container main failed liveness probe, will be restarted', lastTimestamp: T+8, involvedObject: {fieldPath: 'spec.containers{main}'}"
	dies := "status: {phase: Failed, " + exited("Error", 137, 9) + "}"
	s := newScene(t).event("e1", "before", kill).at(20).pod("before", dies).pod("after", dies).event("e2", "after", kill)
	for _, name := range []string{"before", "after"} {
		s.want(thePod, name, "failed probe_failed user")
		s.want(theTask, name, "failed probe_failed user")
		s.wantVerbs(thePod, name, "created failed")
	}
}

func TestAMirrorPod(t *testing.T) {
	s := newScene(t).pod("etcd", "metadata: {annotations: {kubernetes.io/config.mirror: abc123}, "+ownedBy("v1 Node n1")+"}, "+running)
	s.event("e", "etcd", "reason: Unhealthy, involvedObject: {uid: abc123}").delete("v1 Pod etcd")
	d := s.last(events.KindEvent, "e")
	equal(t, []any{d.Task.Kind, d.Event.Object.UID}, "[Pod etcd]")
	s.wantVerbs(thePod, "etcd", "created running deleted")
}

func TestAReusedNameIsAnotherPod(t *testing.T) {
	s := newScene(t).pod("web-0", running).at(30).delete("v1 Pod web-0").pod("web-0", "metadata: {uid: second}")
	s.event("old", "web-0", "reason: FailedMount, lastTimestamp: T+5, involvedObject: {uid: null}")
	s.event("new", "web-0", "reason: Unhealthy, lastTimestamp: T+31, involvedObject: {uid: null}").at(40)
	s.wantVerbs(thePod, "web-0", "created running stopped deleted created scheduled")
	equal(t, []any{s.last(events.KindEvent, "old").Task == nil, s.last(events.KindEvent, "new").Task.ID}, "[true second]")
}

func TestPodsThatEndUnseen(t *testing.T) {
	s := newScene(t).pod("unscheduled", "spec: {nodeName: null}").delete("v1 Pod unscheduled").pod("gone", running)
	s.wantVerbs(thePod, "unscheduled", "created stopped deleted")
	for _, known := range s.live.Find(func(KnownObject) bool { return true }) {
		s.take(s.live.MarkGone(known, s.now))
	}
	s.wantVerbs(thePod, "gone", "created running deleted")
	equal(t, s.want(thePod, "gone", "unknown").Reconstructed, true)
	s.want(theTask, "gone", "unknown")
}

func TestAGatedPodIsQueuedAndItsClockStartsLater(t *testing.T) {
	const condition = "spec: {nodeName: null}, status: {conditions: [{type: PodScheduled, status: 'False', lastTransitionTime: T+0, reason: %s, message: '0/1 nodes are available: 1 Insufficient cpu.'}]}"
	s := newScene(t).pod("p", fmt.Sprintf(condition, "SchedulingGated"))
	s.want(thePod, "p", "pending")
	s.at(300).pod("p", fmt.Sprintf(condition, "Unschedulable"))
	equal(t, s.want(thePod, "p", "unschedulable unschedulable unknown").Cause.At, s.now)
	s.at(400).pod("p", "spec: {nodeName: n1}, status: {conditions: [{type: PodScheduled, status: 'True', lastTransitionTime: T+360}]}")
	waits, _ := json.Marshal(s.last(theTask, "p").Task.Waits)
	equal(t, string(waits), `[{"for":"gate","seconds":300},{"for":"insufficient","resource":"cpu","seconds":60}]`)
}

func TestRequestsAreTheEffectiveOnesInBaseUnits(t *testing.T) {
	s := newScene(t).pod("p", `spec: {overhead: {cpu: 100m}, initContainers: [{name: i, resources: {requests: {memory: 2Gi}}}],
		containers: [{name: a, resources: {requests: {cpu: 400m, memory: 1Ki, nvidia.com/gpu: 8}}}, {name: b, resources: {requests: {cpu: 1}}}]}`)
	equal(t, s.last(thePod, "p").Pod.Requests, map[string]float64{"cpu": 1.5, "memory": 2 << 30, "nvidia.com/gpu": 8})
}

func TestUntidyTextIsCleanedAndBounded(t *testing.T) {
	nasty := "a\x00b \\u0000 \xe2\x82 \x1b[31m password=hunter2 " + strings.Repeat("\"é", 1<<20)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "p"}, Status: corev1.PodStatus{Phase: corev1.PodFailed, Message: nasty[:12]}}
	for i := range 300 {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, corev1.ContainerStatus{
			Name: fmt.Sprint("c", i), State: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: nasty[:12], Message: nasty}},
		})
	}
	s := newScene(t)
	s.take(s.live.Observe(Observation{Object: pod}, t0))
	for _, e := range s.all {
		if body, _ := json.Marshal(e); len(body) > 512<<10 || strings.Contains(string(body), "hunter2") {
			t.Fatalf("%s has %d bytes: %.300s", e.Type, len(body), body)
		}
	}
	got := s.last(thePod, "p").Cause.Message
	if !utf8.ValidString(got) || !strings.HasPrefix(got, "a\uFFFDb \\u0000 \uFFFD  password=[masked]") || !strings.HasSuffix(got, "…") {
		t.Errorf("%.80q", got)
	}
}

func TestLastWordsRefineTheCauseAndKeepTheirLinesToThemselves(t *testing.T) {
	s := newScene(t).pod("p", running).at(10).pod("p", failedAt(9))
	exits := s.live.FailedExits()
	if len(exits) != 1 || !exits[0].Root || exits[0].Restarted {
		t.Fatalf("%+v", exits)
	}
	s.take(s.live.ObserveLog(exits[0], []string{"HF_TOKEN=abc", "NVRM: Xid (PCI:0000:3b:00): 79, private detail"}, false, s.now))
	equal(t, s.last(events.KindLog, "p").Log.Lines[0], "HF_TOKEN=[masked]")
	cause := s.want(theTask, "p", "failed exit_code infrastructure").Cause
	equal(t, cause.Summary, "Container main exited with code 1: the GPU driver reported Xid 79.")
	s.delete("v1 Pod p")
	equal(t, len(s.live.FailedExits()), 0)
	if body, _ := json.Marshal(s.about(thePod, "p")); strings.Contains(string(body), "private detail") {
		t.Error("a log line is in a pod event")
	}
}
