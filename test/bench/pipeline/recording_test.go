//go:build bench

package pipeline

import (
	"fmt"
	"strconv"
	"testing"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/testenv/kube"
)

const (
	podsPerNode = 30
	maxNodes    = 5000

	// sampleName names each object that is created only to be recorded.
	sampleName = "sample"
)

var deleteAtOnce = metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}

// recording holds a Job, a node, and a pod at each step of its life, as a real API server stored them, with its
// defaults and managed fields. The benchmarks make their many objects by copying these.
type recording struct {
	created, scheduled, running, succeeded, failed *corev1.Pod

	job  *batchv1.Job
	node *corev1.Node
}

// record creates the namespace "ml" and the sample objects, and deletes the objects again.
func record(t *testing.T, cluster *kube.Cluster) *recording {
	cluster.Namespace(t, "ml")

	r := &recording{}
	r.recordPod(t, cluster, corev1.PodFailed)
	r.recordPod(t, cluster, corev1.PodSucceeded)
	t.Logf("a pod has %d bytes of protobuf when it is created, and %d when it runs", r.created.Size(), r.running.Size())

	r.recordJob(t, cluster)
	r.recordNode(t, cluster)
	return r
}

// recordPod takes a pod through its life, up to the given last phase.
func (r *recording) recordPod(t *testing.T, cluster *kube.Cluster, lastPhase corev1.PodPhase) {
	ctx := t.Context()
	pods := cluster.Client.CoreV1().Pods("ml")
	asController := metav1.CreateOptions{FieldManager: "kube-controller-manager"}
	asKubelet := metav1.UpdateOptions{FieldManager: "kubelet"}

	r.created = must(pods.Create(ctx, trainingPod(sampleName), asController))

	binding := &corev1.Binding{
		ObjectMeta: metav1.ObjectMeta{Name: sampleName},
		Target:     corev1.ObjectReference{Name: sampleName},
	}
	panicOn(pods.Bind(ctx, binding, metav1.CreateOptions{}))
	r.scheduled = must(pods.Get(ctx, sampleName, metav1.GetOptions{}))

	r.running = must(pods.UpdateStatus(ctx, withStatus(r.scheduled, corev1.PodRunning), asKubelet))

	ended := must(pods.UpdateStatus(ctx, withStatus(r.running, lastPhase), asKubelet))
	if lastPhase == corev1.PodFailed {
		r.failed = ended
	} else {
		r.succeeded = ended
	}
	panicOn(pods.Delete(ctx, sampleName, deleteAtOnce))
}

func (r *recording) recordJob(t *testing.T, cluster *kube.Cluster) {
	jobs := cluster.Client.BatchV1().Jobs("ml")
	job := &batchv1.Job{
		ObjectMeta: metav1.ObjectMeta{Name: sampleName},
		Spec:       batchv1.JobSpec{Template: corev1.PodTemplateSpec{Spec: trainingPod("").Spec}},
	}
	r.job = must(jobs.Create(t.Context(), job, metav1.CreateOptions{}))

	inBackground := metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}
	panicOn(jobs.Delete(t.Context(), sampleName, inBackground))
}

func (r *recording) recordNode(t *testing.T, cluster *kube.Cluster) {
	nodes := cluster.Client.CoreV1().Nodes()
	r.node = must(nodes.Create(t.Context(), gpuNode(sampleName), metav1.CreateOptions{}))
	panicOn(nodes.Delete(t.Context(), sampleName, deleteAtOnce))
}

// copyPod makes pod number i from one of the recorded pods. Consecutive pods share a Job and a node.
// The copy is shallow, as are those of Jobs and nodes.
func (r *recording) copyPod(recorded *corev1.Pod, i, podsPerJob int) *corev1.Pod {
	job := r.copyJob(i/podsPerJob, podsPerJob)
	owner := metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))
	rank := i % podsPerJob

	pod := *recorded
	pod.Name = fmt.Sprintf("%s-%d-x7k2p", job.Name, rank)
	pod.UID = objectUID("pods", i)
	pod.OwnerReferences = []metav1.OwnerReference{*owner}
	pod.Annotations = podAnnotations(rank)
	if pod.Spec.NodeName != "" {
		pod.Spec.NodeName = nodeName(i / podsPerNode % maxNodes)
	}
	return &pod
}

// copyJob makes Job number i, which runs the given number of pods.
func (r *recording) copyJob(i, pods int) *batchv1.Job {
	job := *r.job
	job.Name = "train-" + strconv.Itoa(i)
	job.UID = objectUID("jobs", i)
	job.Spec.Parallelism = new(int32(pods))
	job.Spec.Completions = new(int32(pods))
	return &job
}

// copyNode makes node number i.
func (r *recording) copyNode(i int) *corev1.Node {
	node := *r.node
	node.Name = nodeName(i)
	node.UID = objectUID("nodes", i)
	return &node
}

func nodeName(i int) string { return "gpu-" + strconv.Itoa(i) }

// objectUID is the UID of object number i of a resource. The resource's first letter keeps pods, jobs and nodes apart.
func objectUID(resource string, i int) types.UID {
	// Knuth's multiplicative hash scatters consecutive numbers, as real UIDs are scattered.
	const multiplier = 2654435761
	return types.UID(fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(i)*multiplier, resource[0]))
}

// encodeProtobuf encodes an object as the API server sends it and as etcd holds it.
func encodeProtobuf(apiVersion, kind string, object interface{ Marshal() ([]byte, error) }) []byte {
	const magic = "k8s\x00"
	envelope := runtime.Unknown{
		TypeMeta: runtime.TypeMeta{APIVersion: apiVersion, Kind: kind},
		Raw:      must(object.Marshal()),
	}
	return append([]byte(magic), must(envelope.Marshal())...)
}
