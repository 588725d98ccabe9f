package check

import (
	"encoding/json"
	"fmt"
	"testing"
)

// These are the failures in interruptedRun.
var (
	firstCrash  = Cause{Pod: "p", Code: "oom_killed", ExitCode: 137}
	secondCrash = Cause{Pod: "p", Code: "exit_code", ExitCode: 3}
	victim      = Cause{Pod: "q", Code: "exit_code", ExitCode: 1}
)

// interruptedRun is correctRun with two interruptions in the ledger, at seconds 12 and 16. Neither is published yet.
func interruptedRun() *Evidence {
	writtenAt := func(second int) []Write { return []Write{{Span: Span{at(second), at(second)}, Resource: "pods"}} }
	e := correctRun()
	e.Archive.Interruptions = map[string][]EventInterruption{}
	e.Ledger.Objects[1].Interruptions = []*Interruption{
		{Failures: []Cause{firstCrash, victim}, Writes: writtenAt(12)},
		{Failures: []Cause{secondCrash, victim}, Writes: writtenAt(16)},
	}
	return e
}

// publishInterruption publishes a task event that carries an interruption.
func (e *Evidence) publishInterruption(verb string, interruption EventInterruption) {
	const fields = `"revision": %d, "task": {"id": "u", "state": "failed", "interruptionCount": %d}, "interruption": %s`
	text, _ := json.Marshal(interruption)
	revision := len(e.Stream)
	e.publish("task."+verb, fmt.Sprint("event", revision), fmt.Sprintf(fields, revision, interruption.Number, text))
}

// interrupt publishes and archives an interruption for each cause, numbered on from those in the archive.
func (e *Evidence) interrupt(causes ...Cause) {
	for _, cause := range causes {
		interruption := EventInterruption{Number: len(e.Archive.Interruptions["u"]) + 1, Cause: cause}
		e.publishInterruption("interrupted", interruption)
		e.Archive.Interruptions["u"] = append(e.Archive.Interruptions["u"], interruption)
	}
}

func TestRequiresEachInterruptionOnceOnTheStream(t *testing.T) {
	runCasesOn(t, interruptedRun, []testCase{
		{
			name:  "a correct run",
			alter: func(e *Evidence) { e.interrupt(firstCrash, secondCrash) },
		},
		{
			name:  "a lost one",
			alter: func(e *Evidence) { e.interrupt(secondCrash) },
			want:  []Class{Lost},
		},
		{
			name:  "a repeat under a new number",
			alter: func(e *Evidence) { e.interrupt(firstCrash, firstCrash, secondCrash) },
			want:  []Class{Twice},
		},
		{
			name: "a repeat under the same number",
			alter: func(e *Evidence) {
				e.interrupt(firstCrash, secondCrash)
				e.publishInterruption("interrupted", EventInterruption{Number: 2, Cause: secondCrash})
			},
			want: []Class{Twice, WrongInterruption, WrongRecord},
		},
		{
			name:  "an invented one",
			alter: func(e *Evidence) { e.interrupt(firstCrash, secondCrash, Cause{Pod: "p", Code: "evicted"}) },
			want:  []Class{Invented},
		},
		{
			name:  "two swapped",
			alter: func(e *Evidence) { e.interrupt(secondCrash, firstCrash) },
			want:  []Class{OutOfOrder},
		},
		{
			name: "a number skipped",
			alter: func(e *Evidence) {
				e.interrupt(firstCrash)
				third := EventInterruption{Number: 3, Cause: secondCrash}
				e.publishInterruption("interrupted", third)
				e.Archive.Interruptions["u"] = append(e.Archive.Interruptions["u"], third)
			},
			want: []Class{WrongInterruption},
		},
		{
			name:  "a victim blamed",
			alter: func(e *Evidence) { e.interrupt(firstCrash, victim) },
			want:  []Class{WrongInterruption},
		},
		{
			name: "a cause corrected",
			alter: func(e *Evidence) {
				e.interrupt(firstCrash, victim)
				e.publishInterruption("updated", EventInterruption{Number: 2, Cause: secondCrash})
				e.Archive.Interruptions["u"][1].Cause = secondCrash
			},
		},
	})
}

func TestExcusesOnlyTheInterruptionsInsideAGap(t *testing.T) {
	withGapOverFirst := func() *Evidence {
		e := interruptedRun()
		e.reportGap("pods", 11, 13)
		return e
	}
	runCasesOn(t, withGapOverFirst, []testCase{
		{
			name:  "a loss in the gap",
			alter: func(e *Evidence) { e.interrupt(secondCrash) },
		},
		{
			name:  "a victim blamed in the gap",
			alter: func(e *Evidence) { e.interrupt(victim, secondCrash) },
		},
		{
			name:  "a loss after the gap",
			alter: func(e *Evidence) { e.interrupt(firstCrash) },
			want:  []Class{Lost},
		},
		{
			name:  "a repeat in the gap",
			alter: func(e *Evidence) { e.interrupt(firstCrash, firstCrash, secondCrash) },
			want:  []Class{Twice},
		},
	})
}

// publishedRun is interruptedRun with both interruptions published and archived.
func publishedRun() *Evidence {
	e := interruptedRun()
	e.interrupt(firstCrash, secondCrash)
	return e
}

func TestRequiresEachInterruptionOnceInTheArchive(t *testing.T) {
	runCasesOn(t, publishedRun, []testCase{
		{
			name:  "a missing row",
			alter: func(e *Evidence) { e.Archive.Interruptions["u"] = e.Archive.Interruptions["u"][:1] },
			want:  []Class{WrongRecord},
		},
		{
			name: "a repeated row",
			alter: func(e *Evidence) {
				rows := e.Archive.Interruptions["u"]
				e.Archive.Interruptions["u"] = append(rows, rows[1])
			},
			want: []Class{WrongRecord},
		},
		{
			name:  "a stale cause",
			alter: func(e *Evidence) { e.Archive.Interruptions["u"][0].Cause = victim },
			want:  []Class{WrongRecord},
		},
		{
			name:  "a row of no task",
			alter: func(e *Evidence) { e.Archive.Interruptions["x"] = e.Archive.Interruptions["u"] },
			want:  []Class{WrongRecord},
		},
	})
}

func TestTellsAPodsRestartsApart(t *testing.T) {
	// The pod is restarted twice. To keep the stream simple, that comes after its other changes.
	restartedRun := func() *Evidence {
		e := correctRun()
		pod := e.Ledger.Objects[0]
		pod.Changes = append(pod.Changes, Change{Verb: "restarted", Restarts: 1})
		pod.Changes = append(pod.Changes, Change{Verb: "restarted", Restarts: 2})
		e.Archive.Rows[pod.Key] = Row{State: "failed", Task: "u", Deleted: true, Restarts: 2}
		return e
	}
	publish := func(counts ...int) func(*Evidence) {
		const fields = `"revision": %d, "pod": {"uid": "u", "state": "failed", "restarts": %d}`
		return func(e *Evidence) {
			for i, count := range counts {
				e.publish("pod.restarted", fmt.Sprint("restart", i), fmt.Sprintf(fields, 5+i, count))
			}
		}
	}
	runCasesOn(t, restartedRun, []testCase{
		{name: "both", alter: publish(1, 2)},
		{name: "a lost one", alter: publish(2), want: []Class{Lost}},
		{name: "a repeat", alter: publish(1, 2, 2), want: []Class{Twice}},
		{name: "an invented one", alter: publish(1, 2, 3), want: []Class{Invented}},
	})
}
