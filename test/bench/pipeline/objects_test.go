//go:build bench

package pipeline

import (
	"fmt"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// trainingPod is one rank of a training Job, with an init container and a sidecar. It is as large as a real one,
// because the cost of decoding a pod and of holding it depends on its size.
func trainingPod(name string) *corev1.Pod {
	jobUID := string(objectUID("jobs", 0))
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name:      name,
			Namespace: "ml",
			Labels: map[string]string{
				"app":                                "trainer",
				"team":                               "research",
				"batch.kubernetes.io/job-name":       "train",
				"job-name":                           "train",
				"batch.kubernetes.io/controller-uid": jobUID,
				"controller-uid":                     jobUID,
			},
			Annotations: podAnnotations(0),
		},
		Spec: corev1.PodSpec{
			RestartPolicy:  corev1.RestartPolicyNever,
			Tolerations:    []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: "Exists"}},
			InitContainers: []corev1.Container{smallContainer("fetch", "images.example/platform/fetch:1.8")},
		},
	}

	trainer := trainerContainer()
	for _, volume := range []string{"data", "checkpoints", "config"} {
		emptyDir := corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: volume, VolumeSource: emptyDir})
		trainer.VolumeMounts = append(trainer.VolumeMounts, corev1.VolumeMount{Name: volume, MountPath: "/" + volume})
	}
	pod.Spec.Containers = []corev1.Container{
		trainer,
		smallContainer("exporter", "images.example/platform/exporter:3.2"),
	}
	return pod
}

func podAnnotations(rank int) map[string]string {
	return map[string]string{
		"batch.kubernetes.io/job-completion-index": strconv.Itoa(rank),
		"prometheus.io/scrape":                     "true",
		"prometheus.io/port":                       "9400",
	}
}

func trainerContainer() corev1.Container {
	resources := corev1.ResourceList{
		"cpu":            resource.MustParse("16"),
		"memory":         resource.MustParse("64Gi"),
		"nvidia.com/gpu": resource.MustParse("2"),
	}
	trainer := corev1.Container{
		Name:      "trainer",
		Image:     "images.example/research/trainer:2026.03.1",
		Command:   []string{"torchrun", "--nproc-per-node=2", "train.py", "--config=/config/run.yaml"},
		Resources: corev1.ResourceRequirements{Requests: resources, Limits: resources},
	}

	variables := []string{
		"MASTER_ADDR", "MASTER_PORT", "WORLD_SIZE", "NCCL_DEBUG", "NCCL_SOCKET_IFNAME", "NCCL_IB_HCA",
		"OMP_NUM_THREADS", "DATA_DIR", "CHECKPOINT_DIR", "RUN_NAME", "TOKENIZERS_PARALLELISM", "PYTHONUNBUFFERED",
	}
	for _, name := range variables {
		trainer.Env = append(trainer.Env, corev1.EnvVar{Name: name, Value: "value-of-" + strings.ToLower(name)})
	}
	return trainer
}

func smallContainer(name, image string) corev1.Container {
	requests := corev1.ResourceList{
		"cpu":    resource.MustParse("100m"),
		"memory": resource.MustParse("128Mi"),
	}
	return corev1.Container{Name: name, Image: image, Resources: corev1.ResourceRequirements{Requests: requests}}
}

// withStatus returns a copy of a trainingPod with the status that its kubelet would report in the given phase.
func withStatus(original *corev1.Pod, phase corev1.PodPhase) *corev1.Pod {
	now := metav1.Now()
	pod := original.DeepCopy()
	pod.ResourceVersion = ""
	pod.ManagedFields = nil
	pod.Status = corev1.PodStatus{
		Phase:     phase,
		StartTime: &now,
		HostIP:    "10.0.0.17",
		PodIP:     "10.244.17.9",
		QOSClass:  original.Status.QOSClass,
	}

	conditions := []corev1.PodConditionType{
		corev1.PodReadyToStartContainers,
		corev1.PodInitialized,
		corev1.PodReady,
		corev1.ContainersReady,
		corev1.PodScheduled,
	}
	for _, condition := range conditions {
		pod.Status.Conditions = append(pod.Status.Conditions, corev1.PodCondition{
			Type:               condition,
			Status:             corev1.ConditionTrue,
			LastTransitionTime: now,
		})
	}

	initStatus := containerStatus(pod.Spec.InitContainers[0], corev1.PodSucceeded, now)
	pod.Status.InitContainerStatuses = []corev1.ContainerStatus{initStatus}
	for _, container := range pod.Spec.Containers {
		pod.Status.ContainerStatuses = append(pod.Status.ContainerStatuses, containerStatus(container, phase, now))
	}
	return pod
}

// containerStatus is a container's status in a pod of the given phase. In a failed pod, the trainer has run out of
// memory and the other containers have completed.
func containerStatus(container corev1.Container, phase corev1.PodPhase, now metav1.Time) corev1.ContainerStatus {
	digest := strings.Repeat("5f", 32)
	status := corev1.ContainerStatus{
		Name:        container.Name,
		Image:       container.Image,
		ImageID:     container.Image + "@sha256:" + digest,
		ContainerID: "containerd://" + digest,
	}
	if phase == corev1.PodRunning {
		status.Ready = true
		status.State.Running = &corev1.ContainerStateRunning{StartedAt: now}
		return status
	}

	status.State.Terminated = &corev1.ContainerStateTerminated{
		Reason:      "Completed",
		StartedAt:   now,
		FinishedAt:  now,
		ContainerID: status.ContainerID,
	}
	if phase == corev1.PodFailed && container.Name == "trainer" {
		status.State.Terminated.Reason = "OOMKilled"
		status.State.Terminated.ExitCode = 137
	}
	return status
}

// gpuNode is a ready node with eight GPUs, padded with labels and images to a realistic size.
func gpuNode(name string) *corev1.Node {
	resources := corev1.ResourceList{
		"cpu":            resource.MustParse("128"),
		"memory":         resource.MustParse("1Ti"),
		"nvidia.com/gpu": resource.MustParse("8"),
		"pods":           resource.MustParse("110"),
	}
	node := &corev1.Node{
		ObjectMeta: metav1.ObjectMeta{Name: name, Labels: map[string]string{}},
		Status: corev1.NodeStatus{
			Capacity:    resources,
			Allocatable: resources,
			Conditions: []corev1.NodeCondition{{
				Type:               corev1.NodeReady,
				Status:             corev1.ConditionTrue,
				LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Hour)),
			}},
		},
	}

	const labelsAndImages = 30
	for i := range labelsAndImages {
		node.Labels["feature.example/label-"+strconv.Itoa(i)] = "true"
		image := fmt.Sprintf("images.example/research/image-%d@sha256:%064d", i, i)
		node.Status.Images = append(node.Status.Images, corev1.ContainerImage{Names: []string{image}})
	}
	return node
}
