package check

import (
	"slices"
	"time"
)

// These are the defaults that docs/alerts.md gives.
const (
	// terminatingAlertDelay is how long a pod must be terminating before the "terminating" rule may open an alert.
	terminatingAlertDelay = 15 * time.Minute
	// recoveryDelay is how long replacements must run before the alert about a retried failure resolves.
	recoveryDelay = 5 * time.Minute
	// severityDelay is how long a rise in severity may wait for its update: 5 s, on a clock that can be 2 s late.
	severityDelay = 7 * time.Second
	// interruptionsForWarning is how many interruptions make a task's alert a warning.
	interruptionsForWarning = 3
)

// severity is that of an alert. A greater one is more severe.
type severity int

const (
	noAlert severity = iota
	info
	warning
	critical
)

var severityNames = []string{"none", "info", "warning", "critical"}

func (s severity) String() string { return severityNames[s] }

// checkAlerts checks that each task in trouble has one alert, of the right severity, and that every other task has
// none. The alert is critical if the task failed, a warning if it was interrupted often, and info if a pod was retried.
//
// It ignores alerts that are not about a task, such as the alert for a gap. Those only have to be delivered, which
// checkWebhook checks.
func (r *Report) checkAlerts(e Evidence, histories map[Key][]Message) {
	alertsByTask := r.taskAlerts(e, histories)
	podsByTask := e.Ledger.podsByTask()

	for _, task := range e.Ledger.Objects {
		if task.Kind != "task" {
			continue
		}
		alerts := alertsByTask[task.UID]
		got := noAlert
		for i, alert := range alerts {
			got = max(got, highestSeverity(alert))
			if i > 0 && !recoveredBefore(alerts[i-1], alert[0]) {
				r.add(WrongAlert, "%s has a second alert for the same trouble, at sequence %d", task, alert[0].Seq)
			}
		}

		least, most := wantedSeverity(task, podsByTask[task.UID], histories)
		switch {
		case got < least:
			r.add(WrongAlert, "%s %s and its alert is %s, want %s", task, task.finalState(), got, least)
		case got > most, len(alerts) > 0 && most == noAlert:
			r.add(WrongAlert, "%s %s and has an alert (%s), want at most %s", task, task.finalState(), got, most)
		}
	}
}

// wantedSeverity returns the range in which the highest severity of a task's alerts must lie. The two ends differ only
// if the stream lacks some of the task's trouble, or has it too close to the task's end. The notifier cannot alert on
// what never reached the stream, and the other checks deal with that loss.
func wantedSeverity(task *Object, pods []*Object, histories map[Key][]Message) (least, most severity) {
	history := histories[task.Key]
	end := slices.IndexFunc(history, endsTask)
	isBeforeEnd := func(m Message) bool { return end < 0 || m.Seq < history[end].Seq }

	failurePublished := slices.ContainsFunc(history, isFailure)
	for _, pod := range pods {
		podHistory := histories[pod.Key]
		failure := slices.IndexFunc(podHistory, isFailure)
		if failure < 0 || !pod.has("failed") {
			continue
		}
		failurePublished = true
		most = info
		if isBeforeEnd(podHistory[failure]) {
			least = info
		}
	}
	if task.has("failed") && failurePublished {
		return critical, critical
	}

	if len(task.Interruptions) < interruptionsForWarning {
		return least, most
	}
	announcement := slices.IndexFunc(history, announcesFrequentInterruptions)
	if announcement < 0 || !isBeforeEnd(history[announcement]) {
		return least, warning
	}
	endedBeforeUpdate := end >= 0 && history[end].Stored.Sub(history[announcement].Stored) < severityDelay
	if endedBeforeUpdate && least == info {
		return info, warning
	}
	return warning, warning
}

func announcesFrequentInterruptions(m Message) bool {
	return m.Event.Verb() == "interrupted" && m.Event.Data.Task.InterruptionCount >= interruptionsForWarning
}

func isFailure(m Message) bool { return m.Event.Verb() == "failed" }

func endsTask(m Message) bool {
	return slices.Contains([]string{"succeeded", "failed", "stopped", "deleted"}, m.Event.Verb())
}

// highestSeverity returns the highest severity among the events of one alert.
func highestSeverity(alert []Message) severity {
	highest := noAlert
	for _, m := range alert {
		highest = max(highest, severity(slices.Index(severityNames, m.Event.Data.Alert.Severity)))
	}
	return highest
}

// recoveredBefore reports whether an alert about a retried failure had run its course before a message. That happens
// when an outage keeps a task's next failure off the stream for minutes.
func recoveredBefore(alert []Message, next Message) bool {
	opened, last := alert[0], alert[len(alert)-1]
	wasResolved := last.Event.Verb() == "resolved" && last.Seq < next.Seq
	return wasResolved && highestSeverity(alert) == info && last.Stored.Sub(opened.Stored) >= recoveryDelay
}

// taskAlerts returns the events of each alert of each task. It leaves out the alerts about a pod that really was stuck
// terminating, which a long run produces because the workload never removes some of its pods.
func (r *Report) taskAlerts(e Evidence, histories map[Key][]Message) map[string][][]Message {
	stuckTimes := stuckTerminatingTimes(e.Ledger)
	alertsByTask := map[string][][]Message{}
	for _, m := range e.Stream {
		if !m.HasType("taskwire.alert.opened") || m.Event.Data.Task == nil {
			continue
		}
		task := m.Event.Data.Task.ID
		stuckAt, hasTerminatingPod := stuckTimes[task]
		wasStuck := hasTerminatingPod && m.Stored.After(stuckAt)
		if wasStuck && m.Event.Data.Alert.Rule == "terminating" {
			continue
		}
		key, _ := m.Event.object()
		alertsByTask[task] = append(alertsByTask[task], histories[key])
		r.TaskAlerts++
	}
	return alertsByTask
}

// stuckTerminatingTimes finds the tasks with a pod that the workload left terminating. For each of them, it returns
// the time after which the "terminating" rule may open an alert.
func stuckTerminatingTimes(ledger Ledger) map[string]time.Time {
	stuckTimes := map[string]time.Time{}
	for _, o := range ledger.Objects {
		if o.Kind != "pod" || len(o.Changes) == 0 {
			continue
		}
		last := o.Changes[len(o.Changes)-1]
		if last.Verb != "terminating" {
			continue
		}
		stuckAt := last.Write.From.Add(terminatingAlertDelay)
		if earliest, found := stuckTimes[o.Task]; !found || stuckAt.Before(earliest) {
			stuckTimes[o.Task] = stuckAt
		}
	}
	return stuckTimes
}
