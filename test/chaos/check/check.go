package check

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// Evidence is all that is known of a run.
type Evidence struct {
	Ledger Ledger
	// Stream is every message that was ever stored, in order.
	Stream  []Message
	Archive Archive
	Calls   []Call
	// HistoryLost is when the driver took history from the API server.
	HistoryLost []Span
	// Interruptions is when the driver came between the notifier and an acknowledgement.
	Interruptions []Span
	// NoExcuses makes a loss count even inside a reported gap.
	NoExcuses bool
}

// Class is a kind of problem.
type Class string

// The ways to fail.
const (
	Lost        Class = "lost"
	Twice       Class = "twice"
	OutOfOrder  Class = "out of order"
	Invented    Class = "invented"
	Deposed     Class = "written by a deposed leader"
	WrongEnd    Class = "wrong final state"
	WrongRecord Class = "wrong record"
	WrongAlert  Class = "wrong alert"
	Undelivered Class = "undelivered"
	Repeated    Class = "repeated without cause"
	// Blind means that the checker's own copy has a hole, so it proves nothing.
	Blind Class = "missing from the checker's copy"
)

// Verdict is what the checker found.
type Verdict struct {
	Problems map[Class][]string

	Events, Owed, Terms   int
	Gaps, InGaps, Skipped int
	Records               int
	Alerts, Sent, Repeats int
}

// Judge compares what came out with what went in.
func Judge(e Evidence) *Verdict {
	v := &Verdict{Problems: map[Class][]string{}}
	histories := v.readStream(e.Stream)
	gaps := v.trueGaps(e)
	ends := map[Key]end{}
	for _, o := range e.Ledger.Objects {
		ends[o.Key] = v.judgeObject(o, histories[o.Key], gaps)
	}
	for key, history := range histories {
		if _, written := ends[key]; !written && key.Kind != "alert" {
			v.add(Invented, "%s %s at sequence %d is not in the ledger", key.Kind, key.UID, history[0].Seq)
		}
	}
	v.judgeArchive(e, ends)
	v.judgeAlerts(e, histories)
	v.judgeCalls(e)
	return v
}

func (v *Verdict) add(class Class, format string, args ...any) {
	v.Problems[class] = append(v.Problems[class], fmt.Sprintf(format, args...))
}

// Count is the number of problems.
func (v *Verdict) Count() (n int) {
	for _, found := range v.Problems {
		n += len(found)
	}
	return n
}

// Figures sums the run up in a few lines.
func (v *Verdict) Figures() string {
	n := func(class Class) int { return len(v.Problems[class]) }
	return fmt.Sprintf(`stream:   %d events in %d leaders' terms, %d owed: %d lost, %d twice, %d out of order, %d invented, %d from a deposed leader
gaps:     %d reported where history was gone, with %d events lost inside them; %d Jobs ended before they were seen to run
records:  %d pods and tasks, %d wrong on the stream, %d faults in Postgres
alerts:   %d opened for tasks, %d wrong; %d events delivered, %d undelivered; %d repeats, %d without cause`,
		v.Events, v.Terms, v.Owed, n(Lost), n(Twice), n(OutOfOrder), n(Invented), n(Deposed),
		v.Gaps, v.InGaps, v.Skipped,
		v.Records, n(WrongEnd), n(WrongRecord),
		v.Alerts, n(WrongAlert), v.Sent, n(Undelivered), v.Repeats, n(Repeated))
}

// Describe lists up to limit problems of each class.
func (v *Verdict) Describe(limit int) string {
	var out strings.Builder
	for _, class := range slices.Sorted(maps.Keys(v.Problems)) {
		found := v.Problems[class]
		fmt.Fprintf(&out, "%d %s:\n", len(found), class)
		for _, problem := range found[:min(limit, len(found))] {
			fmt.Fprintf(&out, "  %s\n", problem)
		}
	}
	return out.String()
}

func clock(t time.Time) string { return t.UTC().Format("15:04:05.000") }
