package feed_test

import (
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

func TestAnOwnerThatIsLateOnItsWatchIsFetched(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.startAndForget()
		r.cluster.update(func() { r.cluster.jobs.silent = true })
		r.addJob("train")
		r.wait(time.Millisecond)

		r.wantRequests("jobs", "get jobs train")
		r.wantEvents("task.created train", "pod.created train-0")

		// When the watch catches up, it has nothing new to say.
		r.cluster.update(func() { r.cluster.jobs.silent = false })
		r.wait(time.Second)
		r.wantEvents()
	})
}

func TestAPodAndItsPositionWaitASecondForADeletedOwner(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.startAndForget()
		version := r.cluster.pods.put(newPod("train-0", newJob("train"), jobKind))

		r.wait(900 * time.Millisecond)
		r.wantEvents()
		r.wantPosition("pods", 100)

		r.wait(200 * time.Millisecond)
		r.wantEvents("task.created train", "pod.created train-0")
		r.wantPosition("pods", version)
	})
}

func TestAPodWaitsWhileTheAPIServerCannotGiveItsOwner(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.startAndForget()
		jobs := r.cluster.jobs
		r.cluster.update(func() {
			jobs.silent = true
			jobs.err = apierrors.NewServiceUnavailable("shutting down")
		})
		r.addJob("train")

		r.wait(3 * time.Second)
		r.wantEvents()
		r.wantPosition("pods", 100)

		r.cluster.update(func() { jobs.err = nil })
		r.wait(3 * time.Second)
		r.wantEvents("task.created train", "pod.created train-0")
	})
}

func TestAnOwnersKindIsWatchedOnceAPodNamesItAndByTheNextLeader(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		owners := r.cluster.install(pyTorchJobs)
		r.start()
		r.wantRequests("pytorchjobs")

		job := newPyTorchJob("train")
		owners.put(job)
		r.cluster.pods.put(newPod("train-0", job, pyTorchJobKind))
		r.wait(time.Second)
		r.wantRequests("pytorchjobs", "list pytorchjobs now", "watch pytorchjobs from 102")
		r.wantEvents("task.created train", "pod.created train-0")

		r.stop()
		r.start()
		r.wantRequests("pytorchjobs", "get pytorchjobs taskwire-probe", "watch pytorchjobs from 102")
	})
}
