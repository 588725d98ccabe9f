package feed_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/pkg/events"
)

func TestAFirstStartListsOwnersThenPodsThenEvents(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.addJob("train")
		listedAt := time.Now()
		r.start()

		r.wantRequests("list", "list jobs now", "list pods now", "list events now")
		r.wantEvents("task.created train (initial)", "pod.created train-0 (initial)")
		r.wantHealthy()
		want := fmt.Sprintf("102@%d", listedAt.UnixMilli())
		if got := r.journal.storedPositions()["pods"]; got != want {
			t.Errorf("the position of pods is %q, want %q", got, want)
		}
	})
}

func TestALongListIsReadInPages(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		job := newJob("train")
		r.cluster.jobs.put(job)
		want := []string{"task.created train (initial)"}
		for rank := range 501 {
			name := fmt.Sprintf("train-%03d", rank)
			r.cluster.pods.put(newPod(name, job, jobKind))
			want = append(want, "pod.created "+name+" (initial)")
		}
		r.start()

		r.wantRequests("list pods", "list pods now", "list pods continued", "list pods continued")
		r.wantEvents(want...)
	})
}

func TestANewLeaderResumesFromTheStoredPositionWithoutAList(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		job, _ := r.addJob("train")
		r.startAndForget()
		r.stop()

		// No list could show this pod, which comes and goes while there is no leader.
		shortLived := newPod("train-1", job, jobKind)
		r.cluster.pods.put(shortLived)
		shortLived.Status.Phase = corev1.PodSucceeded
		last := r.cluster.pods.delete(shortLived)
		r.start()

		r.wantRequests("pods", "get pods taskwire-probe", "watch pods from 102")
		r.wantEvents("pod.created train-1", "pod.succeeded train-1", "pod.deleted train-1")
		r.wantPosition("pods", last)
	})
}

func TestALeaderWhoseStateIsIncompleteListsDespiteItsPosition(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		job, _ := r.addJob("train")
		r.startAndForget()
		r.stop()

		r.cluster.pods.put(newPod("train-1", job, jobKind))
		r.mustRelist = true
		r.start()

		r.wantRequests("pods", "list pods now", "watch pods from 103")
		r.wantEvents("pod.created train-1 (initial)")
	})
}

func TestAfterA410TheNetChangesArePublishedWithAGap(t *testing.T) {
	tests := []struct {
		name         string
		vague410     bool
		wantRequests []string
		wantEvents   []string
	}{
		{
			name: "the server names its oldest version, so later changes are recovered",
			wantRequests: []string{
				"get pods taskwire-probe", "watch pods from 102", "list pods at 104", "watch pods from 104",
			},
			wantEvents: []string{
				"watcher.gap pods",
				"pod.created train-1 (reconstructed)",
				"pod.deleted train-0 (reconstructed)",
				"pod.created train-2",
				"pod.succeeded train-2",
				"pod.deleted train-2",
			},
		},
		{
			name:     "the server does not, so the list is of the present",
			vague410: true,
			wantRequests: []string{
				"get pods taskwire-probe", "watch pods from 102", "list pods now", "watch pods from 106",
			},
			wantEvents: []string{
				"watcher.gap pods",
				"pod.created train-1 (reconstructed)",
				"pod.deleted train-0 (reconstructed)",
			},
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				job, firstPod := r.addJob("train")
				lastCurrent := time.Now()
				r.startAndForget()
				r.stop()

				r.wait(10 * time.Minute)
				pods := r.cluster.pods
				pods.delete(firstPod)
				pods.oldestVersion = pods.put(newPod("train-1", job, jobKind))
				pods.vague410 = test.vague410
				shortLived := newPod("train-2", job, jobKind)
				pods.put(shortLived)
				shortLived.Status.Phase = corev1.PodSucceeded
				last := pods.delete(shortLived)
				restartedAt := time.Now()
				r.start()

				r.wantRequests("pods", test.wantRequests...)
				gap := r.wantEvents(test.wantEvents...)[0].Data.Watcher.Gap
				if !gap.From.Equal(lastCurrent) || !gap.To.Equal(restartedAt) {
					t.Errorf("the gap is from %s to %s, want %s to %s", gap.From, gap.To, lastCurrent, restartedAt)
				}
				r.wantPosition("pods", last)
			})
		})
	}
}

func TestA410OnEventsIsAGapOnlyIfTheWatchWasBehind(t *testing.T) {
	tests := []struct {
		name       string
		behindBy   time.Duration
		wantEvents []string
	}{
		{name: "current a moment ago", behindBy: time.Second},
		{name: "current a minute ago", behindBy: time.Minute, wantEvents: []string{"watcher.gap events"}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.journal.positions["events"] = fmt.Sprintf("90@%d", time.Now().Add(-test.behindBy).UnixMilli())
				r.cluster.events.oldestVersion = 100
				r.start()

				r.wantRequests("list events", "list events at 100")
				r.wantEvents(test.wantEvents...)
			})
		})
	}
}

func TestAfterAnEtcdRestoreTheOlderClusterIsBelieved(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		job, firstPod := r.addJob("train")
		const backup = 102
		r.startAndForget()
		r.cluster.pods.put(newPod("train-1", job, jobKind))
		r.cluster.pods.put(firstPod)
		r.cluster.pods.put(firstPod)
		r.wait(time.Second)
		r.stop()
		r.forget()

		r.cluster.restore(backup)
		r.start()

		r.wantRequests("pods", "get pods taskwire-probe", "list pods limit 1", "list pods now", "watch pods from 102")
		published := r.wantEvents(
			"watcher.gap pods",
			"pod.deleted train-1 (reconstructed)",
		)
		// The built-in rule "gap" alerts on a short gap only if its reason speaks of a restore.
		if reason := published[0].Data.Watcher.Gap.Reason; !strings.Contains(reason, "as after an etcd restore") {
			t.Errorf("the gap's reason is %q", reason)
		}

		// This change has a lower resourceVersion than one that was seen before the restore.
		firstPod.Status.Phase = corev1.PodSucceeded
		r.cluster.pods.put(firstPod)
		r.wait(time.Second)
		r.wantEvents("pod.succeeded train-0")
	})
}

func TestANarrowerScopeDropsTheOldPositionsAndObjects(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		_, pod := r.addJob("train")
		r.startAndForget()
		r.stop()
		r.wantPositionKeys("events", "jobs.batch", "pods")

		// The fake ignores namespaces, so its objects have to go for the new watches not to see them.
		r.cluster = newFakeCluster()
		r.scope.Namespaces = []string{"web"}
		r.scope.Selector = "team=web"
		r.start()

		r.wantPositionKeys("events/web", "jobs.batch/web", "pods/web?team=web")
		for _, e := range r.journal.takeEvents() {
			if e.Type == events.PodDeleted && e.Data.Pod.Name == pod.Name {
				return
			}
		}
		t.Error("the pod outside the new scope was not published as deleted")
	})
}
