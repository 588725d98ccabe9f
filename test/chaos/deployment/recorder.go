package deployment

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// maxSilence is how long the recorder trusts a consumer that delivers nothing. Leaders write a marker every two
// seconds, so a longer silence may mean that the consumer's server has died.
const maxSilence = 3 * time.Second

// Recorder keeps the checker's copy of the stream, from its first message on. The copy still has the messages that the
// stream discards when it is full.
type Recorder struct {
	nats *NATS

	mu       sync.Mutex
	messages []check.Message
}

// startRecorder reads the stream in the background until the test ends.
func startRecorder(t *testing.T, n *NATS) *Recorder {
	r := &Recorder{nats: n}
	var reading sync.WaitGroup
	t.Cleanup(reading.Wait)
	reading.Go(func() {
		ctx := t.Context()
		for ctx.Err() == nil {
			r.readWithNewConsumer(ctx)
			time.Sleep(pollInterval)
		}
	})
	return r
}

// Messages returns the messages recorded so far.
func (r *Recorder) Messages() []check.Message {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clip(r.messages)
}

// lastSeq returns the sequence of the last message recorded, or zero if there is none.
func (r *Recorder) lastSeq() uint64 {
	messages := r.Messages()
	if len(messages) == 0 {
		return 0
	}
	return messages[len(messages)-1].Seq
}

func (r *Recorder) add(m check.Message) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.messages = append(r.messages, m)
}

// readWithNewConsumer records the messages that follow the last one recorded. It returns at the first sign of trouble,
// because starting again with a new consumer is always safe.
func (r *Recorder) readWithNewConsumer(ctx context.Context) {
	consumer, err := r.nats.js.CreateConsumer(context.Background(), streamName, jetstream.ConsumerConfig{
		DeliverPolicy:     jetstream.DeliverByStartSequencePolicy,
		OptStartSeq:       r.lastSeq() + 1,
		AckPolicy:         jetstream.AckNonePolicy,
		MemoryStorage:     true,
		Replicas:          1,
		InactiveThreshold: 10 * time.Second,
	})
	if err != nil {
		return
	}

	var received uint64
	lastReceivedAt := time.Now()
	for time.Since(lastReceivedAt) < maxSilence && ctx.Err() == nil {
		batch, err := consumer.Fetch(1000, jetstream.FetchMaxWait(500*time.Millisecond))
		if err != nil {
			return
		}
		for msg := range batch.Messages() {
			received++
			meta, err := msg.Metadata()
			if err != nil {
				return
			}
			seq := meta.Sequence.Stream
			missedDelivery := meta.Sequence.Consumer != received
			alreadyRecorded := seq <= r.lastSeq()
			if missedDelivery || alreadyRecorded {
				return
			}
			r.add(check.ParseMessage(seq, meta.Timestamp, msg.Subject(), msg.Headers().Get, msg.Data()))
			lastReceivedAt = time.Now()
		}
		if batch.Error() != nil {
			return
		}
	}
}
