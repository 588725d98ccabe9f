package events

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	checkEvery = 2 * time.Second
	saveEvery  = time.Minute
	// checkpointKey holds guard.safe in a durable consumer's metadata. The server's
	// own numbers would not do: it moves them past expired messages in silence.
	checkpointKey = "taskwire.checkpoint"
)

// guard notices missed events. It errs towards saying so: it cannot know whether
// a message that is gone would have matched the filters.
type guard struct {
	streamID string
	// witness is the latest message received. A restored stream lacks it.
	witness jetstream.MsgMetadata
	// safe is a sequence up to which nothing was removed before it was read.
	safe uint64
	// atOldest says that the reader began with whatever was oldest, so that what
	// expires before its first pull is no loss.
	atOldest bool
	// mustLoad says that events were missed, and Load has not made up for it yet.
	mustLoad bool

	// state and config are the stream's and the consumer's, as last seen.
	state              jetstream.StreamState
	config             jetstream.ConsumerConfig
	checkedAt, savedAt time.Time
}

// identity is the archiver's name for a stream, in a [Position].
func identity(info *jetstream.StreamInfo) string {
	return strconv.FormatInt(info.Created.UnixNano(), 36)
}

func checkpoint(cfg jetstream.ConsumerConfig) (uint64, bool) {
	seq, err := strconv.ParseUint(cfg.Metadata[checkpointKey], 10, 64)
	return seq, err == nil
}

func setCheckpoint(cfg *jetstream.ConsumerConfig, seq uint64) {
	if cfg.Metadata == nil {
		cfg.Metadata = map[string]string{}
	}
	cfg.Metadata[checkpointKey] = strconv.FormatUint(seq, 10)
}

func (g *guard) stillOwed(msg message) { g.safe = min(g.safe, msg.meta.Sequence.Stream-1) }

// checkIsDue is true in every round within the oldest tenth of the stream, where
// retention would otherwise overtake a safe sequence that is merely stale.
func (g *guard) checkIsDue() bool {
	first, last := g.state.FirstSeq, max(g.state.FirstSeq, g.state.LastSeq)
	return g.safe < first+(last-first)/10 || time.Since(g.checkedAt) >= checkEvery
}

func (r *reader) miss(why string) {
	r.report(fmt.Errorf("%w: %s", ErrMissed, why))
	r.mustLoad = r.Load != nil
}

// check comes after a pull, which brought the messages that are held.
func (r *reader) check(ctx context.Context, held int) error {
	lost, err := r.measure(ctx, held)
	if !lost {
		return err
	}
	r.miss(fmt.Sprintf("retention removed messages %d to %d before they were read", r.safe+1, r.state.FirstSeq-1))
	if r.mustLoad {
		return errReopen
	}
	r.safe, r.atOldest, r.savedAt = r.state.FirstSeq-1, true, time.Time{}
	_, err = r.measure(ctx, held)
	return err
}

// measure moves safe forward, unless retention has passed it. The order matters:
// a stream that still has safe+1 vouches for all that was delivered before.
func (r *reader) measure(ctx context.Context, held int) (lost bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	consumer, err := r.consumer.Info(ctx)
	if err != nil {
		return false, err
	}
	stream, err := r.stream.Info(ctx)
	if err != nil {
		return false, err
	}
	if identity(stream) != r.streamID || !r.couldHaveDelivered(consumer.Delivered.Consumer) {
		return false, errReopen
	}
	shared, _ := checkpoint(consumer.Config) // Another process may have seen further.
	earlierEnd := r.state.LastSeq
	r.safe, r.state, r.config, r.checkedAt = max(r.safe, shared), stream.State, consumer.Config, time.Now()
	if first := r.state.FirstSeq; first > r.safe+1 {
		if !r.atOldest {
			return true, nil
		}
		r.safe = first - 1
	}
	r.atOldest = false
	switch {
	case consumer.NumAckPending > held:
		r.safe = max(r.safe, consumer.AckFloor.Stream)
	case consumer.NumPending > 0:
		r.safe = max(r.safe, consumer.Delivered.Stream)
	default:
		r.safe = max(r.safe, consumer.Delivered.Stream, earlierEnd)
	}
	return false, nil
}

// save stores the checkpoint for a named subscription's next process.
func (r *reader) save(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err := r.consumer.Info(ctx) // Its settings may have been changed meanwhile.
	if err != nil {
		return err
	}
	if saved, ok := checkpoint(info.Config); !ok || saved < r.safe {
		setCheckpoint(&info.Config, r.safe)
		_, err = r.stream.UpdateConsumer(ctx, info.Config)
	}
	r.savedAt = time.Now()
	return err
}

// replaced says why the stream is not the one that was being read, if it is not.
func (r *reader) replaced(ctx context.Context) (why string, err error) {
	const restored = "the stream was restored to an older state"
	switch info := r.stream.CachedInfo(); {
	case r.streamID == "":
		return "", nil
	case r.streamID != identity(info):
		return "the stream was deleted and created again", nil
	case info.State.LastSeq < max(r.state.LastSeq, r.witness.Sequence.Stream):
		return restored, nil
	case r.witness.Sequence.Stream == 0:
		return "", nil
	}
	// A restored stream may have grown again, and given the sequence to another message.
	msg, err := r.stream.GetMsg(ctx, r.witness.Sequence.Stream)
	switch {
	case errors.Is(err, jetstream.ErrMsgNotFound):
		return "", nil
	case err == nil && !msg.Time.Equal(r.witness.Timestamp):
		return restored, nil
	}
	return "", err
}
