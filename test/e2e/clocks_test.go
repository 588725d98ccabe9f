package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// skewedJob has two pods with 8 GPUs each. The durations say how far ahead their nodes' clocks are.
type skewedJob struct {
	name          string
	first, second time.Duration
	// setRight says that the clocks are right again when the pods end.
	setRight bool
}

// If the two pods failed in the same second, the names would make the wrong one the root cause.
func (j skewedJob) firstPod() string  { return j.name + "-b" }
func (j skewedJob) secondPod() string { return j.name + "-a" }

func TestANodesWrongClockChangesNeitherTheRootCauseNorTheBill(t *testing.T) {
	t.Parallel()
	const years = 365 * 24 * time.Hour
	foundRunning := skewedJob{name: "found-running", first: -3 * years, setRight: true}
	watched := []skewedJob{
		{name: "hours-ahead", first: 3 * time.Hour},
		{name: "years-ahead", first: 3 * years},
		{name: "hours-behind", second: -3 * time.Hour},
		{name: "years-behind", second: -3 * years},
	}
	jobs := append([]skewedJob{foundRunning}, watched...)

	cluster, natsURL := startAPIServerAndNATS(t)
	database := testenv.Postgres(t)
	archiver := start(t, "archiver", "--nats-url", natsURL, "--database-url", database)
	start(t, "notifier", "--nats-url", natsURL)
	stream := subscribe(t, natsURL)

	began := time.Now().Truncate(time.Second)
	foundRunning.start(t, cluster)
	cluster.startWatcher(t, natsURL, "--log-lines", "0")
	for _, job := range watched {
		job.start(t, cluster)
	}
	// A pod that is created in the second of its peer's failure would count as the next run.
	awaitNextSecond(t)
	for _, job := range jobs {
		job.fail(t, cluster, job.firstPod(), job.first)
	}
	awaitNextSecond(t)
	for _, job := range jobs {
		job.fail(t, cluster, job.secondPod(), job.second)
		cluster.failJob(t, "ml", job.name)
	}
	const podsPerJob, gpusPerPod = 2, 8
	mostGPUHours := float64(len(jobs)*podsPerJob*gpusPerPod) * (time.Since(began) + time.Second).Hours()

	awaitRow(t, database, "select count(finished_at)::text from taskwire.pods", fmt.Sprint(len(jobs)*podsPerJob))
	const countFutureEnds = "select count(*)::text from taskwire.pods where finished_at > now() + interval '1 minute'"
	awaitRow(t, database, countFutureEnds, "0")
	var usage api.Usage
	noError(t, json.Unmarshal([]byte(must(archiver.get("/api/v1/usage"))(t)), &usage))
	if got := usage.Total.GPUHours; got <= 0 || got > mostGPUHours {
		t.Errorf("the bill has %g GPU-hours, of %g that are possible", got, mostGPUHours)
	}

	for _, job := range jobs {
		query := "select cause->>'pod' from taskwire.tasks where state = 'failed' and name = '" + job.name + "'"
		awaitRow(t, database, query, job.firstPod())
		stream.await(t, events.AlertOpened, "ml/"+job.name)
		for _, event := range stream.find(anyType, "ml/"+job.name) {
			if event.Type.Kind() == events.KindAlert && event.Data.Cause.Pod != job.firstPod() {
				t.Errorf("%s blames %s", event.Type, event.Data.Cause.Pod)
			}
		}
	}
}

// awaitNextSecond waits until a new time in Kubernetes, which has whole seconds, is later than all earlier ones.
func awaitNextSecond(t *testing.T) {
	const marginForRounding = 2 * time.Second
	next := time.Now().Add(marginForRounding)
	testenv.Eventually(t, "the next second", func() error {
		if time.Now().Before(next) {
			return errors.New("not yet")
		}
		return nil
	})
}

func (j skewedJob) start(t *testing.T, c testCluster) {
	t.Helper()
	limits := resourceList("nvidia.com/gpu", "8")
	c.createJob(t, j.name, limits)
	job := must(c.Client.BatchV1().Jobs("ml").Get(t.Context(), j.name, metav1.GetOptions{}))(t)
	owner := metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))

	for name, ahead := range map[string]time.Duration{j.firstPod(): j.first, j.secondPod(): j.second} {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{Name: name, OwnerReferences: []metav1.OwnerReference{*owner}},
			Spec:       podSpec(limits),
		}
		pod.Spec.NodeName = name
		must(c.Client.CoreV1().Pods("ml").Create(t.Context(), pod, metav1.CreateOptions{}))(t)

		c.SetStatus(t, "ml", name, func(pod *corev1.Pod) {
			now := metav1.NewTime(time.Now().Add(ahead))
			pod.Status.Phase = corev1.PodRunning
			pod.Status.StartTime = &now
			pod.Status.Conditions = []corev1.PodCondition{
				{Type: corev1.PodScheduled, Status: corev1.ConditionTrue, LastTransitionTime: now},
			}
			running := corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
			pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: "trainer", State: running}}
		})
	}
}

func (j skewedJob) fail(t *testing.T, c testCluster, pod string, ahead time.Duration) {
	t.Helper()
	if j.setRight {
		ahead = 0
	}
	c.failPodAt(t, pod, "Error", 1, time.Now().Add(ahead))
}
