// Package check compares what came out of a chaos run with what went in.
//
// The workload keeps a [Ledger] of its writes to the API server, with the events that each write must produce. [Run]
// compares the ledger with the stream, with Postgres and with the calls to the webhook, and returns a [Report].
//
// This package imports nothing from Taskwire, so that a mistake in the product cannot hide by being made here too. What
// it expects comes from the ledger and from docs/events.md.
package check

// Evidence is everything that was recorded about a run.
type Evidence struct {
	Ledger Ledger
	// Stream holds every message that was ever stored, in order.
	Stream  []Message
	Archive Archive
	Calls   []Call

	// HistoryLost holds the times when a fault destroyed the API server's history, by a restart or a compaction.
	HistoryLost []Span
	// NotifierInterrupted holds the times when a fault could have kept the notifier from recording a send.
	NotifierInterrupted []Span
	// Republications holds the occasions on which the test itself published old events again.
	Republications []Republication
	// AllowNoLoss makes a lost event a problem even if it falls inside a reported gap.
	AllowNoLoss bool
}

// Run makes every check on the evidence. It does no I/O.
func Run(e Evidence) *Report {
	r := &Report{Problems: map[Class][]string{}}

	e.Stream = r.withoutCopies(e)
	r.checkTerms(e.Stream)
	histories := r.checkStream(e.Stream)
	gaps := r.acceptGaps(e)

	coverages := map[Key]coverage{}
	for _, o := range e.Ledger.Objects {
		coverages[o.Key] = r.checkObject(o, histories[o.Key], gaps)
	}
	for key, history := range histories {
		_, inLedger := coverages[key]
		if !inLedger && key.Kind != "alert" {
			r.add(Invented, "%s %s at sequence %d is not in the ledger", key.Kind, key.UID, history[0].Seq)
		}
	}

	r.checkInterruptions(e, histories, gaps)
	r.checkRootCauses(e, histories, gaps)
	r.checkOversizedPods(e, histories)
	r.checkBystanders(e, histories)
	r.checkArchive(e, coverages)
	r.checkUsage(e, histories)
	r.checkRepublications(e)
	r.checkAlerts(e, histories)
	r.checkWebhook(e)
	return r
}
