// Package eventstest helps to test an [events.Handler] without a cluster or a
// NATS server. Make events with [Sample], or load recorded ones with [Read], and
// give them to the handler with [Deliver]:
//
//	failed := eventstest.Sample(events.PodFailed)
//	failed.Data.Pod.Name = "export-7"
//	eventstest.Deliver(t, sub, handle, failed)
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

// Deliver calls a handler with the events that match the subscription's filters,
// in the most awkward way that [events.Subscribe] allows: every event comes twice.
// An ordered subscription gets a, a, b, b; any other gets a, b, b, a.
//
// An error from the handler fails the test, unless it wraps [events.ErrMalformed].
// The subscription's Load is not called.
func Deliver(t testing.TB, sub events.Subscription, handle events.Handler, all ...events.Event) {
	t.Helper()
	for _, original := range deliveryOrder(sub, all) {
		event, body, err := copyThroughJSON(original)
		if err != nil {
			t.Fatalf("%s is not an event that Taskwire could publish: %v", body, err)
			return
		}

		err = handle(t.Context(), event)
		if err != nil && !errors.Is(err, events.ErrMalformed) {
			t.Fatalf("the handler failed on %s of %s: %v", event.Type, event.Subject, err)
			return
		}
	}
}

// deliveryOrder returns each matching event twice, in the order that Deliver describes.
func deliveryOrder(sub events.Subscription, all []events.Event) []events.Event {
	isOrdered := sub.Ordered || sub.Name == ""

	var deliveries, lateRepeats []events.Event
	for _, event := range all {
		if !matchesFilters(event, sub.Filters) {
			continue
		}
		deliveries = append(deliveries, event)
		if isOrdered {
			deliveries = append(deliveries, event)
		} else {
			lateRepeats = append(lateRepeats, event)
		}
	}
	slices.Reverse(lateRepeats)
	return append(deliveries, lateRepeats...)
}

func matchesFilters(event events.Event, filters []events.Filter) bool {
	if len(filters) == 0 {
		return true
	}
	return slices.ContainsFunc(filters, func(filter events.Filter) bool {
		return wildcard.Covers(filter.Subject(), event.NATSSubject())
	})
}

// copyThroughJSON encodes and decodes an event as the stream would, so that each
// delivery is a separate copy with only what JSON carries. It also returns the JSON.
func copyThroughJSON(event events.Event) (events.Event, []byte, error) {
	body, err := json.Marshal(event)
	if err != nil {
		return events.Event{}, nil, err
	}
	decoded, err := events.Decode(body)
	return decoded, body, err
}

// Read returns the events in a file that has one on each line, as printed by
// "taskwire tail -o json" and "taskwire replay -o json". It skips blank lines,
// and fails the test at any other line that is not an event.
func Read(t testing.TB, path string) []events.Event {
	t.Helper()
	text, err := os.ReadFile(path)
	if err != nil {
		t.Fatalf("read events: %v", err)
	}
	const byteOrderMark = "\uFEFF" // Some Windows programs start a file with it.
	text = bytes.TrimPrefix(text, []byte(byteOrderMark))

	var all []events.Event
	for i, line := range bytes.Split(text, []byte("\n")) {
		if len(bytes.TrimSpace(line)) == 0 {
			continue
		}
		event, err := events.Decode(line)
		if err != nil {
			t.Fatalf("%s:%d: %v: write the file with taskwire tail -o json, in UTF-8", path, i+1, err)
			return nil
		}
		all = append(all, event)
	}
	return all
}
