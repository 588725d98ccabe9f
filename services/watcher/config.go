package watcher

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
)

// Config is what a watcher needs.
type Config struct {
	services.Env
	NATS services.NATS

	// Kubeconfig is the path of a kubeconfig file. Empty means the one that kubectl would use, or else the pod's own
	// service account.
	Kubeconfig string
	// Context is a context in the kubeconfig. Empty means the current one. To watch several clusters, name their
	// contexts with commas in between.
	Context string
	// Cluster is the cluster's name in subjects and records. Empty means "default". For several contexts it holds as
	// many names, or else the clusters are named after their contexts.
	Cluster string

	// Namespaces are the namespaces to watch. Empty means all.
	Namespaces []string
	// Selector chooses pods by their labels.
	Selector string
	// NodeSelector chooses nodes by their labels.
	NodeSelector string

	// Services adds service events.
	Services bool
	// Resources adds resource events for the kinds that it names, like "configmaps" or "certificates.cert-manager.io".
	Resources []string
	// LogLines is how many of a failed container's last log lines to publish. Zero turns that off.
	LogLines int
	// Reading says how to interpret the cluster's objects, such as which labels to carry on events.
	Reading services.Reading

	// LeaseNamespace defaults to the context's namespace, or the pod's own.
	LeaseNamespace string
	// LeaseName defaults to "taskwire-watcher-" followed by the cluster's name.
	LeaseName string
	// NoLease is for a lone watcher that must write nothing to the cluster.
	NoLease bool

	// DryRun, if set, gets the events as lines of JSON, and nothing is written anywhere else.
	DryRun io.Writer
	// Demo simulates a cluster instead of watching one.
	Demo bool
}

const (
	defaultClusterName = "default"
	// maxClusterNameLength is also the limit in validClusterName.
	maxClusterNameLength = 63
	maxLogLines          = 1000
)

var validClusterName = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

// Validate returns an error that names the first setting that is wrong.
func (cfg Config) Validate() error {
	_, err := newWatchers(cfg)
	return err
}

// resolve checks the settings of one cluster, fills in their defaults, and puts them in a canonical form.
func (cfg *Config) resolve() error {
	cfg.Env = cfg.WithDefaults()

	cfg.Cluster = cmp.Or(cfg.Cluster, defaultClusterName)
	if !validClusterName.MatchString(cfg.Cluster) {
		return usage.Errorf("--cluster: %q is not a valid name: "+
			"use 1 to 63 lower-case letters, digits and hyphens, like prod-eu", cfg.Cluster)
	}
	if err := cfg.resolveNamespaces(); err != nil {
		return err
	}
	if err := cfg.resolveSelectors(); err != nil {
		return err
	}
	if cfg.LogLines < 0 || cfg.LogLines > maxLogLines {
		return usage.Errorf("--log-lines: give a number from 0, which turns it off, to %d", maxLogLines)
	}
	for _, name := range cfg.Resources {
		if !isDNSSubdomain(strings.ToLower(name)) {
			return usage.Errorf("--resources: %q is not a kind's name: "+
				"list them like configmaps,certificates.cert-manager.io", name)
		}
	}
	return cfg.resolveLease()
}

// resolveNamespaces trims and sorts the namespaces, and drops repeats. It leaves the caller's slice as it was.
func (cfg *Config) resolveNamespaces() error {
	var namespaces []string
	for _, namespace := range cfg.Namespaces {
		namespace = strings.TrimSpace(namespace)
		if !isDNSLabel(namespace) {
			return usage.Errorf("--namespaces: %q is not a namespace's name: "+
				"list them like ml,batch, or leave the setting out for all", namespace)
		}
		namespaces = append(namespaces, namespace)
	}
	slices.Sort(namespaces)
	cfg.Namespaces = slices.Compact(namespaces)
	return nil
}

// resolveSelectors spells the selectors in one way. A selector is part of the key of a stored position, and writing
// the same one differently should not lose that position.
func (cfg *Config) resolveSelectors() error {
	podSelector, err := labels.Parse(cfg.Selector)
	if err != nil {
		return usage.Errorf("--selector: %w: write it like team=ml,tier!=test", err)
	}
	nodeSelector, err := labels.Parse(cfg.NodeSelector)
	if err != nil {
		return usage.Errorf("--node-selector: %w: write it like pool=gpu,zone=a", err)
	}
	cfg.Selector = podSelector.String()
	cfg.NodeSelector = nodeSelector.String()
	return nil
}

func (cfg *Config) resolveLease() error {
	if cfg.LeaseName == "" {
		// A cluster's name may end in a hyphen, but a Lease's may not.
		cfg.LeaseName = strings.TrimRight("taskwire-watcher-"+cfg.Cluster, "-")
	}
	if !isDNSSubdomain(cfg.LeaseName) {
		return usage.Errorf(
			"--lease-name: %q is not a valid name: use lower-case letters, digits and hyphens", cfg.LeaseName)
	}
	if cfg.LeaseNamespace != "" && !isDNSLabel(cfg.LeaseNamespace) {
		return usage.Errorf("--lease-namespace: %q is not a namespace's name: "+
			"use lower-case letters, digits and hyphens", cfg.LeaseNamespace)
	}
	return nil
}

// compileCore returns the core's share of settings that have been resolved.
func (cfg *Config) compileCore() (normalize.Config, error) {
	core, err := normalize.Compile(cfg.Cluster, cfg.Reading)
	if err != nil {
		return core, err
	}
	log := cfg.Log
	core.Notice = func(notice string) { log.Warn().Msg(notice) }
	core.Selector, err = labels.Parse(cfg.Selector)
	return core, err
}

func isDNSLabel(name string) bool { return len(validation.IsDNS1123Label(name)) == 0 }

func isDNSSubdomain(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }
