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
	retentionCheckInterval = 2 * time.Second
	checkpointSaveInterval = time.Minute

	// checkpointKey is where a durable consumer's metadata stores the checkpoint.
	// The consumer's own sequences cannot serve instead, because the server moves
	// them past expired messages without telling anyone.
	checkpointKey = "taskwire.checkpoint"
)

// lossDetector is the part of a reader's state that detects missed events. They
// can be missed in two ways: retention removes them before they are read (see
// checkRetention), or the stream is replaced (see checkStreamReplaced).
//
// It can report a loss when there was none, because nobody can tell whether a
// message that is gone would have matched the subscription's filters.
type lossDetector struct {
	// checkpoint is a stream sequence up to which no message was removed before it
	// was read. So if the stream no longer has checkpoint+1, events may be missing.
	checkpoint uint64
	// startsAtOldest is true while a new consumer is to begin with whatever message
	// is oldest. Messages that expire before its first pull are then not a loss.
	startsAtOldest bool
	// lastReceived is the latest message pulled. A stream that was restored from an
	// older backup does not contain it.
	lastReceived jetstream.MsgMetadata
	// mustLoad is true if events were missed and Load has not yet made up for them.
	mustLoad bool

	// These three describe the stream and the consumer as last seen.
	streamID       string
	streamState    jetstream.StreamState
	consumerConfig jetstream.ConsumerConfig

	// checkedAt and savedAt are when the checkpoint was last advanced and last stored.
	checkedAt time.Time
	savedAt   time.Time
}

// streamID tells a stream from an earlier one of the same name, by its creation
// time. The archiver computes Position.Stream in the same way.
func streamID(info *jetstream.StreamInfo) string {
	return strconv.FormatInt(info.Created.UnixNano(), 36)
}

func (d *lossDetector) rememberStream(info *jetstream.StreamInfo) {
	d.streamID = streamID(info)
	d.streamState = info.State
}

// keepCheckpointBefore moves the checkpoint back before a message that has yet
// to be handled, so that it counts as missed if retention removes it.
func (d *lossDetector) keepCheckpointBefore(msg message) {
	d.checkpoint = min(d.checkpoint, msg.meta.Sequence.Stream-1)
}

// retentionCheckIsDue is true every few seconds, and for every batch while the
// checkpoint is in the oldest tenth of the stream. There, retention could pass a
// checkpoint that is merely out of date, and cause a false report.
func (d *lossDetector) retentionCheckIsDue() bool {
	first := d.streamState.FirstSeq
	last := max(first, d.streamState.LastSeq) // In an empty stream, LastSeq is below FirstSeq.
	endOfOldestTenth := first + (last-first)/10
	return d.checkpoint < endOfOldestTenth || time.Since(d.checkedAt) >= retentionCheckInterval
}

// reportMissed passes ErrMissed to OnError, and has the next open call Load if there is one.
func (r *reader) reportMissed(reason string) {
	r.report(fmt.Errorf("%w: %s", ErrMissed, reason))
	r.mustLoad = r.Load != nil
}

// checkRetention reports any messages that retention removed before they were
// read. It runs after a pull; batchSize is how many messages that pull brought.
func (r *reader) checkRetention(ctx context.Context, batchSize int) error {
	missed, err := r.advanceCheckpoint(ctx, batchSize)
	if err != nil {
		return err
	}
	if !missed {
		return nil
	}

	lastRemoved := r.streamState.FirstSeq - 1
	r.reportMissed(fmt.Sprintf("retention removed messages %d to %d before they were read",
		r.checkpoint+1, lastRemoved))
	if r.mustLoad {
		return errReopen
	}

	// Without a Load, all that can be done is to go on with the oldest message left.
	r.checkpoint = lastRemoved
	r.startsAtOldest = true
	r.savedAt = time.Time{} // Save with this batch, so that a restart does not report the loss again.
	_, err = r.advanceCheckpoint(ctx, batchSize)
	return err
}

// advanceCheckpoint moves the checkpoint up to what the consumer has read. If
// retention has already passed the checkpoint, it returns true instead.
//
// The consumer must be read before the stream. If the stream then still has
// checkpoint+1, nothing had been removed when the consumer made its deliveries.
func (r *reader) advanceCheckpoint(ctx context.Context, batchSize int) (missed bool, err error) {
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
	if streamID(stream) != r.streamID || !r.isExpectedDeliveryCount(consumer.Delivered.Consumer) {
		return false, errReopen
	}

	previousLastSeq := r.streamState.LastSeq
	r.streamState = stream.State
	r.consumerConfig = consumer.Config
	r.checkedAt = time.Now()

	// Another process of the same subscription may have saved a later checkpoint.
	stored, _ := storedCheckpoint(consumer.Config)
	r.checkpoint = max(r.checkpoint, stored)

	if stream.State.FirstSeq > r.checkpoint+1 {
		if !r.startsAtOldest {
			return true, nil
		}
		r.checkpoint = stream.State.FirstSeq - 1
	}
	r.startsAtOldest = false
	r.checkpoint = max(r.checkpoint, readThrough(consumer, batchSize, previousLastSeq))
	return false, nil
}

// readThrough returns the stream sequence up to which the consumer needs nothing
// more from the stream. The batchSize messages that this process holds count as
// read. previousLastSeq is where the stream ended before the consumer was looked at.
func readThrough(consumer *jetstream.ConsumerInfo, batchSize int, previousLastSeq uint64) uint64 {
	switch {
	case consumer.NumAckPending > batchSize:
		// Other messages are unacknowledged too, and may have to be delivered again.
		return consumer.AckFloor.Stream
	case consumer.NumPending > 0:
		return consumer.Delivered.Stream
	default:
		// Nothing is pending, so the messages after the last delivery did not match the filters.
		return max(consumer.Delivered.Stream, previousLastSeq)
	}
}

// saveCheckpoint stores a named subscription's checkpoint for its next process.
func (r *reader) saveCheckpoint(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	// Read the config afresh, so that the update does not undo someone else's change.
	info, err := r.consumer.Info(ctx)
	if err != nil {
		return err
	}

	stored, ok := storedCheckpoint(info.Config)
	if !ok || stored < r.checkpoint {
		setStoredCheckpoint(&info.Config, r.checkpoint)
		_, err = r.stream.UpdateConsumer(ctx, info.Config)
	}
	r.savedAt = time.Now()
	return err
}

// storedCheckpoint returns the checkpoint in a consumer's metadata, if there is one.
func storedCheckpoint(cfg jetstream.ConsumerConfig) (seq uint64, ok bool) {
	seq, err := strconv.ParseUint(cfg.Metadata[checkpointKey], 10, 64)
	return seq, err == nil
}

func setStoredCheckpoint(cfg *jetstream.ConsumerConfig, seq uint64) {
	if cfg.Metadata == nil {
		cfg.Metadata = map[string]string{}
	}
	cfg.Metadata[checkpointKey] = strconv.FormatUint(seq, 10)
}

// checkStreamReplaced reports a loss if the stream was created again or restored
// since it was last seen. It then forgets the sequences of the old stream.
func (r *reader) checkStreamReplaced(ctx context.Context) error {
	reason, err := r.replacementReason(ctx)
	if err != nil {
		return err
	}
	if reason == "" {
		return nil
	}

	r.reportMissed(reason)
	r.mirror = mirrorWatch{}
	r.checkpoint = 0
	r.startsAtOldest = true
	r.lastReceived = jetstream.MsgMetadata{}
	r.lastHandled.Sequence.Stream = 0 // Its timestamp stays, for startWhereInterrupted.
	return nil
}

// replacementReason says why the stream is not the one that was being read. It
// returns "" if it is the same stream, or if none has been read yet.
func (r *reader) replacementReason(ctx context.Context) (string, error) {
	const (
		recreated = "the stream was deleted and created again"
		restored  = "the stream was restored to an older state"
	)
	info := r.stream.CachedInfo()
	lastReceivedSeq := r.lastReceived.Sequence.Stream
	switch {
	case r.streamID == "":
		return "", nil
	case r.streamID != streamID(info):
		return recreated, nil
	case info.State.LastSeq < max(r.streamState.LastSeq, lastReceivedSeq):
		return restored, nil
	case lastReceivedSeq == 0:
		return "", nil
	}

	// A restored stream may have grown past its old end. If so, the sequence of the
	// last message received belongs to another message, with another timestamp.
	msg, err := r.stream.GetMsg(ctx, lastReceivedSeq)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return "", nil
	}
	if err != nil {
		return "", err
	}
	if !msg.Time.Equal(r.lastReceived.Timestamp) {
		return restored, nil
	}
	return "", nil
}
