package watcher

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
)

// Run watches until ctx ends; it then stores what it has read, steps aside and
// returns nil. It waits for servers that are away, so an error means that a
// setting is wrong.
func Run(ctx context.Context, cfg Config) error {
	err := runAll(ctx, cfg)
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// runAll runs one watcher for each cluster. They share nothing but the metrics.
func runAll(ctx context.Context, cfg Config) error {
	watchers, err := newWatchers(cfg)
	if err != nil {
		return err
	}
	env := cfg.WithDefaults()
	metrics := feed.NewMetrics(env.Metrics)
	var checks []func() error
	group, ctx := errgroup.WithContext(ctx)
	for _, w := range watchers {
		w.process.Metrics = metrics.For(w.cfg.Cluster)
		w.status = monitor.NewStatus(func(check func() error) { checks = append(checks, check) })
	}
	// One cluster that is away must not take the process out of service for the rest.
	env.Ready(func() error {
		var problems []error
		for i, check := range checks {
			err := check()
			if err == nil || len(checks) == 1 {
				return err
			}
			problems = append(problems, fmt.Errorf("%s: %w", watchers[i].cfg.Cluster, err))
		}
		return errors.Join(problems...)
	})
	for _, w := range watchers {
		group.Go(func() error { return w.run(ctx, len(watchers) > 1) })
	}
	return group.Wait()
}

// newWatchers checks the settings, and splits them by cluster.
func newWatchers(cfg Config) ([]*watcher, error) {
	contexts, names := split(cfg.Context), split(cfg.Cluster)
	if len(contexts) > 1 && (cfg.Cluster == "" || cfg.Cluster == "default") {
		names = nil
		for _, context := range contexts {
			name := strings.Map(plainRune, strings.ToLower(context))
			names = append(names, strings.Trim(name[max(len(name)-63, 0):], "-"))
		}
	}
	if len(names) != len(contexts) {
		return nil, usage.Errorf("--cluster: there are %d names for %d contexts: give one for each, in the order of --context", len(names), len(contexts))
	}
	var watchers []*watcher
	for i := range contexts {
		if first := slices.Index(names, names[i]); first < i {
			return nil, usage.Errorf("--cluster: contexts %q and %q would both be named %q: give each a name of its own", contexts[first], contexts[i], names[i])
		}
		one := cfg
		if one.Context, one.Cluster = contexts[i], names[i]; len(contexts) > 1 {
			one.Log = cfg.Log.With().Str("cluster", one.Cluster).Logger()
		}
		w, err := newWatcher(one)
		if err != nil {
			return nil, err
		}
		watchers = append(watchers, w)
	}
	return watchers, nil
}

func split(list string) []string {
	items := strings.Split(list, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

func plainRune(r rune) rune {
	if r >= 'a' && r <= 'z' || r >= '0' && r <= '9' {
		return r
	}
	return '-'
}

// connect waits for the cluster. Among several, one whose credentials have
// expired is waited for too, so that it does not stop the others.
func (w *watcher) connect(ctx context.Context, amongSeveral bool) (err error) {
	if w.cfg.Demo {
		w.identity = cluster.Identity{UID: "demo", CA: "demo"}
		return nil
	}
	for told := false; ; told = true {
		if w.cluster, err = cluster.Open(w.cfg.Kubeconfig, w.cfg.Context); err != nil {
			return err
		}
		if w.identity, err = w.cluster.Identify(ctx, w.cfg.Log); !amongSeveral || !usage.Is(err) {
			return err
		}
		if !told {
			w.cfg.Log.Error().Err(err).Msg("going on with the other clusters")
		}
		if err := retry.Sleep(ctx, 30*time.Second); err != nil {
			return err
		}
	}
}

// Target is the cluster that a Config leads to.
type Target struct {
	// ID is the same for one cluster whatever it is named, and safe as a file's name.
	ID              string
	Server, Context string
}

// Identify waits for the one cluster that cfg names, and says which it is.
func Identify(ctx context.Context, cfg Config) (Target, error) {
	if strings.Contains(cfg.Context, ",") {
		return Target{}, usage.Errorf("--context: taskwire up watches one cluster: for several, run taskwire watcher beside it with --context a,b")
	}
	w := &watcher{cfg: cfg}
	err := w.connect(ctx, false)
	target := Target{ID: strings.Map(plainRune, cmp.Or(w.identity.UID, w.identity.CA))}
	if w.cluster != nil {
		target.Server, target.Context = w.cluster.Server, w.cluster.Context
	}
	return target, err
}
