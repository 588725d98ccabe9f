package notifier

import (
	"testing"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
)

func TestACopyIsRecognizedHoweverSoonItFollows(t *testing.T) {
	start := time.Date(2026, 3, 1, 0, 0, 0, 0, time.UTC)
	stored := func(role string, after time.Duration) *journal.Message {
		return &journal.Message{
			Header: nats.Header{"Taskwire-Role": {role}},
			Cursor: journal.Cursor{Stamp: start.Add(after).UnixNano()},
		}
	}
	observed := func(id string, after time.Duration) *events.Event {
		return &events.Event{ID: id, Data: events.Data{Cluster: "prod", ObservedAt: start.Add(after)}}
	}

	tests := []struct {
		name        string
		event       *events.Event
		storedAfter time.Duration
		newLeader   bool
		want        bool
	}{
		{name: "a copy at once", event: observed("b", time.Second), storedAfter: 2500 * time.Millisecond, want: true},
		{name: "a copy an hour later", event: observed("b", time.Second), storedAfter: time.Hour, want: true},
		{
			name:  "a copy at once, after a failover",
			event: observed("b", time.Second), storedAfter: 2500 * time.Millisecond, newLeader: true, want: true,
		},
		{name: "another program's event", event: observed("new", time.Second), storedAfter: 2500 * time.Millisecond},
		{
			name:  "another program's event, after a failover",
			event: observed("new", 3*time.Second), storedAfter: 3 * time.Second, newLeader: true,
		},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			filter := newCopyFilter(nil)
			for id, after := range []time.Duration{0, time.Second, 2200 * time.Millisecond} {
				if filter.isCopy(stored("watcher_prod", after), observed(string(rune('a'+id)), after)) {
					t.Fatal("a watcher's own event counts as a copy")
				}
			}
			if test.newLeader {
				positions := journal.Positions{}
				filter.addChanges(positions)
				filter = newCopyFilter(positions)
			}

			if got := filter.isCopy(stored("", test.storedAfter), test.event); got != test.want {
				t.Errorf("isCopy gives %v", got)
			}
		})
	}
}
