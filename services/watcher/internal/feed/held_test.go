package feed_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

func (r *rig) failPod(pod *corev1.Pod) int {
	pod.Status.Phase = corev1.PodFailed
	return r.cluster.pods.put(pod)
}

// installHungOwners adds a watched custom kind of which no object can be fetched, as behind a webhook that hangs.
func (r *rig) installHungOwners() *fakeResource {
	r.scope.Kinds = []schema.GroupKind{pyTorchJobs.Kind}
	owners := r.cluster.install(pyTorchJobs)
	owners.getHangs = true
	return owners
}

func podOfHungOwner(name string) *corev1.Pod {
	return newPod(name+"-0", newPyTorchJob(name), pyTorchJobKind)
}

func podOfMissingJob(name string) *corev1.Pod { return newPod(name+"-0", newJob(name), jobKind) }

// takeVerbsByPod returns the verbs of each pod's events since the last check, by the pod's name.
func (r *rig) takeVerbsByPod() map[string][]string {
	verbs := map[string][]string{}
	for _, e := range r.journal.takeEvents() {
		if pod := e.Data.Pod; pod != nil {
			verbs[pod.Name] = append(verbs[pod.Name], e.Type.Verb())
		}
	}
	return verbs
}

func (r *rig) wantVerbsByPod(want map[string][]string) {
	r.t.Helper()
	if diff := cmp.Diff(want, r.takeVerbsByPod()); diff != "" {
		r.t.Fatalf("the pods' events (-want +got):\n%s", diff)
	}
}

func TestSlowOwnersHoldUpOnlyTheirOwnPods(t *testing.T) {
	tests := []struct {
		name     string
		newPod   func(name string) *corev1.Pod
		heldUpTo time.Duration
	}{
		{name: "missing Jobs", newPod: podOfMissingJob, heldUpTo: 1100 * time.Millisecond},
		{name: "owners whose reads hang", newPod: podOfHungOwner, heldUpTo: 6100 * time.Millisecond},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				hungOwners := r.installHungOwners()
				_, unrelated := r.addJob("train")
				r.startAndForget()

				held := map[string][]string{}
				for i := range 30 {
					pod := test.newPod(fmt.Sprint("slow-", i))
					r.cluster.pods.put(pod)
					r.failPod(pod)
					r.cluster.pods.delete(pod)
					held[pod.Name] = []string{"created", "failed", "deleted"}
				}
				r.failPod(unrelated)
				// This pod's owner has to be fetched too, and must not queue behind the others.
				r.cluster.update(func() { r.cluster.jobs.silent = true })
				_, newcomer := r.addJob("tune")
				last := r.failPod(newcomer)

				r.wait(time.Millisecond)
				r.wantVerbsByPod(map[string][]string{"train-0": {"failed"}, "tune-0": {"created", "failed"}})
				r.wait(test.heldUpTo)
				r.wantVerbsByPod(held)
				r.wantPosition("pods", last)
				if hungOwners.mostHungGets > 8 {
					t.Errorf("%d requests for owners were in flight at once", hungOwners.mostHungGets)
				}
			})
		})
	}
}

func TestSlowOwnersAreAwaitedTogetherInAList(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.installHungOwners()
		held := map[string][]string{}
		for i := range 30 {
			pod := podOfHungOwner(fmt.Sprint("slow-", i))
			r.cluster.pods.put(pod)
			held[pod.Name] = []string{"created"}
		}
		r.addJob("train")

		r.start()
		r.wantVerbsByPod(map[string][]string{"train-0": {"created"}})
		// The list must be made again if the leader dies now.
		r.wantPositionKeys("jobs.batch", "pytorchjobs.kubeflow.org")

		r.wait(4 * time.Second)
		r.wantVerbsByPod(held)
		r.wantHealthy()
	})
}

func TestThePodsOfOneTaskKeepTheirOrderWhileHeld(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		owners := r.installHungOwners()
		r.startAndForget()

		job := newPyTorchJob("spark")
		driver := newPod("driver", job, pyTorchJobKind)
		r.cluster.pods.put(driver)
		r.cluster.pods.put(newPod("executor", driver, corev1.SchemeGroupVersion.WithKind("Pod")))
		r.wait(time.Second)
		owners.put(job)
		r.wait(time.Second)
		r.cluster.pods.put(newPod("sibling", job, pyTorchJobKind))
		r.wait(5 * time.Second)

		published := r.wantEvents(
			"task.created spark", "pod.created driver", "pod.created executor", "pod.created sibling",
		)
		if task := published[2].Data.Task; task.ID != "spark" {
			t.Errorf("the executor belongs to %s %s", task.Kind, task.Name)
		}
	})
}

// A LeaderWorkerSet's workers are like this. Nothing shows that such a pod belongs with the held one, until the
// owner between them has been fetched.
func TestAPodWaitsForAHeldPodThatOwnsItsOwner(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		owners := r.installHungOwners()
		r.startAndForget()
		r.cluster.update(func() { r.cluster.jobs.silent = true })

		top := newPyTorchJob("llm")
		leader := newPod("leader", top, pyTorchJobKind)
		workers := newJob("workers")
		podKind := corev1.SchemeGroupVersion.WithKind("Pod")
		workers.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(leader, podKind)}
		r.cluster.pods.put(leader)
		r.cluster.jobs.put(workers)
		r.cluster.pods.put(newPod("worker", workers, jobKind))
		r.wait(time.Second)
		owners.put(top)
		r.wait(6 * time.Second)

		taskByPod := map[string]string{}
		for _, e := range r.journal.takeEvents() {
			if pod := e.Data.Pod; pod != nil {
				taskByPod[pod.Name] = e.Data.Task.Name
			}
		}
		if diff := cmp.Diff(map[string]string{"leader": "llm", "worker": "llm"}, taskByPod); diff != "" {
			t.Errorf("the pods' tasks (-want +got):\n%s", diff)
		}
	})
}

func TestAFailoverWhilePodsAreHeldLosesNothingAndRepeatsNothing(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.installHungOwners()
		job, _ := r.addJob("train")
		r.startAndForget()

		held := podOfHungOwner("slow")
		shortLived := newPod("train-1", job, jobKind)
		r.cluster.pods.put(held)
		r.cluster.pods.put(shortLived)
		r.failPod(held)
		r.failPod(shortLived)
		r.cluster.pods.delete(held)
		r.cluster.pods.delete(shortLived)
		r.wait(time.Second)
		r.wantVerbsByPod(map[string][]string{"train-1": {"created", "failed", "deleted"}})

		// By now the core has forgotten the deleted pod, so only the position can keep it from being published again.
		r.stop()
		r.wait(time.Hour)
		r.start()
		r.wantVerbsByPod(map[string][]string{})

		// The second leader dies too, after it has stored a position of its own.
		last := r.cluster.pods.put(newPod("train-2", job, jobKind))
		r.wait(time.Second)
		r.stop()
		r.start()
		r.wait(5 * time.Second)
		r.wantVerbsByPod(map[string][]string{"slow-0": {"created", "failed", "deleted"}, "train-2": {"created"}})
		r.wantPosition("pods", last)
	})
}

// The journal stops taking appends at a random point, which can be in the middle of a release or of a replay.
func TestEveryChangeIsPublishedOnceWhereverTheLeaderDies(t *testing.T) {
	for seed := range uint64(10) {
		withRig(t, func(t *testing.T, r *rig) {
			random := rand.New(rand.NewPCG(seed, 0))
			r.installHungOwners()
			job, _ := r.addJob("train")
			r.startAndForget()

			want := map[string][]string{}
			var live []*corev1.Pod
			for i := range 60 {
				name := fmt.Sprint("p", i)
				pod := []*corev1.Pod{newPod(name, job, jobKind), podOfMissingJob(name), podOfHungOwner(name)}[i%3]
				r.cluster.pods.put(pod)
				want[pod.Name] = []string{"created"}

				live = append(live, pod)
				if ending := random.IntN(2 * len(live)); ending < len(live) {
					r.failPod(live[ending])
					r.cluster.pods.delete(live[ending])
					want[live[ending].Name] = []string{"created", "failed", "deleted"}
					live = append(live[:ending], live[ending+1:]...)
				}

				r.wait(time.Duration(random.IntN(500)) * time.Millisecond)
				if random.IntN(6) == 0 {
					r.journal.dieAfter(random.IntN(8))
					r.wait(2 * time.Second)
					r.stop()
					r.wait(time.Hour)
					r.journal.revive()
					r.start()
				}
			}
			r.wait(10 * time.Second)
			r.wantVerbsByPod(want)
		})
	}
}

func TestAGapOrARestoreWhilePodsAreHeldLosesNoLaterChange(t *testing.T) {
	tests := map[string]func(r *rig, heldAt int){
		"the history is gone": func(r *rig, heldAt int) { r.cluster.pods.oldestVersion = heldAt },
		"etcd is restored":    func(r *rig, heldAt int) { r.cluster.restore(heldAt) },
	}
	for name, mishap := range tests {
		t.Run(name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.installHungOwners()
				_, unrelated := r.addJob("train")
				r.startAndForget()
				heldAt := r.cluster.pods.put(podOfHungOwner("slow"))
				r.cluster.pods.put(unrelated)
				r.cluster.pods.put(unrelated)
				r.wait(time.Second)
				r.stop()

				mishap(r, heldAt)
				r.start()
				r.failPod(unrelated)
				r.wait(10 * time.Second)
				r.wantVerbsByPod(map[string][]string{"slow-0": {"created"}, "train-0": {"failed"}})
			})
		})
	}
}

func TestTheWatchWaitsWhileTooMuchIsHeld(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		const maxHeld, pods = 512, 600
		r.startAndForget()
		for i := range pods {
			r.cluster.pods.put(podOfMissingJob(fmt.Sprint("slow-", i)))
		}

		r.wait(1500 * time.Millisecond)
		if published := len(r.takeVerbsByPod()); published != maxHeld {
			t.Errorf("%d pods were published after the first wait, want %d", published, maxHeld)
		}
		r.wait(time.Second)
		if published := len(r.takeVerbsByPod()); published != pods-maxHeld {
			t.Errorf("%d pods were published after the second wait, want %d", published, pods-maxHeld)
		}
	})
}

func TestAnOwnerThatCanNeverBeFetchedIsGivenUp(t *testing.T) {
	tests := []struct {
		name     string
		owner    string
		err      error
		heldUpTo time.Duration
	}{
		{name: "no object can have its name", owner: "a/b", err: errors.New("invalid name"), heldUpTo: 2 * time.Second},
		{name: "the request is refused", owner: "train", err: apierrors.NewBadRequest("no"), heldUpTo: 2 * time.Second},
		{name: "it keeps failing", owner: "train", err: errors.New("corrupt object"), heldUpTo: 35 * time.Second},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			withRig(t, func(t *testing.T, r *rig) {
				r.startAndForget()
				r.cluster.update(func() { r.cluster.jobs.getErr = test.err })
				r.cluster.pods.put(newPod("orphan", newJob(test.owner), jobKind))

				r.wait(test.heldUpTo)
				r.wantVerbsByPod(map[string][]string{"orphan": {"created"}})
			})
		})
	}
}

func TestPodsThatAnOutageHoldsForLongFailReadiness(t *testing.T) {
	withRig(t, func(t *testing.T, r *rig) {
		r.startAndForget()
		outage := apierrors.NewServiceUnavailable("etcd is away")
		r.cluster.update(func() {
			r.cluster.notReady = outage
			r.cluster.jobs.getErr = outage
		})
		r.cluster.pods.put(podOfMissingJob("train"))

		r.wait(5 * time.Minute)
		r.wantVerbsByPod(map[string][]string{})
		r.wantUnhealthy("pods have waited 5m0s for owners that the API server does not give")
		for key, age := range r.watches.Ages {
			if key == "pods" && age < 5*time.Minute {
				t.Errorf("the watch of pods has the age %s", age)
			}
		}

		r.cluster.update(func() {
			r.cluster.notReady = nil
			r.cluster.jobs.getErr = nil
		})
		r.wait(5 * time.Second)
		r.wantVerbsByPod(map[string][]string{"train-0": {"created"}})
		r.wantHealthy()
	})
}
