// Package alerting turns events into alerts. It is the notifier's core, and has
// no network and no clock: the caller passes in events and the time, and gets
// back records to store. The notifier, `taskwire replay` and the tests therefore
// all run the same code.
//
// # From events to alerts
//
// Each event is matched against the rules (package rules). A match is a finding,
// and it goes through three stages:
//
//   - A symptom is what one rule found wrong with one object, such as "pod
//     llm-3 cannot pull its image". It has a grace period, and ends when a later
//     event shows the object healthy, or when it expires.
//   - A problem collects the symptoms that belong together: those of one task,
//     one node, one outage, one cluster, or one key that the rule computes. A task's
//     problem also counts its failed pods. These are failures, not symptoms, because
//     a failed pod never becomes healthy; only its task can recover.
//   - An alert is what is published about a problem. A problem has at most one.
//     It opens on a failure or when the first grace period ends, is updated at a
//     bounded rate, and resolves when no symptom or failure is left.
//
// For example, the 64 pods of a Job cannot pull their image. That makes 64
// symptoms in one problem. After 30 seconds the first grace period ends, and one
// alert.opened event is published. When the last pod has started, no symptom is
// left, and alert.resolved follows. Had the pods all started within 30 seconds,
// the problem would have come and gone with no alert.
//
// Every alert event names the sinks that it is for, so delivery decides nothing.
//
// # State
//
// Every change of state is returned as a record, and [Core.Fold] rebuilds the
// state from those records alone. That is how a new leader carries on where the
// old one stopped.
//
// # Where to read
//
// Start at [Core.Handle] in core.go, and follow an event through these files:
//
//	interruptions.go  remembers a task's interruptions, for the rules to count
//	findings.go       runs the rules, and picks the problem for each finding
//	symptom.go        adds, clears and expires symptoms
//	task.go           records failures, and follows a task to its end
//	failure.go        chooses the failure that explains the task's latest run
//	hold.go           holds an alert back while the watcher reads logs
//	requeue.go        keeps an alert open between two tries of a queue
//	node.go           decides when a node, and not a task, is to blame
//	outage.go         makes one problem of the nodes that are lost together
//	problem.go        decides when to open, update and resolve an alert
//	describe.go       builds the alert, with rootcause.go, title.go and tasklist.go
//	change.go         decides whether the alert has changed enough to publish
//	publish.go        writes the alert events
//	recipients.go     chooses their sinks
//
// state.go has the stored format, and timers.go what happens as time passes.
// notice.go has the messages that tasks ask for, which need no rule and no problem.
package alerting
