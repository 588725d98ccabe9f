package recording

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// coreEventFields maps the field names of an Event in events.k8s.io to those in core/v1.
// The two APIs serve the same objects, and the watcher reads the second.
var coreEventFields = map[string]string{
	"regarding":                "involvedObject",
	"note":                     "message",
	"reportingController":      "reportingComponent",
	"deprecatedSource":         "source",
	"deprecatedCount":          "count",
	"deprecatedFirstTimestamp": "firstTimestamp",
	"deprecatedLastTimestamp":  "lastTimestamp",
}

// toTypedObject converts an object of a built-in kind into the Go type in which the watcher
// gets it, such as *corev1.Pod. It returns an object of any other kind as it is.
func toTypedObject(object *unstructured.Unstructured) (metav1.Object, error) {
	groupKind := object.GroupVersionKind().GroupKind().String()
	if groupKind == "Event.events.k8s.io" {
		addCoreEventFields(object.Object)
		groupKind = "Event"
	}
	typed := newTypedObject(groupKind)
	if typed == nil {
		return object, nil
	}

	text, err := json.Marshal(object.Object)
	if err != nil {
		return nil, err
	}
	if err := checkQuantities(object.Object, groupKind); err != nil {
		return nil, err
	}
	if err := json.Unmarshal(text, typed); err != nil {
		return nil, err
	}
	return typed, nil
}

// newTypedObject returns an empty object of a kind, or nil if the kind stays unstructured.
func newTypedObject(groupKind string) metav1.Object {
	switch groupKind {
	case "Pod":
		return &corev1.Pod{}
	case "Node":
		return &corev1.Node{}
	case "Namespace":
		return &corev1.Namespace{}
	case "Event":
		return &corev1.Event{}
	case "Job.batch":
		return &batchv1.Job{}
	case "CronJob.batch":
		return &batchv1.CronJob{}
	case "Deployment.apps":
		return &appsv1.Deployment{}
	case "ReplicaSet.apps":
		return &appsv1.ReplicaSet{}
	case "StatefulSet.apps":
		return &appsv1.StatefulSet{}
	case "DaemonSet.apps":
		return &appsv1.DaemonSet{}
	}
	return nil
}

func addCoreEventFields(fields map[string]any) {
	for name, coreName := range coreEventFields {
		if value, ok := fields[name]; ok {
			fields[coreName] = value
		}
	}
}
