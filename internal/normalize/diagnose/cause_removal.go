package diagnose

// Several schedulers and autoscalers take a pod away by a plain deletion, as a person would.
// Only an Event tells the two apart. Others use the eviction API, and say why in an Event.

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// ReasonEvict is the reason of Volcano's and KAI's Events about a pod that they delete.
	// Volcano also gives it to the pod's Ready condition.
	ReasonEvict = "Evict"

	// removalWindow is how far apart a pod's deletion and the Event that explains it may be.
	removalWindow = 2 * time.Minute
)

var (
	// removalReason matches the reasons of such Events. Those of the cluster autoscaler,
	// Karpenter and AWS's termination handler come last.
	removalReason = regexp.MustCompile(`^(Evict|Preempt|Reclaim|Deschedul)|^(ScaleDown|Disrupted|PodEviction)$`)
	// failedRemovalReason matches those of them that report an attempt which came to nothing.
	failedRemovalReason = regexp.MustCompile(`Fail|Error|Block|Cancel|Skip`)
	// removalMessage matches YuniKorn's and the descheduler's Events, whose reasons do not show it.
	removalMessage = regexp.MustCompile(`^Preempted by |^pod evict(ed|ion) from \S+ node by `)

	// preemptionWords tell making room for other work from any other eviction.
	preemptionWords = regexp.MustCompile(`(?i)preempt|reclaim`)
	// podInEvictMessage finds the pod in KAI's "Pod ml/train-0 was preempted by ...".
	podInEvictMessage = regexp.MustCompile(`^Pod [^/ ]+/(\S+) `)
)

// IsVolcanoEviction reports whether a pod's Disruption, which may be nil, was read from its Ready condition.
func IsVolcanoEviction(disruption *events.Condition) bool {
	return disruption != nil && disruption.Reason == ReasonEvict
}

// EvictedPodName returns the pod that an Event about a PodGroup says was evicted, or "".
func EvictedPodName(event *events.KubeEvent) string {
	if event.Object.Kind != "PodGroup" || event.Reason != ReasonEvict {
		return ""
	}
	match := podInEvictMessage.FindStringSubmatch(event.Message)
	if match == nil {
		return ""
	}
	return match[1]
}

// announcesRemoval reports whether an Event about a pod says that it is being taken away.
// The kubelet's own evictions show in the pod's status.
func announcesRemoval(event *events.KubeEvent) bool {
	if event.Reporter == "kubelet" || failedRemovalReason.MatchString(event.Reason) {
		return false
	}
	return removalReason.MatchString(event.Reason) || removalMessage.MatchString(event.Message)
}

// deletionTime is when the pod's deletion was asked for, or zero.
func (in *Input) deletionTime() time.Time { return cmp.Or(in.Pod.TerminatingAt, in.Pod.DeletedAt) }

// removalHint returns the hint that explains the deletion of a pod that had a node, or nil.
func (in *Input) removalHint() *Hint {
	hint := in.Hints.Find(removalHintCode, "")
	if hint == nil || in.Pod.Node == "" || in.deletionTime().Sub(hint.Last).Abs() > removalWindow {
		return nil
	}
	return hint
}

// explainRemoval words what a scheduler or an autoscaler has said of taking the pod away.
func (in *Input) explainRemoval(reporter, reason, message string) finding {
	detail := strings.TrimPrefix(cmp.Or(message, reason), "Evicted pod: ")
	who := cmp.Or(reporter, "the cluster")
	if preemptionWords.MatchString(reason + " " + message) {
		return infraFault(events.CausePreempted, "The pod was preempted on %s by %s: %s", in.Pod.Node, who, detail)
	}
	return infraFault(events.CauseEvicted, "The pod was evicted from %s by %s: %s", in.Pod.Node, who, detail)
}
