package diagnose

import (
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// whyBlocked is why a container of a scheduled pod cannot start, or nil.
func (in *Input) whyBlocked(running bool) *events.Cause {
	started := running
	for i := range in.Pod.Containers {
		c := &in.Pod.Containers[i]
		if found, ok := explainWaiting(c); ok {
			cause := found.cause(c.Reason, c.Message)
			cause.Container = c.Name
			return cause
		}
		if c.State != events.ContainerWaiting || c.Exit != nil {
			started = true
		}
	}
	if started {
		return nil
	}
	return in.whyNotSetUp()
}

// whyNotSetUp explains a pod that cannot get its volumes, its devices or its network. Its
// status says only ContainerCreating, so the reason has to come from Events.
func (in *Input) whyNotSetUp() *events.Cause {
	// The kubelet mounts the volumes, then prepares the devices, and then makes the sandbox.
	// An error in one of these steps means that the earlier ones are done.
	if hint := in.Hints.Find(events.CauseSandbox, ""); hint != nil {
		summary := "The pod's sandbox or network cannot be set up: " + lastClauses(hint.Message)
		return hint.cause(events.FaultInfrastructure, summary)
	}
	if hint := in.Hints.Find(claimsHintCode, ""); hint != nil {
		return claimsCause(hint)
	}
	if hint := in.Hints.Find(events.CauseVolume, ""); hint != nil {
		return hint.cause(volumeFault(hint.Message), "A volume cannot be mounted: "+hint.Message)
	}
	return nil
}

// claimsCause explains a pod whose DRA driver does not prepare its devices.
func claimsCause(hint *Hint) *events.Cause {
	summary := "The devices of the pod's resource claims cannot be prepared: " + lastClauses(hint.Message)
	cause := hint.cause(events.FaultInfrastructure, summary)
	cause.Code = events.CauseSandbox
	cause.Advice = "Ask the cluster's operators to check the DRA driver's plugin on the node."

	switch {
	case text.HasAny(hint.Message, "error decoding", "strict decoding", "unknown field", "error validating"):
		cause.Fault = events.FaultUser
		cause.Advice = "Correct the driver's parameters in the resource claim."
	case text.HasAny(hint.Message, `" not found`, "not allowed to use"):
		cause.Fault = events.FaultUnknown
		cause.Advice = "Check that the resource claim still exists, and is reserved for this pod."
	}
	return cause
}

// explainWaiting explains a container that waits for a reason which is trouble.
func explainWaiting(c *events.Container) (finding, bool) {
	switch c.Reason {
	case "ErrImagePull", "ImagePullBackOff", "InvalidImageName", "ErrImageNeverPull", "ImageInspectError",
		"RegistryUnavailable", "SignatureValidationFailed":
		summary := "Image " + c.Image + " cannot be pulled"
		if c.Message != "" {
			summary += ": " + lastClauses(c.Message)
		}
		return finding{code: events.CauseImagePull, fault: pullFault(c), summary: summary}, true

	case "CreateContainerConfigError":
		return userFault(events.CauseConfigError, "%s cannot be configured: %s", describe(c), c.Message), true

	case "CreateContainerError", "RunContainerError":
		return explainStartError(c, c.Message), true

	case "PreCreateHookError", "PreStartHookError", "PostStartHookError":
		detail := lastClauses(c.Message)
		return unknownFault(events.CauseStartError, "%s could not be started: %s", describe(c), detail), true
	}
	return finding{}, false
}

// The words in a failed pull's message that show whose fault it is.
var (
	wrongImageWords = []string{
		"not found", "NotFound", "manifest unknown", "unauthorized", "Unauthorized", "denied", "Forbidden",
	}
	brokenRegistryWords = []string{
		"timeout", "connection refused", "no space left", "toomanyrequests", "Service Unavailable",
	}
)

func pullFault(c *events.Container) events.Fault {
	switch {
	case c.Reason == "InvalidImageName", c.Reason == "ErrImageNeverPull", text.HasAny(c.Message, wrongImageWords...):
		return events.FaultUser
	case c.Reason == "RegistryUnavailable", text.HasAny(c.Message, brokenRegistryWords...):
		return events.FaultInfrastructure
	}
	return events.FaultUnknown
}

// volumeFault blames the user for naming something that does not exist.
func volumeFault(message string) events.Fault {
	if text.HasAny(message, `" not found`, "non-existent", "hostPath type check failed") {
		return events.FaultUser
	}
	return events.FaultInfrastructure
}
