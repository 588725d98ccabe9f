package lease

import (
	"context"
	"errors"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	// requestTimeout leaves time for a second try at a renewal if the first one hangs.
	requestTimeout = renewDeadline / 2
	// warnOfFailureEvery is how often requests that keep failing are logged.
	warnOfFailureEvery = time.Minute
)

var errCannotLead = errors.New("not able to lead")

// guardedLock is the lock that client-go's elector uses. It takes and renews the Lease only while the process can
// lead, and it lets the campaign see the outcome of every request.
type guardedLock struct {
	*resourcelock.LeaseLock
	campaign *Campaign
}

func (l guardedLock) Get(ctx context.Context) (*resourcelock.LeaderElectionRecord, []byte, error) {
	var record *resourcelock.LeaderElectionRecord
	var raw []byte
	err := l.campaign.send(ctx, "get", func(ctx context.Context) error {
		var err error
		record, raw, err = l.LeaseLock.Get(ctx)
		return err
	})
	return record, raw, err
}

func (l guardedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	err := l.campaign.write(ctx, "create", func(ctx context.Context) error { return l.LeaseLock.Create(ctx, record) })
	if apierrors.IsNotFound(err) {
		cfg := l.campaign.cfg
		cfg.Fail(usage.Errorf(
			"--lease-namespace: there is no namespace %q: create it or choose another", cfg.Namespace))
	}
	return err
}

func (l guardedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.campaign.write(ctx, "update", func(ctx context.Context) error { return l.LeaseLock.Update(ctx, record) })
}

// write sends a request that takes or renews the Lease. The elector only ever writes our own identity, so a success
// means that we hold it.
func (c *Campaign) write(ctx context.Context, verb string, request func(context.Context) error) error {
	if !c.cfg.CanLead() {
		return errCannotLead
	}
	if err := c.send(ctx, verb, request); err != nil {
		return err
	}
	c.held.Store(true)
	return nil
}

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
