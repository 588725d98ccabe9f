package events

// State is the stage that a pod or a task has reached in its life.
type State string

// The states. Suspended is for tasks only; unschedulable, scheduled, stuck and
// terminating are for pods only.
const (
	StatePending       State = "pending"
	StateUnschedulable State = "unschedulable"
	StateScheduled     State = "scheduled"
	// StateStuck means that a scheduled pod cannot start.
	StateStuck       State = "stuck"
	StateRunning     State = "running"
	StateSuspended   State = "suspended"
	StateTerminating State = "terminating"
	StateSucceeded   State = "succeeded"
	StateFailed      State = "failed"
	// StateStopped means that it ended because it was deleted, not because it failed.
	StateStopped State = "stopped"
	// StateUnknown is the final state of a pod or task whose end was not seen, for example
	// because it was deleted while no watcher ran.
	StateUnknown State = "unknown"
)

// Ended reports whether the state is final: a pod, or one attempt of a task, never
// leaves it.
func (s State) Ended() bool {
	return s == StateSucceeded || s == StateFailed || s == StateStopped || s == StateUnknown
}
