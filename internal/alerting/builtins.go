package alerting

// The built-in rules that the core treats specially. rules/builtin.yaml defines them.
const (
	// ruleFailing and ruleFailingOnDeletion find pods that are bound to fail but have not
	// ended. Once a pod of the task has failed, they count as part of that failure.
	ruleFailing           = "failing"
	ruleFailingOnDeletion = "failing-on-deletion"
	ruleCrashLoop         = "crash-loop"
	ruleUnschedulable     = "unschedulable"
	ruleInterruptedOften  = "interrupted-often"
	ruleQueueGaveUp       = "queue-gave-up"
)

// findsFailingPods reports whether a rule finds pods that are bound to fail.
func findsFailingPods(rule string) bool {
	return rule == ruleFailing || rule == ruleFailingOnDeletion
}

func isInterruptedOften(s *symptom) bool { return s.Rule == ruleInterruptedOften }

func isQueueGaveUp(s *symptom) bool { return s.Rule == ruleQueueGaveUp }
