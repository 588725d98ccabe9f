package journal

// A step can have more records than one atomic batch holds, as when a node takes thousands of
// pods with it. Storing them batch by batch would not do: after a crash, the state would hold
// half of a step, and the core could not work out the other half. So such a step is stored in
// two rounds:
//
//  1. Each record, with a copy of its event, is stored as a line of JSON in a numbered private
//     message, a part. A long line takes several. The last part comes with the step's positions,
//     and commits the step. Until then a follower folds none of them, and a successor reads the
//     input again.
//  2. The events are published, each with the number of those that remain. A successor
//     publishes the rest before anything else.

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/journal/record"
)

// splitLargeStep returns both rounds as entries for a Writer's queue. Each has one message, so
// that they can be divided between batches anywhere.
func (r Role) splitLargeStep(records []record.Record, positions Positions) ([]step, error) {
	var bodies [][]byte
	var events []*nats.Msg
	for _, rec := range records {
		line, err := appendRecordJSON(nil, rec)
		if err != nil {
			return nil, err
		}
		bodies = slices.AppendSeq(bodies, slices.Chunk(append(line, '\n'), maxBodyBytes))

		event, err := r.encodeEventAlone(rec)
		if err != nil {
			return nil, err
		}
		events = append(events, event...)
	}

	parts := make([]step, len(bodies))
	for i, body := range bodies {
		part := r.newMessage(r.largeSubject(), body)
		part.Header.Set(partHeader, fmt.Sprintf(partFormat, i+1, len(bodies)))
		parts[i] = stepOf(part)
	}
	parts[len(parts)-1].positions = positions
	return append(parts, publishingSteps(events)...), nil
}

// publishingSteps returns the second round, for those of a step's events that are still to be published.
func publishingSteps(events []*nats.Msg) []step {
	steps := make([]step, len(events))
	for i, event := range events {
		event.Header.Set(remainingHeader, strconv.Itoa(len(events)-1-i))
		steps[i] = stepOf(event)
	}
	return steps
}

// largeStep is what a follower keeps of a large step that it is in the middle of.
type largeStep struct {
	// lines joins the bodies of the parts so far, while the step is not committed.
	lines []byte
	// unpublished are the events of a committed step that are not on the stream yet.
	unpublished []*nats.Msg
}

// noteRecord is called for each of the role's records that is not a part. Nothing comes between
// the messages of one step, so any record but a step's own event means that the step is over.
func (s *largeStep) noteRecord(msg *Message) {
	s.lines = nil
	if len(s.unpublished) == 0 {
		return
	}
	remaining, err := strconv.Atoi(msg.Header.Get(remainingHeader))
	if err != nil || remaining <= 0 {
		s.unpublished = nil
		return
	}
	s.unpublished = s.unpublished[max(len(s.unpublished)-remaining, 0):]
}

// foldPart holds a part back. At the last one, it folds them all.
func (f *Follower) foldPart(msg *Message) error {
	var number, count int
	if _, err := fmt.Sscanf(msg.Header.Get(partHeader), partFormat, &number, &count); err != nil {
		return err
	}
	if number == 1 {
		f.largeStep = largeStep{} // Any earlier parts are those of a writer that died before its last.
	}
	f.largeStep.lines = append(f.largeStep.lines, msg.Data...)
	if number < count {
		return nil
	}

	lines := f.largeStep.lines
	f.largeStep = largeStep{}
	var errs []error
	for line := range bytes.Lines(lines) {
		errs = append(errs, f.foldCommittedLine(line))
	}
	return errors.Join(errs...)
}

func (f *Follower) foldCommittedLine(line []byte) error {
	var rec recordJSON
	if err := json.Unmarshal(line, &rec); err != nil {
		return err
	}
	event, err := f.role.encodeEventAlone(record.Record{Event: rec.Event})
	if err != nil {
		return err
	}
	f.largeStep.unpublished = append(f.largeStep.unpublished, event...)

	if rec.Private == nil {
		return nil
	}
	return f.state.Fold(rec.Event, rec.Private)
}
