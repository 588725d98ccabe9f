// Package lease elects one watcher for each cluster through a Kubernetes Lease.
//
// The Lease only decides who should lead. It does not stop a deposed leader from writing; the journal's fence does
// that. So a watcher that has no permission to use the Lease logs a warning and goes on without it.
//
// This file runs client-go's leader election. lock.go wraps that election's requests, which is where a campaign learns
// that it has won.
package lease

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
)

const (
	// leaseDuration is how long standbys wait, after the last renewal that they saw, before they take the Lease.
	leaseDuration = 15 * time.Second
	// renewDeadline is how long the leader tries to renew the Lease before it counts it as lost.
	renewDeadline = 10 * time.Second
	// retryPeriod sets how often a standby reads the Lease: every 1 to 2.2 periods, with client-go's jitter. A standby
	// can be that late twice, first in seeing the last renewal and then in seeing it expire.
	retryPeriod = 500 * time.Millisecond
)

// Config names a Lease and a candidate for it.
type Config struct {
	Client    kubernetes.Interface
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

	cfg  Config
	lock *resourcelock.LeaseLock

	// held is set from the first successful write of the Lease until it is lost.
	held atomic.Bool
	// forbidden is set, for good, once the API server has refused us the Lease.
	forbidden     atomic.Bool
	warnForbidden sync.Once
	// warnedOfFailureAt is when any other failure was last logged. Only the elector's goroutine uses it.
	warnedOfFailureAt time.Time

	stop    context.CancelFunc
	stopped chan struct{}
}

// Start campaigns in the background until [Campaign.Release] is called or the Lease is lost.
func Start(cfg Config) *Campaign {
	// client-go would log every failed try. We log what matters in [Campaign.send].
	quiet := logr.NewContext(context.Background(), logr.Discard())
	ctx, stop := context.WithCancel(quiet)

	c := &Campaign{
		Lost: make(chan struct{}),
		cfg:  cfg,
		lock: &resourcelock.LeaseLock{
			LeaseMeta:  metav1.ObjectMeta{Namespace: cfg.Namespace, Name: cfg.Name},
			Client:     cfg.Client.CoordinationV1(),
			LockConfig: resourcelock.ResourceLockConfig{Identity: cfg.Identity},
		},
		stop:    stop,
		stopped: make(chan struct{}),
	}
	go c.run(ctx)
	return c
}

// MayLead reports whether this process holds the Lease, or has to do without it for lack of permission.
func (c *Campaign) MayLead() bool { return c.held.Load() || c.forbidden.Load() }

func (c *Campaign) run(ctx context.Context) {
	defer close(c.stopped)

	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          guardedLock{LeaseLock: c.lock, campaign: c},
		LeaseDuration: leaseDuration,
		RenewDeadline: renewDeadline,
		RetryPeriod:   retryPeriod,
		// ReleaseOnCancel would free the Lease before the leader has stored what it has read. After a network
		// partition it would also blank the successor's Lease. Release does the job instead.
		ReleaseOnCancel: false,
		// client-go insists on these two.
		Callbacks: leaderelection.LeaderCallbacks{
			OnStartedLeading: func(context.Context) {},
			OnStoppedLeading: func() {},
		},
	})
	if err != nil {
		c.cfg.Fail(err)
		return
	}

	for ctx.Err() == nil {
		if lost := c.runElector(ctx, elector); lost {
			c.held.Store(false)
			close(c.Lost)
			return
		}
	}
}

// runElector runs the election until the Lease is won and then lost, or until ctx ends.
//
// It also returns when the leader has just left. The elector cannot be woken from its pause between two tries, but it
// tries at once when it is run again.
func (c *Campaign) runElector(ctx context.Context, elector *leaderelection.LeaderElector) (lost bool) {
	ctx, interrupt := context.WithCancel(ctx)
	defer interrupt()
	go c.interruptWhenVacant(ctx, interrupt)

	elector.Run(ctx)
	return ctx.Err() == nil
}

func (c *Campaign) interruptWhenVacant(ctx context.Context, interrupt context.CancelFunc) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.cfg.Vacant:
			if !c.held.Load() {
				interrupt()
			}
		}
	}
}

// Release ends the campaign, and frees the Lease if it still names this process.
func (c *Campaign) Release(ctx context.Context) {
	c.stop()
	<-c.stopped

	record, _, err := c.lock.Get(ctx)
	if err != nil || record.HolderIdentity != c.cfg.Identity {
		return
	}
	record.HolderIdentity = ""
	record.LeaseDurationSeconds = 1 // The API server does not accept zero.
	record.RenewTime = metav1.Now()
	if err := c.lock.Update(ctx, *record); err != nil {
		c.cfg.Log.Warn().Err(err).Msg("could not release the Lease; it will expire")
	}
}
