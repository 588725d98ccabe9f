package diagnose

import (
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAStartErrorBlamesOnlyTheSideThatItsMessageShows(t *testing.T) {
	const (
		runc = "failed to create shim task: OCI runtime create failed: runc create failed: "
		hook = runc + "error running prestart hook #0: exit status 1, stdout: , stderr: nvidia-container-cli: "
	)
	for message, want := range map[string]events.Fault{
		runc + `exec: "nvidia-smi": executable file not found in $PATH: unknown`: events.FaultUser,
		runc + `exec: "/run.sh": permission denied: unknown`:                     events.FaultUser,

		hook + "initialization error: nvml error: driver not loaded: unknown":              events.FaultInfrastructure,
		hook + "mount error: stat failed: /dev/nvidia-modeset: no such file or directory":  events.FaultInfrastructure,
		"CDI device injection failed: unresolvable CDI devices nvidia.com/gpu=GPU-e78e":    events.FaultInfrastructure,
		"failed to create containerd task: mkdir /run/containerd: no space left on device": events.FaultInfrastructure,

		hook + "requirement error: unsatisfied condition: cuda>=12.9: unknown": events.FaultUnknown,
		hook + "device error: 7: unknown device: unknown":                      events.FaultUnknown,
		runc + "something that nobody has seen before":                         events.FaultUnknown,
	} {
		exited := failedPod(ReasonStartError, 128)
		exited.Containers[0].Exit.Message = message
		waiting := waitingPod("CreateContainerError")
		waiting.Containers[0].Message = message

		for _, pod := range []*events.Pod{exited, waiting} {
			if cause := Pod(Input{Pod: pod}).Cause; cause.Code != events.CauseStartError || cause.Fault != want {
				t.Errorf("%s: got %s %s, want the fault %s", message, cause.Code, cause.Fault, want)
			}
		}
	}
}
