package workload

import (
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
)

// step makes one write, and records it in the ledger.
type step func(context.Context) error

// errNotYet is the answer of a step that has done nothing, and must be called again later.
var errNotYet = errors.New("it is too early for this step")

// script is the steps of one task's life, in order.
type script []step

// outcome is what happens to a task's pods in its last run.
type outcome int

const (
	succeeds outcome = iota
	fails
	isStopped
	keepsRunning
)

// randomScript returns the script of a Job one time in three, and otherwise that of a bare pod.
func (w *writer) randomScript() script {
	end := w.randomOutcome()
	var steps script
	switch {
	case w.rand.IntN(3) == 0:
		steps = w.jobScript(end, w.randomCrashes())
	case end == fails:
		// A pod whose container is restarted in place does not fail.
		steps = w.barePodScript(end, nil)
	default:
		steps = w.barePodScript(end, w.randomCrashes())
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
	case percentile < 65:
		return succeeds
	case percentile < 77:
		return fails
	case percentile < 97:
		return isStopped
	default:
		return keepsRunning
	}
}

// barePodScript returns the script of a pod that has no owner. Its container is restarted once for each of crashes.
func (w *writer) barePodScript(end outcome, crashes []exit) script {
	restartPolicy := corev1.RestartPolicyNever
	if len(crashes) > 0 {
		restartPolicy = corev1.RestartPolicyOnFailure
	}
	bare := w.newPod(restartPolicy, nil)

	steps := script{bare.create, bare.run}
	for _, crash := range crashes {
		steps = append(steps, restartSteps([]*pod{bare}, crash)...)
	}
	if end == keepsRunning {
		return steps
	}
	return append(steps, endingStep(bare, end), bare.remove)
}

// jobScript returns the script of a Job with one or two pods, which all have the same outcome. Before that, the Job is
// interrupted once for each of crashes.
func (w *writer) jobScript(end outcome, crashes []exit) script {
	podCount := 1 + w.rand.IntN(2)
	// The Job has just enough retries. It counts restarts in place differently, and gives up when they reach the limit.
	backoffLimit := podCount * len(crashes)
	restartPolicy := corev1.RestartPolicyNever
	inPlace := len(crashes) > 0 && end != fails && w.rand.IntN(3) == 0
	if inPlace {
		restartPolicy = corev1.RestartPolicyOnFailure
		backoffLimit++
	}
	job := w.newJob(int32(podCount), int32(backoffLimit), restartPolicy)

	var removePods script
	newPods := func() (pods []*pod) {
		for range podCount {
			p := w.newPod(restartPolicy, job)
			pods = append(pods, p)
			removePods = append(removePods, p.remove)
		}
		return pods
	}

	pods := newPods()
	steps := slices.Concat(script{job.create}, startSteps(pods))
	for _, crash := range crashes {
		if inPlace {
			steps = append(steps, restartSteps(pods, crash)...)
		} else {
			replacements := newPods()
			steps = append(steps, replaceSteps(pods, replacements, crash)...)
			pods = replacements
		}
	}
	if end == keepsRunning {
		return steps
	}

	var endPods script
	for _, p := range pods {
		endPods = append(endPods, endingStep(p, end))
	}
	if len(crashes) > 0 {
		endPods[0] = afterFirstSecond(pods, endPods[0])
	}
	switch end {
	case isStopped:
		// This is the garbage collector's order: the Job goes first, and then its pods.
		return slices.Concat(steps, script{job.remove}, endPods, removePods)
	case fails:
		return slices.Concat(steps, endPods, script{job.fail, job.recordFailure, job.remove}, removePods)
	default:
		return slices.Concat(steps, endPods, script{job.complete, job.remove}, removePods)
	}
}

// startSteps returns the steps that create pods, and then run them.
func startSteps(pods []*pod) script {
	var create, run script
	for _, p := range pods {
		create = append(create, p.create)
		run = append(run, p.run)
	}
	return slices.Concat(create, run)
}

// endingStep returns the step that takes a running pod to an outcome other than keepsRunning.
func endingStep(p *pod, end outcome) step {
	switch end {
	case fails:
		return p.fail
	case isStopped:
		return p.terminate
	default:
		return p.succeed
	}
}
