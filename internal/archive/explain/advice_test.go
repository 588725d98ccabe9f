package explain

import (
	"slices"
	"testing"

	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestEveryKnownCauseHasAdvice(t *testing.T) {
	for _, code := range vocabulary.Causes {
		if code != events.CauseUnknown && adviceByCause[code] == "" {
			t.Errorf("the cause %s has no advice: add it to adviceByCause", code)
		}
	}
	for code := range adviceByCause {
		if !slices.Contains(vocabulary.Causes, code) {
			t.Errorf("adviceByCause has %s, which is not in vocabulary.Causes", code)
		}
	}
}
