package watcher

import (
	"cmp"
	"context"
	"fmt"
	"sync/atomic"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
)

const (
	// drainTimeout is how long a leader that steps aside has to store what it has read.
	drainTimeout = 3 * time.Second
	// natsPollInterval is how often a leader that has lost the Lease looks whether NATS is back.
	natsPollInterval = 100 * time.Millisecond
)

// errLeaseLost ends a term in which the Lease could not be renewed.
var errLeaseLost = fmt.Errorf("%w: the Lease was not renewed", journal.ErrDeposed)

// runTerm stands by, leads for as long as it can, and steps aside. It returns an error that wraps journal.ErrDeposed if
// the watcher should stand by again.
func (w *watcher) runTerm(ctx context.Context) error {
	ctx, endTerm := context.WithCancelCause(ctx)
	defer endTerm(nil)

	// Stand by: fold the stream into a new core, and campaign for the Lease.
	core := normalize.New(w.coreConfig)
	follower := w.stream.Follow(w.role(), core)
	w.status.Use(follower.Check)

	// A standby takes the Lease only once it has caught up. A leader stops renewing it if it cannot store or watch.
	var leading atomic.Pointer[feed.Term]
	canLead := func() bool {
		if term := leading.Load(); term != nil {
			return term.CanKeepLeading()
		}
		return follower.CaughtUp()
	}
	election := w.startElection(canLead, follower.Vacant, endTerm)

	watchdog := w.process.Watchdog
	stopWatching := watchdog.Watch("standby", follower.Progress)
	writer, err := follower.Lead(ctx, election.mayLead)
	stopWatching()
	if err != nil {
		election.release()
		return causeOr(ctx, err)
	}
	defer stepAside(ctx, writer, election)
	defer watchdog.Watch("store", writer.StoreProgress)()
	defer watchdog.Watch("snapshot", writer.SnapshotProgress)()
	go endTermWhenDeposed(ctx, writer, election, endTerm)

	// Lead.
	w.cfg.Log.Info().Str("name", w.process.Name).Msg("elected leader")
	f := feed.New(w.process, core, writer)
	f.AnnounceElected()
	if loss := cmp.Or(writer.Discontinuity, w.lastTermLoss); loss != "" {
		f.AnnounceGap("stream", "Stored events were lost: "+string(loss)+".", writer.LastActive)
	}

	term := w.newTerm(f, writer)
	leading.Store(term)
	err = w.lead(ctx, f, term)
	w.lastTermLoss = journal.DiscontinuityIn(writer.Err())
	return causeOr(ctx, err)
}

// stepAside stores what is queued, frees the Lease, and then gives up the journal's marker. The marker comes last
// because standbys watch it, and try for the Lease as soon as it is free.
func stepAside(ctx context.Context, writer *journal.Writer, election election) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), drainTimeout)
	defer cancel()
	writer.Close(ctx, election.release)
}

// endTermWhenDeposed ends the term when the journal refuses our records, or when the Lease is lost.
func endTermWhenDeposed(ctx context.Context, writer *journal.Writer, election election, endTerm func(error)) {
	select {
	case <-ctx.Done():
	case <-writer.Done():
		endTerm(writer.Err())
	case <-election.lost:
		// The Lease may have been lost because NATS is away for everyone. Then no successor can publish either, and
		// the changes in the meantime would be lost. So keep reading until our records are stored or refused.
		waitForNATS(ctx, writer)
		if err := writer.Sync(ctx); err != nil {
			endTerm(err)
			return
		}
		endTerm(errLeaseLost)
	}
}

// waitForNATS returns once the writer gets through to the stream, has failed for good, or ctx has ended.
func waitForNATS(ctx context.Context, writer *journal.Writer) {
	for writer.Err() == nil && writer.Check() != nil {
		if err := retry.Sleep(ctx, natsPollInterval); err != nil {
			return
		}
	}
}

// causeOr returns the reason why ctx was canceled, or err if it was not. After a cancellation, err tends to be a mere
// "context canceled".
func causeOr(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}
