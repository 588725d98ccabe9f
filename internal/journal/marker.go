package journal

import (
	"context"
	"encoding/json"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// renewEvery is how often a writer stores a new marker.
	renewEvery = 2 * time.Second
	// staleAfter is how long a role must go without a new marker before another process
	// may take it.
	staleAfter = 10 * time.Second
)

// marker is the body of a message on a role's marker subject. Whoever stored the newest
// marker has the role. The JSON names are a stored format.
type marker struct {
	// Writer is a random id. A process gets a new one each time it takes the role.
	Writer string `json:"writer"`
	// First is set if the role had no marker before this one. A follower that reads it
	// knows that retention has removed none of the role's records.
	First bool `json:"first,omitempty"`
	// Released is set by a writer that gives the role up, so that a standby need not wait
	// for staleAfter.
	Released bool `json:"released,omitempty"`
	// Key opens the sealed headers of the role's messages.
	Key sealKey `json:"key,omitempty"`
	// Metadata is the writer's Role.Metadata.
	Metadata map[string]string `json:"facts,omitempty"`
	// Positions holds all of the role's positions, in a marker that is a routine renewal.
	Positions Positions `json:"positions,omitempty"`
}

// storedMarker is a marker with its place on the stream. The zero value means no marker.
type storedMarker struct {
	marker
	seq      uint64
	storedAt time.Time // by the server's clock
}

func (m storedMarker) exists() bool { return m.seq > 0 }

// fetchNewestMarker asks the server for the last marker on a subject. Finding none is
// not an error.
func fetchNewestMarker(ctx context.Context, stream jetstream.Stream, subject string) (storedMarker, error) {
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return storedMarker{}, nil
	}
	if err != nil {
		return storedMarker{}, err
	}

	newest := storedMarker{seq: msg.Sequence, storedAt: msg.Time}
	// A marker that cannot be parsed has no Writer, and so counts as another process's.
	_ = json.Unmarshal(msg.Data, &newest.marker)
	return newest, nil
}
