package workload

import (
	"context"
	"slices"
)

// script is the steps of one task's life, in order. Each step makes one write and records it in the ledger.
type script []func(context.Context) error

// outcome is what happens to a task's pods once they are running.
type outcome int

const (
	succeeds outcome = iota
	restartsThenSucceeds
	fails
	isStopped
	keepsRunning
)

// randomScript returns the script of a Job one time in three, and otherwise that of a bare pod.
func (w *writer) randomScript() script {
	end := w.randomOutcome()
	var steps script
	if w.rand.IntN(3) == 0 {
		steps = w.jobScript(end)
	} else {
		steps = w.barePodScript(end)
	}

	if end == keepsRunning {
		return steps
	}
	// Now and then the last pod is never removed, so that a watcher that lists the cluster finds it.
	if w.rand.IntN(30) == 0 {
		return steps[:len(steps)-1]
	}
	return steps
}

func (w *writer) randomOutcome() outcome {
	switch percentile := w.rand.IntN(100); {
	case percentile < 40:
		return succeeds
	case percentile < 65:
		return restartsThenSucceeds
	case percentile < 77:
		return fails
	case percentile < 97:
		return isStopped
	default:
		return keepsRunning
	}
}

// barePodScript returns the script of a pod that has no owner.
func (w *writer) barePodScript(end outcome) script {
	pod := w.newPod(end, nil)
	steps := script{pod.create, pod.run}
	if end == keepsRunning {
		return steps
	}
	return slices.Concat(steps, endingSteps(pod, end), script{pod.remove})
}

// jobScript returns the script of a Job with one or two pods, which all have the same outcome.
func (w *writer) jobScript(end outcome) script {
	podCount := 1 + w.rand.IntN(2)
	job := w.newJob(int32(podCount))

	var createPods, runPods, endPods, removePods script
	for range podCount {
		pod := w.newPod(end, job)
		createPods = append(createPods, pod.create)
		runPods = append(runPods, pod.run)
		endPods = append(endPods, endingSteps(pod, end)...)
		removePods = append(removePods, pod.remove)
	}

	start := slices.Concat(script{job.create}, createPods, runPods)
	switch end {
	case keepsRunning:
		return start
	case isStopped:
		// This is the garbage collector's order: the Job goes first, and then its pods.
		return slices.Concat(start, script{job.remove}, endPods, removePods)
	case fails:
		return slices.Concat(start, endPods, script{job.fail, job.remove}, removePods)
	default:
		return slices.Concat(start, endPods, script{job.complete, job.remove}, removePods)
	}
}

// endingSteps returns the steps that take a running pod to its outcome.
func endingSteps(p *pod, end outcome) script {
	switch end {
	case succeeds:
		return script{p.succeed}
	case restartsThenSucceeds:
		return script{p.restart, p.succeed}
	case fails:
		return script{p.fail}
	case isStopped:
		return script{p.terminate}
	}
	return nil
}
