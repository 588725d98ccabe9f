package workloads

import (
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
)

// Text returns the first string, number or boolean at a path, as text. It is empty
// if there is none.
func Text(root any, fieldPath string) string {
	for _, value := range valuesAt(root, fieldPath) {
		if text, isScalar := scalarText(value); isScalar {
			return text
		}
	}
	return ""
}

func scalarText(value any) (text string, isScalar bool) {
	switch value.(type) {
	case string, bool, int64, float64:
		return fmt.Sprint(value), true
	}
	return "", false
}

// numberAt returns the first number at a path, or fallback if there is none. A
// negative number counts as 0.
func numberAt(root any, fieldPath string, fallback float64) float64 {
	for _, value := range valuesAt(root, fieldPath) {
		switch number := value.(type) {
		case int64:
			return float64(max(number, 0))
		case float64:
			return max(number, 0)
		}
	}
	return fallback
}

// valuesAt returns all the values at a path in decoded JSON. A path is keys joined
// by dots, and * stands for any characters of a key, or for every item of a list:
//
//	status.phase              one field
//	status.conditions.*.type  a field of every item of a list
//	spec.*ReplicaSpecs.*      every value in spec.pytorchReplicaSpecs and its like
//	.                         root itself
//
// An empty path has no values.
func valuesAt(root any, fieldPath string) []any {
	if fieldPath == "" {
		return nil
	}

	values := []any{root}
	for key := range strings.SplitSeq(fieldPath, ".") {
		if key == "" {
			continue
		}
		var next []any
		for _, parent := range values {
			next = append(next, children(parent, key)...)
		}
		values = next
	}
	return values
}

// children returns the values that one key of a path selects in a list or a map.
func children(parent any, key string) []any {
	if list, isList := parent.([]any); isList && key == "*" {
		return list
	}

	fields, _ := parent.(map[string]any) // Anything else has no fields.
	if value := fields[key]; value != nil {
		return []any{value}
	}
	if !strings.Contains(key, "*") {
		return nil
	}

	var matched []any
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		matches, _ := path.Match(key, name) // A malformed pattern matches nothing.
		if matches && fields[name] != nil {
			matched = append(matched, fields[name])
		}
	}
	return matched
}
