package normalize

// This file reads what any object's metadata says: labels, annotations and owners.

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// maxSelectedKeys and maxSelectedValue bound the labels, or the annotations, on an event.
	maxSelectedKeys  = 24
	maxSelectedValue = 512

	// userKey is the label or annotation that names a user if none of Config.UserKeys does.
	userKey = events.AnnotationPrefix + "user"
)

// The labels and annotations that give a pod's rank and role, best first.
var (
	rankKeys = []string{
		"batch.kubernetes.io/job-completion-index",
		"training.kubeflow.org/replica-index",
		"volcano.sh/task-index",
		"leaderworkerset.sigs.k8s.io/worker-index",
		"apps.kubernetes.io/pod-index",
		"spark-exec-id",
		"replica-index",
	}
	roleKeys = []string{
		"training.kubeflow.org/replica-type",
		"training.kubeflow.org/job-role",
		"jobset.sigs.k8s.io/replicatedjob-name",
		"volcano.sh/task-spec",
		"ray.io/node-type",
		"spark-role",
		"replica-type",
	}
)

// firstValue returns the cleaned value of the first key that has one.
func firstValue(values map[string]string, keys ...string) string {
	for _, key := range keys {
		if value := values[key]; value != "" {
			return cleanName(value)
		}
	}
	return ""
}

// labelOrAnnotation is firstValue in an object's labels, or else in its annotations.
func labelOrAnnotation(object metav1.Object, keys ...string) string {
	return cmp.Or(firstValue(object.GetLabels(), keys...), firstValue(object.GetAnnotations(), keys...))
}

func userOf(object metav1.Object, userKeys []string) string {
	return cmp.Or(labelOrAnnotation(object, userKeys...), labelOrAnnotation(object, userKey))
}

// rankOf is a pod's index in its task, or nil.
//
// A JobSet numbers its Jobs, and each Job its pods: pod 3 of Job 2, with 4 pods to a
// Job, has rank 11. completionsOf gives the size of the Job with a UID, if it is known.
func rankOf(obj *corev1.Pod, completionsOf func(uid string) (int, bool)) *int {
	if rank := rankFromOperator(obj); rank != nil {
		return rank
	}
	rank := indexInController(obj)
	jobIndex := parseIndex(labelOrAnnotation(obj, "jobset.sigs.k8s.io/job-index"))
	if jobIndex == nil {
		return rank
	}

	if job := controllerOf(obj); job != nil {
		if completions, known := completionsOf(job.UID); known {
			return new(*jobIndex*max(completions, 1) + ptr.Deref(rank, 0))
		}
	}
	// Without the Job's size only the first Job's ranks are known. No rank is better
	// than a wrong one.
	if *jobIndex == 0 {
		return rank
	}
	return nil
}

// RankVariable is the only environment variable that is read of any container.
const RankVariable = "RANK"

// rankFromOperator is the rank that Kubeflow's or Volcano's operator has given a PyTorch
// pod, or nil. Their labels number each role from 0, so a master and the first worker would
// share a rank. In other pods the variable is the user's own, and may be the same in all.
func rankFromOperator(obj *corev1.Pod) *int {
	fromKubeflow := obj.Labels["training.kubeflow.org/replica-index"] != ""
	fromVolcano := labelOrAnnotation(obj, "volcano.sh/task-index") != ""
	if !fromKubeflow && !fromVolcano {
		return nil
	}

	for i := range obj.Spec.Containers {
		// The operators add their variables last, and the last one of a name counts.
		for _, variable := range slices.Backward(obj.Spec.Containers[i].Env) {
			if variable.Name == RankVariable {
				return plausibleRank(parseIndex(variable.Value), indexInController(obj))
			}
		}
	}
	return nil
}

// plausibleRank returns rank, unless it is below the pod's index within its role. No operator
// numbers pods that way, so the variable is a constant from the user's template.
func plausibleRank(rank, index *int) *int {
	if rank != nil && index != nil && *rank < *index {
		return nil
	}
	return rank
}

// indexInController is a pod's index among the pods of its own controller, or nil.
func indexInController(obj *corev1.Pod) *int {
	index := labelOrAnnotation(obj, rankKeys...)
	if index == "" && obj.Labels["statefulset.kubernetes.io/pod-name"] != "" {
		// An older StatefulSet gives the index only at the end of the name: web-2.
		index = obj.Name[strings.LastIndexByte(obj.Name, '-')+1:]
	}
	return parseIndex(index)
}

// parseIndex reads a number from 0 up to the largest int32. It returns nil for anything else.
func parseIndex(s string) *int {
	const bits = 31
	n, err := strconv.ParseUint(s, 10, bits)
	if err != nil {
		return nil
	}
	return new(int(n))
}

// selectKeys picks the labels or annotations whose keys match a pattern, which may be nil.
func selectKeys(all map[string]string, pattern *regexp.Regexp) map[string]string {
	return selectWhere(all, func(key, value string) bool { return isChosen(key, value, pattern) })
}

// selectTaskAnnotations is selectKeys, plus the annotations that are meant for Taskwire.
func selectTaskAnnotations(all map[string]string, pattern *regexp.Regexp) map[string]string {
	return selectWhere(all, func(key, value string) bool {
		return strings.HasPrefix(key, events.AnnotationPrefix) || isChosen(key, value, pattern)
	})
}

// notifyAnnotationOf returns a pod template's request for messages, or nil if it has none.
func notifyAnnotationOf(template *metav1.ObjectMeta) map[string]string {
	value, annotated := template.Annotations[events.NotifyAnnotation]
	if !annotated {
		return nil
	}
	return map[string]string{events.NotifyAnnotation: value}
}

func isChosen(key, value string, pattern *regexp.Regexp) bool {
	return pattern != nil && pattern.MatchString(key) && !holdsCopyOfObject(key, value)
}

// holdsCopyOfObject recognizes the annotations in which kubectl and other tools keep a
// copy of the object. They are never carried, whatever the settings say: they hold
// environment values, and a Secret's data.
func holdsCopyOfObject(key, value string) bool {
	return text.HasAny(key, "last-applied", "/original", "/applied") ||
		text.HasAny(value, `"env"`, `"data"`, `"stringData"`)
}

// selectWhere returns a cleaned and bounded copy of the wanted entries, or nil if there are none.
func selectWhere(all map[string]string, wanted func(key, value string) bool) map[string]string {
	var keys []string
	for key, value := range all {
		if wanted(key, value) {
			keys = append(keys, key)
		}
	}
	if len(keys) == 0 {
		return nil
	}

	slices.Sort(keys)
	selected := map[string]string{}
	for _, key := range atMost(keys, maxSelectedKeys) {
		selected[cleanName(key)] = text.Clean(all[key], maxSelectedValue)
	}
	return selected
}

// deletionRequestedAt is when an object's deletion was asked for, or zero. Its
// deletionTimestamp is later than that by the grace period.
func deletionRequestedAt(object metav1.Object) time.Time {
	deadline := optionalTime(object.GetDeletionTimestamp())
	graceSeconds := object.GetDeletionGracePeriodSeconds()
	if deadline.IsZero() || graceSeconds == nil {
		return deadline
	}
	return validTime(deadline.Add(-time.Duration(*graceSeconds) * time.Second))
}

// controllerOf returns the owner reference that is marked as the controller, or nil.
func controllerOf(object metav1.Object) *events.ObjectRef {
	ref := metav1.GetControllerOfNoCopy(object)
	if ref == nil || ref.UID == "" {
		return nil
	}
	return &events.ObjectRef{
		APIVersion: cleanName(ref.APIVersion),
		Kind:       cleanName(ref.Kind),
		Name:       cleanName(ref.Name),
		UID:        cleanName(string(ref.UID)),
	}
}

// workloadController is an object's controller, unless that cannot be a task: a
// schedule, or the node that owns a mirror pod.
func workloadController(object metav1.Object) *events.ObjectRef {
	controller := controllerOf(object)
	if controller == nil || isScheduleKind(controller.Kind) {
		return nil
	}
	if controller.Kind == "Node" && controller.APIVersion == "v1" {
		return nil
	}
	return controller
}

// scheduleOf is the controller that started an object on a schedule, or nil.
func scheduleOf(object metav1.Object) *events.ObjectRef {
	controller := controllerOf(object)
	if controller == nil || !isScheduleKind(controller.Kind) {
		return nil
	}
	return controller
}

// isScheduleKind recognizes a kind that only starts runs on a schedule, such as CronJob
// or ScheduledSparkApplication. It is a task's parent, and never a task.
func isScheduleKind(kind string) bool {
	return strings.Contains(kind, "Cron") || strings.HasPrefix(kind, "Scheduled")
}

// isLongRunningKind recognizes the built-in kinds that are not meant to finish.
func isLongRunningKind(kind string) bool {
	switch kind {
	case "Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "ReplicationController":
		return true
	}
	return false
}

func groupKind(apiVersion, kind string) schema.GroupKind {
	return schema.FromAPIVersionAndKind(apiVersion, kind).GroupKind()
}
