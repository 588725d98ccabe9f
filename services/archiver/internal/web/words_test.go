package web

import (
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/taskwire/taskwire/internal/util/vocabulary"
	"github.com/taskwire/taskwire/pkg/events"
)

const wordsFile = "static/lib/words.js"

// The page cannot import pkg/events, so it has its own tables of causes, faults and states.
// This test fails when a constant is added to pkg/events, or removed, and a table is forgotten.
func TestThePageHasAWordForEveryCauseAndState(t *testing.T) {
	source, err := os.ReadFile(wordsFile)
	if err != nil {
		t.Fatal(err)
	}

	tests := []struct {
		table string
		want  []string
	}{
		{table: "causeNames", want: vocabulary.Strings(vocabulary.Causes)},
		{table: "faultDescriptions", want: knownFaults()},
		{table: "taskStateNames", want: vocabulary.Strings(vocabulary.TaskStates)},
		{table: "endedStates", want: endedStates()},
	}
	for _, test := range tests {
		t.Run(test.table, func(t *testing.T) {
			got := tableKeys(t, string(source), test.table)
			for _, code := range test.want {
				if !slices.Contains(got, code) {
					t.Errorf("%q is missing: add it to %s in %s", code, test.table, wordsFile)
				}
			}
			for _, code := range got {
				if !slices.Contains(test.want, code) {
					t.Errorf("%q does not belong in %s in %s", code, test.table, wordsFile)
				}
			}
		})
	}
}

// knownFaults returns the faults that the page describes. It says nothing about an unknown one.
func knownFaults() []string {
	var faults []string
	for _, fault := range vocabulary.Faults {
		if fault != events.FaultUnknown {
			faults = append(faults, string(fault))
		}
	}
	return faults
}

// endedStates returns the states of a task or a pod that has ended, each once.
func endedStates() []string {
	var states []string
	for _, state := range slices.Concat(vocabulary.TaskStates, vocabulary.PodStates) {
		if state.Ended() {
			states = append(states, string(state))
		}
	}
	slices.Sort(states)
	return slices.Compact(states)
}

// entryKey matches the first string of a line, as in `['volume', 'Volume'],` or `'failed',`.
var entryKey = regexp.MustCompile(`(?m)^\s*\[?'([^']*)'`)

// tableKeys returns the keys of a Map or a Set that the JavaScript source declares with one
// entry a line. A key such as 'pending,suspended' counts as two.
func tableKeys(t *testing.T, source, name string) []string {
	t.Helper()
	declaration := regexp.MustCompile(`(?s)const ` + name + ` = new (?:Map|Set)\(\[\n(.*?)\n\]\);`)
	match := declaration.FindStringSubmatch(source)
	if match == nil {
		t.Fatalf("%s has no Map or Set named %s with one entry a line", wordsFile, name)
	}

	var keys []string
	for _, entry := range entryKey.FindAllStringSubmatch(match[1], -1) {
		keys = append(keys, strings.Split(entry[1], ",")...)
	}
	return keys
}
