package normalize

// These tests are about text that a workload has printed: termination messages and log
// lines. It can be huge, malformed or secret, and it can also explain a failure.

import (
	"fmt"
	"strings"
	"testing"
	"unicode/utf8"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestUntidyTextIsCleanedAndBounded(t *testing.T) {
	const maxEventBytes = 512 << 10
	// This has a NUL, half a character, a terminal colour, a secret, and 3 MiB more.
	untidy := "a\x00b \\u0000 \xe2\x82 \x1b[31m password=hunter2 " + strings.Repeat("\"é", 1<<20)
	short := untidy[:12]

	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "p"},
		Status:     corev1.PodStatus{Phase: corev1.PodFailed, Message: short},
	}
	for i := range 300 {
		exit := &corev1.ContainerStateTerminated{ExitCode: 1, Reason: short, Message: untidy}
		status := corev1.ContainerStatus{Name: fmt.Sprint("c", i), State: corev1.ContainerState{Terminated: exit}}
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	}
	c := newFakeCluster(t)
	c.observe(Observation{Object: pod})

	for _, event := range c.published {
		if size := len(toJSON(t, event)); size > maxEventBytes {
			t.Fatalf("%s has %d bytes, want at most %d", event.Type, size, maxEventBytes)
		}
		wantNotInJSON(t, event, "hunter2")
	}

	message := c.latest(events.KindPod, "p").Cause.Message
	if !utf8.ValidString(message) {
		t.Errorf("the message is not valid UTF-8: %.80q", message)
	}
	if want := "a\uFFFDb \\u0000 \uFFFD  password=[masked]"; !strings.HasPrefix(message, want) {
		t.Errorf("the message starts %.80q, want %q", message, want)
	}
	if !strings.Contains(message, "…\n…") || !strings.HasSuffix(message, "é") {
		t.Errorf("the message should have lost its middle, and kept its end: %q", message)
	}
}

func TestTheFailedContainerIsFoundAmongMoreThanAreRead(t *testing.T) {
	const containers, failed = 512, 400
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "p", UID: "p"},
		Status:     corev1.PodStatus{Phase: corev1.PodFailed},
	}
	for i := range containers {
		name := fmt.Sprint("c", i)
		exit := &corev1.ContainerStateTerminated{Reason: "Completed"}
		if i == failed {
			exit = &corev1.ContainerStateTerminated{ExitCode: 137, Reason: "OOMKilled"}
		}
		status := corev1.ContainerStatus{Name: name, State: corev1.ContainerState{Terminated: exit}}
		pod.Spec.Containers = append(pod.Spec.Containers, corev1.Container{Name: name})
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status)
	}
	c := newFakeCluster(t)
	c.observe(Observation{Object: pod})

	got := c.wantPod("p", "failed oom_killed user")
	equal(t, got.Cause.Container, "c400")
	equal(t, len(got.Pod.Containers), maxContainers)
	equal(t, got.Pod.OmittedContainers, containers-maxContainers)
}

func TestLogLinesMakeTheCauseClearerButStayOutOfPodEvents(t *testing.T) {
	c := newFakeCluster(t)
	c.readLogs()
	c.applyPod("p", running)
	c.advanceTo(10)
	c.applyPod("p", failedAt(9))

	exits := c.logRequests
	if len(exits) != 1 {
		t.Fatalf("got the failed exits %+v, want one", exits)
	}
	equal(t, exits[0].Urgent, true)
	equal(t, exits[0].Restarted, false)

	lines := []string{"HF_TOKEN=abc", "NVRM: Xid (PCI:0000:3b:00): 79, private detail"}
	c.answerLog(exits[0], lines...)
	equal(t, c.latest(events.KindLog, "p").Log.Lines[0], "HF_TOKEN=[masked]")
	cause := c.wantTask("p", "failed exit_code infrastructure").Cause
	equal(t, cause.Summary, "A GPU dropped off the node's PCI bus, says Xid 79 (on node n1).")

	c.deletePod("p")
	equal(t, len(c.logRequests), 1)
	wantNotInJSON(t, c.eventsAbout(events.KindPod, "p"), "private detail")
}

func TestALogInAnOwnersMessageIsMaskedAndRead(t *testing.T) {
	c := newFakeCluster(t)
	c.apply(rayJob, `status: {
		jobDeploymentStatus: Failed,
		message: "Last logs:\npassword=hunter2\nRuntimeError: CUDA out of memory"}`)
	c.advanceTo(10)

	cause := c.wantTask("j", "failed unknown user").Cause
	equal(t, cause.Summary, "The RayJob failed: CUDA ran out of memory.")
	wantNotInJSON(t, cause.Message, "hunter2")
}

func TestHiddenErrorTextStaysOutOfCauses(t *testing.T) {
	cfg, err := Compile("test", Settings{HideErrorText: true})
	if err != nil {
		t.Fatal(err)
	}
	c := newFakeClusterWith(t, cfg)
	c.applyPod("p", `status: {phase: Failed, containerStatuses: [
		{name: main, state: {terminated: {exitCode: 1, message: "KeyError: 'patient-7'"}}}]}`)

	cause := c.wantTask("p", "failed exit_code user").Cause
	equal(t, cause.Summary, "Python raised KeyError.")
	wantNotInJSON(t, cause, "patient-7")
}

func TestAGangIsJudgedOnAfterLogsAreTurnedOff(t *testing.T) {
	g := newJobGang(t, 2, "backoffLimit: 0")
	g.readLogs()
	g.exit(100, 1, "a0")
	g.answerLog(g.logRequests[0], "RuntimeError: [gloo] Timed out waiting 1800000ms for recv operation to complete")
	g.answerLog(g.logRequests[1], "step 7")

	// The new leader wants to read the silent rank again, and cannot.
	g.live.SetLogReader(nil)
	g.advanceTo(200)
	equal(t, g.latest(events.KindTask, "j").Cause.Victim, true)
}
