package notifier

import (
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/delivery"
)

// The methods in this file are how the sinks' workers reach the core and the journal. Each worker calls them from its
// own goroutine.
var _ delivery.Leader = (*term)(nil)

// Check implements [delivery.Leader].
func (t *term) Check() error {
	return t.writer.Check()
}

// Sync implements [delivery.Leader].
func (t *term) Sync(ctx context.Context) error {
	return t.writer.Sync(ctx)
}

// Advance implements [delivery.Leader]. The cursor and the state go in one append, so both are stored or neither is.
func (t *term) Advance(sinkName string, to journal.Cursor, stateChanges map[string]string) {
	t.mu.Lock()
	defer t.mu.Unlock()

	var records []record.Record
	for _, key := range slices.Sorted(maps.Keys(stateChanges)) {
		records = append(records, t.core.SetSinkState(sinkName, key, stateChanges[key], storedAt(to))...)
	}
	t.sinkCursors[sinkName] = to
	t.appendRecords(records, journal.Positions{sinkCursorPrefix + sinkName: to.String()})
}

// SinkState implements [delivery.Leader].
func (t *term) SinkState(sinkName, key string) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.core.SinkState(sinkName, key)
}

// OpenAlerts implements [delivery.Leader].
func (t *term) OpenAlerts(sinkName string) []*events.Event {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.core.OpenAlerts(sinkName)
}

// ReportSinkGap implements [delivery.Leader].
func (t *term) ReportSinkGap(ctx context.Context, sinkName string, from, to time.Time) error {
	reader := "notifier-" + strings.ReplaceAll(sinkName, ".", "-")
	reason := "Sink " + sinkName + " may have missed alerts: " + string(journal.Expired) + "."
	return t.reportGap(ctx, reader, reason, from, to)
}
