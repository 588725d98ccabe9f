package feed_test

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
)

// rig runs a feed, with the real core, between a fake cluster and a fake journal. The core and the journal outlive
// each term, as if every new leader had folded the stream.
type rig struct {
	t       *testing.T
	cluster *fakeCluster
	journal *fakeJournal
	core    *normalize.Core

	// scope and mustRelist are what the next term starts with.
	scope      feed.Scope
	mustRelist bool
	watchdog   *monitor.Watchdog

	// watches are the present term's, and stop ends that term.
	watches *feed.Watches
	stop    func()
}

// withRig runs a test on synctest's fake clock.
func withRig(t *testing.T, test func(t *testing.T, r *rig)) {
	synctest.Test(t, func(t *testing.T) {
		cfg, err := normalize.Compile("test", normalize.Settings{})
		if err != nil {
			t.Fatal(err)
		}
		r := &rig{
			t:       t,
			cluster: newFakeCluster(),
			journal: &fakeJournal{positions: journal.Positions{}},
			core:    normalize.New(cfg),
			stop:    func() {},
		}
		defer func() { r.stop() }()
		test(t, r)
	})
}

// start begins a term from the stored positions, and gives the watches two seconds to catch up.
func (r *rig) start() {
	process := &feed.Process{
		Cluster: "test",
		Name:    "watcher-1",
		Log:     zerolog.Nop(),
		Metrics: feed.NewCollector(prometheus.NewRegistry()).For("test"),

		Watchdog: r.watchdog,
	}
	f := feed.New(process, r.core, r.journal)
	watches := f.NewWatches(r.cluster, r.scope, r.journal.storedPositions(), r.mustRelist)

	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		if err := watches.Run(ctx); !errors.Is(err, context.Canceled) {
			r.t.Errorf("the watches ended with %v", err)
		}
	})
	running.Go(func() { _ = f.RunTimers(ctx, func() bool { return watches.Check() == nil }) })

	r.watches = watches
	r.stop = func() {
		cancel()
		running.Wait()
	}
	r.wait(2 * time.Second)
}

// startAndForget is start for a test that is only about what comes later.
func (r *rig) startAndForget() {
	r.start()
	r.forget()
}

// forget drops the events and requests so far.
func (r *rig) forget() {
	r.journal.takeEvents()
	r.cluster.takeRequests()
}

// wait lets fake time pass, and returns once the feed has nothing more to do.
func (r *rig) wait(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// wantEvents checks the events since the last check, in the words of describe, and returns them.
func (r *rig) wantEvents(want ...string) []events.Event {
	r.t.Helper()
	var published []events.Event
	var got []string
	for _, e := range r.journal.takeEvents() {
		// Updates of a task's counts and heartbeats come from timers, and say nothing about the watches.
		if e.Type != events.TaskUpdated && e.Type != events.WatcherHeartbeat {
			published = append(published, e)
			got = append(got, describe(e))
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatalf("events (-want +got):\n%s", diff)
	}
	return published
}

// describe gives an event's type, object and origin, such as "pod.created train-0 (initial)".
func describe(e events.Event) string {
	text := strings.TrimPrefix(string(e.Type), "taskwire.")
	switch data := e.Data; {
	case data.Watcher != nil:
		text += " " + data.Watcher.Gap.Resource
	case data.Resource != nil:
		text += " " + data.Resource.Kind + " " + data.Resource.Name
	case data.Pod != nil:
		text += " " + data.Pod.Name
	case data.Task != nil:
		text += " " + data.Task.Name
	}
	if e.Data.Initial {
		text += " (initial)"
	}
	if e.Data.Reconstructed {
		text += " (reconstructed)"
	}
	return text
}

// wantRequests checks those of the requests since the last check that contain a text.
func (r *rig) wantRequests(containing string, want ...string) {
	r.t.Helper()
	var got []string
	for _, request := range r.cluster.takeRequests() {
		if strings.Contains(request, containing) {
			got = append(got, request)
		}
	}
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatalf("requests (-want +got):\n%s", diff)
	}
}

// wantPosition checks the resourceVersion in a stored position.
func (r *rig) wantPosition(key string, version int) {
	r.t.Helper()
	if got := r.journal.storedPositions()[key]; !strings.HasPrefix(got, fmt.Sprintf("%d@", version)) {
		r.t.Fatalf("the position of %s is %q, want version %d", key, got, version)
	}
}

func (r *rig) wantPositionKeys(want ...string) {
	r.t.Helper()
	got := slices.Sorted(maps.Keys(r.journal.storedPositions()))
	if diff := cmp.Diff(want, got); diff != "" {
		r.t.Fatalf("keys of the positions (-want +got):\n%s", diff)
	}
}

func (r *rig) wantHealthy() {
	r.t.Helper()
	if err := r.watches.Check(); err != nil {
		r.t.Fatalf("the watches are not healthy: %v", err)
	}
}

func (r *rig) wantUnhealthy(reason string) {
	r.t.Helper()
	if err := r.watches.Check(); err == nil || err.Error() != reason {
		r.t.Fatalf("Check returned %v, want %q", err, reason)
	}
}

var (
	jobKind        = batchv1.SchemeGroupVersion.WithKind("Job")
	pyTorchJobKind = schema.GroupVersionKind{Group: "kubeflow.org", Version: "v1", Kind: "PyTorchJob"}
	pyTorchJobs    = cluster.Resource{Kind: pyTorchJobKind.GroupKind(), Name: "pytorchjobs", Custom: true}
)

func newMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{Namespace: "ml", Name: name, UID: types.UID(name), CreationTimestamp: metav1.Now()}
}

func newJob(name string) *batchv1.Job { return &batchv1.Job{ObjectMeta: newMeta(name)} }

func newPyTorchJob(name string) *unstructured.Unstructured {
	job := &unstructured.Unstructured{}
	job.SetGroupVersionKind(pyTorchJobKind)
	job.SetNamespace("ml")
	job.SetName(name)
	job.SetUID(types.UID(name))
	job.SetCreationTimestamp(metav1.Now())
	return job
}

// newPod returns a pending pod whose controller is owner.
func newPod(name string, owner metav1.Object, ownerKind schema.GroupVersionKind) *corev1.Pod {
	pod := &corev1.Pod{ObjectMeta: newMeta(name), Status: corev1.PodStatus{Phase: corev1.PodPending}}
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, ownerKind)}
	return pod
}

// addJob creates a Job with one pod, which is named like "train-0".
func (r *rig) addJob(name string) (*batchv1.Job, *corev1.Pod) {
	job := newJob(name)
	pod := newPod(name+"-0", job, jobKind)
	r.cluster.jobs.put(job)
	r.cluster.pods.put(pod)
	return job, pod
}
