// Package record defines what the two cores, normalize and alerting, hand to the journal.
// It is a package of its own so that the cores need not import NATS.
package record

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// idBytes is how much of the hash an ID keeps.
	idBytes = 16
	// typicalInputBytes lets ID join the usual parts on the stack.
	typicalInputBytes = 192
)

// Record is one change to a core's state. It has an event, private state, or both.
//
// A core must not change anything that a record points to after returning it, since another
// goroutine may encode it later.
type Record struct {
	// Event is nil for a change that is of no interest to subscribers.
	Event *events.Event
	// Private is the state that the event does not carry, such as a timer's deadline. It is
	// stored as JSON and handed back, with the event, to the core's Fold.
	Private any
}

// ID hashes parts into 32 hexadecimal digits. The same parts always give the same id, so an
// event that is published again keeps its id, and subscribers can drop the duplicate.
func ID(parts ...string) string {
	input := make([]byte, 0, typicalInputBytes)
	for _, part := range parts {
		input = append(input, part...)
		input = append(input, 0) // This keeps "ab", "c" apart from "a", "bc".
	}
	sum := sha256.Sum256(input)
	return hex.EncodeToString(sum[:idBytes])
}
