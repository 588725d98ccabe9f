package normalize

import (
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// maxContainers bounds each of a pod's lists of containers and of statuses.
	maxContainers = 256
	// maxFullMessages is how many of a pod's containers keep their messages whole.
	maxFullMessages = 16

	// roleMain is the role of a container that is neither an init container nor a sidecar.
	roleMain events.ContainerRole = ""
)

func isMainContainer(c *events.Container) bool { return c.Role == roleMain }

// readContainers sets a pod's containers, and what follows from them: its restart
// count and when it started.
func readContainers(p *events.Pod, obj *corev1.Pod, previous *events.Pod, clock *podClock) {
	p.Containers = make([]events.Container, 0, len(obj.Spec.InitContainers)+len(obj.Spec.Containers))
	addContainers(p, events.RoleInit, obj.Spec.InitContainers, obj.Status.InitContainerStatuses, previous, clock)
	addContainers(p, roleMain, obj.Spec.Containers, obj.Status.ContainerStatuses, previous, clock)
	diagnose.MarkSidecars(p)
	applyRestartRules(p, obj, previous)

	stopRequestedAt := stopRequestedAt(p, obj, previous)
	messages := 0
	for i := range p.Containers {
		c := &p.Containers[i]
		exitIsNew := hasNewExit(c, previous)

		p.Restarts += c.Restarts
		if isMainContainer(c) {
			p.StartedAt = times.Earliest(p.StartedAt, c.StartedAt)
			if exitIsNew {
				p.StartedAt = times.Earliest(p.StartedAt, c.Exit.StartedAt)
			}
		}

		if hasMessage(c) {
			messages++
		}
		if messages > maxFullMessages {
			c.Message = text.Cut(c.Message, maxName)
			if exitIsNew {
				c.Exit.Message = text.Cut(c.Exit.Message, maxName)
			}
		}

		// This is decided once. An exit that we saw before the deletion was not asked
		// for, whatever the clocks say.
		if exitIsNew && !c.Exit.Interrupted {
			c.Exit.Interrupted = diagnose.WasInterrupted(p, c, stopRequestedAt)
		}
	}
}

func hasMessage(c *events.Container) bool {
	exitHasMessage := c.Exit != nil && c.Exit.Message != ""
	return c.Message != "" || exitHasMessage
}

// stopRequestedAt is the time from which an exit counts as caused by the pod's
// deletion, or zero if it is not being deleted.
func stopRequestedAt(p *events.Pod, obj *corev1.Pod, previous *events.Pod) time.Time {
	deletionIsNew := previous.TerminatingAt.IsZero() && !p.TerminatingAt.IsZero()
	noGracePeriod := obj.DeletionGracePeriodSeconds != nil && *obj.DeletionGracePeriodSeconds == 0
	if deletionIsNew && noGracePeriod && diagnose.InFinalPhase(p) {
		// Deleting a pod that has finished takes no grace period, and can follow its
		// exit within the same second.
		return p.TerminatingAt.Add(time.Second)
	}
	return p.TerminatingAt
}

// addContainers adds the init containers, or the main ones, to a pod. It pairs specs
// with statuses by name, because their orders differ.
func addContainers(
	p *events.Pod,
	role events.ContainerRole,
	specs []corev1.Container,
	statuses []corev1.ContainerStatus,
	previous *events.Pod,
	clock *podClock,
) {
	if len(specs) > maxContainers {
		p.OmittedContainers += len(specs) - maxContainers
		specs, statuses = chooseContainers(specs, statuses)
	}

	start := len(p.Containers)
	for i := range atMost(specs, maxContainers) {
		p.Containers = append(p.Containers, readContainerSpec(&specs[i], role))
	}

	for i := range atMost(statuses, maxContainers) {
		status := &statuses[i]
		added := p.Containers[start:]
		index := slices.IndexFunc(added, func(c events.Container) bool { return c.Name == status.Name })
		if index < 0 {
			index = len(added)
			withoutSpec := events.Container{Name: cleanName(status.Name), Role: role, State: events.ContainerWaiting}
			p.Containers = append(p.Containers, withoutSpec)
		}
		readContainerStatus(&p.Containers[start+index], status, diagnose.ContainerNamed(previous, status.Name), clock)
	}
}

// chooseContainers picks maxContainers from a longer list: those that have failed, and then the first of the others.
// It returns copies, in the order of the originals.
func chooseContainers(
	specs []corev1.Container, statuses []corev1.ContainerStatus,
) ([]corev1.Container, []corev1.ContainerStatus) {
	isChosen := map[string]bool{}
	for i := range statuses {
		status := &statuses[i]
		hasFailed := isFailedExit(status.State) || isFailedExit(status.LastTerminationState)
		if hasFailed && len(isChosen) < maxContainers {
			isChosen[status.Name] = true
		}
	}
	for i := range specs {
		if len(isChosen) < maxContainers {
			isChosen[specs[i].Name] = true
		}
	}

	specs = slices.DeleteFunc(slices.Clone(specs), func(c corev1.Container) bool { return !isChosen[c.Name] })
	statuses = slices.DeleteFunc(slices.Clone(statuses), func(status corev1.ContainerStatus) bool {
		return !isChosen[status.Name]
	})
	return specs, statuses
}

func isFailedExit(state corev1.ContainerState) bool {
	return state.Terminated != nil && state.Terminated.ExitCode != 0
}

func readContainerSpec(spec *corev1.Container, role events.ContainerRole) events.Container {
	policy := ptr.Deref(spec.RestartPolicy, "")
	if role == events.RoleInit && policy == corev1.ContainerRestartPolicyAlways {
		role = events.RoleSidecar
		policy = "" // The role says so.
	}
	return events.Container{
		Name:          cleanName(spec.Name),
		Role:          role,
		Image:         cleanName(spec.Image),
		State:         events.ContainerWaiting,
		RestartPolicy: cleanName(string(policy)),
		MemoryLimit:   memoryLimit(&spec.Resources),
	}
}

// readContainerStatus fills in a container's state and its last exit. Runs are numbered
// from 1, so a container that has restarted twice is in its third run.
func readContainerStatus(
	c *events.Container, status *corev1.ContainerStatus, previous events.Container, clock *podClock,
) {
	c.Restarts = int(status.RestartCount)
	lastEnd := status.LastTerminationState.Terminated
	endedRun := c.Restarts

	switch state := status.State; {
	case state.Terminated != nil:
		c.State = events.ContainerTerminated
		lastEnd = state.Terminated
		endedRun++
	case state.Running != nil:
		c.State = events.ContainerRunning
		c.StartedAt = clock.start(state.Running.StartedAt.Time, likelyStart(c, &previous, clock))
	case state.Waiting != nil:
		c.Reason, c.Message = readWaitingReason(state.Waiting, &previous)
		if lastEnd != nil || c.Reason == diagnose.ReasonCrashLoopBackOff {
			endedRun++ // The restart count rises only when the next run starts.
		}
	}
	c.Exit = readExit(lastEnd, endedRun, previous.Exit, startOfRun(&previous, endedRun), clock)

	wasLost := c.Exit != nil && c.Exit.Reason == diagnose.ReasonStatusUnknown
	if wasLost && c.State != events.ContainerRunning {
		// The kubelet has counted a restart that never happened.
		c.Restarts = max(previous.Restarts, c.Restarts-1)
	}
}

// startOfRun is when a container's run began, if that is the run that it is in. Otherwise it is zero.
func startOfRun(c *events.Container, run int) time.Time {
	if c.Restarts+1 != run {
		return time.Time{}
	}
	return c.StartedAt
}

// likelyStart stands in for the start of a running container if its node's clock has jumped. It
// is zero for a first run that has not been seen before.
func likelyStart(c, previous *events.Container, clock *podClock) time.Time {
	known := startOfRun(previous, c.Restarts+1)
	if known.IsZero() && c.Restarts > 0 {
		return clock.onNode.to
	}
	return known
}

// readWaitingReason returns why a container waits, or nothing if it is simply starting.
func readWaitingReason(waiting *corev1.ContainerStateWaiting, previous *events.Container) (reason, message string) {
	if waiting.Reason != "ContainerCreating" && waiting.Reason != "PodInitializing" {
		reason = cleanName(waiting.Reason)
		message = cleanMessage(waiting.Message)
	}

	// The two reasons for a failed pull alternate, and a back-off's message changes
	// with every delay. Neither deserves an event, so the first wording is kept.
	samePullFailure := reason == "ImagePullBackOff" && previous.Reason == "ErrImagePull"
	if samePullFailure || reason == previous.Reason {
		return previous.Reason, previous.Message
	}
	return reason, message
}

// readExit returns how a container's run ended. It returns previous itself unless
// there has been a new exit. run is 0 if no run has ended. knownStart is when the
// run was seen to start, or zero.
func readExit(
	ended *corev1.ContainerStateTerminated, run int, previous *events.Exit, knownStart time.Time, clock *podClock,
) *events.Exit {
	if ended == nil {
		alreadyKnown := previous != nil && previous.Run >= run
		if run == 0 || alreadyKnown {
			return previous
		}
		// On a busy node the restart count can rise with no word of how the run ended.
		return &events.Exit{Run: run}
	}

	exit := &events.Exit{
		Run:       max(run, 1),
		Reason:    cleanName(ended.Reason),
		Message:   maskOutput(ended.Message),
		StartedAt: clock.start(ended.StartedAt.Time, knownStart),
	}
	exit.FinishedAt = clock.end(ended.FinishedAt.Time, exit.StartedAt)
	if exit.Reason != diagnose.ReasonStatusUnknown {
		exit.Code = new(int(ended.ExitCode))
	}
	if previous != nil && isSameExit(exit, previous) {
		return previous
	}
	return exit
}

// isSameExit reports whether the status shows an exit that is already known. The run's
// number can be one too high, so equal times also count.
func isSameExit(exit, previous *events.Exit) bool {
	if exit.Reason != previous.Reason || !ptr.Equal(exit.Code, previous.Code) {
		return false
	}
	if exit.Run <= previous.Run {
		return true
	}
	sameEnd := !exit.FinishedAt.IsZero() && exit.FinishedAt.Equal(previous.FinishedAt)
	return sameEnd && exit.StartedAt.Equal(previous.StartedAt) && exit.Run == previous.Run+1
}
