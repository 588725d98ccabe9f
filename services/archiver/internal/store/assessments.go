package store

// To assess the nodes takes all the evidence of a month, and so grows with the cluster. But every
// open page asks for the repair list again whenever anything at all is archived. So the evidence and
// its assessments are kept until it changes, and the usual ones are renewed before anyone asks.

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pgx/v5"
	"k8s.io/apimachinery/pkg/util/cache"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/archiver/internal/suspects"
)

const (
	// maxKeptWindows is for how many lengths of window the evidence is kept.
	maxKeptWindows = 4
	// maxKeptAssessments is how many are kept with each, one for each namespace and scope.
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

// keptEvidence is the evidence of a window that ended when it was read.
type keptEvidence struct {
	*allEvidence
	revision    string
	assessments *cache.LRUExpireCache
}

// assessment returns one that covers the query's window.
func (s *Store) assessment(ctx context.Context, tx pgx.Tx, q Query) (suspects.Assessment, error) {
	namespace := q.Filters["namespace"]
	if endsNow := q.Until.IsZero(); !endsNow {
		all, err := readAllEvidence(ctx, tx, assessedWindow(q), endsNow)
		if err != nil {
			return suspects.Assessment{}, err
		}
		return all.assess(ctx, tx, namespace)
	}

	kept, err := s.recentEvidence(ctx, tx, assessedWindow(q), assessmentLife)
	if err != nil {
		return suspects.Assessment{}, err
	}
	return kept.assessment(ctx, tx, namespace)
}

// assessment is [allEvidence.assess], which it runs only once for each namespace and scope.
func (kept keptEvidence) assessment(ctx context.Context, tx pgx.Tx, namespace string) (suspects.Assessment, error) {
	scope, isLimited := scopeOf(ctx)
	key := fmt.Sprintf("%q %t %q", namespace, isLimited, scope)
	if found, ok := kept.assessments.Get(key); ok {
		return found.(suspects.Assessment), nil
	}

	assessment, err := kept.assess(ctx, tx, namespace)
	if err == nil {
		kept.assessments.Add(key, assessment, assessmentLife)
	}
	return assessment, err
}

// assessedWindow widens the query's window to whole days, and to 30 at least. A look at the last
// few hours then does not clear a node for want of evidence.
func assessedWindow(q Query) suspects.Window {
	window := suspectWindow(q)
	days := roundUp(window.Until.Unix()-window.Since.Unix(), secondsPerDay) / secondsPerDay
	days = max(days, int64(defaultSuspectWindow/day))
	window.Since = window.Until.UTC().AddDate(0, 0, -int(days))
	return window
}

// recentEvidence returns the evidence of a window that ends now, or at most maxAge ago.
func (s *Store) recentEvidence(
	ctx context.Context, tx pgx.Tx, window suspects.Window, maxAge time.Duration,
) (keptEvidence, error) {
	var revision string
	if err := tx.QueryRow(ctx, selectEvidenceRevision).Scan(&revision); err != nil {
		return keptEvidence{}, err
	}

	length := window.Until.Unix() - window.Since.Unix()
	if found, ok := s.evidence.Get(length); ok {
		kept := found.(keptEvidence)
		age := window.Until.Sub(kept.window.Until).Abs()
		if kept.revision == revision && age < maxAge {
			return kept, nil
		}
	}

	all, err := readAllEvidence(ctx, tx, window, true)
	if err != nil {
		return keptEvidence{}, err
	}
	kept := keptEvidence{allEvidence: all, revision: revision, assessments: cache.NewLRUExpireCache(maxKeptAssessments)}
	s.evidence.Add(length, kept, assessmentLife)
	return kept, nil
}

// KeepRepairListReady renews the assessments of the last 30 days, until ctx ends.
func (s *Store) KeepRepairListReady(ctx context.Context) {
	s.AwaitMigrated(ctx)
	for ctx.Err() == nil {
		err := s.read(ctx, new(api.Position), func(tx pgx.Tx) error { return s.renewAssessments(ctx, tx) })
		if err != nil {
			// Ingestion reports a database that is away, and a request would meet any other error itself.
			s.log.Debug().Err(err).Msg("cannot renew the repair list")
		}
		_ = retry.Sleep(ctx, assessmentCheckInterval) // It fails only when ctx has ended.
	}
}

// renewAssessments makes that of all namespaces, and that of each one, unless they are too many to keep.
func (s *Store) renewAssessments(ctx context.Context, tx pgx.Tx) error {
	kept, err := s.recentEvidence(ctx, tx, assessedWindow(Query{Now: time.Now()}), assessmentLife/2)
	if err != nil {
		return err
	}
	namespaces := namespacesOf(kept.records)
	if len(namespaces) > maxKeptAssessments/2 {
		namespaces = nil
	}

	const allNamespaces = ""
	for _, namespace := range append([]string{allNamespaces}, namespaces...) {
		if _, err := kept.assessment(ctx, tx, namespace); err != nil {
			return err
		}
	}
	return nil
}
