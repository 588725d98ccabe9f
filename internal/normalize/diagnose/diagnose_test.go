package diagnose

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/pkg/events"
)

// at is a time, in seconds from the start of the test.
func at(second int) time.Time { return time.Date(2026, 3, 1, 3, 0, second, 0, time.UTC) }

// podWith is a pod on node n1 with one GPU and one container, which is not restarted.
func podWith(phase string, container events.Container) *events.Pod {
	container.Name = "main"
	return &events.Pod{
		Name:          "p",
		Node:          "n1",
		Phase:         phase,
		RestartPolicy: "Never",
		Requests:      map[string]float64{"nvidia.com/gpu": 1},
		Containers:    []events.Container{container},
	}
}

func runningPod() *events.Pod {
	return podWith("Running", events.Container{State: events.ContainerRunning, StartedAt: at(1)})
}

func waitingPod(reason string) *events.Pod {
	return podWith("Pending", events.Container{State: events.ContainerWaiting, Reason: reason})
}

// failedPod is a pod whose container ran from second 1 to second 9.
func failedPod(reason string, code int) *events.Pod {
	exit := &events.Exit{Run: 1, Reason: reason, Code: &code, StartedAt: at(1), FinishedAt: at(9)}
	return podWith("Failed", events.Container{State: events.ContainerTerminated, Exit: exit})
}

func hintsOf(hint Hint) *Hints { return &Hints{List: []Hint{hint}} }

func TestStateAndCauseFollowFromThePodItsHintsAndItsNode(t *testing.T) {
	probeKill := hintsOf(Hint{Code: events.CauseProbeFailed, Container: "main", First: at(8), Last: at(8)})
	lostGPU := func(second int) NodeView { return NodeView{LostDevice: "nvidia.com/gpu", DeviceLostAt: at(second)} }

	for _, test := range []struct {
		name string
		in   Input
		want string
	}{
		{name: "healthy", in: Input{Pod: runningPod()}, want: "running"},
		{name: "starting", in: Input{Pod: waitingPod("")}, want: "scheduled"},
		{name: "bad image", in: Input{Pod: waitingPod("InvalidImageName")}, want: "stuck image_pull user"},
		{name: "out of memory", in: Input{Pod: failedPod("OOMKilled", 137)}, want: "failed oom_killed user"},
		{name: "killed", in: Input{Pod: failedPod("Error", 137)}, want: "failed exit_code unknown"},
		{
			name: "killed for a probe",
			in:   Input{Pod: failedPod("Error", 137), Hints: probeKill},
			want: "failed probe_failed user",
		},
		{
			name: "no volume",
			in:   Input{Pod: waitingPod(""), Hints: hintsOf(Hint{Code: events.CauseVolume})},
			want: "stuck volume infrastructure",
		},
		{
			name: "silent node",
			in:   Input{Pod: runningPod(), Node: NodeView{Known: true, Silent: true, MarkedSilentAt: at(90)}},
			want: "running node_lost infrastructure",
		},
		{
			name: "GPU lost just after the exit",
			in:   Input{Pod: failedPod("Error", 1), Node: lostGPU(60)},
			want: "failed device_lost infrastructure",
		},
		{
			name: "GPU lost long after the exit",
			in:   Input{Pod: failedPod("Error", 1), Node: lostGPU(600)},
			want: "failed exit_code user",
		},
	} {
		test.in.Now = at(1000)
		cause := Pod(test.in).Cause
		got := string(test.in.Pod.State)
		if cause != nil {
			got += fmt.Sprint(" ", cause.Code, " ", cause.Fault)
		}
		if got != test.want {
			t.Errorf("%s: got %q, want %q", test.name, got, test.want)
		}
	}
}

func TestAFailedPodKeepsItsCauseUntilALogMakesItClearer(t *testing.T) {
	previous := failedPod("Error", 1)
	published := Pod(Input{Pod: previous, Now: at(10)}).Cause

	in := Input{Pod: new(*previous), Previous: previous, PreviousCause: published, Now: at(11)}
	if result := Pod(in); !result.CauseKept || result.Cause != published {
		t.Errorf("with nothing new: %+v", result)
	}

	signature := &events.Signature{Name: "xid", Fault: events.FaultInfrastructure, Summary: "The GPU failed"}
	in.Hints = hintsOf(HintFromLog("main", 1, rootcause.Log{Status: rootcause.Read, Signature: signature}))
	if got := Pod(in).Cause.Summary; !strings.HasPrefix(got, "The GPU failed") {
		t.Errorf("with a log: %q", got)
	}
}

func TestOnlyAnEventThatExplainsSomethingGivesAHint(t *testing.T) {
	for _, test := range []struct {
		kind, reason, message string
		count                 int
		want                  events.CauseCode
	}{
		{kind: "Pod", reason: "Pulled"},
		{kind: "Pod", reason: "Killing", message: "Stopping container main"},
		{kind: "Pod", reason: "Killing", message: "Container a failed startup probe", want: events.CauseProbeFailed},
		{kind: "Pod", reason: "FailedMount", message: "failed to sync cache", count: 2},
		{kind: "Pod", reason: "FailedMount", message: "failed to sync cache", count: 3, want: events.CauseVolume},
		{kind: "Job", reason: "FailedCreate", want: events.CauseCreateFailed},
		{kind: "Node", reason: "NodeNotReady"},
	} {
		event := &events.KubeEvent{Reason: test.reason, Message: test.message, Count: test.count}
		event.Object.Kind = test.kind
		hint, ok := HintFromEvent(event, at(0), nil)
		if hint.Code != test.want || ok != (test.want != "") {
			t.Errorf("%+v: got %q, %v", test, hint.Code, ok)
		}
	}
}
