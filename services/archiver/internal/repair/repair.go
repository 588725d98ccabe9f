// Package repair reports what the archive has lost, and mends it from snapshots.
//
// An archive knows the stream only from some point on: where it began to read,
// or the latest break. Each role owes it one snapshot from after that point. The
// debt is kept in the database, so it outlives a restart, and any replica can
// settle it.
//
// A snapshot is applied only once the archive has read past it. No message can
// then be older than the snapshot, and a row's stamp protects it from a snapshot
// that is older than the row. So this runs beside the reading, and never holds it
// up for longer than one batch.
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
	poll = time.Second
	// idlePoll is how often to look for a new role's snapshots while none is owed.
	idlePoll = 10 * time.Second
)

// Metrics are those that a repairer keeps.
type Metrics struct {
	Pending prometheus.Gauge
	Applied prometheus.Counter
}

type repairer struct {
	db      *store.Store
	stream  *journal.Stream
	log     zerolog.Logger
	metrics Metrics

	// headers has each stored snapshot that was checked, and nil for an unusable one.
	headers map[string]*journal.Snapshot
	// settled is the ledger when nothing was owed, last confirmed at settledAt.
	settled   store.Ledger
	settledAt time.Time
}

// Run works until ctx ends. It keeps quiet about its own failures while healthy
// returns an error, since that outage has been reported.
func Run(ctx context.Context, db *store.Store, stream *journal.Stream, log zerolog.Logger, metrics Metrics, healthy func() error) {
	r := &repairer{db: db, stream: stream, log: log, metrics: metrics, headers: map[string]*journal.Snapshot{}}
	for warned := false; ; {
		err := errors.Join(db.ReportGaps(ctx, func(gap store.Gap) error { return r.report(ctx, gap) }), r.mend(ctx))
		if err == nil {
			warned = false
		} else if !warned && ctx.Err() == nil && healthy() == nil {
			warned = true
			log.Warn().Err(err).Msg("cannot report gaps or apply snapshots; trying again")
		}
		if retry.Sleep(ctx, poll) != nil {
			return
		}
	}
}

func (r *repairer) report(ctx context.Context, gap store.Gap) error {
	if gap.From == 0 { // An emptied database does not say since when it had been filled.
		gap.From = gap.To
	}
	return r.stream.ReportGap(ctx, "archiver", gap.Resource, gap.Reason, time.Unix(0, gap.From), time.Unix(0, gap.To))
}

// mend applies what it can of the snapshots that are owed.
func (r *repairer) mend(ctx context.Context) error {
	ledger, err := r.db.Ledger(ctx)
	if err != nil {
		return err
	}
	if ledger.WholeSince == r.settled.WholeSince && maps.Equal(ledger.Applied, r.settled.Applied) && time.Since(r.settledAt) < idlePoll {
		return nil
	}
	stored, err := r.stream.Snapshots(ctx)
	checked := map[string]*journal.Snapshot{}
	for role, names := range stored {
		if role != store.NotifierRole && !strings.HasPrefix(role, store.WatcherRole) {
			continue
		}
		applied := ledger.Applied[role]
		if ledger.Owes(role) {
			var roleErr error // One role's trouble must not hold up the others.
			applied, roleErr = r.mendRole(ctx, names, applied, ledger.Position)
			err = errors.Join(err, roleErr)
		}
		ledger.Applied[role] = applied
		for _, name := range names {
			if header, ok := r.headers[name]; ok {
				checked[name] = header
			}
		}
	}
	r.headers = checked

	owed := 0
	for role := range ledger.Applied {
		if ledger.Owes(role) {
			owed++
		}
	}
	if r.metrics.Pending.Set(float64(owed)); owed == 0 && err == nil {
		r.settled, r.settledAt = ledger, time.Now()
	}
	return err
}
