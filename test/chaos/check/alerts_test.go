package check

import (
	"fmt"
	"slices"
	"testing"
)

// runningTask returns the evidence about a Job that still runs, after its pod failed or some interruptions or both. It
// has only what checkAlerts reads.
func runningTask(podFailed bool, interruptions int) *Evidence {
	e := &Evidence{Archive: Archive{Events: map[string]int{}, Interruptions: map[string][]EventInterruption{}}}
	task := &Object{Key: Key{"task", "u"}, Task: "u"}
	e.Ledger.Objects = []*Object{task}
	if podFailed {
		pod := &Object{Key: Key{"pod", "p"}, Task: "u", Changes: []Change{{Verb: "failed"}}}
		e.Ledger.Objects = append(e.Ledger.Objects, pod)
		e.publish("pod.failed", "failure", `"revision": 1, "pod": {"uid": "p"}`)
	}
	for range interruptions {
		task.Interruptions = append(task.Interruptions, &Interruption{})
		e.interrupt(firstCrash)
	}
	return e
}

// alertEvent is an event about the alert with an id, stored a number of seconds into the run.
type alertEvent struct {
	verb, id, severity string
	second             int
}

func (e *Evidence) publishAlert(event alertEvent) {
	const fields = `"revision": %d, "alert": {"id": %q, "severity": %q}, "task": {"id": "u"}`
	index := len(e.Stream)
	e.publish("alert."+event.verb, fmt.Sprint("alert", index), fmt.Sprintf(fields, index+1, event.id, event.severity))
	e.Stream[index].Stored = at(event.second)
}

func TestRequiresOneAlertOfTheRightSeverityForATaskThatRestarts(t *testing.T) {
	opened := func(severity string) []alertEvent { return []alertEvent{{"opened", "a", severity, 0}} }
	reopenedAt := func(second int) []alertEvent {
		return []alertEvent{
			{"opened", "a", "info", 0},
			{"resolved", "a", "info", second},
			{"opened", "b", "info", second},
		}
	}
	raised := slices.Concat(opened("info"), []alertEvent{{"updated", "a", "warning", 1}})
	openedTwice := slices.Concat(opened("info"), []alertEvent{{"opened", "b", "warning", 1}})

	cases := []struct {
		name          string
		podFailed     bool
		interruptions int
		// endsAt is the second at which the task succeeds, or 0 if it runs on.
		endsAt  int
		alerts  []alertEvent
		isWrong bool
	}{
		{name: "no alert for two restarts in place", interruptions: 2},
		{name: "an alert for two restarts in place", interruptions: 2, alerts: opened("info"), isWrong: true},
		{name: "info for a retried pod", podFailed: true, alerts: opened("info")},
		{name: "no alert for a retried pod", podFailed: true, isWrong: true},
		{name: "a warning too soon", podFailed: true, interruptions: 2, alerts: raised, isWrong: true},
		{name: "a warning for the third", podFailed: true, interruptions: 3, alerts: raised},
		{name: "no warning for the third", podFailed: true, interruptions: 3, alerts: opened("info"), isWrong: true},
		{name: "an end before the update", podFailed: true, interruptions: 3, endsAt: 6, alerts: opened("info")},
		{name: "an end after it", podFailed: true, interruptions: 3, endsAt: 7, alerts: opened("info"), isWrong: true},
		{name: "a page for the third", interruptions: 3, alerts: opened("critical"), isWrong: true},
		{name: "two alerts at once", podFailed: true, interruptions: 3, alerts: openedTwice, isWrong: true},
		{name: "a new alert after a recovery", podFailed: true, alerts: reopenedAt(300)},
		{name: "a new alert before the recovery is due", podFailed: true, alerts: reopenedAt(299), isWrong: true},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			e := runningTask(c.podFailed, c.interruptions)
			for _, alert := range c.alerts {
				e.publishAlert(alert)
			}
			if c.endsAt > 0 {
				e.publish("task.succeeded", "end", `"revision": 99, "task": {"id": "u"}`)
				e.Stream[len(e.Stream)-1].Stored = at(c.endsAt)
			}
			e.numberFrom(1)

			report := &Report{Problems: map[Class][]string{}}
			report.checkAlerts(*e, report.checkStream(e.Stream))
			if problems := report.Problems[WrongAlert]; (len(problems) > 0) != c.isWrong {
				t.Errorf("got the problems %q, want some: %t", problems, c.isWrong)
			}
		})
	}
}
