package feed_test

import (
	"errors"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// failJobInAGap starts a watcher, and then has a Job fail and vanish while none runs.
func failJobInAGap(r *rig) {
	job := newJob("train")
	r.cluster.jobs.put(job)
	r.startAndForget()
	r.stop()

	r.cluster.events.put(&corev1.Event{
		ObjectMeta:     newMeta("train.1"),
		InvolvedObject: corev1.ObjectReference{APIVersion: "batch/v1", Kind: "Job", Name: job.Name, UID: job.UID},
		Type:           corev1.EventTypeWarning,
		Reason:         batchv1.JobReasonDeadlineExceeded,
	})
	r.cluster.jobs.oldestVersion = r.cluster.jobs.delete(job)
}

func TestAJobThatFailedAndVanishedInAGapIsFailedThoughTheWatchOfEventsIsBehind(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		failJobInAGap(r)
		r.cluster.events.silent = true
		r.start()
		r.wantEvents(
			"watcher.gap jobs.batch",
			"event.warning train (reconstructed)",
			"task.failed train (reconstructed)",
			"task.deleted train (reconstructed)",
		)

		// The watch now reads the same Event, which must not be published again.
		r.cluster.update(func() { r.cluster.events.silent = false })
		r.wait(time.Minute)
		r.wantEvents()
	})
}

func TestEventsThatCannotBeListedDoNotHoldUpTheEndOfAVanishedJob(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		failJobInAGap(r)
		r.cluster.events.err = errors.New("the etcd for Events is down")
		r.start()
		r.wantEvents("watcher.gap jobs.batch", "task.deleted train (reconstructed)")
	})
}
