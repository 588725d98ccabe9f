// Package partial decodes, from the API server's protobuf, only the fields that
// the watcher reads. Most of a pod is managed fields, environment and volumes.
//
// It copies the wanted fields into a smaller message and gives that to
// Kubernetes' own decoder, so it knows the wire format but no field's meaning.
package partial

import (
	"reflect"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
)

// wanted lists what the watcher reads of each kind. A kind that is not here is
// decoded whole. When the core starts to read another field, add it here: a test
// fails until then.
var wanted = map[reflect.Type]*sieve{
	reflect.TypeFor[corev1.Pod](): sieveOf[corev1.Pod](
		under("Spec", "NodeName", "RestartPolicy", "Overhead", "Resources"),
		under("Status", "Phase", "Reason", "Message", "StartTime"),
		under("Status.Conditions", "Type", "Status", "Reason", "Message", "LastTransitionTime"),
		under("Status.ContainerStatuses", containerStatus...),
		under("Status.InitContainerStatuses", containerStatus...),
	),
	reflect.TypeFor[corev1.Node](): sieveOf[corev1.Node](
		under("Spec", "Unschedulable", "Taints"),
		under("Status", "Capacity", "Allocatable", "Conditions", "Addresses"),
	),
	reflect.TypeFor[batchv1.Job](): sieveOf[batchv1.Job](
		under("Spec", "Parallelism", "Completions", "BackoffLimit", "BackoffLimitPerIndex", "Suspend", "Template.ObjectMeta"),
		under("Status", "Succeeded", "Conditions"),
	),
	reflect.TypeFor[batchv1.CronJob]():    sieveOf[batchv1.CronJob](),
	reflect.TypeFor[appsv1.Deployment]():  sieveOf[appsv1.Deployment](replicated, under("Status", "Conditions")),
	reflect.TypeFor[appsv1.ReplicaSet]():  sieveOf[appsv1.ReplicaSet](replicated),
	reflect.TypeFor[appsv1.StatefulSet](): sieveOf[appsv1.StatefulSet](replicated),
	reflect.TypeFor[appsv1.DaemonSet]():   sieveOf[appsv1.DaemonSet]([]string{"Spec.Template.ObjectMeta", "Status.DesiredNumberScheduled"}),
}

// podContainers is the rest of what is read of a pod. See [Decoder.pod].
var podContainers = keeping[corev1.Pod](under("Spec.Containers", container...), under("Spec.InitContainers", container...))

var (
	// metadata is read of every kind.
	metadata = under("ObjectMeta", "Name", "Namespace", "UID", "ResourceVersion", "CreationTimestamp", "DeletionTimestamp",
		"DeletionGracePeriodSeconds", "Labels", "Annotations", "OwnerReferences", "ManagedFields.Time")
	container       = []string{"Name", "Image", "Resources", "RestartPolicy"}
	containerStatus = []string{"Name", "State", "LastTerminationState", "RestartCount"}
	replicated      = under("Spec", "Replicas", "Template.ObjectMeta")
)

func under(parent string, fields ...string) []string {
	paths := make([]string, len(fields))
	for i, field := range fields {
		paths[i] = parent + "." + field
	}
	return paths
}

func sieveOf[T any](paths ...[]string) *sieve { return keeping[T](append(paths, metadata)...) }

func keeping[T any](paths ...[]string) *sieve {
	s := &sieve{}
	for _, path := range slices.Concat(paths...) {
		s.keep(reflect.TypeFor[T](), path)
	}
	return s
}
