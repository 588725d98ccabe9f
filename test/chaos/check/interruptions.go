package check

// This file compares each task's interruptions on the stream with those in the ledger, and with those in the archive.

import "slices"

func (r *Report) checkInterruptions(e Evidence, histories map[Key][]Message, gaps acceptedGaps) {
	isTask := map[string]bool{}
	for _, o := range e.Ledger.Objects {
		if o.Kind != "task" {
			continue
		}
		isTask[o.UID] = true

		published := r.publishedInterruptions(o, histories[o.Key])
		r.compareInterruptions(o, published, gaps)
		if archived := e.Archive.Interruptions[o.UID]; !slices.Equal(archived, published) {
			r.add(WrongRecord, "%s has the interruptions %v in Postgres, and %v on the stream", o, archived, published)
		}
	}
	for task := range e.Archive.Interruptions {
		if !isTask[task] {
			r.add(WrongRecord, "task %s has interruptions in Postgres, and is not in the ledger", task)
		}
	}
}

// publishedInterruptions returns an entry for each `interrupted` event of a task, with the cause that it had in the
// end. It checks that they are numbered from 1, and that each event has the latest number and count.
func (r *Report) publishedInterruptions(task *Object, history []Message) []EventInterruption {
	var published []EventInterruption
	for _, m := range history {
		if m.Event.Verb() == "interrupted" {
			published = append(published, EventInterruption{})
		}
		count := m.Event.Data.Task.InterruptionCount
		var carried EventInterruption
		if m.Event.Data.Interruption != nil {
			carried = *m.Event.Data.Interruption
		}

		if carried.Number != len(published) || count != len(published) {
			r.add(WrongInterruption, "%s has number %d and count %d at sequence %d (%s), after %d were announced",
				task, carried.Number, count, m.Seq, timeOfDay(m.Stored), len(published))
		}
		if len(published) > 0 {
			published[len(published)-1] = carried
		}
	}
	return published
}

// compareInterruptions checks that each interruption in the ledger was published once, in order and with its root
// cause, and that no other was. One that had a write inside a gap may be missing, or be known only by a victim.
func (r *Report) compareInterruptions(task *Object, published []EventInterruption, gaps acceptedGaps) {
	inGap := func(i *Interruption) bool { return slices.ContainsFunc(i.Writes, gaps.cover) }
	seen := map[int]bool{}
	latestIndex := -1
	for _, got := range published {
		index := task.interruptionWith(got.Cause, latestIndex+1)
		switch {
		case index < 0:
			r.add(Invented, "%s never had interruption %v", task, got)
			continue
		case seen[index]:
			r.add(Twice, "%s has interruption %v again, under a new number", task, got)
		case index < latestIndex:
			r.add(OutOfOrder, "%s has interruption %v after a later one", task, got)
		}
		seen[index] = true
		latestIndex = max(latestIndex, index)

		want := task.Interruptions[index]
		if got.Cause != want.Failures[0] && !inGap(want) {
			r.add(WrongInterruption, "%s has interruption %v, want the cause %v", task, got, want.Failures[0])
		}
	}

	for index, want := range task.Interruptions {
		r.Expected++
		r.Interruptions++
		switch {
		case seen[index]:
		case inGap(want):
			r.InterruptionsInGaps++
		default:
			r.add(Lost, "%s interrupted by %v, written at %s", task, want.Failures[0], timeOfDay(want.Writes[0].To))
		}
	}
}

// interruptionWith returns the index of an interruption that has a failure, or -1. A pod can be a victim in the same
// way many times, so it prefers the first one at or after the index from.
func (o *Object) interruptionWith(failure Cause, from int) int {
	hasFailure := func(i *Interruption) bool { return slices.Contains(i.Failures, failure) }
	if offset := slices.IndexFunc(o.Interruptions[from:], hasFailure); offset >= 0 {
		return from + offset
	}
	return slices.IndexFunc(o.Interruptions, hasFailure)
}
