package vocabulary

// A filter with an unknown cause code or event type is not refused, because a newer
// watcher may publish it. If it then finds nothing, these hints say what is known.

import (
	"fmt"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/pkg/events"
)

// CauseHint returns what to tell someone who has found nothing with a cause code.
// It is empty if the code is known, or none was given.
func CauseHint(code string) string {
	codes := Strings(Causes)
	if code == "" || slices.Contains(codes, code) {
		return ""
	}

	problem := fmt.Sprintf("No cause has the code %.80q.", code)
	similar := slices.DeleteFunc(slices.Clone(codes), func(known string) bool { return !strings.Contains(known, code) })
	if len(similar) > 0 {
		return problem + " Did you mean " + strings.Join(similar, " or ") + "?"
	}
	return problem + " The codes are " + strings.Join(codes, ", ") + "."
}

// TypeHint is like [CauseHint], for an event's type.
func TypeHint(eventType events.Type) string {
	if eventType == "" || slices.Contains(Types, eventType) {
		return ""
	}

	problem := fmt.Sprintf("No event has the type %.80q.", eventType)
	if verbs := Verbs(eventType.Kind()); len(verbs) > 0 {
		return fmt.Sprintf("%s The verbs of %s are %s.", problem, eventType.Kind(), strings.Join(verbs, ", "))
	}
	return problem + " The kinds are " + strings.Join(Strings(Kinds), ", ") + "."
}
