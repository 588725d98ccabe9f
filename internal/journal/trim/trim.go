// Package trim shortens an event that is too large to publish.
//
// The cores bound each field, but not the sum: a pod can have hundreds of containers, and an outage
// thousands of tasks. So the journal measures each encoded event, and calls [ToFit] for the rare one
// that is over its limit. Only subscribers get the trimmed copy. The cores keep the whole state.
//
// This file finds how much must go. lists.go and alert.go say what goes first.
package trim

import (
	"bytes"
	"encoding/json"
	"sort"

	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// maxItems is more than any list of an event holds.
	maxItems = 4096
	// maxTextBytes is what is left of each text if shorter lists are not enough. Every name fits in it.
	maxTextBytes = 400
)

// ToFit returns a copy of an event that has Trimmed set, and whose JSON has at most maxBytes. It gives up
// as little as it can: first the ends of the long lists, then those of all lists, and last those of texts.
//
// It never drops an alert's sinks, so the copy of an alert with thousands of them can still be too large.
func ToFit(e *events.Event, maxBytes int) (*events.Event, error) {
	if trimmed, fits := keepMost(e, maxBytes, withLongListsCut); fits {
		return trimmed, nil
	}
	if trimmed, fits := keepMost(e, maxBytes, withAllListsCut); fits {
		return trimmed, nil
	}

	e, err := withTextsCut(e)
	if err != nil {
		return nil, err
	}
	trimmed, _ := keepMost(e, maxBytes, withAllListsCut)
	return trimmed, nil
}

// keepMost cuts an event's lists to the greatest length at which it fits, but to no less than one item.
func keepMost(
	e *events.Event, maxBytes int, cut func(e *events.Event, items int) *events.Event,
) (trimmed *events.Event, fits bool) {
	var buf []byte
	isTooLarge := func(items int) bool {
		var err error
		buf, err = eventjson.Append(buf[:0], cut(e, items))
		return err != nil || len(buf) > maxBytes
	}

	items := sort.Search(maxItems, func(fitting int) bool { return isTooLarge(fitting + 1) })
	return cut(e, max(items, 1)), items > 0
}

// withTextsCut returns a copy of an event in which no text is longer than maxTextBytes.
func withTextsCut(e *events.Event) (*events.Event, error) {
	encoded, err := eventjson.Append(nil, e)
	if err != nil {
		return nil, err
	}
	decoder := json.NewDecoder(bytes.NewReader(encoded))
	decoder.UseNumber() // A float64 would round a large integer.
	var document any
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}

	if encoded, err = json.Marshal(cutTexts(document)); err != nil {
		return nil, err
	}
	var shortened events.Event
	return &shortened, json.Unmarshal(encoded, &shortened)
}

// cutTexts cuts the strings and the keys in a decoded JSON value. It also removes control characters,
// which take six bytes each in JSON.
func cutTexts(value any) any {
	switch value := value.(type) {
	case string:
		return text.Clean(value, maxTextBytes)
	case []any:
		for i, item := range value {
			value[i] = cutTexts(item)
		}
	case map[string]any:
		members := make(map[string]any, len(value))
		for key, member := range value {
			members[text.Clean(key, maxTextBytes)] = cutTexts(member)
		}
		return members
	}
	return value
}
