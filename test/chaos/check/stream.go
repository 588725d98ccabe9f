package check

// This file holds the checks of the stream that need no ledger.

// checkStream checks that no sequence is missing, that no event is malformed or shares its id with another, and that
// each object's revisions rise. It returns each object's events in order, leaving out those with a repeated id.
func (r *Report) checkStream(stream []Message) map[Key][]Message {
	histories := map[Key][]Message{}
	firstSeqByID := map[string]uint64{}
	var previousSeq uint64

	for _, m := range stream {
		if m.Seq != previousSeq+1 {
			r.add(IncompleteCopy, "sequence %d follows %d", m.Seq, previousSeq)
		}
		previousSeq = m.Seq
		if m.Malformed != "" {
			r.add(Invented, "sequence %d is not an event: %s", m.Seq, m.Malformed)
		}
		if m.Event == nil {
			continue
		}
		r.Events++

		key, object := m.Event.object()
		if firstSeq, isDuplicate := firstSeqByID[m.Event.ID]; isDuplicate {
			r.add(Twice, "%s %s has one id at sequences %d and %d (%s)",
				m.Event.Type, key.UID, firstSeq, m.Seq, timeOfDay(m.Stored))
			continue
		}
		firstSeqByID[m.Event.ID] = m.Seq
		if object == nil {
			continue
		}

		history := histories[key]
		if len(history) > 0 {
			r.checkRevisionRises(history[len(history)-1], m)
		}
		histories[key] = append(history, m)
	}
	return histories
}

// checkRevisionRises compares two consecutive events about one object.
func (r *Report) checkRevisionRises(earlier, later Message) {
	earlierRevision, laterRevision := earlier.Event.Data.Revision, later.Event.Data.Revision
	if laterRevision > earlierRevision {
		return
	}
	key, object := later.Event.object()
	r.add(OutOfOrder, "%s %s has revision %d at sequence %d, then %d at %d (%s)",
		key.Kind, object.Name, earlierRevision, earlier.Seq, laterRevision, later.Seq, timeOfDay(later.Stored))
}

// checkTerms finds a leader that wrote after its successor had. That is a problem even if what it wrote was new,
// because it shows that the fence does not hold.
func (r *Report) checkTerms(stream []Message) {
	seenTerms := map[string]bool{}
	currentTermByRole := map[string]string{}
	for _, m := range stream {
		if m.Term == "" || m.Term == currentTermByRole[m.Role] {
			continue
		}
		if seenTerms[m.Term] {
			r.add(Deposed, "%s, at sequence %d (%s)", m.Role, m.Seq, timeOfDay(m.Stored))
			continue
		}
		seenTerms[m.Term] = true
		currentTermByRole[m.Role] = m.Term
	}
	r.Terms = len(seenTerms)
}
