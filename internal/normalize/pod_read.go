package normalize

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/times"
	"github.com/taskwire/taskwire/pkg/events"
)

// kueueTerminationTarget is Kueue's counterpart of the condition DisruptionTarget.
const kueueTerminationTarget corev1.PodConditionType = "TerminationTarget"

// podReader copies a pod's facts from the Kubernetes object. What they mean is for
// package diagnose to say.
type podReader struct {
	cfg *Config
	// requests is scratch space, which saves an allocation for every version of every pod.
	requests corev1.ResourceList
}

func newPodReader(cfg *Config) *podReader {
	return &podReader{cfg: cfg, requests: corev1.ResourceList{}}
}

// read returns a pod's facts. Those that later versions of the object overwrite or
// drop are kept from previous, which holds only the rank if the pod is new.
func (r *podReader) read(obj *corev1.Pod, previous *events.Pod, clock *podClock) *events.Pod {
	p := &events.Pod{
		UID:            cleanName(string(obj.UID)),
		Name:           cleanName(obj.Name),
		Node:           cleanName(obj.Spec.NodeName),
		Rank:           previous.Rank,
		Accelerators:   previous.Accelerators,
		Role:           labelOrAnnotation(obj, roleKeys...),
		Labels:         selectKeys(obj.Labels, r.cfg.Labels),
		Annotations:    selectKeys(obj.Annotations, r.cfg.Annotations),
		CreatedAt:      validTime(obj.CreationTimestamp.Time),
		ScheduledAt:    previous.ScheduledAt,
		StartedAt:      previous.StartedAt,
		TerminatingAt:  cmp.Or(previous.TerminatingAt, deletionRequestedAt(obj)),
		TimesEstimated: previous.TimesEstimated || clock.wrong != nil,
		Phase:          cleanName(string(obj.Status.Phase)),
		Reason:         cleanName(obj.Status.Reason),
		Message:        cleanMessage(obj.Status.Message),
		RestartPolicy:  cleanName(string(obj.Spec.RestartPolicy)),
	}

	for i := range obj.Status.Conditions {
		readPodCondition(p, &obj.Status.Conditions[i], previous, clock)
	}
	if p.Disruption == nil && !p.TerminatingAt.IsZero() && diagnose.IsVolcanoEviction(previous.Disruption) {
		p.Disruption = previous.Disruption // The kubelet soon overwrites the condition that said so.
	}
	if p.Node != "" && p.ScheduledAt.IsZero() {
		// A pod that was created with a node has no condition until the kubelet sees it.
		p.ScheduledAt = cmp.Or(optionalTime(obj.Status.StartTime), p.CreatedAt)
		p.TimesEstimated = true
	}
	clock.checkScheduledAt(p, previous)

	readContainers(p, obj, previous, clock)
	r.readResources(p, obj, previous)
	return p
}

func readPodCondition(p *events.Pod, condition *corev1.PodCondition, previous *events.Pod, clock *podClock) {
	holds := condition.Status == corev1.ConditionTrue

	switch condition.Type {
	case corev1.PodScheduled:
		if holds {
			p.ScheduledAt = cmp.Or(p.ScheduledAt, validTime(condition.LastTransitionTime.Time))
		} else if p.Node == "" {
			p.Unscheduled = &events.Condition{
				Reason:  cleanName(condition.Reason),
				Message: text.Clean(condition.Message, maxLongMessage),
				Since:   clock.changeOf(condition),
			}
		}

	case corev1.DisruptionTarget, kueueTerminationTarget:
		if holds {
			p.Disruption = readDisruption(condition, previous, clock)
		}

	case corev1.PodReady:
		if !holds && condition.Reason == diagnose.ReasonEvict && p.Disruption == nil {
			p.Disruption = readDisruption(condition, previous, clock)
		}
	}
}

func readDisruption(condition *corev1.PodCondition, previous *events.Pod, clock *podClock) *events.Condition {
	since := clock.changeOf(condition)
	if previous.Disruption != nil {
		since = times.Earliest(since, previous.Disruption.Since)
	}
	return &events.Condition{
		Reason:  cleanName(condition.Reason),
		Message: cleanMessage(condition.Message),
		Since:   since,
	}
}
