package normalize

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/component-helpers/resource"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	maxContainers = 256
	// wordyContainers is how many containers of a pod keep their messages whole.
	wordyContainers = 16
	lostStatus      = "ContainerStatusUnknown"
)

// readPod copies a pod's facts. What later versions of the object overwrite or
// drop is kept from prev, which is the zero Pod at first sight.
func (c *Core) readPod(obj *corev1.Pod, prev *events.Pod) *events.Pod {
	p := &events.Pod{
		UID:            name(string(obj.UID)),
		Name:           name(obj.Name),
		Node:           name(obj.Spec.NodeName),
		Rank:           prev.Rank,
		Role:           marked(obj, roleKeys...),
		Labels:         carried(obj.Labels, c.cfg.Labels, false),
		Annotations:    carried(obj.Annotations, c.cfg.Annotations, false),
		Requests:       quantities(resource.PodRequests(obj, resource.PodResourcesOptions{Reuse: c.requests})),
		CreatedAt:      when(obj.CreationTimestamp.Time),
		ScheduledAt:    prev.ScheduledAt,
		StartedAt:      prev.StartedAt,
		TerminatingAt:  cmp.Or(prev.TerminatingAt, deletionRequested(obj)),
		TimesEstimated: prev.TimesEstimated,
		Phase:          name(string(obj.Status.Phase)),
		Reason:         name(obj.Status.Reason),
		Message:        message(obj.Status.Message),
		RestartPolicy:  name(string(obj.Spec.RestartPolicy)),
	}
	for i := range obj.Status.Conditions {
		readPodCondition(p, &obj.Status.Conditions[i], prev)
	}
	if p.Node != "" && p.ScheduledAt.IsZero() {
		// A pod that was created with a node has no condition until the kubelet sees it.
		p.ScheduledAt, p.TimesEstimated = cmp.Or(whenSet(obj.Status.StartTime), p.CreatedAt), true
	}
	readContainers(p, obj, prev)
	return p
}

func readPodCondition(p *events.Pod, c *corev1.PodCondition, prev *events.Pod) {
	since := when(c.LastTransitionTime.Time)
	switch holds := c.Status == corev1.ConditionTrue; {
	case c.Type == corev1.PodScheduled && holds:
		p.ScheduledAt = cmp.Or(p.ScheduledAt, since)
	case c.Type == corev1.PodScheduled && p.Node == "":
		p.Unscheduled = &events.Condition{Reason: name(c.Reason), Message: text.Clean(c.Message, 4*maxMessage), Since: since}
	case (c.Type == corev1.DisruptionTarget || c.Type == "TerminationTarget") && holds: // The second is Kueue's.
		p.Disruption = &events.Condition{Reason: name(c.Reason), Message: message(c.Message), Since: since}
		if prev.Disruption != nil {
			p.Disruption.Since = earlier(since, prev.Disruption.Since)
		}
	}
}

func readContainers(p *events.Pod, obj *corev1.Pod, prev *events.Pod) {
	p.Containers = make([]events.Container, 0, len(obj.Spec.InitContainers)+len(obj.Spec.Containers))
	p.Containers = appendContainers(p.Containers, events.RoleInit, obj.Spec.InitContainers, obj.Status.InitContainerStatuses, prev)
	p.Containers = appendContainers(p.Containers, "", obj.Spec.Containers, obj.Status.ContainerStatuses, prev)

	asked := p.TerminatingAt
	// Deleting a pod that has finished takes no grace period, and can follow within the second.
	if prev.TerminatingAt.IsZero() && finalPhase(p) && valueOr(obj.DeletionGracePeriodSeconds, 1) == 0 && !asked.IsZero() {
		asked = asked.Add(time.Second)
	}
	wordy := 0
	for i := range p.Containers {
		c := &p.Containers[i]
		p.Restarts += c.Restarts
		if c.Role == "" {
			p.StartedAt = earlier(p.StartedAt, c.StartedAt)
		}
		if c.Message != "" || c.Exit != nil && c.Exit.Message != "" {
			wordy++
		}
		if wordy > wordyContainers {
			c.Message = text.Cut(c.Message, maxName)
		}
		if c.Exit == nil || c.Exit == containerNamed(prev, c.Name).Exit {
			continue // An exit is judged once, at first sight.
		}
		if wordy > wordyContainers {
			c.Exit.Message = text.Cut(c.Exit.Message, maxName)
		}
		if c.Role == "" {
			p.StartedAt = earlier(p.StartedAt, c.Exit.StartedAt)
		}
		c.Exit.Interrupted = interrupted(p, c, asked)
	}
}

// appendContainers pairs specs with statuses by name: their orders differ.
func appendContainers(list []events.Container, role events.ContainerRole, specs []corev1.Container, statuses []corev1.ContainerStatus, prev *events.Pod) []events.Container {
	first := len(list)
	for i := range specs[:min(len(specs), maxContainers)] {
		spec := &specs[i]
		c := events.Container{
			Name: name(spec.Name), Role: role, Image: name(spec.Image),
			State: events.ContainerWaiting, MemoryLimit: spec.Resources.Limits.Memory().Value(),
		}
		if role == events.RoleInit && spec.RestartPolicy != nil && *spec.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			c.Role = events.RoleSidecar
		}
		list = append(list, c)
	}
	for i := range statuses[:min(len(statuses), maxContainers)] {
		status := &statuses[i]
		at := first + slices.IndexFunc(list[first:], func(c events.Container) bool { return c.Name == status.Name })
		if at < first {
			at, list = len(list), append(list, events.Container{Name: name(status.Name), Role: role, State: events.ContainerWaiting})
		}
		readStatus(&list[at], status, containerNamed(prev, status.Name))
	}
	return list
}

func containerNamed(p *events.Pod, name string) events.Container {
	for _, c := range p.Containers {
		if c.Name == name {
			return c
		}
	}
	return events.Container{}
}

func readStatus(c *events.Container, status *corev1.ContainerStatus, prev events.Container) {
	c.Restarts = int(status.RestartCount)
	ended, run := status.LastTerminationState.Terminated, c.Restarts
	switch state := status.State; {
	case state.Terminated != nil:
		c.State, ended, run = events.ContainerTerminated, state.Terminated, c.Restarts+1
	case state.Running != nil:
		c.State, c.StartedAt = events.ContainerRunning, when(state.Running.StartedAt.Time)
	case state.Waiting != nil:
		if reason := state.Waiting.Reason; reason != "ContainerCreating" && reason != "PodInitializing" {
			c.Reason, c.Message = name(reason), message(state.Waiting.Message)
		}
		if ended != nil || c.Reason == "CrashLoopBackOff" {
			run++ // The count rises only when the next instance starts.
		}
		// The two pull reasons alternate, and back-off texts change with every
		// delay. Neither is news.
		if c.Reason == "ImagePullBackOff" && prev.Reason == "ErrImagePull" || c.Reason == prev.Reason {
			c.Reason, c.Message = prev.Reason, prev.Message
		}
	}
	c.Exit = readExit(ended, run, prev.Exit)
	if c.Exit != nil && c.Exit.Reason == lostStatus && c.State != events.ContainerRunning {
		c.Restarts = max(prev.Restarts, c.Restarts-1) // The kubelet counted one that never happened.
	}
}

// readExit returns prev itself unless there has been a new exit. On a busy
// node the restart count can rise with no word of how the instance ended.
func readExit(ended *corev1.ContainerStateTerminated, run int, prev *events.Exit) *events.Exit {
	if ended == nil {
		if run == 0 || prev != nil && prev.Run >= run {
			return prev
		}
		return &events.Exit{Run: run}
	}
	exit := &events.Exit{
		Run: max(run, 1), Reason: name(ended.Reason), Message: printed(ended.Message),
		StartedAt: when(ended.StartedAt.Time), FinishedAt: when(ended.FinishedAt.Time),
	}
	if exit.Reason != lostStatus {
		exit.Code = new(int(ended.ExitCode))
	}
	if prev == nil {
		return exit
	}
	sameTimes := !exit.FinishedAt.IsZero() && exit.FinishedAt.Equal(prev.FinishedAt) && exit.StartedAt.Equal(prev.StartedAt)
	if exit.Reason == prev.Reason && same(exit.Code, prev.Code) && (exit.Run <= prev.Run || sameTimes && exit.Run == prev.Run+1) {
		return prev
	}
	return exit
}

// interrupted decides whether an exit that is seen for the first time was asked
// for. The times have one-second resolution and come from different clocks, so
// an exit by signal counts as asked for even if it seems to come first.
func interrupted(p *events.Pod, c *events.Container, asked time.Time) bool {
	if c.Role == events.RoleSidecar && c.State == events.ContainerTerminated && workIsOver(p) {
		return true
	}
	if p.Disruption != nil {
		asked = earlier(asked, p.Disruption.Since)
	} else if asked.IsZero() {
		return false
	}
	return !before(c.Exit.FinishedAt, asked) || bySignal(c.Exit)
}

// before reports that both times are set and a is the earlier.
func before(a, b time.Time) bool { return !a.IsZero() && a.Before(b) }

func bySignal(exit *events.Exit) bool {
	return exit.Code != nil && (*exit.Code == 137 || *exit.Code == 143) && exit.Reason != "OOMKilled"
}

// workIsOver reports that no main container will run again.
func workIsOver(p *events.Pod) bool {
	over := true
	for i := range p.Containers {
		c := &p.Containers[i]
		done := c.State == events.ContainerTerminated && !restarts(p, c)
		if c.Role == events.RoleInit && done && !succeeded(c.Exit) {
			return true
		}
		over = over && (c.Role != "" || done)
	}
	return over || finalPhase(p)
}

// restarts reports whether the kubelet starts a container again after its last exit.
func restarts(p *events.Pod, c *events.Container) bool {
	switch {
	case c.Role == events.RoleSidecar, c.State == events.ContainerRunning:
		return true
	case p.RestartPolicy == string(corev1.RestartPolicyNever):
		return false
	case p.RestartPolicy == string(corev1.RestartPolicyOnFailure), c.Role == events.RoleInit:
		return !succeeded(c.Exit)
	}
	return true
}

func succeeded(exit *events.Exit) bool { return exit != nil && exit.Code != nil && *exit.Code == 0 }

func finalPhase(p *events.Pod) bool {
	return p.Phase == string(corev1.PodSucceeded) || p.Phase == string(corev1.PodFailed)
}

// lastSign is the latest time in a pod's status.
func lastSign(obj *corev1.Pod) time.Time {
	last := later(when(obj.CreationTimestamp.Time), whenSet(obj.Status.StartTime))
	for i := range obj.Status.Conditions {
		last = later(last, when(obj.Status.Conditions[i].LastTransitionTime.Time))
	}
	return last
}
