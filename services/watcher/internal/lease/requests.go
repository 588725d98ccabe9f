package lease

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// requestTimeout leaves time for a second try at a renewal if the first one hangs.
	requestTimeout = renewDeadline / 2
	// warnOfFailureEvery is how often requests that keep failing are logged.
	warnOfFailureEvery = time.Minute
)

// send makes one request about the Lease, and notes a missing permission. The verb is the request's RBAC verb.
func (c *Campaign) send(ctx context.Context, verb string, request func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	err := request(ctx)
	if apierrors.IsForbidden(err) && !c.forbidden.Load() {
		// A server that is starting refuses everyone, so ask again once it is ready.
		err = c.cfg.ServerReady(ctx)
		if err == nil {
			err = request(ctx)
		}
	}
	if apierrors.IsForbidden(err) {
		c.goOnWithoutLease(verb)
	} else if isUnexpected(err) && time.Since(c.warnedOfFailureAt) >= warnOfFailureEvery {
		c.cfg.Log.Warn().Err(err).Msgf("cannot %s the Lease; trying again", verb)
		c.warnedOfFailureAt = time.Now()
	}
	return err
}

// isUnexpected reports whether err is a failure that a normal election does not have.
func isUnexpected(err error) bool {
	lostARace := apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err)
	return err != nil && !lostARace && !apierrors.IsNotFound(err) && !errors.Is(err, context.Canceled)
}

func (c *Campaign) goOnWithoutLease(refusedVerb string) {
	c.forbidden.Store(true)
	c.warnForbidden.Do(func() {
		c.cfg.Log.Warn().Msgf("missing permission: %s leases.coordination.k8s.io in namespace %s; "+
			"going on without the Lease, as the stream admits one leader only", refusedVerb, c.cfg.Namespace)
	})
}
