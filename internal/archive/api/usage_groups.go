package api

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
)

// UsageGroups are the fields by which usage can be grouped, besides labels.
var UsageGroups = []string{"cluster", "namespace", "user", "kind", "cause", "fault", "task", "model", "month", "day"}

const (
	// LabelPrefix and a label's key, as in "label:team", group usage by that label.
	LabelPrefix = "label:"
	// MaxLabelGroups is the most labels by which one report can be grouped.
	MaxLabelGroups = 5
)

// CheckUsageGroups checks the fields to group by. Its error continues a sentence about them, as "must be" does.
func CheckUsageGroups(fields []string) error {
	labels := 0
	for _, field := range fields {
		key, isLabel := strings.CutPrefix(field, LabelPrefix)
		switch {
		case !isLabel && !slices.Contains(UsageGroups, field):
			return fmt.Errorf("must be one of %s, %sKEY, or several with commas between",
				strings.Join(UsageGroups, ", "), LabelPrefix)
		case isLabel && len(validation.IsQualifiedName(key)) > 0:
			return fmt.Errorf("must have a label's key after %[1]q, like %[1]steam", LabelPrefix)
		case isLabel:
			labels++
		}
	}
	if labels > MaxLabelGroups {
		return fmt.Errorf("may have at most %d labels", MaxLabelGroups)
	}
	return nil
}

// Group returns the row's value for a field that its report is grouped by. For "task" that is the name, or else the id.
func (r *UsageRow) Group(field string) string {
	switch field {
	case "cluster":
		return r.Cluster
	case "namespace":
		return r.Namespace
	case "user":
		return r.User
	case "kind":
		return r.Kind
	case "cause":
		return string(r.Cause)
	case "fault":
		return string(r.Fault)
	case "task":
		return cmp.Or(r.TaskName, r.TaskID)
	case "model":
		return r.Model
	case "month":
		return r.Month
	case "day":
		return r.Day
	}
	return r.Labels[strings.TrimPrefix(field, LabelPrefix)]
}
