package check

// readStream checks what needs no ledger, and returns each object's events.
func (v *Verdict) readStream(stream []Message) map[Key][]Message {
	v.judgeTerms(stream)
	histories, firstAt := map[Key][]Message{}, map[string]uint64{}
	var last uint64
	for _, m := range stream {
		if m.Seq != last+1 {
			v.add(Blind, "sequence %d follows %d", m.Seq, last)
		}
		last = m.Seq
		if m.Malformed != "" {
			v.add(Invented, "sequence %d is not an event: %s", m.Seq, m.Malformed)
		}
		if m.Event == nil {
			continue
		}
		v.Events++
		key, subject := m.Event.about()
		if first, again := firstAt[m.Event.ID]; again {
			v.add(Twice, "%s %s has one id at sequences %d and %d (%s)", m.Event.Type, key.UID, first, m.Seq, clock(m.Stored))
			continue
		}
		firstAt[m.Event.ID] = m.Seq
		if subject == nil {
			continue
		}
		if history := histories[key]; len(history) > 0 {
			if before := history[len(history)-1]; m.Event.Data.Revision <= before.Event.Data.Revision {
				v.add(OutOfOrder, "%s %s has revision %d at sequence %d, then %d at %d (%s)",
					key.Kind, subject.Name, before.Event.Data.Revision, before.Seq, m.Event.Data.Revision, m.Seq, clock(m.Stored))
			}
		}
		histories[key] = append(histories[key], m)
	}
	return histories
}

// judgeTerms finds a leader that wrote after its successor had, even if what it
// wrote was new.
func (v *Verdict) judgeTerms(stream []Message) {
	seen, current := map[string]bool{}, map[string]string{}
	for _, m := range stream {
		switch {
		case m.Term == "" || m.Term == current[m.Role]:
		case seen[m.Term]:
			v.add(Deposed, "%s, at sequence %d (%s)", m.Role, m.Seq, clock(m.Stored))
		default:
			seen[m.Term], current[m.Role] = true, m.Term
		}
	}
	v.Terms = len(seen)
}
