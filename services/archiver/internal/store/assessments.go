package store

// To assess the nodes takes all the evidence of a month, and so grows with the cluster. But every
// open page asks for the repair list again whenever anything at all is archived. So an assessment
// is kept until the evidence changes, and the usual one is renewed before anyone asks for it.

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/archiver/internal/suspects"
)

const (
	// maxKeptAssessments is how many are kept, each for one length of window, namespace and scope.
	maxKeptAssessments = 256
	// assessmentLife is how long one is used. Its window moves on, and the nodes do more work.
	assessmentLife = time.Minute
	// assessmentCheckInterval is how often [Store.KeepRepairListReady] looks for new evidence.
	assessmentCheckInterval = 2 * time.Second
)

// selectEvidenceRevision changes whenever the evidence or a suspect's alert does.
const selectEvidenceRevision = `
SELECT concat(
	(SELECT max(revision) FROM taskwire.node_evidence), '/',
	(SELECT max(stamp) FROM taskwire.alert_records WHERE ` + isSuspectAlert + `)
)`

type keptAssessment struct {
	suspects.Assessment
	revision string
	madeAt   time.Time
}

// assessment returns one that covers the query's window, and that is no older than maxAge.
//
// Nodes are compared over whole days, and over 30 at least. A look at the last few hours then
// does not clear a node for want of evidence.
func (s *Store) assessment(ctx context.Context, tx pgx.Tx, q Query, maxAge time.Duration) (suspects.Assessment, error) {
	var revision string
	if err := tx.QueryRow(ctx, selectEvidenceRevision).Scan(&revision); err != nil {
		return suspects.Assessment{}, err
	}

	window := suspectWindow(q)
	seconds := roundUp(window.Until.Unix()-window.Since.Unix(), secondsPerDay)
	days := int(max(seconds/secondsPerDay, int64(defaultSuspectWindow/day)))
	window.Since = window.Until.UTC().AddDate(0, 0, -days)

	namespace := q.Filters["namespace"]
	if endsNow := q.Until.IsZero(); !endsNow {
		return assessNodes(ctx, tx, namespace, window, endsNow)
	}

	scope, isLimited := scopeOf(ctx)
	key := fmt.Sprintf("%d %q %t %q", days, namespace, isLimited, scope)
	if found, ok := s.assessments.Get(key); ok {
		kept := found.(keptAssessment)
		if kept.revision == revision && q.Now.Sub(kept.madeAt).Abs() < maxAge {
			return kept.Assessment, nil
		}
	}

	assessment, err := assessNodes(ctx, tx, namespace, window, true)
	if err == nil {
		kept := keptAssessment{Assessment: assessment, revision: revision, madeAt: q.Now}
		s.assessments.Add(key, kept, assessmentLife)
	}
	return assessment, err
}

// KeepRepairListReady renews the assessment of the last 30 days of all namespaces, until ctx ends.
func (s *Store) KeepRepairListReady(ctx context.Context) {
	for retry.Sleep(ctx, assessmentCheckInterval) == nil {
		err := s.read(ctx, new(api.Position), func(tx pgx.Tx) error {
			_, err := s.assessment(ctx, tx, Query{Now: time.Now()}, assessmentLife/2)
			return err
		})
		if err != nil {
			// Ingestion reports a database that is away, and a request would meet any other error itself.
			s.log.Debug().Err(err).Msg("cannot renew the repair list")
		}
	}
}
