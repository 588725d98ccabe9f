// Package lease elects one watcher for each cluster through a Kubernetes Lease.
//
// The Lease only decides who should lead. It does not stop a deposed leader from writing; the journal's fence does
// that. So a watcher that has no permission to use the Lease logs a warning and goes on without it.
//
// The election follows the rules of client-go's, and the two can compete for one Lease. That package is not used,
// because it imports every typed client: see package kubeapi.
//
// This file says when to try for the Lease, claim.go makes one try, and requests.go handles the requests' failures.
package lease

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rs/zerolog"
	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/watcher/internal/kubeapi"
)

const (
	// leaseDuration is how long standbys wait, after the last renewal that they saw, before they take the Lease.
	leaseDuration = 15 * time.Second
	// renewPeriod is the leader's pause between two renewals.
	renewPeriod = 2 * time.Second
	// renewDeadline is how long the leader tries to renew the Lease before it counts it as lost. Together with
	// renewPeriod it must be shorter than leaseDuration, so that the leader gives up before a standby takes over.
	renewDeadline = 10 * time.Second
	// retryPeriod is the pause after a try that failed, and so how often a standby reads the Lease. A standby can be
	// that late twice, first in seeing the last renewal and then in seeing it expire.
	retryPeriod = 500 * time.Millisecond
)

// Config names a Lease and a candidate for it.
type Config struct {
	Client    *kubeapi.Client
	Namespace string
	Name      string
	// Identity must differ for every process: two that share one would both lead.
	Identity string
	// CanLead reports whether the process is able to do a leader's job. While it is not, it neither takes nor renews
	// the Lease.
	CanLead func() bool
	// ServerReady returns nil once the API server has started, and so a 403 from it means a missing permission.
	ServerReady func(context.Context) error
	// Vacant is signalled when the leader has just left. The next try for the Lease then comes at once.
	Vacant <-chan struct{}
	// Fail is called with an error that waiting will not fix, such as a namespace that does not exist.
	Fail func(error)
	Log  zerolog.Logger
}

// Campaign is one attempt to win the Lease and keep it.
type Campaign struct {
	// Lost is closed when the Lease was held and could not be renewed.
	Lost chan struct{}

	cfg Config

	// held is set from the first successful write of the Lease until it is lost.
	held atomic.Bool
	// forbidden is set, for good, once the API server has refused us the Lease.
	forbidden     atomic.Bool
	warnForbidden sync.Once

	// Only the campaign's goroutine uses the next three fields.

	// lease is the Lease as last read or written, or nil.
	lease *coordinationv1.Lease
	// changedAt is when we saw it change. The times in the Lease are by its holder's clock, and are not trusted.
	changedAt time.Time
	// warnedOfFailureAt is when a failure other than a missing permission was last logged.
	warnedOfFailureAt time.Time

	stop    context.CancelFunc
	stopped chan struct{}
}

// Start campaigns in the background until [Campaign.Release] is called or the Lease is lost.
func Start(cfg Config) *Campaign {
	ctx, stop := context.WithCancel(context.Background())
	c := &Campaign{Lost: make(chan struct{}), cfg: cfg, stop: stop, stopped: make(chan struct{})}
	go c.run(ctx)
	return c
}

// MayLead reports whether this process holds the Lease, or has to do without it for lack of permission.
func (c *Campaign) MayLead() bool { return c.held.Load() || c.forbidden.Load() }

func (c *Campaign) run(ctx context.Context) {
	defer close(c.stopped)
	if c.claimUntilDone(ctx) != nil {
		return
	}

	c.held.Store(true)
	c.keepRenewing(ctx)
	if ctx.Err() != nil {
		return // Release has ended the campaign, so the Lease was not lost.
	}
	c.held.Store(false)
	close(c.Lost)
}

// keepRenewing returns when a renewal has failed for renewDeadline, or when ctx ends.
func (c *Campaign) keepRenewing(ctx context.Context) {
	for retry.Sleep(ctx, renewPeriod) == nil {
		renewalCtx, cancel := context.WithTimeout(ctx, renewDeadline)
		err := c.claimUntilDone(renewalCtx)
		cancel()
		if err != nil {
			return
		}
	}
}

// claimUntilDone tries to take or renew the Lease until that succeeds or ctx ends.
func (c *Campaign) claimUntilDone(ctx context.Context) error {
	for c.claim(ctx) != nil {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-c.cfg.Vacant:
		case <-time.After(retryPeriod):
		}
	}
	return nil
}

// Release ends the campaign, and frees the Lease if it still names this process.
func (c *Campaign) Release(ctx context.Context) {
	c.stop()
	<-c.stopped

	err := c.free(ctx)
	for apierrors.IsConflict(err) {
		// The renewal that stopping has just canceled may have been stored all the same.
		err = c.free(ctx)
	}
	if err != nil {
		c.cfg.Log.Warn().Err(err).Msg("could not release the Lease; it will expire")
	}
}

// free tries once to free the Lease. It reads the Lease first, because after a network partition it may be a
// successor's. One that cannot be read is left alone: this process may never have been allowed to use it.
func (c *Campaign) free(ctx context.Context) error {
	lease, err := c.cfg.Client.GetLease(ctx, c.cfg.Namespace, c.cfg.Name)
	isOurs := err == nil && holderOf(lease) == c.cfg.Identity
	if !isOurs {
		return nil
	}
	lease.Spec.HolderIdentity = new("")
	_, err = c.cfg.Client.UpdateLease(ctx, lease)
	return err
}
