// Package normalize turns Kubernetes objects into Taskwire's events. It is the
// watcher's pure core: it has no network and no clock, so the watcher, `taskwire
// replay` and the tests all run the same code.
//
// The caller hands a [Core] one input at a time: an object, a timer that is due, or
// some log lines. Handling one input is a step. A step returns records, each an
// event, some private state, or both, and [Core.Fold] rebuilds the whole state from
// those records alone. A step compares what an object is now with what was last
// published, never one version with the next. So a watch, a list and a replay need
// one code path, and watches may arrive in any order.
//
// # A pod's path
//
// Suppose that rank 3 of a Job is killed for lack of memory. Read core_pod.go
// alongside; [Core.Observe] passes the pod to observePod there.
//
//  1. podReader copies the facts from the object: phase, containers, exits
//     (pod_read.go). Their times are checked against the API server's clock (pod_clock.go).
//  2. If the pod is new, ownerGraph follows its owner references up to the Job, which
//     is its task from then on (core_task.go, owner_graph.go).
//  3. Package diagnose turns the facts, the hints from Events and logs, and a view of
//     the node into a state and a cause: failed, oom_killed.
//  4. If the task had ended and this pod starts it again, the task's next attempt
//     begins (task_attempts.go).
//  5. podTransitions compares the pod with what was last published, and the step
//     publishes the difference: pod.failed (pod.go, step.go).
//  6. podStore keeps the pod, and taskStore counts it in its task's podSummary.
//  7. The task takes in the failure (task_failures.go), as a possible root cause and as
//     part of a setback. It is judged again (task_judge.go), and published if that
//     changes anything.
//  8. logCapture has asked the [LogReader] for the container's log, which comes to
//     [Core.ObserveLog] later. It can make the pod's cause clearer, and can show that
//     the pod was only a victim. The gang is then judged as a whole (core_gang.go).
//
// # Core and its parts
//
// Each kind of state belongs to one part: podStore, taskStore, nodeTracker and so on,
// each in a file of that name. A part changes only its own state, and never sees Core
// or another part. It gets the step, to read the time and to add records; the timers;
// and at most a function or two to ask a question or to report a change.
//
// Core decides what follows from a change, and in which order. Its methods are all in
// the files named core*.go. The order matters, because event ids depend on it.
//
// # Where to add things
//
//   - A new kind of state: a part, and its row in core_parts.go, which has the recipe.
//   - A new time that is read from an object: check it, with what clock.go has.
//   - A new cause of a pod's failure: package diagnose.
//   - Which failure explains a task, and which only follow from it: package rootcause.
//   - Which failures belong to one interruption: package setback. When it is published:
//     task_interruptions.go. Whether an owner will retry a pod: owner_retries.go.
//   - What counts as an accelerator, and how much of one: package accelerator.
//   - When a running task counts as hung, and which logs are read to tell: package stall.
//   - What is remembered of a node's past: node_tracker.go. Pods are diagnosed from a
//     diagnose.NodeView, which does not depend on how a node is stored.
//
// # Two rules for state
//
// A stored value is never changed in place, because records and snapshots that are
// still being written point to it. Call edit for a copy, change that, and save it.
//
// Timers and indexes have no records. A part derives them in its put method, which
// both a live step and a fold call, so they come out the same after a failover.
package normalize
