package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Class is a kind of problem.
type Class string

// These are the ways in which a run can fail.
const (
	// Lost means that an expected event is not on the stream, and no accepted gap covers it.
	Lost Class = "lost"
	// Twice means that an event is on the stream twice, with the same id or a new one.
	Twice Class = "twice"
	// OutOfOrder means that an object's events or revisions are in the wrong order.
	OutOfOrder Class = "out of order"
	// Invented means that a public message is malformed, or reports something that the workload never did.
	Invented Class = "invented"
	// Deposed means that a leader wrote to the stream after its successor had.
	Deposed Class = "written by a deposed leader"
	// WrongFinalState means that the stream does not end with the state in which an object was left.
	WrongFinalState Class = "wrong final state"
	// WrongInterruption means that an interruption has the wrong number, or is blamed on one of its victims.
	WrongInterruption Class = "wrong interruption"
	// WrongRootCause means that a task's failure is not blamed on the pod that was seen to fail first.
	WrongRootCause Class = "wrong root cause"
	// WrongTrimming means that an oversized pod's event does not say that it was trimmed, or what it lacks.
	WrongTrimming Class = "wrong trimming"
	// HeldUp means that an event came late, although only other pods' owners were slow.
	HeldUp Class = "held up"
	// WrongUsage means that a pod holds its GPUs outside its life, or that a task's usage does not match its pods.
	WrongUsage Class = "wrong usage"
	// ChangedByCopy means that an old event that was published again changed a row, a task's usage or an alert.
	ChangedByCopy Class = "changed by a republished event"
	// WrongRecord means that a row in Postgres is missing, duplicated, unexpected or out of date.
	WrongRecord Class = "wrong record"
	// WrongAlert means that a task has too many or too few alerts, or that a webhook call has the wrong id.
	WrongAlert Class = "wrong alert"
	// Undelivered means that an alert event never reached the webhook.
	Undelivered Class = "undelivered"
	// Repeated means that the webhook got an event again, and no fault explains why.
	Repeated Class = "repeated without cause"
	// IncompleteCopy means that the checker's own copy of the stream lacks messages, so the run proves nothing.
	IncompleteCopy Class = "missing from the checker's copy"
)

// Report is what the checker found.
type Report struct {
	// Problems has a line of text for each problem. It is empty if the run passed.
	Problems map[Class][]string

	// Events counts the public events on the stream.
	Events int
	// Expected counts the events that the ledger requires.
	Expected int
	// Terms counts the leaders' terms in which something was written.
	Terms int

	// Gaps counts the reported gaps that the checker accepted, and LostInGaps the missing events that they cover.
	Gaps, LostInGaps int
	// OptionalMissing counts the optional events that were not published. See [Change].
	OptionalMissing int

	// Interruptions counts those in the ledger, and InterruptionsInGaps those of them that were lost inside a gap.
	Interruptions, InterruptionsInGaps int

	// Records counts the ledger's pods and tasks that have a row in Postgres.
	Records int
	// GPUSeconds is the usage of all tasks together.
	GPUSeconds int

	// RootCauses counts the root causes that were checked, and RootCausesUnseen those that no watcher could know.
	RootCauses, RootCausesUnseen int

	// Trimmed counts the oversized pods whose failure was published.
	Trimmed int
	// Bystanders counts the pods that hung owners must not hold up. LongestBystanderDelay is that of their events.
	Bystanders            int
	LongestBystanderDelay time.Duration

	// Copies counts the events that the test published again. ComparedTasks counts the tasks whose records were
	// compared with those from before.
	Copies, ComparedTasks int

	// TaskAlerts counts the alerts that were opened for tasks.
	TaskAlerts int
	// Delivered counts the alert events that reached the webhook, and Repeats the calls that repeated one.
	Delivered, Repeats int
}

func (r *Report) add(class Class, format string, args ...any) {
	r.Problems[class] = append(r.Problems[class], fmt.Sprintf(format, args...))
}

// ProblemCount returns the number of problems of all classes.
func (r *Report) ProblemCount() int {
	count := 0
	for _, problems := range r.Problems {
		count += len(problems)
	}
	return count
}

// Summary returns the run's figures, a line for each subject.
func (r *Report) Summary() string {
	count := func(class Class) int { return len(r.Problems[class]) }
	var out strings.Builder

	fmt.Fprintf(&out, "stream:   %d events in %d leaders' terms, %d owed: ", r.Events, r.Terms, r.Expected)
	fmt.Fprintf(&out, "%d lost, %d twice, %d out of order, %d invented, %d from a deposed leader\n",
		count(Lost), count(Twice), count(OutOfOrder), count(Invented), count(Deposed))

	fmt.Fprintf(&out, "gaps:     %d reported where history was gone, with %d events lost inside them; ",
		r.Gaps, r.LostInGaps)
	fmt.Fprintf(&out, "%d Jobs ended before they were seen to run\n", r.OptionalMissing)

	fmt.Fprintf(&out, "retries:  %d interruptions, %d lost inside gaps, %d with a wrong number or cause\n",
		r.Interruptions, r.InterruptionsInGaps, count(WrongInterruption))

	fmt.Fprintf(&out, "records:  %d pods and tasks, %d wrong on the stream, %d faults in Postgres\n",
		r.Records, count(WrongFinalState), count(WrongRecord))

	fmt.Fprintf(&out, "clocks:   %d root causes, %d wrong, %d more not seen; ",
		r.RootCauses, count(WrongRootCause), r.RootCausesUnseen)
	fmt.Fprintf(&out, "%d GPU-seconds, %d faults in usage\n", r.GPUSeconds, count(WrongUsage))

	fmt.Fprintf(&out, "pods:     %d oversized, %d trimmed wrongly; ", r.Trimmed, count(WrongTrimming))
	fmt.Fprintf(&out, "%d beside hung owners, published within %s, with %d events held up\n",
		r.Bystanders, r.LongestBystanderDelay, count(HeldUp))

	fmt.Fprintf(&out, "copies:   %d events published again, %d tasks' records compared, %d changes\n",
		r.Copies, r.ComparedTasks, count(ChangedByCopy))

	fmt.Fprintf(&out, "alerts:   %d opened for tasks, %d wrong; ", r.TaskAlerts, count(WrongAlert))
	fmt.Fprintf(&out, "%d events delivered, %d undelivered; ", r.Delivered, count(Undelivered))
	fmt.Fprintf(&out, "%d repeats, %d without cause", r.Repeats, count(Repeated))
	return out.String()
}

// Describe lists up to limit problems of each class.
func (r *Report) Describe(limit int) string {
	var out strings.Builder
	for _, class := range slices.Sorted(maps.Keys(r.Problems)) {
		problems := r.Problems[class]
		fmt.Fprintf(&out, "%d %s:\n", len(problems), class)
		for _, problem := range problems[:min(limit, len(problems))] {
			fmt.Fprintf(&out, "  %s\n", problem)
		}
	}
	return out.String()
}

// timeOfDay formats a time as the run's timeline does, so that a problem can be matched with a fault.
func timeOfDay(t time.Time) string { return t.UTC().Format("15:04:05.000") }

// dateAndTime formats a time that may be far from the run.
func dateAndTime(t time.Time) string { return t.UTC().Format(time.DateOnly) + " " + timeOfDay(t) }
