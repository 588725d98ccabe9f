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

// DataAs returns the "data" of an event that [Decode] has accepted, as another type than [events.Data]. T must take
// any JSON object, as a [json.RawMessage] or a struct of those does.
func DataAs[T any](body []byte) T {
	var envelope struct{ Data T }
	_ = fastjson.Unmarshal(body, &envelope) // Decode has read the same bytes.
	return envelope.Data
}
