package evidence

import (
	"testing"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestWhatAFailureSaysAgainstItsNode(t *testing.T) {
	const user, infra, unknown = events.FaultUser, events.FaultInfrastructure, events.FaultUnknown
	exit := func(fault events.Fault, signature string) events.Cause {
		return events.Cause{Code: events.CauseExitCode, Fault: fault, Signature: signature}
	}
	evicted := func(reason, message string) events.Cause {
		return events.Cause{Code: events.CauseEvicted, Fault: infra, Reason: reason, Message: message}
	}
	tests := []struct {
		name  string
		cause events.Cause
		want  Kind
	}{
		{"a lost node", events.Cause{Code: events.CauseNodeLost, Fault: infra}, Lost},
		{"a lost device", events.Cause{Code: events.CauseDeviceLost, Fault: infra}, Device},
		{"an ECC error", exit(infra, "gpu_ecc"), Fault},
		{"a signature of the owner's own", exit(infra, "bad_nic"), Fault},
		{"a broken runtime", events.Cause{Code: events.CauseStartError, Fault: infra}, Fault},
		{"a full disk", evicted("Evicted", "The node was low on resource: ephemeral-storage."), Fault},

		{"a hang", events.Cause{Code: events.CauseStalled, Fault: unknown}, Unexplained},
		{"SIGKILL", exit(unknown, ""), Unexplained},
		{"the cluster's DNS", exit(infra, "dns_failure"), Unexplained},
		{"a lack of memory", evicted("Evicted", "The node was low on resource: memory."), Unexplained},
		{"a scheduling race", events.Cause{Code: events.CauseAdmissionRejected, Reason: "OutOfcpu"}, Unexplained},
		{"a plain exit", exit(user, ""), Exit},
		{"an illegal access", exit(user, "cuda_illegal_access"), Exit},

		{"a victim", events.Cause{Code: events.CauseExitCode, Fault: infra, Victim: true}, None},
		{"an exception", exit(user, "python_exception"), None},
		{"an OOM kill", events.Cause{Code: events.CauseOOMKilled, Fault: user}, None},
		{"a wrong command", events.Cause{Code: events.CauseStartError, Fault: user}, None},
		{"a rank that left early", events.Cause{Code: events.CauseExitCode, Fault: user, ExitCode: new(0)}, None},
		{"a preemption", events.Cause{Code: events.CausePreempted, Fault: infra}, None},
		{"a drain", evicted("EvictionByEvictionAPI", ""), None},
		{"a shutdown", events.Cause{Code: events.CauseNodeShutdown, Fault: infra}, None},
		{"a reclaimed instance", exit(infra, "instance_reclaimed"), None},
	}
	for _, test := range tests {
		if got := OfFailure(&test.cause); got != test.want {
			t.Errorf("%s is %q, want %q", test.name, got, test.want)
		}
	}
}

func TestWhatANodeSaysAgainstItself(t *testing.T) {
	now := time.Now()
	gpus := func(count int) []events.Accelerator { return []events.Accelerator{{Count: count}} }
	reporting := func(problem string) events.Node {
		return events.Node{Ready: true, Problems: []events.Condition{{Type: problem}}}
	}
	tests := []struct {
		name string
		node events.Node
		code events.CauseCode
		want Kind
	}{
		{"silent", events.Node{}, events.CauseNodeLost, Lost},
		{"short of a GPU", events.Node{Ready: true, Accelerators: gpus(7)}, events.CauseDeviceLost, Device},
		{"short of all", events.Node{Ready: true, Accelerators: gpus(0)}, events.CauseDeviceLost, AllDevices},
		{"a failed GPU", reporting("GpuUnhealthy"), events.CauseNodePressure, Device},
		{"a warm GPU", reporting("GpuThermalThrottling"), events.CauseNodePressure, None},
		{"a full disk", reporting("DiskPressure"), events.CauseNodePressure, None},
		{"a driver's upgrade", events.Node{Ready: true, Cordoned: true}, events.CauseDeviceLost, None},

		{"drained", events.Node{Cordoned: true}, events.CauseNodeLost, Planned},
		{"scaled down", events.Node{Taints: []string{"karpenter.sh/disrupted"}}, events.CauseNodeLost, Planned},
		{"a spot instance", events.Node{Group: "h100-spot"}, events.CauseNodeLost, Planned},
		{"shut down", events.Node{}, events.CauseNodeShutdown, Planned},
		{"just created", events.Node{CreatedAt: now}, events.CauseNodeLost, Planned},
		{"deleted while ready", events.Node{Ready: true, DeletedAt: now}, "", Planned},
	}
	for _, test := range tests {
		data := events.Data{Node: &test.node, Cause: &events.Cause{Code: test.code, At: now}}
		if got, _ := OfNode(&events.Event{Type: events.NodeAdded, Data: data}); got != test.want {
			t.Errorf("%s is %q, want %q", test.name, got, test.want)
		}
	}
}

func TestWhichFailuresOneBugCanExplain(t *testing.T) {
	type failure struct {
		user, pod string
		rank      *int
		day       int
	}
	originOf := func(id string, f failure) string {
		task := &events.Task{TaskRef: events.TaskRef{ID: id, Name: "head-pose", User: f.user}}
		cause := &events.Cause{Pod: task.Name + f.pod, Rank: f.rank, At: time.Time{}.AddDate(0, 0, f.day)}
		return Origin("ml", task, cause)
	}
	tests := []struct {
		name     string
		a, b     failure
		wantSame bool
	}{
		{"rank 0 of two users", failure{user: "ann", rank: new(0)}, failure{user: "bob", rank: new(0)}, true},
		{"two launchers", failure{pod: "-launcher-x7"}, failure{pod: "-launcher-b2"}, true},
		{"a user's rank", failure{user: "ann", rank: new(3)}, failure{user: "ann", rank: new(3), day: 5}, true},
		{"a user's sweep", failure{user: "ann"}, failure{user: "ann"}, true},
		{"two of a user's ranks", failure{user: "ann", rank: new(3)}, failure{user: "ann", rank: new(4)}, false},
		{"two of a user's days", failure{user: "ann"}, failure{user: "ann", day: 1}, false},
		{"tasks with no user", failure{rank: new(3)}, failure{rank: new(3)}, false},
	}
	for _, test := range tests {
		if same := originOf("a", test.a) == originOf("b", test.b); same != test.wantSame {
			t.Errorf("%s: same origin is %v, want %v", test.name, same, test.wantSame)
		}
	}
}
