//go:build bench

package pipeline

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/testenv/corpus"
	"github.com/taskwire/taskwire/internal/testenv/kube"
)

const (
	gangSize    = 1000
	gangNodes   = 250
	culpritRank = 617
	// exitSpread is the time from the gang's first exit to its last, if the API server keeps up.
	exitSpread = 4 * time.Second
	// concurrentWrites is how many of the gang's kubelets may talk to the API server at once.
	concurrentWrites = 16
)

// gangJob is an Indexed Job with no retries, whose pods are all running.
type gangJob struct {
	cluster   *kube.Cluster
	namespace string
	// pods is by rank.
	pods []*corev1.Pod
}

func gangNodeName(rank int) string { return fmt.Sprint("gang-", rank%gangNodes) }

func gangPodIP(rank int) string { return fmt.Sprintf("10.245.%d.%d", rank/250, 1+rank%250) }

func startGangJob(t *testing.T, cluster *kube.Cluster, namespace string) *gangJob {
	cluster.Namespace(t, namespace)
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: "train"},
		Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion),
			Completions:    new(int32(gangSize)),
			Parallelism:    new(int32(gangSize)),
			BackoffLimit:   new(int32(0)),
			Template:       corev1.PodTemplateSpec{Spec: trainingPod("").Spec},
		},
	}
	job = must(cluster.Client.BatchV1().Jobs(namespace).Create(t.Context(), job, metav1.CreateOptions{}))
	owner := metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))

	g := &gangJob{cluster: cluster, namespace: namespace, pods: make([]*corev1.Pod, gangSize)}
	client := cluster.Client.CoreV1().Pods(namespace)
	for rank := range gangSize {
		pod := trainingPod(fmt.Sprintf("train-%d-x7k2p", rank))
		pod.Namespace = namespace
		pod.Annotations = podAnnotations(rank)
		pod.OwnerReferences = []metav1.OwnerReference{*owner}
		pod.Spec.NodeName = gangNodeName(rank)

		pod = withStatus(must(client.Create(t.Context(), pod, metav1.CreateOptions{})), corev1.PodRunning)
		pod.Status.PodIP = gangPodIP(rank)
		g.pods[rank] = must(client.UpdateStatus(t.Context(), pod, metav1.UpdateOptions{}))
	}
	return g
}

// printErrors gives the culprit the log of a real rank that raised a KeyError, and every other rank that of one of its
// victims. lostPeer says which rank a victim's error names.
func (g *gangJob) printErrors(t *testing.T, kubelet *kube.Kubelet, lostPeer func(rank int) int) {
	gangs := corpus.LoadGangs(t)
	isModel := func(gang corpus.Gang) bool { return gang.Name == "exception-then-upload" }
	recorded := gangs[slices.IndexFunc(gangs, isModel)]
	culprit, victim := recorded.Ranks[0], recorded.Ranks[1] // This victim names the culprit's address.

	culpritFailedAt := time.Now()
	for rank, pod := range g.pods {
		model, printedAt := victim, time.Now()
		if rank == culpritRank {
			model, printedAt = culprit, culpritFailedAt
		}
		renumber := strings.NewReplacer(
			culprit.IP, gangPodIP(lostPeer(rank)),
			fmt.Sprintf("[rank%d]", model.Rank), fmt.Sprintf("[rank%d]", rank),
		)

		log := make([]kube.LogLine, len(model.Log))
		for i, line := range model.Log {
			log[i] = kube.LogLine{At: printedAt, Text: renumber.Replace(line.Text)}
		}
		kubelet.SetLog(g.namespace, pod.Name, log)
	}
}

// exit has every rank exit with code 1, in a random order with the culprit halfway. It returns once the API server has
// stored the last exit.
func (g *gangJob) exit(t *testing.T, seed uint64) {
	order := rand.New(rand.NewPCG(seed, 0)).Perm(gangSize)
	order = slices.DeleteFunc(order, func(rank int) bool { return rank == culpritRank })
	order = slices.Insert(order, gangSize/2, culpritRank)

	var writes errgroup.Group
	writes.SetLimit(concurrentWrites)
	began := time.Now()
	for i, rank := range order {
		time.Sleep(time.Until(began.Add(exitSpread * time.Duration(i) / gangSize)))
		writes.Go(func() error {
			pods := g.cluster.Client.CoreV1().Pods(g.namespace)
			_, err := pods.UpdateStatus(t.Context(), withPlainError(g.pods[rank]), metav1.UpdateOptions{})
			return err
		})
	}
	panicOn(writes.Wait())
}

// withPlainError returns a copy of a running trainingPod whose trainer has just exited with code 1.
func withPlainError(running *corev1.Pod) *corev1.Pod {
	pod := withStatus(running, corev1.PodFailed)
	pod.Status.PodIP = running.Status.PodIP
	pod.Status.StartTime = running.Status.StartTime
	pod.Status.InitContainerStatuses = running.Status.InitContainerStatuses
	for _, status := range pod.Status.ContainerStatuses {
		exit := status.State.Terminated
		exit.StartedAt = *running.Status.StartTime
		if status.Name == "trainer" {
			exit.Reason = "Error"
			exit.ExitCode = 1
		}
	}
	return pod
}
