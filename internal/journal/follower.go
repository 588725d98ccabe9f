package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/cenkalti/backoff/v4"

	"github.com/taskwire/taskwire/internal/util/progress"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// markerLateAfter is how long after the last marker the next one is overdue.
	markerLateAfter = renewEvery + time.Second
	// markerRecentFor is how long after a marker its writer is taken to be at work.
	markerRecentFor = renewEvery / 4
	// quorumCheckEvery limits how often a follower asks whether NATS has a quorum.
	quorumCheckEvery = time.Second
)

// State is what a follower rebuilds from a role's records.
type State interface {
	// Fold applies one record: its event, which is nil if it has none, and its private
	// state as JSON. An error that wraps errors.ErrUnsupported means that a newer version
	// of Taskwire wrote the record.
	Fold(event *events.Event, private []byte) error
}

// Follower is a standby. It keeps a State up to date with a role's records, so that the
// process can take the role over at once.
type Follower struct {
	// Vacant is signalled when the writer releases the role, or if there has been none.
	Vacant chan struct{}

	stream    *Stream
	role      Role
	streamID  string
	retention retention

	// Other goroutines read these, through CaughtUp and Check.
	caughtUp     atomic.Bool
	leaderAtWork atomic.Bool
	obstacle     obstacle
	// reading counts the batches of messages that have been read, for [Follower.Progress].
	reading progress.Counter

	// state and positions are what has been folded so far.
	state     State
	positions Positions
	largeStep largeStep
	// key opens the sealed headers. It is empty until one of the role's markers has given it.
	key sealKey
	// discontinuity is set if records are missing from state.
	discontinuity Discontinuity
	// startMayBeLost is set if there is no snapshot and retention has trimmed the stream.
	// The role's first message then shows whether it has lost anything: see noteRoleMessage.
	startMayBeLost bool
	// skipThroughNanos is set when the stream does not go on from the snapshot, and so is
	// read from its start. Messages stored up to this time are in the snapshot already.
	skipThroughNanos int64
	// lastRead is the last message that the reader has given us.
	lastRead Message
	// partial is the start of a record whose last chunk is still to come.
	partial partialRecord

	// folded is the last marker that has been folded, and previousMarkerAt is when the one
	// before it was stored.
	folded           storedMarker
	previousMarkerAt time.Time
	// newestMarkerSeq is the newest marker that we know of, folded or not. It is zero if the
	// role has none.
	newestMarkerSeq uint64
	// quietSince is the time, by our own clock, from which we count towards staleAfter.
	quietSince      time.Time
	quorumCheckedAt time.Time
	// claimErr is why our last claim failed, unless a marker has appeared since.
	claimErr error
}

// Follow prepares to fold a role's records into state, which must be empty. Nothing is
// read until [Follower.Lead] is called.
func (s *Stream) Follow(role Role, state State) *Follower {
	return &Follower{
		Vacant:    make(chan struct{}, 1),
		stream:    s,
		role:      role,
		state:     state,
		positions: Positions{},
	}
}

// CaughtUp reports whether the state is current, so that the process could take over at
// once. It may be called from any goroutine.
func (f *Follower) CaughtUp() bool { return f.caughtUp.Load() && f.stream.Connected() == nil }

// Check is a readiness check. It returns nil while the follower is caught up with a leader
// that has begun its work. It may be called from any goroutine.
func (f *Follower) Check() error {
	if err := f.obstacle.get(); err != nil && f.stream.Connected() == nil {
		return err
	}
	if !f.caughtUp.Load() {
		return errors.New("catching up with the stream")
	}
	if !f.leaderAtWork.Load() {
		return errors.New("waiting for a leader to be elected")
	}
	return f.stream.Connected()
}

// Lead follows the stream until the role is free and permitted returns true, and then takes
// the role. When it returns a writer, the state holds every stored record.
func (f *Follower) Lead(ctx context.Context, permitted func() bool) (*Writer, error) {
	if err := f.findNewestMarker(ctx); err != nil {
		return nil, err
	}
	resumeAfter, err := f.restoreSnapshot(ctx)
	if err != nil {
		return nil, err
	}
	reader := f.stream.Read(resumeAfter, f.role.Events, f.role.privateFilter())
	defer reader.Close()

	writer := newWriter(f.stream, f.role, f.streamID, f.retention)
	if err := f.followUntilLeading(ctx, reader, writer, permitted); err != nil {
		return nil, err
	}

	f.caughtUp.Store(true)
	f.obstacle.set(nil)
	writer.Discontinuity = f.discontinuity
	writer.LastActive = f.previousMarkerAt
	writer.enqueue(publishingSteps(f.largeStep.unpublished)...)
	writer.start(cursorAt(f.streamID, f.folded.seq, f.folded.storedAt), f.positions)
	return writer, nil
}

// followUntilLeading folds records, and claims the role for writer whenever it is free.
//
// It returns only when writer's own marker has come back through reader. The marker's
// acknowledgement would not be enough: the old leader may have stored records just before
// it, and the state must include them.
func (f *Follower) followUntilLeading(
	ctx context.Context, reader *Reader, writer *Writer, permitted func() bool,
) error {
	began := time.Now()
	announcedUnusedRole := false

	for f.folded.Writer != writer.id {
		if !f.canReceiveMarkers(ctx) {
			// The leader may be fine. Time that we spend cut off must not count against it.
			f.quietSince = time.Now()
		}
		if f.shouldRestartFromSnapshot(began, writer) {
			return deposed(errors.New("starting again from the leader's snapshot"))
		}
		f.updateReadiness(reader)

		if f.newestMarkerSeq == 0 && !announcedUnusedRole {
			// On the very first start, too, the watcher should try for its Lease at once.
			announcedUnusedRole = true
			notify(f.Vacant)
		}
		if f.isRoleFree() && permitted() {
			if err := f.claimRole(ctx, writer); err != nil {
				return err
			}
		}
		if err := f.foldNextMessages(ctx, reader, writer.id); err != nil {
			return err
		}
	}
	return nil
}

// canReceiveMarkers reports whether a leader's markers would reach us.
//
// Being connected does not prove it: a server whose cluster has lost its quorum keeps its
// clients, but stores nothing. So once a marker is late, a role with ObserveBeforeTakeover
// asks whether the stream has a leader among the servers.
func (f *Follower) canReceiveMarkers(ctx context.Context) bool {
	if f.stream.Connected() != nil {
		return false
	}
	markerIsLate := time.Since(f.quietSince) >= markerLateAfter
	checkedRecently := time.Since(f.quorumCheckedAt) < quorumCheckEvery
	if !f.role.ObserveBeforeTakeover || !markerIsLate || checkedRecently {
		return true
	}

	stream, err := f.stream.lookUp(ctx)
	f.quorumCheckedAt = time.Now()
	if err != nil {
		return false
	}
	cluster := stream.CachedInfo().Cluster
	return cluster == nil || cluster.Leader != ""
}

// shouldRestartFromSnapshot reports whether our state lacks records while another process
// is leading. That leader will store a complete snapshot, so starting again from it is
// better than one day taking over with what we have.
func (f *Follower) shouldRestartFromSnapshot(began time.Time, writer *Writer) bool {
	if f.discontinuity == "" {
		return false
	}
	if time.Since(began) <= renewEvery {
		// It is too early to tell. A marker that we found at the start looks recent even if
		// its writer is dead.
		return false
	}
	if writer.markerSeq != 0 {
		// We have claimed the role, so a recent marker may be our own.
		return false
	}
	return time.Since(f.quietSince) < markerRecentFor && !f.folded.Released
}

func (f *Follower) updateReadiness(reader *Reader) {
	f.obstacle.set(cmp.Or(reader.obstacle.get(), f.claimErr))
	f.caughtUp.Store(f.hasFoldedNewestMarker())

	// A leader has begun its work once it has stored a position.
	hasBegun := len(f.positions) > 0
	f.leaderAtWork.Store(hasBegun && !f.folded.Released && f.discontinuity == "")
}

func (f *Follower) hasFoldedNewestMarker() bool { return f.folded.seq >= f.newestMarkerSeq }

// isRoleFree reports whether we are caught up, and the role is unused, released or stale.
func (f *Follower) isRoleFree() bool {
	if !f.hasFoldedNewestMarker() {
		return false
	}
	return f.newestMarkerSeq == 0 || f.folded.Released || time.Since(f.quietSince) >= staleAfter
}

// claimRole tries to store the role's next marker. If several processes try at once, the
// server lets only one succeed.
func (f *Follower) claimRole(ctx context.Context, writer *Writer) error {
	writer.key = cmp.Or(f.key, writer.key)
	writer.markerSeq = f.newestMarkerSeq
	err := writer.putMarker(ctx, marker{First: f.newestMarkerSeq == 0})
	if err == nil {
		f.noteNewestMarker(writer.markerSeq)
		return nil
	}
	if usage.Is(err) {
		return err
	}

	// Another process may have been faster, or only the acknowledgement may be lost. Folding up
	// to the newest marker will show which. If there is no new marker, NATS does not take ours.
	markerBefore := f.newestMarkerSeq
	if err := f.findNewestMarker(ctx); err != nil {
		return err
	}
	if f.newestMarkerSeq == markerBefore {
		f.noteFailedClaim(err)
	}
	return nil
}

// noteFailedClaim keeps the reason for the readiness check, and logs the first of a series.
func (f *Follower) noteFailedClaim(err error) {
	if f.claimErr == nil {
		f.stream.log.Warn().Err(err).Msg("waiting for NATS to store a marker")
	}
	f.claimErr = fmt.Errorf("cannot store a marker in NATS: %w", err)
}

// noteNewestMarker records that a marker has appeared, which restarts the wait for staleAfter.
func (f *Follower) noteNewestMarker(seq uint64) {
	f.newestMarkerSeq = seq
	f.claimErr = nil
	f.quietSince = time.Now()
}

// findNewestMarker asks the server for the role's newest marker, waiting for it if need be.
func (f *Follower) findNewestMarker(ctx context.Context) error {
	return retry.Until(ctx, f.stream.log, "stream "+events.Stream, func() error {
		return f.tryFindNewestMarker(ctx)
	})
}

func (f *Follower) tryFindNewestMarker(ctx context.Context) error {
	stream, err := f.stream.lookUp(ctx)
	if err != nil {
		return err
	}
	info := stream.CachedInfo()
	isFirstLook := f.streamID == ""
	if isFirstLook {
		f.streamID = streamIDOf(stream)
		f.retention = retentionOf(info)
	}
	if f.streamID != streamIDOf(stream) {
		return backoff.Permanent(deposed(Replaced))
	}

	newest, err := fetchNewestMarker(ctx, stream, f.role.markerSubject(f.streamID))
	if err != nil || !newest.exists() {
		f.newestMarkerSeq = 0
		return err
	}
	if newest.seq < f.folded.seq {
		return backoff.Permanent(deposed(Restored))
	}
	if newest.seq != f.newestMarkerSeq {
		f.noteNewestMarker(newest.seq)
	}
	f.key = cmp.Or(f.key, newest.Key)
	if isFirstLook && !f.role.ObserveBeforeTakeover {
		// The marker's age counts towards staleAfter. Both of these times are the server's,
		// so it does not matter if our clock differs.
		age := info.TimeStamp.Sub(newest.storedAt)
		f.quietSince = f.quietSince.Add(-age)
	}
	return f.role.checkPredecessor(newest.Metadata)
}
