package normalize

// This file applies containers' restartPolicyRules to their exits.

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize/diagnose"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	restartAll = string(corev1.ContainerRestartRuleActionRestartAllContainers)
	// reasonRestartingAll is the reason of an exit that the kubelet caused to carry out that action.
	reasonRestartingAll = "RestartingAllContainers"
)

// applyRestartRules says in each new exit whether a rule restarts its container. If a rule
// restarts the whole pod, it also marks the exits that only follow from that.
func applyRestartRules(p *events.Pod, obj *corev1.Pod, previous *events.Pod) {
	restartsAll := isRestartingAll(obj)
	for i := range p.Containers {
		c := &p.Containers[i]
		if hasNewExit(c, previous) && c.Exit.Reason != reasonRestartingAll {
			c.Exit.RestartAction = restartAction(restartRulesOf(obj, c.Name), c.Exit.Code)
		}
		if c.State == events.ContainerTerminated && c.Exit.RestartAction == restartAll && !c.Exit.Interrupted {
			restartsAll = true
		}
	}

	for i := range p.Containers {
		c := &p.Containers[i]
		if !hasNewExit(c, previous) || c.Exit.RestartAction != "" {
			continue
		}
		if restartsAll || c.Exit.Reason == reasonRestartingAll {
			c.Exit.RestartAction = restartAll
			c.Exit.Interrupted = true
		}
	}
}

// hasNewExit reports whether a container's exit is seen for the first time. One that was
// known before is shared with previous, and must not change.
func hasNewExit(c *events.Container, previous *events.Pod) bool {
	return c.Exit != nil && c.Exit != diagnose.ContainerNamed(previous, c.Name).Exit
}

func isRestartingAll(obj *corev1.Pod) bool {
	return slices.ContainsFunc(obj.Status.Conditions, func(condition corev1.PodCondition) bool {
		return condition.Type == corev1.AllContainersRestarting && condition.Status == corev1.ConditionTrue
	})
}

func restartRulesOf(obj *corev1.Pod, container string) []corev1.ContainerRestartRule {
	for _, specs := range [][]corev1.Container{obj.Spec.Containers, obj.Spec.InitContainers} {
		for i := range specs {
			if specs[i].Name == container {
				return specs[i].RestartPolicyRules
			}
		}
	}
	return nil
}

// restartAction is the action of the first rule that matches an exit code, or empty. code may be nil.
func restartAction(rules []corev1.ContainerRestartRule, code *int) string {
	for _, rule := range rules {
		if code == nil || rule.ExitCodes == nil {
			continue
		}
		isListed := slices.Contains(rule.ExitCodes.Values, int32(*code))
		wantsListed := rule.ExitCodes.Operator == corev1.ContainerRestartRuleOnExitCodesOpIn
		if isListed == wantsListed {
			return cleanName(string(rule.Action))
		}
	}
	return ""
}
