package normalize

// This file predicts what an owner does about a pod that fails.

import (
	"regexp"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/internal/normalize/rootcause"
	"github.com/taskwire/taskwire/pkg/events"
)

// The actions of a Job's podFailurePolicy.
const (
	actionCount     = batchv1.PodFailurePolicyActionCount
	actionIgnore    = batchv1.PodFailurePolicyActionIgnore
	actionFailJob   = batchv1.PodFailurePolicyActionFailJob
	actionFailIndex = batchv1.PodFailurePolicyActionFailIndex
)

// willRetry reports whether a pod that fails now will be replaced. The pod has not been
// counted yet. Where the owner does not show enough, the answer is yes: if that is wrong,
// the task's own failure follows within seconds.
func (t *task) willRetry(p *pod) bool {
	owner := t.Owner
	switch {
	case owner == nil:
		return t.Task.LongRunning && !t.Orphan
	case !owner.isActive() && !owner.outlived(p.Cause.At):
		return false
	case t.Task.LongRunning, p.ControllerRetries, owner.AlwaysRetries:
		return true
	case t.isNeverRetried(p):
		return false
	case owner.Custom && p.Cause.Reason == diagnose.ReasonEvict:
		return true // The scheduler has deleted the pod, so its operator finds it missing.
	case owner.RetriesFromExitCode > 0:
		// A pod that the cluster took away is missing, and is simply made again.
		wasTakenAway := p.Pod.Disruption != nil || p.Cause.Code == events.CausePreempted
		return p.Cause.ExitCode == nil || wasTakenAway || *p.Cause.ExitCode >= owner.RetriesFromExitCode
	}
	return owner.actionFor(p) == actionIgnore || t.retriesSpent() < owner.Retries
}

// outlived reports whether an owner that is no longer active was still so at the time of a
// failure, and did not fail right after it. After a failover its watch can be far ahead of
// the pods'.
func (o *ownerStatus) outlived(failedAt time.Time) bool {
	if o.Verdict == events.StateFailed || o.FailedIfPodFailed {
		return !rootcause.WithinVictimWindow(o.VerdictAt, failedAt)
	}
	activeUntil := o.DeletedAt
	if o.Verdict.Ended() {
		activeUntil = o.VerdictAt
	}
	return !activeUntil.Before(failedAt)
}

func (t *task) retriesSpent() int { return t.PodSummary.Failed - t.IgnoredFailures }

// isNeverRetried reports whether a rule says for certain that a failed pod's work will
// not be run again.
func (t *task) isNeverRetried(p *pod) bool {
	if p.Step != "" {
		return !p.StepRetries
	}
	if t.Owner == nil {
		return false
	}

	switch t.Owner.actionFor(p) {
	case actionFailJob, actionFailIndex:
		return true
	case actionIgnore:
		return false
	}
	limit := t.Owner.RetriesPerIndex
	return limit != nil && p.IndexFailures >= *limit
}

// restartsAreUsedUp reports whether the containers have been restarted in place as often
// as the owner allows.
func (t *task) restartsAreUsedUp() bool {
	if t.Owner == nil || t.Owner.RestartLimit == nil {
		return false
	}
	return t.PodSummary.Restarts >= *t.Owner.RestartLimit
}

// ownerOutlastsVictims reports whether the owner would go on even if every pod that is
// running now failed with the task's setback.
func (t *task) ownerOutlastsVictims() bool {
	owner := t.Owner
	inPlace := t.Setback.RestartedInPlace
	switch {
	case owner == nil:
		return t.isBarePod()
	case inPlace:
		otherPods := t.PodSummary.current() - 1
		return owner.RestartLimit != nil && t.PodSummary.Restarts+otherPods < *owner.RestartLimit
	case owner.RetriesPerIndex != nil:
		return true
	case owner.AlwaysRetries, owner.RetriesFromExitCode > 0, owner.hasFailJobRule():
		// Whether these go on depends on how the victims end, or on the program itself.
		return false
	}
	return t.retriesSpent()+t.PodSummary.Running <= owner.Retries
}

// podFailureRule is a rule of a Job's podFailurePolicy. Its JSON is a stored format.
type podFailureRule struct {
	Action batchv1.PodFailurePolicyAction `json:"action"`
	// OnDisruption matches a pod that has the condition DisruptionTarget.
	OnDisruption bool `json:"disruption,omitempty"`
	// ExitCodes match a container that has exited with one of them, or with NotIn, with any
	// other error. If Container is set, only that container counts.
	ExitCodes []int  `json:"codes,omitempty"`
	NotIn     bool   `json:"notIn,omitempty"`
	Container string `json:"container,omitempty"`
}

// Kubernetes allows no more than these.
const (
	maxPodFailureRules  = 20
	maxExitCodesPerRule = 255
)

func readPodFailureRules(policy *batchv1.PodFailurePolicy) []podFailureRule {
	if policy == nil {
		return nil
	}
	var rules []podFailureRule
	for _, spec := range atMost(policy.Rules, maxPodFailureRules) {
		rule := podFailureRule{Action: batchv1.PodFailurePolicyAction(cleanName(string(spec.Action)))}
		for _, condition := range spec.OnPodConditions {
			if condition.Type == corev1.DisruptionTarget && condition.Status != corev1.ConditionFalse {
				rule.OnDisruption = true
			}
		}
		if codes := spec.OnExitCodes; codes != nil {
			rule.NotIn = codes.Operator == batchv1.PodFailurePolicyOnExitCodesOpNotIn
			rule.Container = cleanName(ptr.Deref(codes.ContainerName, ""))
			for _, code := range atMost(codes.Values, maxExitCodesPerRule) {
				rule.ExitCodes = append(rule.ExitCodes, int(code))
			}
		}
		rules = append(rules, rule)
	}
	return rules
}

// actionFor is the action of the first rule that matches a failed pod.
func (o *ownerStatus) actionFor(p *pod) batchv1.PodFailurePolicyAction {
	for _, rule := range o.PodFailureRules {
		if rule.matches(p.Pod) {
			return rule.Action
		}
	}
	return actionCount
}

func (o *ownerStatus) hasFailJobRule() bool {
	return slices.ContainsFunc(o.PodFailureRules, func(r podFailureRule) bool { return r.Action == actionFailJob })
}

func (r podFailureRule) matches(p *events.Pod) bool {
	if r.OnDisruption {
		return p.Disruption != nil && !diagnose.IsVolcanoEviction(p.Disruption)
	}
	if len(r.ExitCodes) == 0 {
		return false // The rule is about a condition that is not read.
	}
	return slices.ContainsFunc(p.Containers, r.matchesContainer)
}

func (r podFailureRule) matchesContainer(c events.Container) bool {
	if r.Container != "" && r.Container != c.Name {
		return false
	}
	exitedWithError := c.State == events.ContainerTerminated && ptr.Deref(c.Exit.Code, 0) != 0
	return exitedWithError && slices.Contains(r.ExitCodes, *c.Exit.Code) != r.NotIn
}

// blamedWork is what an owner names as having failed for good. One field is set. Its JSON
// is a stored format.
type blamedWork struct {
	Pod   string `json:"pod,omitempty"`
	Step  string `json:"step,omitempty"`
	Index *int   `json:"index,omitempty"`
}

// matches reports whether a pod is the one named, or one of the tries of what is named.
// b may be nil.
func (b *blamedWork) matches(p *pod) bool {
	switch {
	case b == nil:
		return false
	case b.Pod != "":
		return b.Pod == p.Pod.Name
	case b.Step != "":
		return b.Step == p.Step
	}
	return ptr.Equal(b.Index, p.Pod.Rank)
}

// podInPolicyMessage finds the pod in the two messages of a Job that a FailJob rule has failed:
//
//	Container main for pod ml/train-1-x7 failed with exit code 42 matching FailJob rule at index 0
//	Pod ml/train-1-x7 has condition ConfigIssue matching FailJob rule at index 1
var podInPolicyMessage = regexp.MustCompile(`[Pp]od [^/ ]+/(\S+) .*matching FailJob rule`)

// readJobBlame returns the pod or the first index that a Job names, or nil. cause is the
// Job's own, and nil unless it has failed.
func readJobBlame(job *batchv1.Job, cause *events.Cause) *blamedWork {
	if cause != nil {
		if match := podInPolicyMessage.FindStringSubmatch(cause.Message); match != nil {
			return &blamedWork{Pod: match[1]}
		}
	}

	// The list reads like "1,3-5".
	indexes := ptr.Deref(job.Status.FailedIndexes, "")
	if end := strings.IndexAny(indexes, ",-"); end >= 0 {
		indexes = indexes[:end]
	}
	if index := parseIndex(indexes); index != nil {
		return &blamedWork{Index: index}
	}
	return nil
}
