package check

// checkArchive checks that Postgres has the right row for each object in the ledger, and for no other object. It also
// checks that each event about a pod, a task or an alert was archived once.
func (r *Report) checkArchive(e Evidence, coverages map[Key]coverage) {
	for _, o := range e.Ledger.Objects {
		r.checkRow(o, e.Archive, coverages[o.Key])
	}
	for key := range e.Archive.Rows {
		if _, inLedger := coverages[key]; !inLedger {
			r.add(WrongRecord, "%s %s has a row, and is not in the ledger", key.Kind, key.UID)
		}
	}
	for _, m := range e.Stream {
		if m.Event == nil {
			continue
		}
		_, object := m.Event.object()
		rowCount := e.Archive.Events[m.Event.ID]
		if object != nil && rowCount != 1 {
			r.add(WrongRecord, "%s at sequence %d (%s) has %d rows", m.Event.Type, m.Seq, timeOfDay(m.Stored), rowCount)
		}
	}
}

func (r *Report) checkRow(o *Object, archive Archive, c coverage) {
	row, found := archive.Rows[o.Key]
	if !found {
		// An object that came and went inside a gap leaves no trace.
		hiddenByGap := c.lostInGap && !c.published
		if !hiddenByGap {
			r.add(WrongRecord, "%s has no row", o)
		}
		return
	}
	r.Records++

	want := Row{State: o.finalState(), Task: o.Task, Deleted: o.has("deleted"), Restarts: o.restarts()}
	if c.allowsState(o, row.State) {
		want.State = row.State
	}
	if c.lostInGap && want.Deleted {
		// Restarts may be among the lost events, and no list can show them once the pod is gone.
		want.Restarts = min(want.Restarts, row.Restarts)
	}
	if row != want {
		r.add(WrongRecord, "%s is %+v, want %+v", o, row, want)
	}
}
