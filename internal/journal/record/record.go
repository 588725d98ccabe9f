// Package record is what the pure cores give the journal and get back from it.
package record

import (
	"crypto/sha256"
	"encoding/hex"

	"github.com/taskwire/taskwire/pkg/events"
)

// Record is one change to a core's state: an event, a private note, or both.
// Nothing that it points to changes after it is returned.
type Record struct {
	// Event is nil for a change that subscribers need not hear of.
	Event *events.Event
	// Private is the state that the event does not say. It is stored as JSON and
	// handed back, with the event, to the core's Fold.
	Private any
}

// ID derives an identifier from the facts that make something what it is.
func ID(facts ...string) string {
	buf := make([]byte, 0, 192)
	for _, fact := range facts {
		buf = append(append(buf, fact...), 0)
	}
	sum := sha256.Sum256(buf)
	return hex.EncodeToString(sum[:16])
}
