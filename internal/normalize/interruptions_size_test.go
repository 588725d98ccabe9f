package normalize

import (
	"fmt"
	"runtime"
	"strconv"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/pkg/events"
)

// restartingGang is a Job whose pods all fail and are replaced every quarter of an hour.
type restartingGang struct {
	core            *Core
	now             time.Time
	resourceVersion int
	pods            []*corev1.Pod
	runs            int
	interruptions   int
}

const restartingGangSize = 64

func newRestartingGang() *restartingGang {
	g := &restartingGang{core: New(Config{Cluster: "test"}), now: t0}
	g.observe(&batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "j", Namespace: "ml", UID: "j"},
		Spec:       batchv1.JobSpec{Parallelism: new(int32(restartingGangSize)), BackoffLimit: new(int32(1 << 20))},
	}, false)
	g.startRun()
	return g
}

func (g *restartingGang) observe(object metav1.Object, deleted bool) {
	g.resourceVersion++
	object.SetResourceVersion(strconv.Itoa(g.resourceVersion))
	for _, r := range g.core.Observe(Observation{Object: object, Deleted: deleted}, g.now) {
		if r.Event != nil && r.Event.Type == events.TaskInterrupted {
			g.interruptions++
		}
	}
}

func (g *restartingGang) startRun() {
	g.runs++
	g.pods = nil
	for rank := range restartingGangSize {
		name := fmt.Sprintf("j-%04d-%02d", g.runs, rank)
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name: name, Namespace: "ml", UID: types.UID(name), CreationTimestamp: metav1.NewTime(g.now),
				Labels: map[string]string{"batch.kubernetes.io/job-completion-index": strconv.Itoa(rank)},
				OwnerReferences: []metav1.OwnerReference{
					{APIVersion: "batch/v1", Kind: "Job", Name: "j", UID: "j", Controller: new(true)},
				},
			},
			Spec: corev1.PodSpec{NodeName: "n" + strconv.Itoa(rank), RestartPolicy: corev1.RestartPolicyNever},
		}
		started := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(g.now)}
		g.setStatus(pod, corev1.PodRunning, corev1.ContainerState{Running: started})
		g.observe(pod, false)
		g.pods = append(g.pods, pod)
	}
}

func (g *restartingGang) setStatus(pod *corev1.Pod, phase corev1.PodPhase, state corev1.ContainerState) {
	pod.Status.Phase = phase
	pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "main", State: state}}
}

func (g *restartingGang) restartUntil(interruptions int) {
	for g.runs <= interruptions {
		g.now = g.now.Add(15 * time.Minute)
		for _, pod := range g.pods {
			exit := &corev1.ContainerStateTerminated{ExitCode: 1, FinishedAt: metav1.NewTime(g.now)}
			g.setStatus(pod, corev1.PodFailed, corev1.ContainerState{Terminated: exit})
			g.observe(pod, true)
		}
		g.now = g.now.Add(10 * time.Second)
		g.startRun()
	}
}

// size returns the bytes of a snapshot, and of the process's live heap.
func (g *restartingGang) size(t *testing.T) (snapshot, heap int) {
	for r := range g.core.Dump() {
		snapshot += len(toJSON(t, r))
	}
	runtime.GC()
	runtime.GC() // The second collection empties the pools.
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	runtime.KeepAlive(g)
	return snapshot, int(stats.HeapAlloc)
}

func TestAThousandInterruptionsTakeNoMoreMemoryThanTen(t *testing.T) {
	g := newRestartingGang()
	g.restartUntil(10)
	snapshotAt10, heapAt10 := g.size(t)
	g.restartUntil(1000)
	snapshotAt1000, heapAt1000 := g.size(t)
	equal(t, g.interruptions, 1000)
	t.Logf("snapshot: %d bytes, then %d; heap: %d, then %d", snapshotAt10, snapshotAt1000, heapAt10, heapAt1000)

	// Counters and resourceVersions have more digits, and a map may have grown once. One
	// byte for each pod that has come and gone would be more than this.
	const snapshotSlack, heapSlack = 1 << 10, 48 << 10
	if snapshotAt1000 > snapshotAt10+snapshotSlack || heapAt1000 > heapAt10+heapSlack {
		t.Error("the state has grown with the number of interruptions")
	}
}
