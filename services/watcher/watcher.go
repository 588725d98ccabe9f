// Package watcher publishes one cluster's changes to the stream.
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

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/usage"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
)

type watcher struct {
	cfg      Config
	core     normalize.Config
	process  *feed.Process
	status   *monitor.Status
	cluster  *cluster.Cluster // nil in the demo
	identity cluster.Identity
	stream   *journal.Stream
}

// Run watches until ctx ends; it then stores what it has read, steps aside and
// returns nil. It waits for servers that are away, so an error means that a
// setting is wrong.
func Run(ctx context.Context, cfg Config) error {
	err := run(ctx, cfg)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func run(ctx context.Context, cfg Config) error {
	cfg, core, err := cfg.checked()
	if err != nil {
		return err
	}
	host, _ := os.Hostname()
	w := &watcher{cfg: cfg, core: core, status: monitor.NewStatus(cfg.Ready), process: &feed.Process{
		Cluster: cfg.Cluster, Name: cmp.Or(host, "watcher") + "-" + strings.ToLower(rand.Text()[:8]),
		Log: cfg.Log, Metrics: feed.NewMetrics(cfg.Metrics),
	}}
	w.process.Metrics.Leader.WithLabelValues(cfg.Cluster).Set(0)

	w.status.Waiting("waiting for the API server")
	if w.cluster, w.identity, err = connect(ctx, cfg); err != nil {
		return err
	}
	if cfg.DryRun != nil {
		return w.dryRun(ctx)
	}
	w.status.Waiting("waiting for NATS")
	if w.stream, err = journal.Open(ctx, cfg.NATS, cfg.Log); err != nil {
		return err
	}
	defer w.stream.Close()
	for {
		err := w.term(ctx)
		if !errors.Is(err, journal.ErrDeposed) || ctx.Err() != nil {
			return err
		}
		cfg.Log.Warn().Err(err).Msg("standing by again")
	}
}

func connect(ctx context.Context, cfg Config) (*cluster.Cluster, cluster.Identity, error) {
	if cfg.Demo {
		return nil, cluster.Identity{UID: "demo", CA: "demo"}, nil
	}
	c, err := cluster.Open(cfg.Kubeconfig, cfg.Context)
	if err != nil {
		return nil, cluster.Identity{}, err
	}
	identity, err := c.Identify(ctx, cfg.Log)
	return c, identity, err
}

// Target is the cluster that a Config leads to.
type Target struct {
	// ID is the same for one cluster whatever it is named, and safe as a file's name.
	ID              string
	Server, Context string
}

// Identify waits for the cluster that cfg names, and says which it is.
func Identify(ctx context.Context, cfg Config) (Target, error) {
	c, identity, err := connect(ctx, cfg)
	target := Target{ID: strings.Map(fileSafe, cmp.Or(identity.UID, identity.CA))}
	if c != nil {
		target.Server, target.Context = c.Server, c.Context
	}
	return target, err
}

func fileSafe(r rune) rune {
	if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
		return r
	}
	return '-'
}

// role is this cluster's part of the stream. Its markers say which cluster it is.
func (w *watcher) role() journal.Role {
	return journal.Role{
		Name:    "watcher_" + w.cfg.Cluster,
		Events:  "taskwire." + w.cfg.Cluster + ".>",
		Facts:   map[string]string{"uid": w.identity.UID, "ca": w.identity.CA, "process": w.process.Name},
		Patient: w.usesLease(),
		Accept: func(facts map[string]string) error {
			other := cluster.Identity{UID: facts["uid"], CA: facts["ca"]}
			if other.CA == "" || other.Same(w.identity) {
				return nil
			}
			return usage.Errorf("--cluster: the name %q belongs to another cluster on this stream (identity %s; this one is %s): give each cluster a name of its own",
				w.cfg.Cluster, cmp.Or(other.UID, other.CA), cmp.Or(w.identity.UID, w.identity.CA))
		},
	}
}

func (w *watcher) usesLease() bool { return !w.cfg.NoLease && !w.cfg.Demo }
