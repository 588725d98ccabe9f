package rig

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// Tap keeps the checker's own copy of the stream, from its first message on, so
// that what retention discards is still judged.
type Tap struct {
	nats *NATS

	mu       sync.Mutex
	messages []check.Message
}

func startTap(t *testing.T, n *NATS) *Tap {
	tap := &Tap{nats: n}
	var reader sync.WaitGroup
	t.Cleanup(reader.Wait)
	reader.Go(func() {
		for ctx := t.Context(); ctx.Err() == nil; time.Sleep(100 * time.Millisecond) {
			tap.follow(ctx)
		}
	})
	return tap
}

// Messages returns the copy so far.
func (tap *Tap) Messages() []check.Message {
	tap.mu.Lock()
	defer tap.mu.Unlock()
	return slices.Clip(tap.messages)
}

// Last is the last sequence copied.
func (tap *Tap) Last() uint64 {
	if messages := tap.Messages(); len(messages) > 0 {
		return messages[len(messages)-1].Seq
	}
	return 0
}

// follow reads with one consumer until it is in any doubt. Markers come every
// two seconds, so a longer silence may mean that the consumer's server has died.
func (tap *Tap) follow(ctx context.Context) {
	consumer, err := tap.nats.js.CreateConsumer(context.Background(), streamName, jetstream.ConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: tap.Last() + 1,
		AckPolicy: jetstream.AckNonePolicy, MemoryStorage: true, Replicas: 1, InactiveThreshold: 10 * time.Second,
	})
	if err != nil {
		return
	}
	var delivered uint64
	for heard := time.Now(); time.Since(heard) < 3*time.Second && ctx.Err() == nil; {
		batch, err := consumer.Fetch(1000, jetstream.FetchMaxWait(500*time.Millisecond))
		if err != nil {
			return
		}
		for msg := range batch.Messages() {
			meta, err := msg.Metadata()
			if delivered++; err != nil || meta.Sequence.Consumer != delivered || meta.Sequence.Stream <= tap.Last() {
				return
			}
			m := check.Read(meta.Sequence.Stream, meta.Timestamp, msg.Subject(), msg.Headers().Get, msg.Data())
			tap.mu.Lock()
			tap.messages = append(tap.messages, m)
			tap.mu.Unlock()
			heard = time.Now()
		}
		if batch.Error() != nil {
			return
		}
	}
}
