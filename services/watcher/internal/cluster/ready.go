package cluster

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/taskwire/taskwire/internal/util/retry"
)

const (
	// requestTimeout bounds the small requests: for readiness, the version and discovery.
	requestTimeout = 5 * time.Second
	// readyzHiddenAfter is how long /readyz may answer 403 or 404 before we conclude that it always will.
	readyzHiddenAfter   = 3 * time.Second
	readyzRetryInterval = 200 * time.Millisecond
)

// Ready returns an error while the API server is away or still starting.
//
// A server that is starting refuses everyone until it has read its RBAC roles. So a 403 means a missing permission
// only if it comes again after Ready has returned nil.
//
// Some proxies hide /readyz. Once that is clear, Ready always returns nil.
func (c *Cluster) Ready(ctx context.Context) error {
	began := time.Now()
	for !c.readyzHidden.Load() {
		err := c.get("/readyz").Timeout(requestTimeout).Do(ctx).Error()
		mayBeHidden := apierrors.IsForbidden(err) || apierrors.IsNotFound(err)
		if !mayBeHidden {
			return err
		}
		if time.Since(began) > readyzHiddenAfter {
			c.readyzHidden.Store(true)
			return nil
		}
		if err := retry.Sleep(ctx, readyzRetryInterval); err != nil {
			return err
		}
	}
	return nil
}

// Ping makes one request that needs no permission, to see whether the API server can be reached.
func (c *Cluster) Ping(ctx context.Context) error {
	return c.get("/version").Timeout(requestTimeout).Do(ctx).Error()
}
