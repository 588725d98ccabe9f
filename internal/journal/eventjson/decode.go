// Package eventjson writes and reads events several times faster than
// encoding/json, to which its tests hold it equal.
package eventjson

import (
	"github.com/goccy/go-json"

	"github.com/taskwire/taskwire/pkg/events"
)

// Decode is [events.Decode], which does without a library for its importers' sake.
func Decode(body []byte) (events.Event, error) {
	var e events.Event
	if json.Unmarshal(body, &e) != nil || e.Validate() != nil {
		return events.Decode(body) // So that the error is the same too.
	}
	return e, nil
}
