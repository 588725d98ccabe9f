package e2e

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// gangJob is the name of each gang's Job. Its namespace has the gang's name.
const gangJob = "train"

// playedGang is a recorded gang as an Indexed Job with no retries. The test takes the place of the Job's controller, so
// that the pods end as they did in the recording.
type playedGang struct {
	corpus.Gang
	cluster testCluster
	kubelet *kube.Kubelet
	// began is the time from which the recording's times count.
	began time.Time
}

// plannedStep is something that happens to a gang.
type plannedStep struct {
	at time.Time
	do func()
}

// playGangs plays the gangs side by side at their own pace, from a little before each one's first exit.
func (c testCluster) playGangs(t *testing.T, kubelet *kube.Kubelet, gangs []corpus.Gang) {
	t.Helper()
	const (
		leadTime = 2 * time.Second
		// The watcher reads ten logs a second, so the gangs do not all fail in the same one.
		interval = time.Second
	)

	var played []*playedGang
	for _, gang := range gangs {
		g := &playedGang{Gang: gang, cluster: c, kubelet: kubelet}
		g.create(t)
		played = append(played, g)
	}

	var steps []plannedStep
	firstExitAt := time.Now().Add(leadTime)
	for _, g := range played {
		g.began = firstExitAt.Add(-fromSeconds(g.firstExit()))
		steps = append(steps, g.run(t)...)
		firstExitAt = firstExitAt.Add(interval)
	}

	slices.SortStableFunc(steps, func(a, b plannedStep) int { return a.at.Compare(b.at) })
	for _, step := range steps {
		time.Sleep(time.Until(step.at))
		step.do()
	}
}

func fromSeconds(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

func (g *playedGang) at(seconds float64) time.Time { return g.began.Add(fromSeconds(seconds)) }

func (g *playedGang) firstExit() float64 {
	first := math.Inf(1)
	for _, rank := range g.Ranks {
		first = min(first, rank.EndedAt)
	}
	return first
}

func gangPodName(rank int) string { return fmt.Sprintf("%s-%d-x7k2p", gangJob, rank) }

// create creates the Job, and its pods on a node each.
func (g *playedGang) create(t *testing.T) {
	t.Helper()
	g.cluster.Namespace(t, g.Name)
	size := int32(len(g.Ranks))
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: gangJob},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion),
			Completions:    &size,
			Parallelism:    &size,
			BackoffLimit:   new(int32(0)),
			Template:       corev1.PodTemplateSpec{Spec: podSpec(nil)},
		},
	}
	job = must(g.cluster.Client.BatchV1().Jobs(g.Name).Create(t.Context(), job, metav1.CreateOptions{}))(t)
	owner := metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))

	for _, rank := range g.Ranks {
		pod := &corev1.Pod{
			ObjectMeta: metav1.ObjectMeta{
				Name:            gangPodName(rank.Rank),
				Annotations:     map[string]string{batchv1.JobCompletionIndexAnnotation: strconv.Itoa(rank.Rank)},
				OwnerReferences: []metav1.OwnerReference{*owner},
			},
			Spec: podSpec(nil),
		}
		pod.Spec.NodeName = fmt.Sprint(g.Name, "-gpu-", rank.Rank)
		g.kubelet.AddNode(t, pod.Spec.NodeName)
		g.cluster.CreatePodAt(t, g.Name, pod, time.Now().Add(-fromSeconds(g.firstExit())))
	}
}

// run reports the pods as running since the gang began, and returns what is still to happen.
func (g *playedGang) run(t *testing.T) []plannedStep {
	t.Helper()
	var steps []plannedStep
	lastExit := 0.0
	for _, rank := range g.Ranks {
		g.runPod(t, rank)
		if rank.DeletedAt > 0 {
			steps = append(steps, plannedStep{at: g.at(rank.DeletedAt), do: func() { g.deletePod(t, rank, 30) }})
		}
		steps = append(steps, plannedStep{at: g.at(rank.EndedAt), do: func() { g.endPod(t, rank) }})
		lastExit = max(lastExit, rank.EndedAt)
	}
	return append(steps, plannedStep{at: g.at(lastExit), do: func() { g.cluster.failJob(t, g.Name, gangJob) }})
}

func (g *playedGang) runPod(t *testing.T, rank corpus.Rank) {
	t.Helper()
	var log []kube.LogLine
	for _, line := range rank.Log {
		log = append(log, kube.LogLine{At: g.at(line.At), Text: line.Text})
	}
	g.kubelet.SetLog(g.Name, gangPodName(rank.Rank), log)

	running := &corev1.ContainerStateRunning{StartedAt: metav1.NewTime(g.began)}
	g.cluster.SetStatus(t, g.Name, gangPodName(rank.Rank), func(pod *corev1.Pod) {
		pod.Status.Phase = corev1.PodRunning
		pod.Status.PodIP = rank.IP
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{
			{Name: pod.Spec.Containers[0].Name, State: corev1.ContainerState{Running: running}},
		}
	})
}

// endPod also finishes the pod's deletion, if that has begun, as its kubelet would.
func (g *playedGang) endPod(t *testing.T, rank corpus.Rank) {
	t.Helper()
	phase, reason := corev1.PodFailed, "Error"
	if rank.ExitCode == 0 {
		phase, reason = corev1.PodSucceeded, "Completed"
	}
	terminated := &corev1.ContainerStateTerminated{
		Reason:     reason,
		ExitCode:   int32(rank.ExitCode),
		StartedAt:  metav1.NewTime(g.began),
		FinishedAt: metav1.NewTime(g.at(rank.EndedAt)),
	}
	g.cluster.SetStatus(t, g.Name, gangPodName(rank.Rank), func(pod *corev1.Pod) {
		pod.Status.Phase = phase
		pod.Status.ContainerStatuses[0].State = corev1.ContainerState{Terminated: terminated}
	})

	if rank.DeletedAt > 0 {
		g.deletePod(t, rank, 0)
	}
}

func (g *playedGang) deletePod(t *testing.T, rank corpus.Rank, graceSeconds int64) {
	t.Helper()
	options := metav1.DeleteOptions{GracePeriodSeconds: &graceSeconds}
	noError(t, g.cluster.Client.CoreV1().Pods(g.Name).Delete(t.Context(), gangPodName(rank.Rank), options))
}
