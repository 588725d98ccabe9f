// Package partial decodes, from the API server's protobuf, only the fields that the watcher reads. Most of a pod is
// managed fields, environment variables and volumes, and none of those is needed.
//
// It copies the wanted fields into a smaller message, and gives that to Kubernetes' own generated decoder. So it knows
// protobuf's wire format, but not what any field means.
//
// This is an optimization, and two benchmarks show whether it earns its place. `make bench BENCH=Throughput` compares
// the whole watcher with a bare client-go watch; docs/performance.md has the result. BenchmarkDecodePod in this package
// compares decoding alone. On the recorded pods it gave 6 µs, 4.2 KB and 44 allocations a pod, against 11 µs, 13.1 KB
// and 140 allocations for decoding them in full.
//
// This file lists the wanted fields, and is the only one to edit when the core reads a new field. mask.go filters a
// message, and decode.go decodes one object. list.go and watch.go read the bodies of the two kinds of response.
package partial

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/normalize"
)

// masks lists what the watcher reads of each kind, besides metadataFields. A kind that is not here is decoded in full.
// When the core starts to read another field, add it here. This package's tests fail until then.
var masks = map[reflect.Type]*fieldMask{
	reflect.TypeFor[corev1.Pod](): podMask,
	reflect.TypeFor[corev1.Node](): objectMask[corev1.Node](
		under("Spec", "Unschedulable", "Taints"),
		under("Status", "Capacity", "Allocatable", "Conditions", "Addresses"),
	),
	reflect.TypeFor[batchv1.Job](): objectMask[batchv1.Job](
		under("Spec", "Parallelism", "Completions", "BackoffLimit", "BackoffLimitPerIndex", "Suspend"),
		under("Spec", "PodFailurePolicy"),
		under("Spec.Template", "ObjectMeta"),
		under("Status", "Succeeded", "FailedIndexes", "Conditions"),
	),
	reflect.TypeFor[batchv1.CronJob]():    objectMask[batchv1.CronJob](),
	reflect.TypeFor[appsv1.Deployment]():  objectMask[appsv1.Deployment](replicaFields, under("Status", "Conditions")),
	reflect.TypeFor[appsv1.ReplicaSet]():  objectMask[appsv1.ReplicaSet](replicaFields),
	reflect.TypeFor[appsv1.StatefulSet](): objectMask[appsv1.StatefulSet](replicaFields),
	reflect.TypeFor[appsv1.DaemonSet](): objectMask[appsv1.DaemonSet](
		under("Spec.Template", "ObjectMeta"),
		under("Status", "DesiredNumberScheduled"),
	),
}

// A pod has several masks, because it is decoded in parts. See [Decoder.decodePod].
var (
	podFields = slices.Concat(
		under("ObjectMeta", "Generation"),
		under("Spec", "NodeName", "RestartPolicy", "Overhead", "Resources"),
		under("Status", "Phase", "Reason", "Message", "StartTime", "PodIP"),
		under("Status.Conditions", "Type", "Status", "Reason", "Message", "LastTransitionTime"),
		under("Status.ContainerStatuses", containerStatusFields...),
		under("Status.InitContainerStatuses", containerStatusFields...),
	)
	podMask        = objectMask[corev1.Pod](podFields)
	resizedPodMask = objectMask[corev1.Pod](
		podFields,
		under("Status", heldResourceFields...),
		under("Status.ContainerStatuses", heldResourceFields...),
		under("Status.InitContainerStatuses", heldResourceFields...),
	)
	podContainersMask = newMask[corev1.Pod](
		under("Spec.Containers", containerFields...),
		under("Spec.InitContainers", containerFields...),
	).withItemNamed(reflect.TypeFor[corev1.Pod](), "Spec.Containers.Env", normalize.RankVariable)
)

var (
	// metadataFields are read of every kind.
	metadataFields = under("ObjectMeta",
		"Name", "Namespace", "UID", "ResourceVersion",
		"CreationTimestamp", "DeletionTimestamp", "DeletionGracePeriodSeconds",
		"Labels", "Annotations", "OwnerReferences", "ManagedFields.Time", "ManagedFields.Subresource",
	)
	containerFields       = []string{"Name", "Image", "Resources", "RestartPolicy", "RestartPolicyRules"}
	containerStatusFields = []string{
		"Name", "State", "LastTerminationState", "RestartCount", "AllocatedResourcesStatus",
	}
	heldResourceFields = []string{"Resources", "AllocatedResources"}
	replicaFields      = under("Spec", "Replicas", "Template.ObjectMeta")
)

// under returns the paths of fields in a parent: under("Spec", "Replicas") gives "Spec.Replicas".
func under(parent string, fields ...string) []string {
	paths := make([]string, len(fields))
	for i, field := range fields {
		paths[i] = parent + "." + field
	}
	return paths
}

// objectMask returns a mask that keeps the given fields of a T, and its metadataFields.
func objectMask[T any](paths ...[]string) *fieldMask {
	return newMask[T](append(paths, metadataFields)...)
}
