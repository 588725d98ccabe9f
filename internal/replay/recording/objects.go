package recording

import (
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
)

var errNotAnObject = errors.New(`expected a watch event ("type" and "object") ` +
	`or a Kubernetes object ("kind" and "metadata.name")`)

// findItems calls found for each object in a document. The document is a watch event, an
// object, a Kubernetes list, or an array of any of these.
func findItems(document any, found func(Item)) error {
	if array, isArray := document.([]any); isArray {
		for _, element := range array {
			if err := findItems(element, found); err != nil {
				return err
			}
		}
		return nil
	}

	fields, _ := document.(map[string]any)
	object, hasObject := fields["object"].(map[string]any)
	isWatchEvent := hasObject && fields["kind"] == nil
	if !isWatchEvent {
		return findInObjectOrList(fields, Item{}, found)
	}

	switch eventType := fields["type"]; eventType {
	case "ADDED", "MODIFIED":
		return findInObjectOrList(object, Item{Watched: true}, found)
	case "DELETED":
		return findInObjectOrList(object, Item{Watched: true, Deleted: true}, found)
	case "BOOKMARK", "ERROR":
		return nil
	default:
		return fmt.Errorf("expected a watch event of type ADDED, MODIFIED or DELETED, not %.40q",
			fmt.Sprint(eventType))
	}
}

// findInObjectOrList calls found for an object, or for each member of a list. Each item is a
// copy of template, with its Object and Time filled in.
func findInObjectOrList(fields map[string]any, template Item, found func(Item)) error {
	kind, _ := fields["kind"].(string)
	_, hasItems := fields[itemsKey]
	if hasItems && isListKind(kind) {
		return findInList(fields, template, found)
	}

	object := &unstructured.Unstructured{Object: fields}
	if err := checkIsObject(object); err != nil {
		return err
	}
	if object.GetUID() == "" {
		// A manifest that was never applied has no UID, and the watcher tells objects apart by it.
		object.SetUID(types.UID(kind + "-" + object.GetNamespace() + "-" + object.GetName()))
	}
	typed, err := toTypedObject(object)
	if err != nil {
		return fmt.Errorf("expected %.80q to be a valid %.40s: %w", object.GetName(), kind, err)
	}

	item := template
	item.Object = typed
	item.Time = latestTimestamp(fields)
	found(item)
	return nil
}

func isListKind(kind string) bool { return strings.HasSuffix(kind, "List") }

func findInList(list map[string]any, template Item, found func(Item)) error {
	members, _ := list[itemsKey].([]any)
	for i, member := range members {
		fields, _ := member.(map[string]any)
		if err := findInMember(list, i+1, fields, template, found); err != nil {
			return err
		}
	}
	return nil
}

// findInMember is findInObjectOrList for the fields of a list's member, whose number counts from 1.
func findInMember(list map[string]any, number int, fields map[string]any, template Item, found func(Item)) error {
	// kubectl prints a List, whose members each have a kind. The API server returns a PodList,
	// for example, whose members have none.
	listKind, _ := list["kind"].(string)
	memberKind := strings.TrimSuffix(listKind, "List")
	lacksKind := fields != nil && fields["kind"] == nil
	if lacksKind && memberKind != "" {
		fields["kind"] = memberKind
		fields["apiVersion"] = list["apiVersion"]
	}

	if err := findInObjectOrList(fields, template, found); err != nil {
		return fmt.Errorf("item %d of the list: %w", number, err)
	}
	return nil
}

// checkIsObject returns an error that says what a document is, if it is not a Kubernetes object.
func checkIsObject(object *unstructured.Unstructured) error {
	kind := object.GetKind()
	switch {
	case kind == "" && object.Object[itemsKey] != nil:
		// kubectl sorts the keys, so a list's kind comes after its items. YAML that is cut
		// off before it is often still valid.
		return errors.New(`expected the list to end with "kind: List", but the file is cut off`)
	case kind == "Table":
		return errors.New("expected objects, but this is kubectl's table output")
	case kind == "" || object.GetName() == "":
		return errNotAnObject
	}
	return nil
}
