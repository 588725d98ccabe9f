package e2e

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/pkg/events"
)

// retryCase is a Job that is set back, and then ends.
type retryCase struct {
	// namespace holds only this Job.
	namespace string
	pods      int32
	configure func(*batchv1.JobSpec)
	// begin is called once the pods run, and end when every case has begun.
	begin, end func(realJob)
	want       corpus.Outcome
}

func TestRetriesByTheRealJobController(t *testing.T) {
	t.Parallel()
	cluster := startCluster(t)
	cluster.AddNode(t, "node-1", nil)
	natsURL := testenv.NATS(t).URL()
	cluster.startWatcher(t, natsURL, "--log-lines", "0")
	start(t, "notifier", "--nats-url", natsURL)
	stream := subscribe(t, natsURL)

	// The controller waits 10 to 20 seconds before it replaces a pod, so the cases do their waiting together.
	deleted := namespaceIsDeleted()
	cases := []retryCase{gangIsRetried(), policyDecides(), indexIsRetried(), containerIsRestarted(), deleted}
	for _, c := range cases {
		job := realJob{t: t, cluster: cluster, namespace: c.namespace}
		job.create(c.pods, c.configure)
		for index := range int(c.pods) {
			job.runNextPod(index)
		}
		stream.await(t, events.TaskRunning, c.namespace+"/train")
		c.begin(job)
	}
	for _, c := range cases {
		c.end(realJob{t: t, cluster: cluster, namespace: c.namespace})
	}
	cluster.awaitCatchUp(t, stream)

	for _, c := range cases {
		t.Run(c.namespace, func(t *testing.T) {
			stream.awaitReading(t, c.namespace, corpus.Reading{Tasks: map[string]corpus.Outcome{"Job/train": c.want}})
		})
	}
	if alerts := stream.find(events.AlertOpened, deleted.namespace+"/"); len(alerts) > 0 {
		t.Errorf("deleting a namespace opened the alert %+v", alerts[0].Data.Alert)
	}
}

// failedWith describes a task that failed by an exit code of one rank, after one interruption.
func failedWith(exitCode, rank int, interruption string) corpus.Outcome {
	return corpus.Outcome{
		State:         "failed",
		Cause:         "exit_code",
		ExitCode:      &exitCode,
		Rank:          &rank,
		Interruptions: []string{interruption},
	}
}

func gangIsRetried() retryCase {
	return retryCase{
		namespace: "gang",
		pods:      2,
		configure: func(spec *batchv1.JobSpec) { spec.BackoffLimit = new(int32(2)) },
		begin: func(job realJob) {
			job.endPod(1, "OOMKilled", 137)
			job.endPod(0, "Error", 1)
		},
		end: func(job realJob) {
			job.runNextPod(0)
			job.runNextPod(1)
			job.endPod(0, "Error", 3)
			job.endPodOnceDeleted(1)
			job.awaitCondition(batchv1.JobFailed)
		},
		want: failedWith(3, 0, "oom_killed"),
	}
}

// policyDecides has a podFailurePolicy that ignores an eviction, and fails the Job for the exit code 42.
func policyDecides() retryCase {
	ignoreEvictions := batchv1.PodFailurePolicyRule{
		Action:          batchv1.PodFailurePolicyActionIgnore,
		OnPodConditions: []batchv1.PodFailurePolicyOnPodConditionsPattern{{Type: corev1.DisruptionTarget}},
	}
	failOn42 := batchv1.PodFailurePolicyRule{
		Action: batchv1.PodFailurePolicyActionFailJob,
		OnExitCodes: &batchv1.PodFailurePolicyOnExitCodesRequirement{
			Operator: batchv1.PodFailurePolicyOnExitCodesOpIn,
			Values:   []int32{42},
		},
	}
	policy := &batchv1.PodFailurePolicy{Rules: []batchv1.PodFailurePolicyRule{ignoreEvictions, failOn42}}

	return retryCase{
		namespace: "policy",
		pods:      1,
		configure: func(spec *batchv1.JobSpec) { spec.PodFailurePolicy = policy },
		begin: func(job realJob) {
			job.evictPod(0)
			job.endPodOnceDeleted(0)
		},
		end: func(job realJob) {
			job.runNextPod(0)
			job.endPod(0, "Error", 42)
			job.awaitCondition(batchv1.JobFailed)
		},
		want: failedWith(42, 0, "evicted"),
	}
}

// indexIsRetried has one index fail twice, which is once too often. The Job fails only when the other has finished.
func indexIsRetried() retryCase {
	return retryCase{
		namespace: "per-index",
		pods:      2,
		configure: func(spec *batchv1.JobSpec) { spec.BackoffLimitPerIndex = new(int32(1)) },
		begin:     func(job realJob) { job.endPod(1, "OOMKilled", 137) },
		end: func(job realJob) {
			job.runNextPod(1)
			job.endPod(1, "Error", 4)
			job.endPod(0, "Completed", 0)
			job.awaitCondition(batchv1.JobFailed)
		},
		want: failedWith(4, 1, "oom_killed"),
	}
}

// containerIsRestarted reaches its backoffLimit with restartPolicy OnFailure. The controller gives up only when the
// container has started again, but that last crash is no interruption.
func containerIsRestarted() retryCase {
	return retryCase{
		namespace: "in-place",
		pods:      1,
		configure: func(spec *batchv1.JobSpec) {
			spec.BackoffLimit = new(int32(2))
			spec.Template.Spec.RestartPolicy = corev1.RestartPolicyOnFailure
		},
		begin: func(job realJob) { job.restartContainer(0, "OOMKilled", 137) },
		end: func(job realJob) {
			job.restartContainer(0, "Error", 5)
			job.endPodOnceDeleted(0)
			job.awaitCondition(batchv1.JobFailed)
		},
		want: failedWith(5, 0, "oom_killed"),
	}
}

// namespaceIsDeleted has a Job that reports a failure, because the namespace controller deletes its pod first.
func namespaceIsDeleted() retryCase {
	return retryCase{
		namespace: "deleted",
		pods:      1,
		configure: func(spec *batchv1.JobSpec) { spec.BackoffLimit = new(int32(0)) },
		begin:     realJob.deleteNamespace,
		end: func(job realJob) {
			job.awaitCondition(batchv1.JobFailureTarget)
			job.endPodOnceDeleted(0)
		},
		want: corpus.Outcome{State: "stopped", Interruptions: []string{}},
	}
}

// realJob is the Indexed Job "train" in a namespace of its own. Its methods do the user's and the kubelet's work, and
// leave the rest to the controllers.
type realJob struct {
	t         *testing.T
	cluster   testCluster
	namespace string
}

func (j realJob) create(pods int32, configure func(*batchv1.JobSpec)) {
	j.t.Helper()
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "train"},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion),
			Completions:    &pods,
			Parallelism:    &pods,
			Template:       corev1.PodTemplateSpec{Spec: podSpec(nil)},
		},
	}
	configure(&job.Spec)
	j.cluster.Namespace(j.t, j.namespace)
	must(j.cluster.Client.BatchV1().Jobs(j.namespace).Create(j.t.Context(), job, metav1.CreateOptions{}))(j.t)
}

// awaitPod waits until an index has a pod that matches, and returns the pod's name.
func (j realJob) awaitPod(index int, description string, matches func(corev1.Pod) bool) (name string) {
	j.t.Helper()
	options := metav1.ListOptions{LabelSelector: fmt.Sprintf("%s=%d", batchv1.JobCompletionIndexAnnotation, index)}
	testenv.Eventually(j.t, fmt.Sprintf("a %s pod of index %d in %s", description, index, j.namespace), func() error {
		pods, err := j.cluster.Client.CoreV1().Pods(j.namespace).List(j.t.Context(), options)
		if err != nil {
			return err
		}
		found := slices.IndexFunc(pods.Items, matches)
		if found < 0 {
			return errors.New("there is none")
		}
		name = pods.Items[found].Name
		return nil
	})
	return name
}

func (j realJob) runningPod(index int) string {
	j.t.Helper()
	return j.awaitPod(index, "running", func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodRunning })
}

// runNextPod waits for the controller to give an index a new pod, and runs that.
func (j realJob) runNextPod(index int) {
	j.t.Helper()
	isNew := func(pod corev1.Pod) bool { return pod.Status.Phase == corev1.PodPending && pod.Spec.NodeName != "" }
	j.cluster.RunPod(j.t, j.namespace, j.awaitPod(index, "new", isNew))
}

func (j realJob) endPod(index int, reason string, exitCode int32) {
	j.t.Helper()
	j.cluster.EndPod(j.t, j.namespace, j.runningPod(index), reason, exitCode)
}

// endPodOnceDeleted waits until an index's pod is being deleted, and reports that it has exited on SIGTERM.
func (j realJob) endPodOnceDeleted(index int) {
	j.t.Helper()
	name := j.awaitPod(index, "terminating", func(pod corev1.Pod) bool { return pod.DeletionTimestamp != nil })
	j.cluster.EndPod(j.t, j.namespace, name, "Error", 143)
}

// restartContainer reports that a container has crashed, and is running again.
func (j realJob) restartContainer(index int, reason string, exitCode int32) {
	j.t.Helper()
	j.cluster.SetStatus(j.t, j.namespace, j.runningPod(index), func(pod *corev1.Pod) {
		container := &pod.Status.ContainerStatuses[0]
		container.LastTerminationState.Terminated = &corev1.ContainerStateTerminated{
			Reason:     reason,
			ExitCode:   exitCode,
			StartedAt:  container.State.Running.StartedAt,
			FinishedAt: metav1.Now(),
		}
		container.State.Running.StartedAt = metav1.Now()
		container.RestartCount++
	})
}

func (j realJob) evictPod(index int) {
	j.t.Helper()
	eviction := &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: j.runningPod(index)}}
	noError(j.t, j.cluster.Client.CoreV1().Pods(j.namespace).EvictV1(j.t.Context(), eviction))
}

func (j realJob) deleteNamespace() {
	j.t.Helper()
	noError(j.t, j.cluster.Client.CoreV1().Namespaces().Delete(j.t.Context(), j.namespace, metav1.DeleteOptions{}))
}

func (j realJob) awaitCondition(want batchv1.JobConditionType) {
	j.t.Helper()
	isWanted := func(condition batchv1.JobCondition) bool { return condition.Type == want }
	testenv.Eventually(j.t, fmt.Sprintf("the condition %s in %s", want, j.namespace), func() error {
		job, err := j.cluster.Client.BatchV1().Jobs(j.namespace).Get(j.t.Context(), "train", metav1.GetOptions{})
		if err == nil && !slices.ContainsFunc(job.Status.Conditions, isWanted) {
			return fmt.Errorf("the status is %+v", job.Status)
		}
		return err
	})
}
