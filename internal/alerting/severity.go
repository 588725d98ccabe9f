package alerting

import (
	"slices"

	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
)

// isMoreSevere reports whether a is higher than b. The empty severity is the lowest.
func isMoreSevere(a, b events.Severity) bool {
	return slices.Index(vocabulary.Severities, a) > slices.Index(vocabulary.Severities, b)
}

func maxSeverity(a, b events.Severity) events.Severity {
	if isMoreSevere(b, a) {
		return b
	}
	return a
}
