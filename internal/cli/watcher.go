package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/settings"
	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/accelerator"
	"github.com/taskwire/taskwire/internal/normalize/grouping"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/services/watcher"
)

const defaultLogLines = 50

func (a *app) watcherCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "watcher",
		Short: "Publish a cluster's changes to the stream",
		Args:  cobra.NoArgs,
	}
	var cfg watcher.Config
	var listen string
	flags := cmd.Flags()
	addNATSFlags(flags, &cfg.NATS)
	addWatcherFlags(flags, &cfg)
	addListenFlag(flags, &listen, defaultWatcherAddress)
	addDemoFlag(flags, &cfg)
	dryRun := flags.Bool("dry-run", false, "print the events as JSON, and write nowhere")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dryRun {
			cfg.DryRun = a.stdout
		}
		if err := cfg.Validate(); err != nil {
			return err
		}
		paceCollector(cmd.Context(), watcherHeapGrowth)
		return a.serve(watcherService, listenAddress(cmd, listen, *dryRun), func(env monitor.Env) error {
			cfg.Env = env
			return watcher.Run(cmd.Context(), cfg)
		})
	}
	return cmd
}

// addWatcherFlags adds the watcher's flags that `up` and `check` have too.
func addWatcherFlags(flags *pflag.FlagSet, cfg *watcher.Config) {
	addClusterNameFlag(flags, cfg)
	addNormalizerFlags(flags, &cfg.Reading)
	addWatchFlags(flags, cfg)
	addLeaseFlags(flags, cfg)
}

func addClusterNameFlag(flags *pflag.FlagSet, cfg *watcher.Config) {
	flags.StringVar(&cfg.Cluster, "cluster", defaultClusterName, "the cluster's `name` in subjects and records")
}

func addDemoFlag(flags *pflag.FlagSet, cfg *watcher.Config) {
	flags.BoolVar(&cfg.Demo, "demo", false, "simulate a GPU cluster, in place of watching one")
}

// addWatchFlags adds the flags that say which cluster to watch, and what in it.
func addWatchFlags(flags *pflag.FlagSet, cfg *watcher.Config) {
	flags.StringVar(&cfg.Kubeconfig, "kubeconfig", "",
		"kubeconfig `file` (default: as kubectl finds it, or the pod's service account)")
	flags.Var(commaList{&cfg.Context}, "context",
		"the kubeconfig's context `name` (default: its current one); the watcher takes several, with commas")

	flags.StringSliceVar(&cfg.Namespaces, "namespaces", nil,
		"`names` of the namespaces to watch, with commas (default: all)")
	flags.StringVar(&cfg.Selector, "selector", "", "label `selector` for pods, like team=ml")
	flags.StringVar(&cfg.NodeSelector, "node-selector", "", "label `selector` for nodes, like pool=gpu,zone=a")

	flags.BoolVar(&cfg.Services, "services", false, "also publish Services' endpoints and availability")
	flags.StringSliceVar(&cfg.Resources, "resources", nil,
		"more `kinds` whose objects' creation, update and deletion to publish, like configmaps,secrets")
	flags.IntVar(&cfg.LogLines, "log-lines", defaultLogLines,
		"how many of a failed container's last log lines to publish; 0 turns that off")
}

func addLeaseFlags(flags *pflag.FlagSet, cfg *watcher.Config) {
	flags.StringVar(&cfg.LeaseNamespace, "lease-namespace", "",
		"`namespace` of the election's Lease (default: the context's or the pod's)")
	flags.StringVar(&cfg.LeaseName, "lease-name", "",
		"`name` of the election's Lease (default: taskwire-watcher-CLUSTER)")
}

// addNormalizerFlags adds the flags that say how Kubernetes objects become events, whether they come from a cluster or
// from a file.
func addNormalizerFlags(flags *pflag.FlagSet, cfg *normalize.Settings) {
	flags.StringSliceVar(&cfg.Labels, "labels", nil,
		"`keys` of the labels to carry on events; * stands for any characters")
	flags.StringSliceVar(&cfg.Annotations, "annotations", nil,
		"`keys` of the annotations to carry on events, beside taskwire.io/*")
	flags.StringSliceVar(&cfg.UserKeys, "user-keys", nil,
		"`keys` of the labels or annotations that name a task's user, before taskwire.io/user")
	flags.StringVar(&cfg.NodeGroupLabel, "node-group-label", "",
		"`key` of the label that names a node's group (default: the cloud provider's)")
	flags.BoolVar(&cfg.NormalEvents, "normal-events", false, "publish every Normal Event, not only the few that matter")
	flags.BoolVar(&cfg.HideErrorText, "hide-error-text", false,
		"keep the messages of errors in logs out of summaries and alerts, which people may see who may not read logs")

	addTableFlag[workloads.Entry](flags, &cfg.Workloads, "workloads", "how to read more kinds of custom workload")
	addTableFlag[grouping.Rule](flags, &cfg.Groups, "groups", "how to join pods that have no owner into tasks")
	addTableFlag[logscan.Pattern](flags, &cfg.Signatures, "signatures",
		"more failure signatures to recognize in a container's last log lines")
	addTableFlag[scheduling.Pattern](flags, &cfg.SchedulerReasons, "scheduler-reasons",
		"more wordings of a scheduler's reasons")
	addTableFlag[accelerator.Entry](flags, &cfg.Accelerators, "accelerators",
		"more resources and DRA drivers to count as accelerators")
}

// addTableFlag adds a flag whose value is a YAML list of rows. The list is kept as text, but is checked as soon as it
// is read from the settings file, so that an error can name the line there.
func addTableFlag[Row yamlfile.Row](flags *pflag.FlagSet, text *string, name, help string) {
	checkRows := func(list *yaml.Node) error {
		_, err := yamlfile.Decode[Row](list)
		return err
	}
	flags.Var(settings.Table{Text: text, Check: checkRows}, name, help+": a table, best kept in the --config file")
}
