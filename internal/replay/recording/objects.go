package recording

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	kubejson "k8s.io/apimachinery/pkg/util/json"
)

// decodeJSON keeps whole numbers as int64, as unstructured objects need.
var decodeJSON = kubejson.Unmarshal

// unpack finds the objects in one document.
func unpack(doc any, found func(Item)) error {
	if list, ok := doc.([]any); ok {
		for _, each := range list {
			if err := unpack(each, found); err != nil {
				return err
			}
		}
		return nil
	}
	fields, _ := doc.(map[string]any)
	object, watched := fields["object"].(map[string]any)
	if !watched || fields["kind"] != nil {
		return unpackObject(fields, Item{}, found)
	}
	switch verb := fields["type"]; verb {
	case "ADDED", "MODIFIED", "DELETED":
		return unpackObject(object, Item{Watched: true, Deleted: verb == "DELETED"}, found)
	case "BOOKMARK", "ERROR":
		return nil
	default:
		return fmt.Errorf("expected a watch event of type ADDED, MODIFIED or DELETED, not %.40q", fmt.Sprint(verb))
	}
}

func unpackObject(fields map[string]any, item Item, found func(Item)) error {
	kind, _ := fields["kind"].(string)
	if items, isList := fields["items"]; isList && strings.HasSuffix(kind, "List") {
		list, _ := items.([]any)
		for i, each := range list {
			member, _ := each.(map[string]any)
			if member != nil && member["kind"] == nil && kind != "List" { // The API's own lists leave it out.
				member["kind"], member["apiVersion"] = strings.TrimSuffix(kind, "List"), fields["apiVersion"]
			}
			if err := unpackObject(member, item, found); err != nil {
				return fmt.Errorf("item %d of the list: %w", i+1, err)
			}
		}
		return nil
	}
	u := &unstructured.Unstructured{Object: fields}
	switch {
	case kind == "" && fields["items"] != nil:
		return errors.New(`expected the list to end with "kind: List", but the file is cut off`)
	case kind == "Table":
		return errors.New("expected objects, but this is kubectl's table output")
	case kind == "" || u.GetName() == "":
		return errors.New(`expected a watch event ("type" and "object") or a Kubernetes object ("kind" and "metadata.name")`)
	case u.GetUID() == "":
		u.SetUID(types.UID(kind + "-" + u.GetNamespace() + "-" + u.GetName()))
	}
	var err error
	if item.Object, err = typed(u); err != nil {
		return fmt.Errorf("expected %.80q to be a valid %.40s: %w", u.GetName(), kind, err)
	}
	item.Time = latestTime(fields)
	found(item)
	return nil
}

// typed converts the built-in kinds that the watcher reads.
func typed(u *unstructured.Unstructured) (metav1.Object, error) {
	var object metav1.Object
	switch u.GroupVersionKind().GroupKind().String() {
	case "Pod":
		object = &corev1.Pod{}
	case "Node":
		object = &corev1.Node{}
	case "Namespace":
		object = &corev1.Namespace{}
	case "Event.events.k8s.io":
		asCoreEvent(u.Object)
		fallthrough
	case "Event":
		object = &corev1.Event{}
	case "Job.batch":
		object = &batchv1.Job{}
	case "CronJob.batch":
		object = &batchv1.CronJob{}
	case "Deployment.apps":
		object = &appsv1.Deployment{}
	case "ReplicaSet.apps":
		object = &appsv1.ReplicaSet{}
	case "StatefulSet.apps":
		object = &appsv1.StatefulSet{}
	case "DaemonSet.apps":
		object = &appsv1.DaemonSet{}
	default:
		return u, nil
	}
	raw, err := json.Marshal(u.Object)
	if err != nil {
		return nil, err
	}
	return object, json.Unmarshal(raw, object)
}

// asCoreEvent renames the fields of events.k8s.io, which serves the same objects.
func asCoreEvent(fields map[string]any) {
	for from, to := range map[string]string{
		"regarding": "involvedObject", "note": "message", "reportingController": "reportingComponent", "deprecatedSource": "source",
		"deprecatedCount": "count", "deprecatedFirstTimestamp": "firstTimestamp", "deprecatedLastTimestamp": "lastTimestamp",
	} {
		if value, ok := fields[from]; ok {
			fields[to] = value
		}
	}
}

var (
	timeKey  = regexp.MustCompile(`(^time|Time|Timestamp|At)$`)
	deadline = regexp.MustCompile(`(?i)deletion|deadline|next|expir|renewal|requeue`)
)

func latestTime(value any) (latest time.Time) {
	offer := func(t time.Time) {
		if t.After(latest) && t.Year() >= 2000 {
			latest = t.UTC()
		}
	}
	switch v := value.(type) {
	case []any:
		for _, each := range v {
			offer(latestTime(each))
		}
	case map[string]any:
		for key, each := range v {
			if s, ok := each.(string); ok && timeKey.MatchString(key) && !deadline.MatchString(key) {
				t, _ := time.Parse(time.RFC3339Nano, s)
				offer(t)
			} else if key != "spec" && key != "annotations" && key != "labels" && key != "data" && key != "fieldsV1" {
				offer(latestTime(each))
			}
		}
	}
	return latest
}
