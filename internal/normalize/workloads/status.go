package workloads

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"path"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Status is what an object says of itself.
type Status struct {
	// KindListed says that the table names the kind.
	KindListed bool
	// Phase is empty if no state matches.
	Phase    Phase
	OrFailed bool
	// Unreadable says that no state matches although there is a status that should.
	Unreadable      bool
	Reason, Message string
	At              time.Time
	Wanted          *int
	// Retries says that failed pods are replaced, and Routine that they always are.
	Retries, AlwaysRetries bool
}

// Read never fails: a value that is missing or of the wrong type matches nothing.
func (t Table) Read(kind schema.GroupKind, object map[string]any) Status {
	e, named := t.entry(kind.String())
	s := Status{KindListed: named, Wanted: e.wanted(object), AlwaysRetries: e.Retries == "always"}
	s.Retries = s.AlwaysRetries || number(object, e.Retries, 0) > 0
	for _, state := range e.States {
		condition, holds := Condition(object, state.Condition)
		if state.Condition != "" && !holds || !state.matches(object) {
			continue
		}
		s.Phase, s.OrFailed = state.Phase, state.OrFailed
		s.Reason, s.Message = cmp.Or(Text(condition, "reason"), Text(object, e.Reason)), cmp.Or(Text(condition, "message"), Text(object, e.Message))
		s.At, _ = time.Parse(time.RFC3339, cmp.Or(Text(condition, "lastTransitionTime"), Text(object, e.Time)))
		return s
	}
	status, isMap := object["status"].(map[string]any)
	_, isList := status["conditions"].([]any)
	s.Unreadable = object["status"] != nil && !isMap || status["conditions"] != nil && !isList || named && len(status) > 0
	return s
}

func (s State) matches(object map[string]any) bool {
	for at, pattern := range s.When {
		if !slices.ContainsFunc(values(object, at), func(value any) bool {
			text, ok := scalar(value)
			return ok && pattern.MatchString(text)
		}) {
			return false
		}
	}
	return true
}

func (e Entry) wanted(object map[string]any) *int {
	var total *int
	for _, r := range e.Replicas {
		for _, each := range values(object, r.Each) {
			product := 1.0
			for _, count := range r.Count {
				product *= number(each, count, 1)
			}
			total = new(int(min(product, math.MaxInt32)) + *cmp.Or(total, new(0)))
		}
	}
	return total
}

// Condition finds a condition by its type, and reports whether it is true.
func Condition(object map[string]any, conditionType string) (condition any, holds bool) {
	for _, each := range values(object, "status.conditions.*") {
		if conditionType != "" && Text(each, "type") == conditionType {
			condition, holds = each, strings.EqualFold(Text(each, "status"), "true")
		}
	}
	return condition, holds
}

// Text is the first plain value at a path, or empty.
func Text(from any, at string) string {
	for _, value := range values(from, at) {
		if text, ok := scalar(value); ok {
			return text
		}
	}
	return ""
}

func scalar(value any) (string, bool) {
	switch value.(type) {
	case string, bool, int64, float64:
		return fmt.Sprint(value), true
	}
	return "", false
}

func number(from any, at string, otherwise float64) float64 {
	for _, value := range values(from, at) {
		switch n := value.(type) {
		case int64:
			return float64(max(n, 0))
		case float64:
			return max(n, 0)
		}
	}
	return otherwise
}

// values is everything at a path.
func values(from any, at string) []any {
	if at == "" {
		return nil
	}
	found := []any{from}
	for key := range strings.SplitSeq(at, ".") {
		if key == "" {
			continue
		}
		var next []any
		for _, each := range found {
			next = append(next, children(each, key)...)
		}
		found = next
	}
	return found
}

func children(parent any, key string) []any {
	if list, ok := parent.([]any); ok && key == "*" {
		return list
	}
	fields, _ := parent.(map[string]any)
	if value := fields[key]; value != nil {
		return []any{value}
	}
	var found []any
	if strings.Contains(key, "*") {
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if ok, _ := path.Match(key, name); ok && fields[name] != nil {
				found = append(found, fields[name])
			}
		}
	}
	return found
}
