package feed_test

import (
	"errors"
	"testing"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestASilentWatchIsReplacedAndUnhealthyUntilItDelivers(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		job, _ := r.addJob("train")
		r.startAndForget()
		pods := r.cluster.pods
		r.cluster.update(func() { pods.silent = true })
		pods.put(newPod("train-1", job, jobKind))

		// A watch lasts 20 to 30 seconds, and is given up 5 seconds after that.
		r.wait(20 * time.Second)
		r.wantRequests("pods")
		r.wantHealthy()

		// The next watch opens well, but that does not make it a working one.
		r.wait(22 * time.Second)
		r.wantRequests("pods", "list pods limit 1", "watch pods from 102")
		r.wantUnhealthy("the watch of pods is failing")
		r.wantEvents()

		r.cluster.update(func() { pods.silent = false })
		r.wait(time.Second)
		r.wantEvents("pod.created train-1")
		r.wantHealthy()
	})
}

func TestAQuietWatchStaysCurrent(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.startAndForget()
		r.wait(10 * time.Minute)

		r.wantRequests("list")
		r.wantHealthy()
		ages := map[string]time.Duration{}
		for key, age := range r.watches.Ages {
			ages[key] = age
		}
		if age, ok := ages["pods"]; !ok || age > 40*time.Second {
			t.Errorf("the watches' ages are %v, want that of pods under 40 s", ages)
		}
	})
}

func TestHeartbeatsWaitForThePermissionToReadPods(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		heartbeats := func() int {
			count := 0
			for _, e := range r.journal.takeEvents() {
				if e.Type == events.WatcherHeartbeat {
					count++
				}
			}
			return count
		}
		pods := r.cluster.pods
		pods.err = apierrors.NewForbidden(schema.GroupResource{Resource: "pods"}, "", errors.New("no role allows it"))
		r.start()
		r.wait(time.Minute)

		r.wantUnhealthy("missing permission: list and watch pods")
		if err := r.watches.Broken(); err != nil {
			t.Errorf("Broken returned %v, though another replica would be refused too", err)
		}
		if got := heartbeats(); got != 0 {
			t.Errorf("there were %d heartbeats without the permission", got)
		}

		r.cluster.update(func() { pods.err = nil })
		r.wait(time.Minute)
		r.wantHealthy()
		r.forget()
		r.wait(time.Minute)
		if got := heartbeats(); got != 6 {
			t.Errorf("there were %d heartbeats in a minute, want 6", got)
		}
	})
}
