//go:build bench

package pipeline

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/taskwire/taskwire/internal/testenv/kube"
)

// trainingPod is a rank of a training job, with an init container and a sidecar.
func trainingPod(name string) *corev1.Pod {
	amounts := corev1.ResourceList{"cpu": resource.MustParse("16"), "memory": resource.MustParse("64Gi"), "nvidia.com/gpu": resource.MustParse("2")}
	small := corev1.ResourceList{"cpu": resource.MustParse("100m"), "memory": resource.MustParse("128Mi")}
	trainer := corev1.Container{
		Name: "trainer", Image: "images.example/research/trainer:2026.03.1", Command: []string{"torchrun", "--nproc-per-node=2", "train.py", "--config=/config/run.yaml"},
		Resources: corev1.ResourceRequirements{Requests: amounts, Limits: amounts},
	}
	for name := range strings.FieldsSeq(`MASTER_ADDR MASTER_PORT WORLD_SIZE NCCL_DEBUG NCCL_SOCKET_IFNAME NCCL_IB_HCA OMP_NUM_THREADS
		DATA_DIR CHECKPOINT_DIR RUN_NAME TOKENIZERS_PARALLELISM PYTHONUNBUFFERED`) {
		trainer.Env = append(trainer.Env, corev1.EnvVar{Name: name, Value: "value-of-" + strings.ToLower(name)})
	}
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: name, Namespace: "ml", Labels: map[string]string{
			"app": "trainer", "team": "research", "batch.kubernetes.io/job-name": "train", "job-name": "train",
			"batch.kubernetes.io/controller-uid": string(uid(jobs, 0)), "controller-uid": string(uid(jobs, 0)),
		}, Annotations: map[string]string{rankKey: "0", "prometheus.io/scrape": "true", "prometheus.io/port": "9400"}},
		Spec: corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Tolerations: []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: "Exists"}}},
	}
	for _, volume := range []string{"data", "checkpoints", "config"} {
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}})
		trainer.VolumeMounts = append(trainer.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: "/" + volume})
	}
	pod.Spec.InitContainers = []corev1.Container{{Name: "fetch", Image: "images.example/platform/fetch:1.8", Resources: corev1.ResourceRequirements{Requests: small}}}
	pod.Spec.Containers = []corev1.Container{trainer, {Name: "exporter", Image: "images.example/platform/exporter:3.2", Resources: corev1.ResourceRequirements{Requests: small}}}
	return pod
}

const rankKey = "batch.kubernetes.io/job-completion-index"

// withStatus is a pod as its kubelet would report it in a phase.
func withStatus(pod *corev1.Pod, phase corev1.PodPhase) *corev1.Pod {
	pod, now := pod.DeepCopy(), metav1.Now()
	pod.ResourceVersion, pod.ManagedFields = "", nil
	pod.Status = corev1.PodStatus{Phase: phase, StartTime: &now, HostIP: "10.0.0.17", PodIP: "10.244.17.9", QOSClass: pod.Status.QOSClass}
	for _, condition := range []corev1.PodConditionType{corev1.PodReadyToStartContainers, corev1.PodInitialized, corev1.PodReady, corev1.ContainersReady, corev1.PodScheduled} {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{Type: condition, Status: corev1.ConditionTrue, LastTransitionTime: now})
	}
	status := func(c corev1.Container, phase corev1.PodPhase) corev1.ContainerStatus {
		digest := strings.Repeat("5f", 32)
		s := corev1.ContainerStatus{Name: c.Name, Image: c.Image, ImageID: c.Image + "@sha256:" + digest, ContainerID: "containerd://" + digest}
		s.State.Terminated = &corev1.ContainerStateTerminated{Reason: "Completed", StartedAt: now, FinishedAt: now, ContainerID: s.ContainerID}
		if phase == corev1.PodRunning {
			s.Ready, s.State = true, corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: now}}
		} else if phase == corev1.PodFailed && c.Name == "trainer" {
			s.State.Terminated.Reason, s.State.Terminated.ExitCode = "OOMKilled", 137
		}
		return s
	}
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{status(pod.Spec.InitContainers[0], corev1.PodSucceeded)}
	for _, c := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, status(c, phase))
	}
	return pod
}

// recording is what a real API server made of a Job, a node, and a pod at each step of its life.
type recording struct {
	created, scheduled, running, succeeded, failed *corev1.Pod

	job  *batchv1.Job
	node *corev1.Node
}

func record(t *testing.T, c *kube.Cluster) *recording {
	c.Namespace(t, "ml")
	ctx, pods, r := t.Context(), c.Client.CoreV1().Pods("ml"), &recording{}
	byKubelet, atOnce := metav1.UpdateOptions{FieldManager: "kubelet"}, metav1.DeleteOptions{GracePeriodSeconds: new(int64(0))}
	for _, end := range []corev1.PodPhase{corev1.PodFailed, corev1.PodSucceeded} {
		r.created = must(pods.Create(ctx, trainingPod("sample"), metav1.CreateOptions{FieldManager: "kube-controller-manager"}))
		check(pods.Bind(ctx, &corev1.Binding{ObjectMeta: metav1.ObjectMeta{Name: "sample"}, Target: corev1.ObjectReference{Name: "sample"}}, metav1.CreateOptions{}))
		r.scheduled = must(pods.Get(ctx, "sample", metav1.GetOptions{}))
		r.running = must(pods.UpdateStatus(ctx, withStatus(r.scheduled, corev1.PodRunning), byKubelet))
		r.failed, r.succeeded = r.succeeded, must(pods.UpdateStatus(ctx, withStatus(r.running, end), byKubelet))
		check(pods.Delete(ctx, "sample", atOnce))
	}
	t.Logf("a pod has %d bytes of protobuf when it is created, and %d when it runs", r.created.Size(), r.running.Size())

	template := corev1.PodTemplateSpec{Spec: trainingPod("").Spec}
	r.job = must(c.Client.BatchV1().Jobs("ml").Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Name: "sample"}, Spec: batchv1.JobSpec{Template: template}}, metav1.CreateOptions{}))
	check(c.Client.BatchV1().Jobs("ml").Delete(ctx, "sample", metav1.DeleteOptions{PropagationPolicy: new(metav1.DeletePropagationBackground)}))

	amounts := corev1.ResourceList{"cpu": resource.MustParse("128"), "memory": resource.MustParse("1Ti"), "nvidia.com/gpu": resource.MustParse("8"), "pods": resource.MustParse("110")}
	node := &corev1.Node{ObjectMeta: metav1.ObjectMeta{Name: "sample", Labels: map[string]string{}}, Status: corev1.NodeStatus{Capacity: amounts, Allocatable: amounts}}
	node.Status.Conditions = []corev1.NodeCondition{{Type: corev1.NodeReady, Status: corev1.ConditionTrue, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour))}}
	for i := range 30 {
		node.Labels["feature.example/label-"+strconv.Itoa(i)] = "true"
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{fmt.Sprintf("images.example/research/image-%d@sha256:%064d", i, i)}})
	}
	r.node = must(c.Client.CoreV1().Nodes().Create(ctx, node, metav1.CreateOptions{}))
	check(c.Client.CoreV1().Nodes().Delete(ctx, "sample", atOnce))
	return r
}

const (
	pods  = "pods"
	jobs  = "jobs"
	nodes = "nodes"
)

func uid(kind string, i int) types.UID {
	return types.UID(fmt.Sprintf("%08x-0000-4000-8000-%012x", uint32(i)*2654435761, kind[0]))
}

// pod is copy i of a recorded pod, in Jobs of perJob pods and on nodes of 30.
func (r *recording) pod(step *corev1.Pod, i, perJob int) *corev1.Pod {
	pod, job := *step, r.jobNumber(i/perJob, perJob)
	pod.Name, pod.UID = fmt.Sprintf("%s-%d-x7k2p", job.Name, i%perJob), uid(pods, i)
	pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(job, batchv1.SchemeGroupVersion.WithKind("Job"))}
	pod.Annotations = map[string]string{rankKey: strconv.Itoa(i % perJob), "prometheus.io/scrape": "true", "prometheus.io/port": "9400"}
	if pod.Spec.NodeName != "" {
		pod.Spec.NodeName = "gpu-" + strconv.Itoa(i/30%5000)
	}
	return &pod
}

func (r *recording) jobNumber(i, perJob int) *batchv1.Job {
	job := *r.job
	job.Name, job.UID = "train-"+strconv.Itoa(i), uid(jobs, i)
	job.Spec.Parallelism, job.Spec.Completions = new(int32(perJob)), new(int32(perJob))
	return &job
}

func (r *recording) nodeNumber(i int) *corev1.Node {
	node := *r.node
	node.Name, node.UID = "gpu-"+strconv.Itoa(i), uid(nodes, i)
	return &node
}

// encode is an object as the API server sends it and as etcd holds it.
func encode(apiVersion, kind string, object interface{ Marshal() ([]byte, error) }) []byte {
	envelope := runtime.Unknown{TypeMeta: runtime.TypeMeta{APIVersion: apiVersion, Kind: kind}, Raw: must(object.Marshal())}
	return append([]byte("k8s\x00"), must(envelope.Marshal())...)
}
