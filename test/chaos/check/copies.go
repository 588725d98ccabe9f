package check

// This file deals with the copies of old events that the test itself publishes.

import (
	"slices"
	"time"
)

// failedAlertLife is a little under the hour after which docs/alerts.md lets a failed task's alert expire.
const failedAlertLife = 59 * time.Minute

// Republication is one occasion on which the test published the events of some settled tasks again.
type Republication struct {
	// Tasks are the ids of the tasks, which were settled at the sequence SettledAt. See [SettledTasks].
	Tasks     []string
	SettledAt uint64
	// Copies are the sequences at which NATS said that it stored the copies.
	Copies []uint64
	// Before has each task's records from before the copies. It is nil if the archivers had not caught up by then.
	Before map[string]TaskRecords
}

// TaskRecords is all that the archive says about a task.
type TaskRecords struct {
	// Rows has the task's rows in each of the public views, as JSON.
	Rows  map[string]string
	Usage Usage
}

// SettledTasks returns the events of each task of which there is nothing more to say: it has been deleted with its
// pods, and no alert event is due. The task that was heard of last comes first.
func SettledTasks(stream []Message) [][]Message {
	var settled [][]Message
	for _, events := range eventsByTask(stream) {
		if isAllDeleted(events) && isAlertSettled(events) {
			settled = append(settled, events)
		}
	}
	slices.SortFunc(settled, func(a, b []Message) int { return int(b[len(b)-1].Seq) - int(a[len(a)-1].Seq) })
	return settled
}

// isAllDeleted reports whether a task's events show the deletion of the task, and of each of its pods.
func isAllDeleted(events []Message) bool {
	remaining := map[Key]bool{}
	for _, m := range events {
		key, _ := m.Event.object()
		switch {
		case m.HasKind("alert"):
		case m.Event.Verb() == "created":
			remaining[key] = true
		case m.Event.Verb() == "deleted":
			delete(remaining, key)
		}
	}
	hasPods := slices.ContainsFunc(events, func(m Message) bool { return m.HasKind("pod") })
	return hasPods && len(remaining) == 0
}

// isAlertSettled reports whether a deleted task's events leave the notifier nothing to do about it.
func isAlertSettled(events []Message) bool {
	for _, m := range slices.Backward(events) {
		if !m.HasKind("alert") {
			continue
		}
		// The alert of a failed task stays open. Only with a bare pod can no other pod's failure still change it.
		isFinal := m.Event.Data.Alert.Severity == critical.String() && slices.ContainsFunc(events, isOfBarePod)
		return isFinal || m.Event.Verb() == "resolved"
	}
	isTrouble := func(m Message) bool { return isFailure(m) || m.Event.Verb() == "interrupted" }
	return !slices.ContainsFunc(events, isTrouble)
}

func isOfBarePod(m Message) bool {
	return m.HasKind("pod") && m.Event.Data.Pod.UID == m.Event.Data.Task.ID
}

// withoutCopies returns the stream with the events taken out of the test's copies, so that every other check judges
// only what Taskwire published. A repeat at any other sequence stays, and so does an event that is no repeat.
func (r *Report) withoutCopies(e Evidence) []Message {
	isCopy := map[uint64]bool{}
	for _, republication := range e.Republications {
		for _, seq := range republication.Copies {
			isCopy[seq] = true
		}
	}

	stream := slices.Clone(e.Stream)
	seenIDs := map[string]bool{}
	for i, m := range stream {
		if m.Event == nil {
			continue
		}
		// Taskwire signs each of its messages with its role.
		if isCopy[m.Seq] && seenIDs[m.Event.ID] && m.Role == "" {
			stream[i].Event = nil
			r.Copies++
		}
		seenIDs[m.Event.ID] = true
	}
	if r.Copies < len(isCopy) {
		r.add(IncompleteCopy, "%d events were published again, and only %d are there", len(isCopy), r.Copies)
	}
	return stream
}

// checkRepublications checks that the copies changed no alert, no row and no usage.
func (r *Report) checkRepublications(e Evidence) {
	eventsByTask := eventsByTask(e.Stream)
	for _, republication := range e.Republications {
		for _, task := range republication.Tasks {
			events := eventsByTask[task]
			news := slices.IndexFunc(events, func(m Message) bool { return m.Seq > republication.SettledAt })
			before, wasRead := republication.Before[task]
			switch {
			case news >= 0:
				r.checkIsNotDueToCopies(events[news], events)
			case wasRead:
				r.compareRecords(events[0].Event.Data.Task.Name, before, e.Archive.Records[task])
			}
		}
	}
}

// checkIsNotDueToCopies checks the first event about a task that had seemed settled. The watcher may have had more to
// say after all, as of a pod that it had not seen yet. The notifier has no such reason, until the alert expires.
func (r *Report) checkIsNotDueToCopies(news Message, events []Message) {
	if !news.HasKind("alert") {
		return
	}
	opened := events[slices.IndexFunc(events, func(m Message) bool { return m.HasKind("alert") })]
	isExpiry := news.Event.Verb() == "resolved" && news.Stored.Sub(opened.Stored) >= failedAlertLife
	if !isExpiry {
		r.add(ChangedByCopy, "task %s has %s at sequence %d (%s)",
			news.Event.Data.Task.Name, news.Event.Type, news.Seq, timeOfDay(news.Stored))
	}
}

func (r *Report) compareRecords(taskName string, before, after TaskRecords) {
	r.ComparedTasks++
	for view, rows := range before.Rows {
		if after.Rows[view] != rows {
			r.add(ChangedByCopy, "task %s had the %s %s, and now has %s", taskName, view, rows, after.Rows[view])
		}
	}
	if after.Usage != before.Usage {
		r.add(ChangedByCopy, "task %s had the usage %+v, and now has %+v", taskName, before.Usage, after.Usage)
	}
}
