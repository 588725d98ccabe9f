package feed

import (
	"cmp"
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/normalize"
)

// resumeCheck says what has to be done before a watch can resume from its position.
//
// After etcd has been restored from a backup, our position can be a resourceVersion that the API server has not
// reached. The server does not refuse a watch from there: the watch opens well and stays silent. So whenever the
// server may have changed behind our back, we first compare the position with the server's own version.
//
// The values are in order of thoroughness.
type resumeCheck int

const (
	noCheck resumeCheck = iota
	// checkAfterFailover is for a position that the last leader stored. A cheap probe is tried first.
	checkAfterFailover
	// checkAfterOutage is for a watch that failed, or was closed at an unexpected time.
	checkAfterOutage
	// mustRelist is for a state that is itself incomplete, so that no position is of any use.
	mustRelist
)

const (
	// reasonRestored is the reason of the gap that a restore causes. Keep the word "restore" in it: the built-in rule
	// "gap" (internal/alerting/rules/builtin.yaml) looks for "restor" in the reason, and would otherwise not alert on
	// a short gap.
	reasonRestored = "The cluster's resourceVersions went backwards, as after an etcd restore."

	// probeName is the name of the object that the probe asks for. It need not exist.
	probeName    = "taskwire-probe"
	probeTimeout = time.Second
)

// requireResumeCheck asks for a check before the next watch request, unless a more thorough one is already due.
func (rw *resourceWatch) requireResumeCheck(check resumeCheck) {
	rw.resumeCheck = max(rw.resumeCheck, check)
}

// verifyPosition makes the check that is due, if any. If the position turns out to be of no use, it lists.
func (rw *resourceWatch) verifyPosition(ctx context.Context) error {
	if rw.resumeCheck == noCheck {
		return nil
	}
	if rw.resumeCheck == mustRelist {
		return rw.list(ctx, listRequest{origin: normalize.Origin{Initial: true}})
	}

	ahead, err := rw.isAheadOfServer(ctx)
	if err != nil {
		return err
	}
	if ahead {
		return rw.relistAfterRestore(ctx)
	}
	rw.resumeCheck = noCheck
	return nil
}

// isAheadOfServer reports whether our position is newer than the API server's own resourceVersion.
func (rw *resourceWatch) isAheadOfServer(ctx context.Context) (bool, error) {
	ctx, cancel := context.WithTimeout(ctx, deadConnectionTime)
	defer cancel()

	if rw.resumeCheck == checkAfterFailover && rw.probeSucceeds(ctx) {
		return false, nil
	}
	page, err := rw.fetchPage(ctx, metav1.ListOptions{Limit: 1})
	if err != nil {
		return false, err
	}
	return normalize.Older(page.meta.GetResourceVersion(), rw.newestVersion()), nil
}

// probeSucceeds asks for one object in a state no older than our position. The server answers that at once, if only
// with a 404, unless it is behind the position. This spares a new leader even the smallest list.
func (rw *resourceWatch) probeSucceeds(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()

	client := rw.clientFor(cmp.Or(rw.namespace, metav1.NamespaceDefault))
	_, err := client.Get(ctx, probeName, metav1.GetOptions{ResourceVersion: rw.newestVersion()})
	return err == nil || apierrors.IsNotFound(err)
}

// relistAfterRestore publishes the net changes between our state and that of a restored cluster. The core ignores an
// object that is older than the one it has, so it must first forget the resourceVersions that it knows.
func (rw *resourceWatch) relistAfterRestore(ctx context.Context) error {
	if err := rw.waitForHeld(ctx); err != nil {
		return err
	}
	known := rw.feed.findKnown(rw.resource.Kind, nil, rw.covers)
	if err := rw.feed.applyToEach(ctx, known, rw.feed.core.ResetVersion); err != nil {
		return err
	}
	return rw.list(ctx, listRequest{origin: normalize.Origin{Reconstructed: true}, gapReason: reasonRestored})
}
