package check

import (
	"slices"
	"time"
)

// terminatingAlertDelay is how long a pod must be terminating before the "terminating" rule may open an alert.
const terminatingAlertDelay = 15 * time.Minute

// checkAlerts checks that each failed task has one alert, and that every other task has none. It ignores alerts that
// are not about a task, such as the alert for a gap. Those only have to be delivered, which checkWebhook checks.
func (r *Report) checkAlerts(e Evidence, histories map[Key][]Message) {
	alertsByTask := r.countTaskAlerts(e)

	// The notifier cannot alert on a failure that never reached the stream. checkObject deals with that loss.
	failurePublished := map[string]bool{}
	isFailure := func(m Message) bool { return m.Event.Verb() == "failed" }
	for _, o := range e.Ledger.Objects {
		if slices.ContainsFunc(histories[o.Key], isFailure) {
			failurePublished[o.Task] = true
		}
	}

	for _, o := range e.Ledger.Objects {
		if o.Kind != "task" {
			continue
		}
		want := 0
		if o.has("failed") && failurePublished[o.Task] {
			want = 1
		}
		if got := alertsByTask[o.UID]; got != want {
			r.add(WrongAlert, "%s %s and has %d alerts, want %d", o, o.finalState(), got, want)
		}
	}
}

// countTaskAlerts counts the alerts that were opened for each task. It leaves out those about a pod that really was
// stuck terminating, which a long run produces because the workload never removes some of its pods.
func (r *Report) countTaskAlerts(e Evidence) map[string]int {
	stuckTimes := stuckTerminatingTimes(e.Ledger)
	alertsByTask := map[string]int{}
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
		alertsByTask[task]++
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
