// Package repair reports the gaps in the archive, and brings its records up to
// date from the snapshots that watchers and the notifier keep in NATS.
//
// An archive has read the stream continuously only since some point: where it
// began, or the end of the latest gap. What changed before that is unknown, so it
// needs one snapshot of each role from after that point. Which snapshots are still
// needed is kept in the database, so a restart does not forget it and any replica
// can apply them.
//
// A snapshot is applied only once the archive has read past it, so no message that
// arrives later is older than the snapshot. And each row has a stamp, which
// protects it from a snapshot that is older than the row. Repairs can therefore run
// while events are being ingested, and hold that up for at most one batch at a time.
//
// repair.go finds the roles that need a snapshot, choose.go picks the snapshot, and
// apply.go writes it.
package repair

import (
	"context"
	"errors"
	"maps"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/archiver/internal/store"
)

const (
	// pollInterval is how often the database is checked for work.
	pollInterval = time.Second
	// longestFailurePause is about the most that failures add to pollInterval. Each try
	// may read a whole snapshot.
	longestFailurePause = 30 * time.Second
	// idleInterval is how often NATS is checked for a new role's snapshots while no
	// known role needs one.
	idleInterval = 10 * time.Second
)

// Metrics are the metrics that repairs update.
type Metrics struct {
	// Pending is the number of roles of which a snapshot is still needed.
	Pending prometheus.Gauge
	// Applied counts the snapshots applied.
	Applied prometheus.Counter
}

type repairer struct {
	db      *store.Store
	stream  *journal.Stream
	log     zerolog.Logger
	metrics Metrics

	// headers caches, by name, the header of each snapshot that has been verified.
	// It holds nil for a snapshot that cannot be used.
	headers map[string]*journal.Snapshot
	// leftOut counts the objects that Postgres has refused of the snapshot being applied.
	leftOut int
	// idleState is the last state in which no snapshot was needed, and
	// idleConfirmedAt is when that was last checked against NATS.
	idleState       store.RepairState
	idleConfirmedAt time.Time
}

// Run reports gaps and applies snapshots until ctx ends. After each try it calls report
// with the error, or nil. A failure does not count while healthy returns an error, since
// that outage is already reported.
func Run(
	ctx context.Context, db *store.Store, stream *journal.Stream,
	log zerolog.Logger, metrics Metrics, healthy func() error, report func(error),
) {
	r := &repairer{
		db:      db,
		stream:  stream,
		log:     log,
		metrics: metrics,
		headers: map[string]*journal.Snapshot{},
	}
	failurePauses := retry.Backoff(longestFailurePause)
	wasFailing := false
	for {
		err := errors.Join(r.reportGaps(ctx), r.applySnapshots(ctx))
		if ctx.Err() != nil || healthy() != nil {
			err = nil
		}
		report(err)

		pause := pollInterval
		if err == nil {
			failurePauses.Reset()
		} else {
			pause += failurePauses.NextBackOff()
		}
		if err != nil && !wasFailing {
			log.Warn().Err(err).Msg("cannot report gaps or apply snapshots; trying again")
		}
		wasFailing = err != nil

		if retry.Sleep(ctx, pause) != nil {
			return
		}
	}
}

// reportGaps publishes an event for each gap that has not been reported yet.
func (r *repairer) reportGaps(ctx context.Context) error {
	return r.db.ReportGaps(ctx, func(gap store.Gap) error {
		from := time.Unix(0, gap.FromStamp)
		to := time.Unix(0, gap.ToStamp)
		if gap.FromStamp == 0 {
			from = to // An emptied database cannot say how far back its contents went.
		}
		return r.stream.ReportGap(ctx, "archiver", gap.Resource, gap.Reason, from, to)
	})
}

// applySnapshots applies a snapshot of each role that needs one and has one.
func (r *repairer) applySnapshots(ctx context.Context) error {
	state, err := r.db.RepairState(ctx)
	if err != nil {
		return err
	}
	if r.isStillIdle(state) {
		return nil
	}

	// Errors are collected, so that one role's trouble does not hold up the others.
	namesByRole, err := r.stream.Snapshots(ctx)
	for role, names := range namesByRole {
		if !describesRecords(role) {
			continue
		}
		applied := state.Applied[role]
		if state.NeedsSnapshot(role) {
			var roleErr error
			applied, roleErr = r.applyNewest(ctx, names, applied, state.Position)
			err = errors.Join(err, roleErr)
		}
		state.Applied[role] = applied // This also adds a role that the database does not know yet.
	}
	r.forgetDeletedSnapshots(namesByRole)

	pending := countPending(state)
	r.metrics.Pending.Set(float64(pending))
	if pending == 0 && err == nil {
		r.idleState = state
		r.idleConfirmedAt = time.Now()
	}
	return err
}

// isStillIdle reports whether this same state was recently found to need no snapshot.
func (r *repairer) isStillIdle(state store.RepairState) bool {
	return state.ContinuousSince == r.idleState.ContinuousSince &&
		maps.Equal(state.Applied, r.idleState.Applied) &&
		time.Since(r.idleConfirmedAt) < idleInterval
}

// describesRecords reports whether a role's snapshots hold objects that the archive
// keeps: a watcher's tasks, pods and nodes, or the notifier's alerts.
func describesRecords(role string) bool {
	return role == journal.NotifierRole || strings.HasPrefix(role, journal.WatcherRolePrefix)
}

// countPending counts the roles of which a snapshot is still needed.
func countPending(state store.RepairState) int {
	pending := 0
	for role := range state.Applied {
		if state.NeedsSnapshot(role) {
			pending++
		}
	}
	return pending
}
