package journal

// This file holds every write that a Writer makes to the stream. All of them go through
// publish, which sets the fence. The package comment gives the protocol.

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strconv"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/journal/eventjson"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// ErrDeposed says that the state in memory cannot be trusted any more. Either another
// process has the role, or the stream is not the one that the state was folded from.
// The caller must drop the state and call [Stream.Follow] again.
var ErrDeposed = errors.New("no longer the writer")

// deposed wraps ErrDeposed and the reason for it.
func deposed(reason error) error { return fmt.Errorf("%w: %w", ErrDeposed, reason) }

// These are the headers of JetStream's atomic batches.
const (
	batchIDHeader       = "Nats-Batch-Id"
	batchSequenceHeader = "Nats-Batch-Sequence"
	batchCommitHeader   = "Nats-Batch-Commit"
)

// waitingToStore completes the log line "waiting for ..." when a write is retried.
const waitingToStore = "NATS to store events"

// storeBatch puts a batch's messages on the stream, and takes note of its positions.
func (w *Writer) storeBatch(ctx context.Context, b batch) error {
	if len(b.messages) == 0 {
		// No message can carry these positions, so they wait for the next marker.
		maps.Copy(w.unstoredPositions, b.positions)
		w.positions.apply(b.positions)
		return nil
	}

	last := b.messages[len(b.messages)-1]
	if len(b.positions) > 0 {
		positions, _ := eventjson.AppendValue(nil, b.positions) // Strings always encode.
		if len(positions) > maxPositionsHeader {
			return usage.Errorf("one step's positions take %d bytes, and a message's headers have room for %d: "+
				"shorten the watcher's selectors", len(positions), maxPositionsHeader)
		}
		w.key.seal(last.Header, positionsHeader, positions)
	}
	w.appendCount++
	last.Header.Set(appendIDHeader, w.id+"."+strconv.FormatUint(w.appendCount, 10))
	if err := w.appendExactlyOnce(ctx, b.messages); err != nil {
		return err
	}

	for key := range b.positions {
		delete(w.unstoredPositions, key)
	}
	w.positions.apply(b.positions)
	return nil
}

// appendExactlyOnce stores messages, retrying until ctx ends, the role is lost, or they prove
// to be more than NATS will ever take.
//
// A try that fails may have been stored all the same, or may still be on its way to the
// server. Simply sending it again could store every record twice. So we first store a new
// marker, which makes the server refuse the earlier try if it arrives late. After that the
// stream gives a final answer to whether the try was stored.
func (w *Writer) appendExactlyOnce(ctx context.Context, messages []*nats.Msg) error {
	seqBefore := w.lastAckedSeq
	last := messages[len(messages)-1]
	tries := 0

	return retry.Until(ctx, w.stream.log, waitingToStore, func() error {
		mayBeStored := tries > 0
		if mayBeStored || w.hasReconnected() {
			// This marker must carry no positions. Ours are from before the append, so if
			// the append was stored, they would overwrite its newer ones.
			if err := w.reloadAndPutMarker(ctx, marker{}); err != nil {
				return err
			}
		}
		if mayBeStored {
			stored, err := w.isAppendStored(ctx, last, seqBefore)
			if err != nil {
				return err
			}
			if stored {
				return nil
			}
		}

		tries++
		batchID := fmt.Sprintf("%s-%d-%d", w.id, w.appendCount, tries)
		return w.publish(ctx, messages, batchID)
	})
}

// isAppendStored looks for an append's last message among those stored after afterSeq.
// An append is atomic, so if its last message is there, all of it is.
func (w *Writer) isAppendStored(ctx context.Context, last *nats.Msg, afterSeq uint64) (bool, error) {
	stream, err := w.stream.lookUp(ctx)
	if err != nil {
		return false, err
	}
	for {
		// This gets the first message on the subject at or after the sequence.
		msg, err := stream.GetMsg(ctx, afterSeq+1, jetstream.WithGetMsgSubject(last.Subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return false, nil
		}
		if err != nil {
			return false, err
		}
		if msg.Header.Get(appendIDHeader) == last.Header.Get(appendIDHeader) {
			return true, nil
		}
		afterSeq = msg.Sequence
	}
}

// renewMarker stores a new marker with all of the positions, retrying until ctx ends or
// the role is lost. Unlike a record, a marker does no harm if it is stored twice.
func (w *Writer) renewMarker(ctx context.Context) error {
	// unstoredPositions adds the keys that have been removed, with empty values.
	renewal := marker{Positions: combine(w.positions, w.unstoredPositions)}
	tried := false
	err := retry.Until(ctx, w.stream.log, waitingToStore, func() error {
		if tried || w.hasReconnected() {
			return w.reloadAndPutMarker(ctx, renewal)
		}
		tried = true
		return w.putMarker(ctx, renewal)
	})

	clear(w.unstoredPositions)
	w.renewedAt = time.Now()
	return err
}

// releaseRole stores a marker that lets a standby take over at once. If that fails, the
// standby only has to wait for staleAfter.
func (w *Writer) releaseRole(ctx context.Context) {
	release := marker{Released: true}
	if err := w.putMarker(ctx, release); err != nil {
		// Stopping the writer may have interrupted a renewal, and left markerSeq behind.
		_ = w.reloadAndPutMarker(ctx, release)
	}
}

// hasReconnected reports whether the client has reconnected since we last checked our
// marker. The server may have been restored from a backup meanwhile. The fence would not
// notice that if the backup has our newest marker but lacks the records after it.
func (w *Writer) hasReconnected() bool { return w.stream.reconnects() != w.reconnectsSeen }

// reloadAndPutMarker checks that the role is still ours, and then stores a marker.
func (w *Writer) reloadAndPutMarker(ctx context.Context, m marker) error {
	if err := w.reloadMarker(ctx); err != nil {
		return err
	}
	return w.putMarker(ctx, m)
}

// reloadMarker reads the newest marker and checks that this writer stored it. If the role
// is lost, it returns an error that wraps ErrDeposed and ends the caller's retries.
//
// Our markerSeq may be stale if an acknowledgement was lost. Do not take the right one from
// the server's "wrong last sequence" error: that may be a new leader's marker, and we would
// then write past the fence.
func (w *Writer) reloadMarker(ctx context.Context) error {
	// Count the reconnects first, so that one during this check leads to another check.
	reconnects := w.stream.reconnects()

	stream, err := w.stream.lookUp(ctx)
	if err != nil {
		return err
	}
	if streamIDOf(stream) != w.streamID {
		return backoff.Permanent(deposed(Replaced))
	}
	newest, err := fetchNewestMarker(ctx, stream, w.role.markerSubject(w.streamID))
	if err != nil {
		return err
	}
	if reason := w.whyRoleIsLost(newest, stream.CachedInfo().State.LastSeq); reason != nil {
		return backoff.Permanent(deposed(reason))
	}

	w.markerSeq = newest.seq
	w.reconnectsSeen = reconnects
	if !newest.exists() {
		// The stream was purged, so the only complete state is the one in our memory.
		w.requestSnapshot()
	}
	return nil
}

// whyRoleIsLost returns nil if the role is still ours, given its newest marker and the
// stream's last sequence.
func (w *Writer) whyRoleIsLost(newest storedMarker, streamLastSeq uint64) error {
	if !newest.exists() {
		if w.SinceLastWrite() < staleAfter {
			// Our marker was purged before any standby could have found it stale, so nobody
			// has led in between. Whoever stores the next marker has the role.
			return nil
		}
		return errors.New("its marker has left the stream")
	}
	if newest.Writer != w.id {
		return errors.New("another process has taken over")
	}
	if newest.seq < w.markerSeq || streamLastSeq < w.lastAckedSeq {
		// The stream lacks messages that the server has acknowledged to us.
		return Restored
	}
	return nil
}

// putMarker tries once to store a marker. The fence makes that a compare-and-set.
func (w *Writer) putMarker(ctx context.Context, m marker) error {
	m.Writer = w.id
	m.Key = w.key
	m.Metadata = w.role.Metadata
	body, _ := eventjson.AppendValue(nil, m) // Strings always encode.

	msg := &nats.Msg{Subject: w.role.markerSubject(w.streamID), Header: nats.Header{}, Data: body}
	if err := w.publish(ctx, []*nats.Msg{msg}, ""); err != nil {
		return err
	}
	w.markerSeq = w.lastAckedSeq
	return nil
}

// publish tries once to store one message, or several as an atomic batch named batchID.
// The server refuses them unless the role's newest marker is the one at w.markerSeq.
func (w *Writer) publish(ctx context.Context, messages []*nats.Msg, batchID string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sentAt := time.Now()

	// The fence goes on the first message. In a batch, the server checks it at the moment
	// when the last message commits, so a takeover cannot slip in between the two.
	first := messages[0]
	first.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.markerSeq, 10))
	first.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, w.role.markerSubject(w.streamID))
	if len(messages) > 1 {
		setBatchHeaders(messages, batchID)
	}

	// Only the last message asks for an acknowledgement, which covers the whole batch.
	lastIndex := len(messages) - 1
	for _, msg := range messages[:lastIndex] {
		if err := w.stream.conn.PublishMsg(msg); err != nil {
			return w.stream.explainWriteError(ctx, err, messages)
		}
	}
	// The client must not retry by itself. Only our callers know when that is safe.
	ack, err := w.stream.js.PublishMsg(ctx, messages[lastIndex], jetstream.WithRetryAttempts(0))
	if err != nil {
		w.storing.SetObstacle(err)
		return w.stream.explainWriteError(ctx, err, messages)
	}

	w.lastAckedSeq = ack.Sequence
	w.mu.Lock()
	w.lastWriteSentAt = sentAt
	w.mu.Unlock()
	return nil
}

func setBatchHeaders(messages []*nats.Msg, batchID string) {
	for i, msg := range messages {
		msg.Header.Set(batchIDHeader, batchID)
		msg.Header.Set(batchSequenceHeader, strconv.Itoa(i+1))
	}
	messages[len(messages)-1].Header.Set(batchCommitHeader, "1")
}
