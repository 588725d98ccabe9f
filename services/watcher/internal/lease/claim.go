package lease

import (
	"context"
	"errors"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/taskwire/taskwire/internal/util/usage"
)

var (
	errCannotLead    = errors.New("not able to lead")
	errHeldByAnother = errors.New("another process holds the Lease")
)

// claim tries once to take or renew the Lease. Every write names the version that it replaces, so of two processes
// that try at once, only one succeeds.
func (c *Campaign) claim(ctx context.Context) error {
	// The holder usually knows the present version, and need not read it.
	if holderOf(c.lease) == c.cfg.Identity && c.update(ctx) == nil {
		return nil
	}

	err := c.read(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return c.create(ctx)
	case err != nil:
		return err
	case c.isHeldByAnother():
		return errHeldByAnother
	}
	return c.update(ctx)
}

func (c *Campaign) isHeldByAnother() bool {
	if holder := holderOf(c.lease); holder == "" || holder == c.cfg.Identity {
		return false
	}
	duration := time.Duration(ptr.Deref(c.lease.Spec.LeaseDurationSeconds, 0)) * time.Second
	return time.Since(c.changedAt) < duration
}

// holderOf returns the empty string for a Lease that is free or nil.
func holderOf(lease *coordinationv1.Lease) string {
	if lease == nil {
		return ""
	}
	return ptr.Deref(lease.Spec.HolderIdentity, "")
}

func (c *Campaign) read(ctx context.Context) error {
	return c.send(ctx, "get", func(ctx context.Context) error {
		return c.remember(c.cfg.Client.GetLease(ctx, c.cfg.Namespace, c.cfg.Name))
	})
}

func (c *Campaign) create(ctx context.Context) error {
	if !c.cfg.CanLead() {
		return errCannotLead
	}
	blank := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Namespace: c.cfg.Namespace, Name: c.cfg.Name}}
	err := c.send(ctx, "create", func(ctx context.Context) error {
		return c.remember(c.cfg.Client.CreateLease(ctx, c.claimed(blank)))
	})
	if apierrors.IsNotFound(err) {
		c.cfg.Fail(usage.Errorf(
			"--lease-namespace: there is no namespace %q: create it or choose another", c.cfg.Namespace))
	}
	return err
}

func (c *Campaign) update(ctx context.Context) error {
	if !c.cfg.CanLead() {
		return errCannotLead
	}
	return c.send(ctx, "update", func(ctx context.Context) error {
		return c.remember(c.cfg.Client.UpdateLease(ctx, c.claimed(c.lease)))
	})
}

// claimed returns a copy of a Lease that this process holds from now on.
func (c *Campaign) claimed(previous *coordinationv1.Lease) *coordinationv1.Lease {
	now := metav1.NowMicro()
	lease := previous.DeepCopy()
	lease.Spec.HolderIdentity = &c.cfg.Identity
	lease.Spec.LeaseDurationSeconds = new(int32(leaseDuration / time.Second))
	lease.Spec.RenewTime = &now
	if holderOf(previous) != c.cfg.Identity {
		lease.Spec.AcquireTime = &now
		lease.Spec.LeaseTransitions = new(int32(0))
		if earlier := previous.Spec.LeaseTransitions; earlier != nil {
			lease.Spec.LeaseTransitions = new(*earlier + 1)
		}
	}
	return lease
}

// remember takes the outcome of a request. It keeps the Lease if there is one, and returns the error.
func (c *Campaign) remember(lease *coordinationv1.Lease, err error) error {
	if err != nil {
		return err
	}
	if c.lease == nil || !equality.Semantic.DeepEqual(lease.Spec, c.lease.Spec) {
		c.changedAt = time.Now()
	}
	c.lease = lease
	return nil
}
