package check

// This file checks which pod a task's failure is blamed on.

import "slices"

// checkRootCauses checks the tasks whose root cause is in the ledger. Their pods' statuses may have any times, so only
// the order of the writes says which pod failed first.
func (r *Report) checkRootCauses(e Evidence, histories map[Key][]Message, gaps acceptedGaps) {
	podsByTask := e.Ledger.podsByTask()
	eventsByTask := eventsByTask(e.Stream)
	for _, task := range e.Ledger.Objects {
		if task.RootCause == "" {
			continue
		}
		pods := podsByTask[task.UID]
		first := pods[slices.IndexFunc(pods, func(pod *Object) bool { return pod.Name == task.RootCause })]
		if !wasSeenToFailFirst(first, pods, histories[first.Key], gaps) {
			r.RootCausesUnseen++
			continue
		}
		r.RootCauses++

		r.checkNoOtherPodIsBlamed(task, eventsByTask[task.UID])
		r.checkFinalBlame(task, histories[task.Key], e.Archive)
	}
}

// wasSeenToFailFirst reports whether a watcher can know that a pod failed before the others of its task. A watch gives
// changes in their order, however late. So only a gap can hide it: if the failure is lost, or if one list brings it
// together with another pod's.
func wasSeenToFailFirst(first *Object, pods []*Object, history []Message, gaps acceptedGaps) bool {
	failedInGap := func(pod *Object) bool { return gaps.cover(pod.Changes[pod.indexOf("failed")].Write) }
	failure := slices.IndexFunc(history, isFailure)
	if failure < 0 {
		return false // checkObject decides whether the failure may be missing.
	}
	cameFromList := failedInGap(first) && history[failure].Event.Data.Reconstructed
	isOtherInGap := func(pod *Object) bool { return pod != first && failedInGap(pod) }
	return !cameFromList || !slices.ContainsFunc(pods, isOtherInGap)
}

// checkNoOtherPodIsBlamed checks every event of a task and of its alerts. The root cause reaches the stream before any
// other failure does, so there is no moment at which to blame another pod.
func (r *Report) checkNoOtherPodIsBlamed(task *Object, events []Message) {
	for _, m := range events {
		speaksForTask := m.HasKind("task") || m.HasKind("alert")
		blamed := m.Event.Data.Cause.Pod
		if speaksForTask && blamed != "" && blamed != task.RootCause {
			r.add(WrongRootCause, "%s is blamed on %s by %s at sequence %d (%s), want %s",
				task, blamed, m.Event.Type, m.Seq, timeOfDay(m.Stored), task.RootCause)
			return
		}
	}
}

// checkFinalBlame checks that a failed task's last event and its row name the root cause.
func (r *Report) checkFinalBlame(task *Object, history []Message, archive Archive) {
	if !slices.ContainsFunc(history, isFailure) {
		return // checkObject decides whether the failure may be missing.
	}
	last := history[len(history)-1]
	if blamed := last.Event.Data.Cause.Pod; blamed != task.RootCause {
		r.add(WrongRootCause, "%s ends blamed on %q at sequence %d, want %s", task, blamed, last.Seq, task.RootCause)
	}
	if blamed := archive.BlamedPods[task.UID]; blamed != task.RootCause {
		r.add(WrongRootCause, "%s is blamed on %q in Postgres, want %s", task, blamed, task.RootCause)
	}
}
