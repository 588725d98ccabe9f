package store

import (
	"context"
	"strconv"

	"github.com/jackc/pgx/v5"
)

// staleLosses collects the pods whose losses must be worked out again. Each statement that
// writes a record returns those that it may have affected. A pod that runs and succeeds,
// in a task where nothing fails, is never among them.
type staleLosses struct {
	uids []string
	// runsSince has each of the uids. Those of the pod's runs that had not been restarted
	// by that Unix time are stale too. It is endOfTime if none is.
	runsSince map[string]int64
}

// note takes a row that a statement returned: a pod's UID, and its runsSince or NULL.
func (s *staleLosses) note(columns [][]byte) {
	uid := string(columns[0])
	since, err := strconv.ParseInt(string(columns[1]), 10, 64)
	if err != nil {
		since = endOfTime
	}

	if earlier, noted := s.runsSince[uid]; noted {
		since = min(since, earlier)
	} else {
		s.uids = append(s.uids, uid)
	}
	s.runsSince[uid] = since
}

// update works the stale losses out again.
func (s *staleLosses) update(ctx context.Context, tx pgx.Tx) error {
	var pods, podsWithRuns []row
	for _, uid := range s.uids {
		pods = append(pods, row{uid})
		if since := s.runsSince[uid]; since != endOfTime {
			podsWithRuns = append(podsWithRuns, row{uid, since})
		}
	}
	// Each of these reads what the one before it wrote.
	return execBulk(ctx, tx,
		bulkStatement{sql: updateRestartTimes, rows: podsWithRuns},
		bulkStatement{sql: updateRunLosses, rows: podsWithRuns},
		bulkStatement{sql: updatePodLosses, rows: pods},
	)
}
