package diagnose

import (
	"regexp"
	"strings"

	"github.com/taskwire/taskwire/pkg/events"
)

// startError is a kind of message with which the container runtime refuses to start a container.
type startError struct {
	pattern *regexp.Regexp
	fault   events.Fault
	// advice is empty where the general advice for a start error fits.
	advice string
}

// startErrors is tried in order. A hook's message can end in the words of a missing command,
// such as "no such file or directory", so the hooks come first.
var startErrors = []startError{
	{
		pattern: regexp.MustCompile(`requirement error|unsatisfied condition`),
		fault:   events.FaultUnknown,
		advice:  "Use an image that is built for the node's GPU driver, or ask for a node with a newer driver.",
	},
	{
		// The pod or its image may have named the device, or may bring driver files of its own.
		pattern: regexp.MustCompile(`unknown device|mount error: file creation failed.*file exists`),
		fault:   events.FaultUnknown,
		advice: "Check that the image sets no NVIDIA_VISIBLE_DEVICES and holds no driver files. " +
			"If so, have the node's GPUs checked.",
	},
	{
		pattern: regexp.MustCompile(`nvidia-(container|ctk|cdi|persistenced|fabricmanager)|(?i:nvml)|CDI device|` +
			`(?i:running) (\w+ )?hook|/dev/(nvidia|kfd|dri/|neuron|accel|infiniband|davinci)`),
		fault:  events.FaultInfrastructure,
		advice: "Run it on another node, and have this one's drivers and runtime hooks checked.",
	},
	{
		pattern: regexp.MustCompile(`exec:? .*(not found|no such file|permission denied|is a directory)|` +
			`executable file|exec format error|not a directory|chdir to cwd|unable to find (user|group)|` +
			`no command specified|memory limit too low|argument list too long|` +
			`error mounting .*(read-only file system|no such file)`),
		fault: events.FaultUser,
	},
	{
		pattern: regexp.MustCompile(`no space left on device|input/output error|ttrpc: closed|failed to start shim|` +
			`context deadline exceeded|unable to apply cgroup configuration|transport endpoint is not connected`),
		fault:  events.FaultInfrastructure,
		advice: "Run it on another node, and have this one's container runtime and disks checked.",
	},
}

// explainStartError explains a container that the runtime could not create or start. A
// message that is not recognized blames nobody.
func explainStartError(c *events.Container, message string) finding {
	detail := lastClauses(message)
	if _, ofHook, found := strings.Cut(message, "nvidia-container-cli: "); found {
		detail = strings.TrimSuffix(ofHook, ": unknown")
	}

	found := unknownFault(events.CauseStartError, "%s could not be started: %s", describe(c), detail)
	for _, known := range startErrors {
		if known.pattern.MatchString(message) {
			found.fault = known.fault
			found.advice = known.advice
			break
		}
	}
	return found
}
