package check

import (
	"fmt"
	"testing"
)

// These are indexes into the stream of failedJob.
const (
	firstPodFailed = iota
	secondPodFailed
	jobFailed
	jobAlertOpened
)

// failedJob returns the evidence about a Job whose pod "first" fails at second 10, and whose pod "second" fails at 20.
// Everything blames the pod with the given name. It has only what checkRootCauses reads.
func failedJob(blamed string) *Evidence {
	e := &Evidence{Archive: Archive{Events: map[string]int{}, BlamedPods: map[string]string{"u": blamed}}}
	e.Ledger.Objects = []*Object{{Key: Key{"task", "u"}, Task: "u", RootCause: "first"}}
	for i, name := range []string{"first", "second"} {
		failedAt := at(10 + 10*i)
		failure := Change{Verb: "failed", Write: Write{Span: Span{failedAt, failedAt}, Resource: "pods"}}
		pod := &Object{Key: Key{"pod", name}, Name: name, Task: "u", Changes: []Change{failure}}
		e.Ledger.Objects = append(e.Ledger.Objects, pod)
		fields := fmt.Sprintf(`"pod": {"uid": %q}, "task": {"id": "u"}, "cause": {"pod": %[1]q}`, name)
		e.publish("pod.failed", name, fields)
	}
	blame := fmt.Sprintf(`"task": {"id": "u"}, "cause": {"pod": %q}`, blamed)
	e.publish("task.failed", "task", blame)
	e.publish("alert.opened", "alert", `"alert": {"id": "a"}, `+blame)
	return e
}

func TestRequiresTheRootCauseToBeThePodThatWasSeenToFailFirst(t *testing.T) {
	blameAt := func(index int, pod string) func(*Evidence) {
		return func(e *Evidence) { e.Stream[index].Event.Data.Cause.Pod = pod }
	}
	clearRow := func(e *Evidence) { e.Archive.BlamedPods = nil }
	// afterGap reports a gap, and marks some events as coming from the list that ended it.
	afterGap := func(from, to int, listed ...int) func(*Evidence) {
		return func(e *Evidence) {
			e.reportGap("pods", from, to)
			for _, index := range listed {
				e.Stream[index].Event.Data.Reconstructed = true
			}
		}
	}
	cases := []struct {
		name, blamed string
		alter        func(*Evidence)
		isWrong      bool
	}{
		{name: "the first", blamed: "first", alter: func(*Evidence) {}},
		{name: "the second", blamed: "second", alter: func(*Evidence) {}, isWrong: true},
		{name: "the second in the alert", blamed: "first", alter: blameAt(jobAlertOpened, "second"), isWrong: true},
		{name: "no pod in the end", blamed: "first", alter: blameAt(jobFailed, ""), isWrong: true},
		{name: "none in Postgres", blamed: "first", alter: clearRow, isWrong: true},
		{name: "both in one list", blamed: "second", alter: afterGap(5, 25, firstPodFailed, secondPodFailed)},
		{name: "only the first in a list", blamed: "second", alter: afterGap(5, 15, firstPodFailed), isWrong: true},
		{name: "only the second in a list", blamed: "second", alter: afterGap(5, 25, secondPodFailed), isWrong: true},
		{name: "a list with no gap", blamed: "second", alter: afterGap(30, 35, firstPodFailed), isWrong: true},
		{name: "the first one's failure lost", blamed: "second", alter: func(e *Evidence) { e.drop(firstPodFailed) }},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			e := failedJob(c.blamed)
			c.alter(e)
			e.numberFrom(1)

			report := &Report{Problems: map[Class][]string{}}
			report.checkRootCauses(*e, report.checkStream(e.Stream), report.acceptGaps(*e))
			if problems := report.Problems[WrongRootCause]; (len(problems) > 0) != c.isWrong {
				t.Errorf("got the problems %q, want some: %t", problems, c.isWrong)
			}
		})
	}
}
