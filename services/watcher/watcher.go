// Package watcher watches Kubernetes clusters, and publishes their changes to the stream as events.
//
// Several replicas can watch one cluster. Each first stands by: it folds the stream into the same state that the leader
// has. Once it holds both the cluster's Lease and the journal's marker, it leads, and resumes each watch from its
// stored position.
//
// Start with [Run] in run.go, which starts one watcher for each cluster. watcher.go is the life of one such watcher,
// term.go is one term as a standby and then as the leader, and lead.go is what the leader runs. The watches themselves
// are in internal/feed, and the logic that turns objects into events is in the project's internal/normalize.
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

const (
	// pauseAfterLostLease gives a healthier replica the first try for the Lease.
	pauseAfterLostLease = 3 * time.Second
	// credentialsRetryInterval is how often a cluster whose kubeconfig does not work is tried again.
	credentialsRetryInterval = 30 * time.Second
)

// watcher watches one cluster.
type watcher struct {
	cfg        Config
	coreConfig normalize.Config
	// oneOfSeveral says that the process watches other clusters too.
	oneOfSeveral bool

	process *feed.Process
	status  *monitor.Status

	cluster  *cluster.Cluster // nil in the demo
	identity cluster.Identity
	stream   *journal.Stream

	// lastTermLoss is set if the stream has lost records that this process stored in its last term. It says why.
	lastTermLoss journal.Discontinuity
}

// newWatcher checks the settings of one cluster. It connects to nothing.
func newWatcher(cfg Config) (*watcher, error) {
	if err := cfg.resolve(); err != nil {
		return nil, err
	}
	coreConfig, err := cfg.compileCore()
	if err != nil {
		return nil, err
	}
	if cfg.DryRun == nil {
		if _, err := journal.Addresses(cfg.NATS); err != nil {
			return nil, err
		}
	}

	return &watcher{
		cfg:        cfg,
		coreConfig: coreConfig,
		process:    &feed.Process{Cluster: cfg.Cluster, Name: newProcessName(), Log: cfg.Log},
	}, nil
}

// newProcessName returns the host's name with a random suffix, since one host can run several watchers.
func newProcessName() string {
	const suffixLength = 8
	host, _ := os.Hostname()
	return cmp.Or(host, "watcher") + "-" + strings.ToLower(rand.Text()[:suffixLength])
}

// run connects to the cluster and to NATS, and then runs one term after another until ctx ends.
func (w *watcher) run(ctx context.Context) error {
	w.status.Waiting("waiting for the API server")
	if err := w.connect(ctx); err != nil {
		return err
	}
	if w.cfg.DryRun != nil {
		return w.dryRun(ctx)
	}

	w.status.Waiting("waiting for NATS")
	stream, err := journal.Open(ctx, w.cfg.NATS, w.cfg.Log)
	if err != nil {
		return err
	}
	defer stream.Close()
	w.stream = stream
	w.warnOfOtherNames(ctx)

	return w.runTerms(ctx)
}

func (w *watcher) runTerms(ctx context.Context) error {
	var restarts retry.Restarts
	for {
		if err := restarts.Wait(ctx); err != nil {
			return err
		}
		err := w.runTerm(ctx)
		if !errors.Is(err, journal.ErrDeposed) || ctx.Err() != nil {
			return err
		}
		w.cfg.Log.Warn().Err(err).Msg("standing by again")
		w.status.Waiting("standing by again: " + err.Error())

		if errors.Is(err, errLeaseLost) {
			if err := retry.Sleep(ctx, pauseAfterLostLease); err != nil {
				return nil
			}
		}
	}
}

// connect waits for the API server, and learns which cluster it is.
//
// Credentials that do not work are normally an error. But among several clusters, one whose credentials have expired
// must not stop the others. So connect then keeps trying, and reads the kubeconfig anew each time.
func (w *watcher) connect(ctx context.Context) error {
	if w.cfg.Demo {
		w.identity = cluster.Identity{UID: "demo", CA: "demo"}
		return nil
	}

	for attempt := 1; ; attempt++ {
		var err error
		w.cluster, err = cluster.Open(w.cfg.Kubeconfig, w.cfg.Context)
		if err != nil {
			return err
		}
		w.identity, err = w.cluster.Identify(ctx, w.cfg.Log)
		keepTrying := w.oneOfSeveral && usage.Is(err)
		if !keepTrying {
			return err
		}

		w.status.Waiting(err.Error())
		if attempt == 1 {
			w.cfg.Log.Error().Err(err).Msg("going on with the other clusters")
		}
		if err := retry.Sleep(ctx, credentialsRetryInterval); err != nil {
			return err
		}
	}
}

// scope says what this watcher watches.
func (w *watcher) scope() feed.Scope {
	kinds := append(w.coreConfig.Workloads.Kinds(), normalize.QueueKinds...)
	return feed.Scope{
		Namespaces:   w.cfg.Namespaces,
		Selector:     w.cfg.Selector,
		NodeSelector: w.cfg.NodeSelector,
		Services:     w.cfg.Services,
		Kinds:        append(kinds, normalize.ClaimKind),
		Resources:    w.cfg.Resources,
	}
}
