package workload

// This file has the Jobs that run on a node whose clock is wrong.

import (
	"context"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
)

const (
	year = 365 * 24 * time.Hour
	// skewedStepInterval separates the steps of such a Job by more than the whole seconds of Kubernetes' timestamps.
	skewedStepInterval = 2 * time.Second
)

// clockSkews are how far a node's clock is ahead.
var clockSkews = []time.Duration{3 * time.Hour, -3 * time.Hour, 3 * year, -3 * year}

// RunSkewedJobs runs Jobs whose two pods fail one after the other. For each of clockSkews, there is a Job in which the
// first pod to fail reports every time wrong by that much, and a Job in which the second does.
func (d *Driver) RunSkewedJobs(ctx context.Context) error {
	return d.runScripts(ctx, 2*len(clockSkews), func(w *writer, index int) script {
		var skews [2]time.Duration
		skews[index%2] = clockSkews[index/2]
		return w.skewedJobScript(skews[0], skews[1])
	})
}

func (w *writer) skewedJobScript(rootCauseSkew, victimSkew time.Duration) script {
	job := w.newJob(2, 0, corev1.RestartPolicyNever)
	// The two fail in the same way, and the victim's name comes first. So no tie is broken right by luck.
	victim := w.newPod(corev1.RestartPolicyNever, job)
	victim.clockSkew = victimSkew
	rootCause := w.newPod(corev1.RestartPolicyNever, job)
	rootCause.clockSkew = rootCauseSkew
	job.entry.RootCause = rootCause.object.GetName()

	wait := func(context.Context) error {
		time.Sleep(skewedStepInterval)
		return nil
	}
	return slices.Concat(
		script{job.create},
		startSteps([]*pod{victim, rootCause}),
		script{wait, rootCause.fail, wait, victim.fail, job.fail},
		script{wait, job.remove, victim.remove, rootCause.remove},
	)
}
