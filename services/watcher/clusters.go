package watcher

import (
	"context"
	"slices"
	"strings"

	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// newWatchers checks the settings, and returns a watcher for each context in them.
func newWatchers(cfg Config) ([]*watcher, error) {
	contexts := splitList(cfg.Context)
	names := clusterNames(cfg.Cluster, contexts)
	if len(names) != len(contexts) {
		return nil, usage.Errorf(
			"--cluster: there are %d names for %d contexts: give one for each, in the order of --context",
			len(names), len(contexts))
	}

	several := len(contexts) > 1
	var watchers []*watcher
	for i, name := range names {
		if first := slices.Index(names, name); first < i {
			return nil, usage.Errorf(
				"--cluster: contexts %q and %q would both be named %q: give each a name of its own",
				contexts[first], contexts[i], name)
		}

		clusterConfig := cfg
		clusterConfig.Context = contexts[i]
		clusterConfig.Cluster = name
		if several {
			clusterConfig.Log = cfg.Log.With().Str("cluster", name).Logger()
		}
		w, err := newWatcher(clusterConfig)
		if err != nil {
			return nil, err
		}
		w.oneOfSeveral = several
		watchers = append(watchers, w)
	}
	return watchers, nil
}

// clusterNames returns the names in --cluster. If there are several contexts and the user has given no names, each
// cluster is named after its context.
func clusterNames(setting string, contexts []string) []string {
	userGaveNames := setting != "" && setting != defaultClusterName
	if userGaveNames || len(contexts) == 1 {
		return splitList(setting)
	}

	var names []string
	for _, contextName := range contexts {
		names = append(names, nameAfterContext(contextName))
	}
	return names
}

// nameAfterContext makes a valid cluster name: "gke_Acme_prod" gives "gke-acme-prod". Of a name that is too long it
// keeps the end, which is where the cloud providers' context names differ.
func nameAfterContext(contextName string) string {
	name := hyphenate(strings.ToLower(contextName))
	if len(name) > maxClusterNameLength {
		name = name[len(name)-maxClusterNameLength:]
	}
	return strings.Trim(name, "-")
}

// hyphenate replaces everything but lower-case letters and digits with hyphens.
func hyphenate(text string) string {
	return strings.Map(func(r rune) rune {
		isLetter := 'a' <= r && r <= 'z'
		isDigit := '0' <= r && r <= '9'
		if isLetter || isDigit {
			return r
		}
		return '-'
	}, text)
}

// splitList splits a setting at its commas. An empty setting gives one empty item, which stands for the default.
func splitList(list string) []string {
	items := strings.Split(list, ",")
	for i := range items {
		items[i] = strings.TrimSpace(items[i])
	}
	return items
}

// Target is the cluster that a Config leads to.
type Target struct {
	// ID is the same for one cluster whatever it is named. It is safe to use as a file's name.
	ID string
	// Server is the API server's address.
	Server string
	// Context is the kubeconfig's context that is in use.
	Context string
}

// Identify waits for the one cluster that cfg names, and says which it is.
func Identify(ctx context.Context, cfg Config) (Target, error) {
	if strings.Contains(cfg.Context, ",") {
		return Target{}, usage.Errorf("--context: taskwire up watches one cluster: " +
			"for several, run taskwire watcher beside it with --context a,b")
	}

	w := &watcher{cfg: cfg, status: monitor.NewStatus()}
	err := w.connect(ctx)
	target := Target{ID: hyphenate(w.identity.String())}
	if w.cluster != nil {
		target.Server = w.cluster.Server
		target.Context = w.cluster.Context
	}
	return target, err
}
