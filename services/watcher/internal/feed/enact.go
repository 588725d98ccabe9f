package feed

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
)

// Enact makes a change of the demo's with the core's clock at a given time,
// after firing the timers that were due by then.
func (f *Feed) Enact(ctx context.Context, at time.Time, change func(*normalize.Core) []record.Record) error {
	return f.step(ctx, nil, func(time.Time) []record.Record {
		var records []record.Record
		for due := f.core.Due(); !due.IsZero() && !due.After(at); due = f.core.Due() {
			records = append(records, f.core.Tick(due)...)
		}
		return append(records, change(f.core)...)
	})
}

// HoldTimers keeps the wall clock from firing timers while the past is enacted.
func (f *Feed) HoldTimers() (release func()) {
	f.catchingUp.Add(1)
	return func() { f.catchingUp.Add(-1) }
}
