// Package lease elects one watcher per cluster through a Kubernetes Lease.
//
// The Lease only decides who should lead. It does not stop a deposed leader
// from writing; the journal's fence does. So a watcher that may not use the
// Lease says so and goes on without it.
package lease

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"

	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	duration      = 15 * time.Second
	renewDeadline = 10 * time.Second
	// A standby looks every 1 to 2.2 retryPeriods. It can be that late both to see
	// the last renewal and to see it expire.
	retryPeriod = 500 * time.Millisecond
)

// Config names a Lease and a candidate for it.
type Config struct {
	Client          kubernetes.Interface
	Namespace, Name string
	// Identity must differ for every process: two that share one would both lead.
	Identity string
	// Fit reports whether the process can do the job. If not, it neither takes
	// nor renews the Lease.
	Fit func() bool
	// Ready returns nil once the API server's refusals can be believed.
	Ready func(context.Context) error
	// Vacant says that the leader has just left, so that the next try comes at once.
	Vacant <-chan struct{}
	// Fail hears of a setting that is wrong.
	Fail func(error)
	Log  zerolog.Logger
}

// Campaign is one attempt to win the Lease and keep it.
type Campaign struct {
	// Lost is closed when the Lease was held and could not be renewed.
	Lost chan struct{}

	cfg     Config
	lock    *resourcelock.LeaseLock
	held    atomic.Bool
	waived  atomic.Bool
	stop    context.CancelFunc
	stopped chan struct{}
	warn    sync.Once
}

// Start campaigns until Release.
func Start(cfg Config) *Campaign {
	// The elector logs every failed try; what matters is said in ask.
	ctx, stop := context.WithCancel(logr.NewContext(context.Background(), logr.Discard()))
	c := &Campaign{Lost: make(chan struct{}), cfg: cfg, stop: stop, stopped: make(chan struct{})}
	c.lock = &resourcelock.LeaseLock{
		LeaseMeta:  metav1.ObjectMeta{Namespace: cfg.Namespace, Name: cfg.Name},
		Client:     cfg.Client.CoordinationV1(),
		LockConfig: resourcelock.ResourceLockConfig{Identity: cfg.Identity},
	}
	go c.run(ctx)
	return c
}

// Held reports whether this process may lead.
func (c *Campaign) Held() bool { return c.held.Load() || c.waived.Load() }

func (c *Campaign) run(ctx context.Context) {
	defer close(c.stopped)
	elector, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock: guardedLock{c.lock, c}, LeaseDuration: duration, RenewDeadline: renewDeadline, RetryPeriod: retryPeriod,
		// ReleaseOnCancel stays off: it frees the Lease before the work has
		// drained, and after a partition it blanks the successor's.
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	})
	if err != nil {
		c.cfg.Fail(err)
		return
	}
	for ctx.Err() == nil {
		try, retry := context.WithCancel(ctx)
		go func() {
			for {
				select {
				case <-try.Done():
					return
				case <-c.cfg.Vacant:
					if !c.held.Load() {
						retry() // A new Run tries at once.
					}
				}
			}
		}()
		elector.Run(try)
		lost := try.Err() == nil
		retry()
		if lost {
			c.held.Store(false)
			close(c.Lost)
			return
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
	record.HolderIdentity, record.LeaseDurationSeconds, record.RenewTime = "", 1, metav1.Now()
	if err := c.lock.Update(ctx, *record); err != nil {
		c.cfg.Log.Warn().Err(err).Msg("could not release the Lease; it will expire")
	}
}

// ask sends a request, and learns from the answer.
func (c *Campaign) ask(ctx context.Context, verb string, send func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, renewDeadline/2)
	defer cancel()
	err := send(ctx)
	if apierrors.IsForbidden(err) && !c.waived.Load() {
		if err = c.cfg.Ready(ctx); err == nil {
			err = send(ctx)
		}
	}
	switch {
	case err == nil && verb != "get":
		c.held.Store(true)
	case apierrors.IsForbidden(err):
		c.waived.Store(true)
		c.warn.Do(func() {
			c.cfg.Log.Warn().Msgf("missing permission: %s leases.coordination.k8s.io in namespace %s; going on without the Lease, as the stream admits one leader only",
				verb, c.cfg.Namespace)
		})
	case verb == "create" && apierrors.IsNotFound(err):
		c.cfg.Fail(usage.Errorf("--lease-namespace: there is no namespace %q: create it or choose another", c.cfg.Namespace))
	}
	return err
}

// guardedLock takes and renews the Lease only while the process is fit to lead.
type guardedLock struct {
	*resourcelock.LeaseLock
	campaign *Campaign
}

var errUnfit = errors.New("not fit to lead")

func (l guardedLock) Get(ctx context.Context) (record *resourcelock.LeaderElectionRecord, raw []byte, err error) {
	err = l.campaign.ask(ctx, "get", func(ctx context.Context) (err error) {
		record, raw, err = l.LeaseLock.Get(ctx)
		return err
	})
	return record, raw, err
}

func (l guardedLock) Create(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, "create", l.LeaseLock.Create, record)
}

func (l guardedLock) Update(ctx context.Context, record resourcelock.LeaderElectionRecord) error {
	return l.write(ctx, "update", l.LeaseLock.Update, record)
}

func (l guardedLock) write(ctx context.Context, verb string, send func(context.Context, resourcelock.LeaderElectionRecord) error, record resourcelock.LeaderElectionRecord) error {
	if !l.campaign.cfg.Fit() {
		return errUnfit
	}
	return l.campaign.ask(ctx, verb, func(ctx context.Context) error { return send(ctx, record) })
}
