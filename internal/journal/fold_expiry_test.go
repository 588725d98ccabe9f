package journal

import (
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

// interruptedState is a State that calls a function before it folds its first record.
type interruptedState struct {
	once        sync.Once
	beforeFirst func()
}

func (s *interruptedState) Fold(*events.Event, []byte) error {
	s.once.Do(s.beforeFirst)
	return nil
}

func TestAFollowerThatRetentionOvertakesDoesNotLead(t *testing.T) {
	stream := openStream(t, testenv.NATS(t).URL())
	writer, _ := takeRole(t, stream)

	// That is more than the reader and its client can hold between them.
	const count = 6 * readAheadMessages
	for first := 0; first < count; first += maxBatchMessages {
		appendAndSync(t, writer, numberedRecords(first, maxBatchMessages), nil)
	}
	writer.Close(t.Context(), nil)

	state := &interruptedState{beforeFirst: func() {
		purge(t, stream, events.Stream, jetstream.WithPurgeSequence(count-10))
	}}
	successor, err := stream.Follow(testRole, state).Lead(t.Context(), alwaysPermitted)

	if successor != nil {
		successor.stop(errClosed)
	}
	if DiscontinuityIn(err) != Expired {
		t.Fatalf("Lead returned %v, want an error that says %q", err, Expired)
	}
}

func TestOnlyAFollowerThatWasBehindDoubtsASkip(t *testing.T) {
	message := func(seq uint64, stored time.Duration, pending uint64) *Message {
		return &Message{Cursor: Cursor{Stream: "s", Seq: seq, Stamp: int64(stored)}, Pending: pending}
	}
	tests := []struct {
		name           string
		previous, next *Message
		want           bool
	}{
		{"the first message", &Message{}, message(9, time.Hour, 5), false},
		{"no skip", message(1, 0, 5), message(2, time.Hour, 4), false},
		{"caught up", message(1, 0, 0), message(9, renewEvery, 0), false},
		{"behind", message(1, 0, 5), message(9, 0, 0), true},
		{"no marker for too long", message(1, 0, 0), message(9, time.Minute, 0), true},
	}
	for _, test := range tests {
		if got := mayHaveExpiredBetween(test.previous, test.next); got != test.want {
			t.Errorf("%s: got %v, want %v", test.name, got, test.want)
		}
	}
}
