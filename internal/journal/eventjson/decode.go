package eventjson

import (
	"fmt"

	fastjson "github.com/goccy/go-json"

	"github.com/taskwire/taskwire/pkg/events"
)

// Decode parses and validates an event, as [events.Decode] does. Its errors wrap
// [events.ErrMalformed].
//
// It uses a faster JSON library, which pkg/events avoids so that subscribers need not depend
// on it. BenchmarkDecode shows a pod's event read three to four times as fast.
func Decode(body []byte) (events.Event, error) {
	var event events.Event
	if err := fastjson.Unmarshal(body, &event); err != nil {
		return events.Event{}, fmt.Errorf("%w: %w", events.ErrMalformed, err)
	}
	if err := event.Validate(); err != nil {
		return events.Event{}, err
	}
	return event, nil
}
