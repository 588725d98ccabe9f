package store

import (
	"context"
	"time"

	"github.com/jackc/pgx/v5"
)

// Cutoffs are the times before which things are removed. A record goes only if its
// object was deleted from the cluster, and the record last written, before its cutoff.
type Cutoffs struct {
	// Events is for routine events.
	Events time.Time
	// Pods is for pods, alerts, nodes and all other events.
	Pods time.Time
	// Tasks is for tasks, their interruptions, their last log lines and usage.
	Tasks time.Time
}

// routineIDMargin is how much longer than its cutoff a routine event's id is kept.
// The event itself stays until its whole day can be dropped, and must not be stored
// a second time until then.
const routineIDMargin = 2 * day

// args returns the arguments that the SQL of pruneSteps uses.
func (c Cutoffs) args() pgx.NamedArgs {
	return pgx.NamedArgs{
		"events_cutoff":      c.Events,
		"routine_ids_cutoff": c.Events.Add(-routineIDMargin),
		"pods_cutoff":        c.Pods,
		"tasks_cutoff":       c.Tasks,
		// These are the same times as stamps.
		"pods_stamp":  c.Pods.UnixNano(),
		"tasks_stamp": c.Tasks.UnixNano(),
		// These are the midnights before them, in the Unix seconds of the usage tables.
		"pods_midnight":  roundDown(c.Pods.Unix(), secondsPerDay),
		"tasks_midnight": roundDown(c.Tasks.Unix(), secondsPerDay),
	}
}

// Now returns the time by the database's clock.
func (s *Store) Now(ctx context.Context) (time.Time, error) {
	var now time.Time
	err := s.pool.QueryRow(ctx, "SELECT now()").Scan(&now)
	return now, err
}

// Prune removes what is past its retention. It returns how much it removed of each
// kind, even if it fails halfway. Several archivers may prune at the same time.
func (s *Store) Prune(ctx context.Context, cutoffs Cutoffs) (map[string]int64, error) {
	args := cutoffs.args()
	removed := map[string]int64{}
	for _, step := range pruneSteps {
		for {
			rows, err := s.pruneBatch(ctx, step, args)
			if err != nil {
				return removed, err
			}
			if rows == 0 {
				break
			}
			if step.countAs != "" {
				removed[step.countAs] += rows
			}
		}
	}

	days, err := s.dropDayPartitions(ctx, cutoffs.Events)
	if days > 0 {
		removed["days of events"] = days
	}
	if err != nil || len(removed) == 0 {
		return removed, err
	}
	_, err = s.pool.Exec(ctx, bumpRevision)
	return removed, err
}

// beginPrune forbids sequential scans. Given a LIMIT, the planner expects such a
// scan to find its rows early, and so reads the whole of a table that has none.
const beginPrune = beginWrite + `; SET LOCAL enable_seqscan = off`

// pruneBatch runs a step once, and returns the number of rows that it affected.
func (s *Store) pruneBatch(ctx context.Context, step pruneStep, args pgx.NamedArgs) (int64, error) {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()

	var rows int64
	err := transact(ctx, s.pool, beginPrune, func(tx pgx.Tx) error {
		if step.locksWriters {
			if _, err := tx.Exec(ctx, lockPosition); err != nil {
				return err
			}
		}
		result, err := tx.Exec(ctx, step.sql, args)
		rows = result.RowsAffected()
		return err
	})
	return rows, err
}

// dropDayTimeout allows for reading all of a day's events, to note what goes.
const dropDayTimeout = 15 * time.Minute

// dropDayPartitions drops the routine events of the days that ended by the cutoff,
// and returns the number of days.
func (s *Store) dropDayPartitions(ctx context.Context, cutoff time.Time) (int64, error) {
	for days := int64(0); ; days++ {
		dropped, err := s.dropOldestDay(ctx, cutoff)
		if !dropped {
			return days, err
		}
	}
}

func (s *Store) dropOldestDay(ctx context.Context, cutoff time.Time) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, dropDayTimeout)
	defer cancel()
	var dropped bool
	err := s.pool.QueryRow(ctx, `SELECT taskwire.drop_oldest_event_day($1::timestamptz)`, cutoff).Scan(&dropped)
	return dropped, err
}
