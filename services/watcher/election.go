package watcher

import (
	"cmp"
	"context"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
	"github.com/taskwire/taskwire/services/watcher/internal/lease"
)

// releaseTimeout bounds the requests that free the Lease. If they fail, it expires by itself.
const releaseTimeout = time.Second

// election is one term's campaign for the Lease.
type election struct {
	// mayLead reports whether this process may take the journal's marker.
	mayLead func() bool
	// lost is closed if the Lease was held and could not be renewed.
	lost <-chan struct{}
	// release ends the campaign and frees the Lease.
	release func()
}

// startElection campaigns for the Lease. A watcher that uses no Lease may always lead, and never loses it. See
// [lease.Config] for the parameters.
func (w *watcher) startElection(canLead func() bool, vacant <-chan struct{}, fail func(error)) election {
	if !w.usesLease() {
		return election{
			mayLead: func() bool { return true },
			release: func() {},
		}
	}

	campaign := lease.Start(lease.Config{
		Client:      w.cluster.Client,
		Namespace:   w.leaseNamespace(w.cluster),
		Name:        w.cfg.LeaseName,
		Identity:    w.process.Name,
		CanLead:     canLead,
		ServerReady: w.cluster.Ready,
		Vacant:      vacant,
		Fail:        fail,
		Log:         w.cfg.Log,
	})
	return election{
		mayLead: campaign.MayLead,
		lost:    campaign.Lost,
		release: func() {
			ctx, cancel := context.WithTimeout(context.Background(), releaseTimeout)
			defer cancel()
			campaign.Release(ctx)
		},
	}
}

func (w *watcher) usesLease() bool { return !w.cfg.NoLease && !w.cfg.Demo }

func (w *watcher) leaseNamespace(c *cluster.Cluster) string {
	return cmp.Or(w.cfg.LeaseNamespace, c.Namespace, metav1.NamespaceDefault)
}
