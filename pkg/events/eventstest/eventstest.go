// Package eventstest tests a handler with no cluster and no server.
package eventstest

import (
	"bytes"
	"encoding/json"
	"errors"
	"os"
	"slices"
	"testing"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/pkg/events/internal/wildcard"
)

// Deliver gives a handler the events that a subscription's filters choose, at
// the worst that [events.Subscribe] allows: each comes twice, and unless the
// subscription is ordered, the repeats come last and backwards. It does not call
// the subscription's Load. An error from the handler fails the test, unless it
// wraps [events.ErrMalformed].
func Deliver(t testing.TB, sub events.Subscription, handle events.Handler, all ...events.Event) {
	t.Helper()
	var deliveries, late []events.Event
	for _, e := range all {
		matches := func(f events.Filter) bool { return wildcard.Covers(f.Subject(), e.NATSSubject()) }
		switch {
		case len(sub.Filters) > 0 && !slices.ContainsFunc(sub.Filters, matches):
		case sub.Ordered || sub.Name == "":
			deliveries = append(deliveries, e, e)
		default:
			deliveries, late = append(deliveries, e), append(late, e)
		}
	}
	slices.Reverse(late)
	for _, e := range append(deliveries, late...) {
		// The handler gets a copy of its own, with only what JSON carries.
		body, err := json.Marshal(e)
		if err == nil {
			e, err = events.Decode(body)
		}
		if err != nil {
			t.Fatalf("%s is not an event that Taskwire could publish: %v", body, err)
			return
		}
		if err := handle(t.Context(), e); err != nil && !errors.Is(err, events.ErrMalformed) {
			t.Fatalf("the handler failed on %s of %s: %v", e.Type, e.Subject, err)
			return
		}
	}
}

// Read returns the events in a file with one on each line, as "taskwire tail -o
// json" and "taskwire replay -o json" print them.
func Read(t testing.TB, path string) []events.Event {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("read events: %v", err)
	}
	var all []events.Event
	for i, line := range bytes.Split(bytes.TrimPrefix(text, []byte("\uFEFF")), []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		e, err := events.Decode(line)
		if err != nil {
			t.Fatalf("%s:%d: %v: write the file with taskwire tail -o json, in UTF-8", path, i+1, err)
			return nil
		}
		all = append(all, e)
	}
	return all
}
