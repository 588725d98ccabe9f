package feed_test

import (
	"context"
	"iter"
	"maps"
	"sync"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
)

// fakeJournal keeps in memory the events and positions that a feed appends.
type fakeJournal struct {
	mu        sync.Mutex
	events    []events.Event
	positions journal.Positions
	// appendsLeft, unless it is nil, is how many more changes it takes.
	appendsLeft *int
}

func (j *fakeJournal) Append(records []record.Record, positions journal.Positions) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for _, r := range records {
		if r.Event != nil {
			j.events = append(j.events, *r.Event)
		}
	}
	for key, position := range positions {
		if position == "" {
			delete(j.positions, key)
		} else {
			j.positions[key] = position
		}
	}
}

// WaitForRoom ends the term, as a cancellation would, once the journal has died.
func (j *fakeJournal) WaitForRoom(ctx context.Context) error {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.appendsLeft != nil {
		*j.appendsLeft--
		if *j.appendsLeft < 0 {
			return context.Canceled
		}
	}
	return ctx.Err()
}

func (j *fakeJournal) dieAfter(appends int) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.appendsLeft = &appends
}

func (j *fakeJournal) revive() {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.appendsLeft = nil
}

func (j *fakeJournal) SnapshotIfDue(func() iter.Seq[record.Record]) {}

// takeEvents returns the events since the last call.
func (j *fakeJournal) takeEvents() []events.Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	taken := j.events
	j.events = nil
	return taken
}

func (j *fakeJournal) storedPositions() journal.Positions {
	j.mu.Lock()
	defer j.mu.Unlock()
	return maps.Clone(j.positions)
}
