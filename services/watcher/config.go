package watcher

import (
	"cmp"
	"io"
	"regexp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
)

// Config is what a watcher needs.
type Config struct {
	services.Env
	NATS services.NATS

	// Kubeconfig and Context choose the cluster. Empty means what kubectl would
	// use, or the pod's own service account. Context can name several, with commas.
	Kubeconfig, Context string
	// Cluster is the name in subjects and records. Empty means "default". For
	// several contexts it is as many names, or else they are named after the contexts.
	Cluster string
	// Namespaces is empty for all.
	Namespaces []string
	// Selector chooses pods, and NodeSelector nodes, by label.
	Selector, NodeSelector string

	// Services adds service events, and Resources resource events for the kinds
	// that it names, like "configmaps" or "certificates.cert-manager.io".
	Services  bool
	Resources []string
	// LogLines is how many of a failed container's last lines to publish. Zero turns that off.
	LogLines int
	Reading  services.Reading

	// LeaseNamespace defaults to the context's or the pod's own, and LeaseName
	// to "taskwire-watcher-" and the cluster's name.
	LeaseNamespace, LeaseName string
	// NoLease is for a lone watcher that must write nothing to the cluster.
	NoLease bool

	// DryRun, if set, gets the events as lines of JSON, and nothing is written
	// anywhere else.
	DryRun io.Writer
	// Demo simulates a cluster in place of watching one.
	Demo bool
}

const maxLogLines = 1000

var clusterName = regexp.MustCompile(`^[a-z0-9-]{1,63}$`)

// Validate returns an error that names the first setting that is wrong.
func (cfg Config) Validate() error {
	_, err := newWatchers(cfg)
	return err
}

// checked returns the settings with their defaults, and the core's share of them.
func (cfg Config) checked() (Config, normalize.Config, error) {
	fail := func(format string, args ...any) (Config, normalize.Config, error) {
		return cfg, normalize.Config{}, usage.Errorf(format, args...)
	}
	cfg.Env = cfg.WithDefaults()
	if cfg.Cluster = cmp.Or(cfg.Cluster, "default"); !clusterName.MatchString(cfg.Cluster) {
		return fail("--cluster: %q is not a valid name: use 1 to 63 lower-case letters, digits and hyphens, like prod-eu", cfg.Cluster)
	}
	var namespaces []string
	for _, namespace := range cfg.Namespaces {
		if namespace = strings.TrimSpace(namespace); len(validation.IsDNS1123Label(namespace)) > 0 {
			return fail("--namespaces: %q is not a namespace's name: list them like ml,batch, or leave the setting out for all", namespace)
		}
		namespaces = append(namespaces, namespace)
	}
	slices.Sort(namespaces)
	cfg.Namespaces = slices.Compact(namespaces)

	selector, err := labels.Parse(cfg.Selector)
	if err != nil {
		return fail("--selector: %w: write it like team=ml,tier!=test", err)
	}
	nodeSelector, err := labels.Parse(cfg.NodeSelector)
	if err != nil {
		return fail("--node-selector: %w: write it like pool=gpu,zone=a", err)
	}
	cfg.Selector, cfg.NodeSelector = selector.String(), nodeSelector.String()

	if cfg.LogLines < 0 || cfg.LogLines > maxLogLines {
		return fail("--log-lines: give a number from 0, which turns it off, to %d", maxLogLines)
	}
	for _, name := range cfg.Resources {
		if len(validation.IsDNS1123Subdomain(strings.ToLower(name))) > 0 {
			return fail("--resources: %q is not a kind's name: list them like configmaps,certificates.cert-manager.io", name)
		}
	}

	cfg.LeaseName = cmp.Or(cfg.LeaseName, strings.TrimRight("taskwire-watcher-"+cfg.Cluster, "-"))
	if len(validation.IsDNS1123Subdomain(cfg.LeaseName)) > 0 {
		return fail("--lease-name: %q is not a valid name: use lower-case letters, digits and hyphens", cfg.LeaseName)
	}
	if cfg.LeaseNamespace != "" && len(validation.IsDNS1123Label(cfg.LeaseNamespace)) > 0 {
		return fail("--lease-namespace: %q is not a namespace's name: use lower-case letters, digits and hyphens", cfg.LeaseNamespace)
	}
	core, err := normalize.Compile(cfg.Cluster, cfg.Reading)
	if err == nil && cfg.DryRun == nil {
		_, err = journal.Addresses(cfg.NATS)
	}
	core.Selector, core.Notice = selector, func(notice string) { cfg.Log.Warn().Msg(notice) }
	return cfg, core, err
}
