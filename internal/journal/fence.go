package journal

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

	"github.com/taskwire/taskwire/internal/util/retry"
)

// store puts a batch on the stream exactly once, however long that takes.
func (w *Writer) store(ctx context.Context, batch step) error {
	if len(batch.messages) > 0 {
		moved := batch.positions // The rest can wait for a marker.
		last := batch.messages[len(batch.messages)-1]
		if len(moved) > 0 {
			header, _ := toJSON(moved) // Strings always encode.
			last.Header.Set(positionsHeader, ascii(header))
		}
		w.appends++
		last.Header.Set(appendHeader, w.id+"."+strconv.FormatUint(w.appends, 10))
		if err := w.appendOnce(ctx, batch.messages); err != nil {
			return err
		}
		for key := range moved {
			delete(w.unstored, key)
		}
	} else {
		maps.Copy(w.unstored, batch.positions)
	}
	w.positions.merge(batch.positions)
	return nil
}

func (w *Writer) appendOnce(ctx context.Context, messages []*nats.Msg) error {
	before, doubtful, tries := w.lastSeq, false, 0
	return retry.Until(ctx, w.stream.log, "NATS to store events", func() error {
		if doubtful || w.reconnected() {
			// A new marker voids whatever is still on its way, so what is on the
			// stream after it is final. It must not carry positions: if the append
			// did land, they would take its own back.
			if err := w.refence(ctx, marker{}); err != nil {
				return err
			}
		}
		if doubtful {
			if landed, err := w.landed(ctx, messages[len(messages)-1], before); landed || err != nil {
				return err
			}
		}
		doubtful, tries = true, tries+1
		return w.publish(ctx, messages, fmt.Sprintf("%s-%d-%d", w.id, w.appends, tries))
	})
}

// renew writes the next marker, with every position.
func (w *Writer) renew(ctx context.Context) error {
	m, failed := marker{Positions: union(w.positions, w.unstored)}, false
	err := retry.Until(ctx, w.stream.log, "NATS to store events", func() error {
		if failed || w.reconnected() {
			return w.refence(ctx, m)
		}
		failed = true
		return w.putMarker(ctx, m)
	})
	clear(w.unstored)
	w.markerAt = time.Now()
	return err
}

// reconnected reports that the server may not be as it was left.
func (w *Writer) reconnected() bool { return w.stream.nc.Stats().Reconnects != w.reconnects }

// refence checks that the role is still this writer's, and writes a new marker.
func (w *Writer) refence(ctx context.Context, m marker) error {
	if err := w.adoptMarker(ctx); err != nil {
		return err
	}
	return w.putMarker(ctx, m)
}

// adoptMarker reads the last marker, which can be one whose answer was lost.
// Taking the sequence from a refusal instead would defeat the fence.
func (w *Writer) adoptMarker(ctx context.Context) error {
	deposed := func(why error) error { return backoff.Permanent(fmt.Errorf("%w: %w", ErrDeposed, why)) }
	reconnects := w.stream.nc.Stats().Reconnects
	stream, err := w.stream.lookUp(ctx)
	if err != nil {
		return err
	}
	if identity(stream.CachedInfo()) != w.streamID {
		return deposed(Replaced)
	}
	msg, last, err := lastMarker(ctx, stream, w.role.markerSubject(w.streamID))
	switch {
	case err != nil:
		return err
	case msg == nil && w.SinceLastWrite() < staleAfter:
		// It was purged, too soon for anyone to have found it stale. Whoever writes
		// the next one has the role, and ours is the only whole state.
		w.markerSeq, w.reconnects = 0, reconnects
		w.mu.Lock()
		w.snapshots.urgent = true
		w.mu.Unlock()
		return nil
	case msg == nil:
		return deposed(errors.New("its marker has left the stream"))
	case last.Writer != w.id:
		return deposed(errors.New("another process has taken over"))
	case msg.Sequence < w.markerSeq, stream.CachedInfo().State.LastSeq < w.lastSeq:
		return deposed(Restored)
	}
	w.markerSeq, w.reconnects = msg.Sequence, reconnects
	return nil
}

// landed looks for an append's last message among those stored after a sequence.
func (w *Writer) landed(ctx context.Context, last *nats.Msg, after uint64) (bool, error) {
	stream, err := w.stream.lookUp(ctx)
	for err == nil {
		var msg *jetstream.RawStreamMsg
		if msg, err = stream.GetMsg(ctx, after+1, jetstream.WithGetMsgSubject(last.Subject)); err == nil {
			if msg.Header.Get(appendHeader) == last.Header.Get(appendHeader) {
				return true, nil
			}
			after = msg.Sequence
		}
	}
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return false, nil
	}
	return false, err
}

func (w *Writer) putMarker(ctx context.Context, m marker) error {
	m.Writer, m.Facts = w.id, w.role.Metadata
	body, _ := toJSON(m) // Strings always encode.
	err := w.publish(ctx, []*nats.Msg{{Subject: w.role.markerSubject(w.streamID), Header: nats.Header{}, Data: body}}, "")
	if err == nil {
		w.markerSeq = w.lastSeq
	}
	return err
}

// publish sends one fenced message, or an atomic batch. The server checks the
// fence on a batch's first message when the last one commits it.
func (w *Writer) publish(ctx context.Context, messages []*nats.Msg, batchID string) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	sent := time.Now()
	first, last := messages[0], messages[len(messages)-1]
	first.Header.Set(jetstream.ExpectedLastSubjSeqHeader, strconv.FormatUint(w.markerSeq, 10))
	first.Header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, w.role.markerSubject(w.streamID))
	if len(messages) > 1 {
		last.Header.Set("Nats-Batch-Commit", "1")
		for i, msg := range messages {
			msg.Header.Set("Nats-Batch-Id", batchID)
			msg.Header.Set("Nats-Batch-Sequence", strconv.Itoa(i+1))
		}
		for _, msg := range messages[:len(messages)-1] {
			if err := w.stream.nc.PublishMsg(msg); err != nil {
				return err
			}
		}
	}
	ack, err := w.stream.js.PublishMsg(ctx, last, jetstream.WithRetryAttempts(0))
	if err != nil {
		return err
	}
	w.lastSeq = ack.Sequence
	w.mu.Lock()
	w.confirmed = sent
	w.mu.Unlock()
	return nil
}
