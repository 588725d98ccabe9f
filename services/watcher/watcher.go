// Package watcher publishes clusters' changes to the stream.
//
// A watcher first stands by: it folds the stream into the state that the leader
// has. Once it holds the cluster's Lease and the journal's marker it leads,
// going on with each watch from its stored position (term.go).
package watcher

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"os"
	"strings"
	"time"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
)

// watcher watches one cluster.
type watcher struct {
	cfg      Config
	core     normalize.Config
	process  *feed.Process
	status   *monitor.Status
	cluster  *cluster.Cluster // nil in the demo
	identity cluster.Identity
	stream   *journal.Stream
	// lost is why the stream lacks what this process stored in its last term, if it does.
	lost journal.Discontinuity
}

// newWatcher takes the settings of one cluster.
func newWatcher(cfg Config) (*watcher, error) {
	cfg, core, err := cfg.checked()
	host, _ := os.Hostname()
	name := cmp.Or(host, "watcher") + "-" + strings.ToLower(rand.Text()[:8])
	return &watcher{cfg: cfg, core: core, process: &feed.Process{Cluster: cfg.Cluster, Name: name, Log: cfg.Log}}, err
}

func (w *watcher) run(ctx context.Context, amongSeveral bool) (err error) {
	w.status.Waiting("waiting for the API server")
	if err := w.connect(ctx, amongSeveral); err != nil {
		return err
	}
	if w.cfg.DryRun != nil {
		return w.dryRun(ctx)
	}
	w.status.Waiting("waiting for NATS")
	if w.stream, err = journal.Open(ctx, w.cfg.NATS, w.cfg.Log); err != nil {
		return err
	}
	defer w.stream.Close()
	w.warnOfOtherNames(ctx)
	for {
		err := w.term(ctx)
		if !errors.Is(err, journal.ErrDeposed) || ctx.Err() != nil {
			return err
		}
		w.cfg.Log.Warn().Err(err).Msg("standing by again")
		w.status.Waiting("standing by again")
		// A healthier replica gets the first try.
		if errors.Is(err, errUnfit) && retry.Sleep(ctx, 3*time.Second) != nil {
			return nil
		}
	}
}

func (w *watcher) scope() feed.Scope {
	return feed.Scope{
		Namespaces: w.cfg.Namespaces, Selector: w.cfg.Selector, NodeSelector: w.cfg.NodeSelector, Services: w.cfg.Services,
		Kinds: append(w.core.Workloads.Kinds(), normalize.QueueKinds...), Resources: w.cfg.Resources,
	}
}

const rolePrefix = "watcher_"

// role is this cluster's part of the stream. Its markers say which cluster it is.
func (w *watcher) role() journal.Role {
	return journal.Role{
		Name:                  rolePrefix + w.cfg.Cluster,
		Events:                "taskwire." + w.cfg.Cluster + ".>",
		Metadata:              map[string]string{"uid": w.identity.UID, "ca": w.identity.CA, "process": w.process.Name},
		ObserveBeforeTakeover: w.usesLease(),
		Accept: func(facts map[string]string) error {
			other := identityIn(facts)
			if other.CA == "" || other.Same(w.identity) {
				return nil
			}
			return usage.Errorf("--cluster: the name %q belongs to another cluster on this stream (identity %s; this one is %s): give each cluster a name of its own",
				w.cfg.Cluster, cmp.Or(other.UID, other.CA), cmp.Or(w.identity.UID, w.identity.CA))
		},
	}
}

// warnOfOtherNames does not refuse: a cluster may be renamed, or split by namespace.
func (w *watcher) warnOfOtherNames(ctx context.Context) {
	roles, _ := w.stream.RoleMetadata(ctx) // It is only a warning.
	for role, facts := range roles {
		if name, ok := strings.CutPrefix(role, rolePrefix); ok && name != w.cfg.Cluster && identityIn(facts).Same(w.identity) {
			w.cfg.Log.Warn().Msgf("--cluster: this cluster is also on the stream as %q; the archive files an object that both names watch under whichever spoke last", name)
		}
	}
}

func identityIn(facts map[string]string) cluster.Identity {
	return cluster.Identity{UID: facts["uid"], CA: facts["ca"]}
}

func (w *watcher) usesLease() bool { return !w.cfg.NoLease && !w.cfg.Demo }
