package workload

// This file has the steps by which a task is interrupted, and runs again.

import (
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// randomCrashes returns the root causes of a task's interruptions. One task in three has any, and then up to four. They
// all differ, so that the checker can tell which one an event is about.
func (w *writer) randomCrashes() []exit {
	if w.rand.IntN(3) != 0 {
		return nil
	}
	crashes := []exit{oomKill, errorExit(3), errorExit(4), errorExit(5)}
	w.rand.Shuffle(len(crashes), func(i, j int) { crashes[i], crashes[j] = crashes[j], crashes[i] })
	return crashes[:1+w.rand.IntN(len(crashes))]
}

// restartSteps returns the steps of an interruption in which the pods' containers are restarted in place.
func restartSteps(pods []*pod, crash exit) script {
	return failureSteps(new(check.Interruption), pods, crash, (*pod).restart)
}

// replaceSteps returns the steps of an interruption in which the pods fail, and others take their place.
func replaceSteps(pods, replacements []*pod, crash exit) script {
	entry := new(check.Interruption)
	steps := failureSteps(entry, pods, crash, (*pod).failAt)
	for _, p := range replacements {
		steps = append(steps, recordedIn(entry, p, p.create))
	}
	for _, p := range replacements {
		steps = append(steps, recordedIn(entry, p, p.run))
	}
	return steps
}

// failureSteps returns the steps in which one pod crashes, and the others exit with a plain error because of it.
// However late its write comes, a victim's exit has the time of the crash.
func failureSteps(
	entry *check.Interruption, pods []*pod, crash exit, report func(*pod, context.Context, exit, metav1.Time) error,
) script {
	var crashedAt metav1.Time
	var steps script
	for _, p := range pods {
		isRootCause := len(steps) == 0
		steps = append(steps, recordedIn(entry, p, func(ctx context.Context) error {
			how := plainError
			if isRootCause {
				how = crash
				crashedAt = metav1.Now()
				p.task().Interruptions = append(p.task().Interruptions, entry)
			}
			cause := check.Cause{Pod: p.entry.Name, Code: how.cause, ExitCode: int(how.code)}
			entry.Failures = append(entry.Failures, cause)
			return report(p, ctx, how, crashedAt)
		}))
	}
	steps[0] = afterFirstSecond(pods, steps[0])
	return steps
}

// afterFirstSecond puts a step off while the clock still shows the second in which one of the pods started. Kubernetes'
// timestamps are in whole seconds, so nobody could tell several runs within one second apart. No kubelet is that fast.
func afterFirstSecond(pods []*pod, write step) step {
	return func(ctx context.Context) error {
		for _, p := range pods {
			startedAt := p.status().ContainerStatuses[0].State.Running.StartedAt
			if time.Now().Unix() <= startedAt.Unix() {
				return errNotYet
			}
		}
		return write(ctx)
	}
}

// recordedIn makes a pod's step add its write to an interruption's entry in the ledger.
func recordedIn(entry *check.Interruption, p *pod, write step) step {
	return func(ctx context.Context) error {
		err := write(ctx)
		entry.Writes = append(entry.Writes, p.lastWrite())
		return err
	}
}
