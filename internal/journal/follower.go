package journal

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	renewEvery = 2 * time.Second
	// staleAfter is how long a marker must stand still before it may be taken.
	staleAfter = 10 * time.Second
)

// ErrDeposed says that the state in memory can no longer be trusted: another
// process has the role, or the stream is not the one it was folded from. Drop
// it and follow again.
var ErrDeposed = errors.New("no longer the writer")

// Role is one writer's part of the stream.
type Role struct {
	// Name is one subject token.
	Name string
	// Events is a subject filter that covers the events that the role writes.
	Events string
	// Metadata are stored in every marker.
	Metadata map[string]string
	// Accept, if set, sees another writer's facts, and refuses to succeed it by
	// returning an error.
	Accept func(facts map[string]string) error
	// ObserveBeforeTakeover makes a process watch a marker stand still for itself, however old
	// the marker is. After an outage that gives the old writer time to store what
	// it has gathered.
	ObserveBeforeTakeover bool
}

// State is what a follower rebuilds from a role's records.
type State interface {
	// Fold applies one record; the event is nil for a private one. An error that
	// wraps errors.ErrUnsupported means that a newer version wrote it.
	Fold(e *events.Event, memo []byte) error
}

// Follower keeps a state up to date with a role's records, ready to take over.
type Follower struct {
	stream *Stream
	role   Role
	state  State

	// Vacant is signalled when the writer gives the role up, or there has been none.
	Vacant   chan struct{}
	caughtUp atomic.Bool
	second   atomic.Bool // another writer is at work

	streamID      string
	retention     retention
	lost          Discontinuity
	beginningGone bool  // retention has been at work, and there is no snapshot
	skipUntil     int64 // records stored by then are in the snapshot
	positions     Positions
	marker        marker
	markerSeq     uint64 // of the last marker folded
	markerAt      time.Time
	previousAt    time.Time // of the marker before it
	tailSeq       uint64    // of the last marker known to exist
	stillSince    time.Time
	askedAt       time.Time
}

// Follow prepares to fold a role's records into state, which must be empty.
func (s *Stream) Follow(role Role, state State) *Follower {
	return &Follower{stream: s, role: role, state: state, positions: Positions{}, Vacant: make(chan struct{}, 1)}
}

// CaughtUp reports that the state is current, so that the process could take
// over at once. It may be called from any goroutine.
func (f *Follower) CaughtUp() bool { return f.caughtUp.Load() && f.stream.Connected() == nil }

// Check returns nil while the follower stands by behind a writer that has
// begun its work. It may be called from any goroutine.
func (f *Follower) Check() error {
	switch {
	case !f.caughtUp.Load():
		return errors.New("catching up with the stream")
	case !f.second.Load():
		return errors.New("waiting for a leader to be elected")
	}
	return f.stream.Connected()
}

// Lead follows the stream until the role is free and permitted returns true,
// then takes it. When it returns a writer, the state holds every stored record.
func (f *Follower) Lead(ctx context.Context, permitted func() bool) (*Writer, error) {
	if err := f.findMarker(ctx); err != nil {
		return nil, err
	}
	after, err := f.restore(ctx)
	if err != nil {
		return nil, err
	}
	reader := f.stream.Read(after, f.role.Events, f.role.privateSubjects())
	defer reader.Close()

	w := newWriter(f.stream, f.role, f.streamID, f.retention)
	for began, announced := time.Now(), false; f.marker.Writer != w.id; {
		if !f.canHear(ctx) {
			f.stillSince = time.Now() // Silence means nothing while we cannot hear.
		}
		// With a broken state, and a leader at work who will store a whole one, start again.
		if f.lost != "" && time.Since(began) > renewEvery && time.Since(f.stillSince) < renewEvery/4 && w.markerSeq == 0 && !f.marker.Released {
			return nil, fmt.Errorf("%w: starting again from the leader's snapshot", ErrDeposed)
		}
		f.caughtUp.Store(f.markerSeq >= f.tailSeq)
		f.second.Store(len(f.positions) > 0 && !f.marker.Released && f.lost == "")
		if f.tailSeq == 0 && !announced { // On a first start too, the Lease is worth trying at once.
			announced = true
			f.announceVacancy()
		}
		if f.free() && permitted() {
			if err := f.claim(ctx, w); err != nil {
				return nil, err
			}
		}
		if err := f.foldSome(ctx, reader, w.id); err != nil {
			return nil, err
		}
	}
	f.caughtUp.Store(true)
	w.Discontinuity = f.lost
	w.start(Cursor{f.streamID, f.markerSeq, f.markerAt.UnixNano()}, f.positions, f.previousAt)
	return w, nil
}

// canHear reports whether a writer's markers would reach us. A server that has
// lost its cluster's quorum stays connected, so once a marker is late it asks.
func (f *Follower) canHear(ctx context.Context) bool {
	if f.stream.Connected() != nil {
		return false
	}
	if !f.role.ObserveBeforeTakeover || time.Since(f.stillSince) < renewEvery+time.Second || time.Since(f.askedAt) < time.Second {
		return true
	}
	stream, err := f.stream.lookUp(ctx)
	f.askedAt = time.Now()
	if err != nil {
		return false
	}
	cluster := stream.CachedInfo().Cluster
	return cluster == nil || cluster.Leader != ""
}

func (f *Follower) announceVacancy() {
	select {
	case f.Vacant <- struct{}{}:
	default:
	}
}

func (f *Follower) free() bool {
	return f.markerSeq >= f.tailSeq && (f.tailSeq == 0 || f.marker.Released || time.Since(f.stillSince) >= staleAfter)
}

// findMarker finds the role's last marker, waiting for the server if need be.
func (f *Follower) findMarker(ctx context.Context) error {
	return retry.Until(ctx, f.stream.log, "stream "+events.Stream, func() error { return f.probe(ctx) })
}

func (f *Follower) probe(ctx context.Context) error {
	stream, err := f.stream.lookUp(ctx)
	if err != nil {
		return err
	}
	first := f.streamID == ""
	if first {
		f.streamID, f.retention = identity(stream.CachedInfo()), retentionOf(stream.CachedInfo())
	}
	if f.streamID != identity(stream.CachedInfo()) {
		return backoff.Permanent(fmt.Errorf("%w: %w", ErrDeposed, Replaced))
	}
	msg, last, err := lastMarker(ctx, stream, f.role.markerSubject(f.streamID))
	if err != nil || msg == nil {
		f.tailSeq = 0
		return err
	}
	if msg.Sequence < f.markerSeq {
		return backoff.Permanent(fmt.Errorf("%w: %w", ErrDeposed, Restored))
	}
	if msg.Sequence != f.tailSeq {
		f.tailSeq, f.stillSince = msg.Sequence, time.Now()
	}
	if first && !f.role.ObserveBeforeTakeover { // Both times are the server's.
		f.stillSince = f.stillSince.Add(-stream.CachedInfo().TimeStamp.Sub(msg.Time))
	}
	return f.accept(last)
}

func (f *Follower) accept(m marker) error {
	if f.role.Accept == nil {
		return nil
	}
	return f.role.Accept(m.Facts)
}

// lastMarker returns a nil message if there is no marker.
func lastMarker(ctx context.Context, stream jetstream.Stream, subject string) (*jetstream.RawStreamMsg, marker, error) {
	var m marker
	msg, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return nil, m, nil
	}
	if err == nil {
		_ = json.Unmarshal(msg.Data, &m) // An unreadable marker is somebody else's.
	}
	return msg, m, err
}

// claim tries to write the role's next marker. Whether it did shows when the
// marker comes by on the stream, after everything the last writer stored.
func (f *Follower) claim(ctx context.Context, w *Writer) error {
	w.markerSeq = f.tailSeq
	if err := w.putMarker(ctx, marker{First: f.tailSeq == 0}); err == nil {
		f.tailSeq, f.stillSince = w.markerSeq, time.Now()
		return nil
	}
	return f.findMarker(ctx)
}
