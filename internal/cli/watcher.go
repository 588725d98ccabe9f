package cli

import (
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"go.yaml.in/yaml/v3"

	"github.com/taskwire/taskwire/internal/config/settings"
	"github.com/taskwire/taskwire/internal/config/yamlfile"
	"github.com/taskwire/taskwire/internal/normalize/grouping"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/normalize/scheduling"
	"github.com/taskwire/taskwire/internal/normalize/workloads"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/watcher"
)

func (a *app) watcher() *cobra.Command {
	cmd := &cobra.Command{Use: "watcher", Short: "Publish a cluster's changes to the stream", Args: cobra.NoArgs}
	var cfg watcher.Config
	natsFlags(cmd.Flags(), &cfg.NATS)
	watcherFlags(cmd.Flags(), &cfg)
	listen := listenFlag(cmd.Flags(), watcherAddress)
	dryRun := cmd.Flags().Bool("dry-run", false, "print the events as JSON, and write nowhere")
	cmd.Flags().BoolVar(&cfg.Demo, "demo", false, "simulate a GPU cluster, in place of watching one")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dryRun {
			cfg.DryRun = a.stdout
		}
		if err := cfg.Validate(); err != nil {
			return err
		}
		collectSooner(cmd.Context())
		return a.serve("watcher", trialAddress(cmd, *dryRun, *listen), func(env services.Env) error {
			cfg.Env = env
			return watcher.Run(cmd.Context(), cfg)
		})
	}
	return cmd
}

func clusterFlag(flags *pflag.FlagSet, cfg *watcher.Config) {
	flags.StringVar(&cfg.Cluster, "cluster", "default", "the cluster's `name` in subjects and records")
}

func watcherFlags(flags *pflag.FlagSet, cfg *watcher.Config) {
	readingFlags(flags, cfg)
	flags.StringVar(&cfg.Kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: as kubectl finds it, or the pod's service account)")
	flags.Var(commaList{&cfg.Context}, "context", "the kubeconfig's context `name` (default: its current one); the watcher takes several, with commas")
	flags.BoolVar(&cfg.Services, "services", false, "also publish Services' endpoints and availability")
	flags.StringSliceVar(&cfg.Resources, "resources", nil, "`kinds` of which to publish created, updated and deleted, like configmaps,secrets")
	flags.IntVar(&cfg.LogLines, "log-lines", 50, "how many of a failed container's last lines to publish; 0 turns that off")
	flags.StringSliceVar(&cfg.Namespaces, "namespaces", nil, "`names` of the namespaces to watch, with commas (default: all)")
	flags.StringVar(&cfg.Selector, "selector", "", "label `selector` for pods, like team=ml")
	flags.StringVar(&cfg.NodeSelector, "node-selector", "", "label `selector` for nodes, like pool=gpu,zone=a")
	flags.StringVar(&cfg.LeaseNamespace, "lease-namespace", "", "`namespace` of the election's Lease (default: the context's or the pod's)")
	flags.StringVar(&cfg.LeaseName, "lease-name", "", "`name` of the election's Lease (default: taskwire-watcher-CLUSTER)")
}

// readingFlags say how to read objects, live or from a file.
func readingFlags(flags *pflag.FlagSet, cfg *watcher.Config) {
	clusterFlag(flags, cfg)
	r := &cfg.Reading
	flags.StringSliceVar(&r.Labels, "labels", nil, "`keys` of the labels to carry on events; * stands for any characters")
	flags.StringSliceVar(&r.Annotations, "annotations", nil, "`keys` of the annotations to carry on events, beside taskwire.io/*")
	flags.StringSliceVar(&r.UserKeys, "user-keys", nil, "`keys` of the labels or annotations that name a task's user, before taskwire.io/user")
	flags.StringVar(&r.NodeGroupLabel, "node-group-label", "", "`key` of the label that names a node's group (default: the cloud provider's)")
	flags.BoolVar(&r.NormalEvents, "normal-events", false, "publish every Normal Event, not only the few that matter")
	tableFlag[workloads.Entry](flags, &r.Workloads, "workloads", "how to read more kinds of custom workload")
	tableFlag[grouping.Rule](flags, &r.Groups, "groups", "how to join pods that have no owner into tasks")
	tableFlag[logscan.Pattern](flags, &r.Signatures, "signatures", "more killers to recognize in a container's last lines")
	tableFlag[scheduling.Pattern](flags, &r.SchedulerReasons, "scheduler-reasons", "more wordings of a scheduler's reasons")
}

func tableFlag[T yamlfile.Row](flags *pflag.FlagSet, text *string, name, usage string) {
	flags.Var(settings.Table{Text: text, Check: func(list *yaml.Node) error {
		_, err := yamlfile.Decode[T](list)
		return err
	}}, name, usage+": a table, best kept in the --config file")
}

// commaList is a string flag that can also be repeated, or be a list in the settings file.
type commaList struct{ joined *string }

func (l commaList) String() string { return *l.joined }

func (commaList) Type() string { return "string" }

func (l commaList) Set(item string) error { return l.Append(item) }

func (l commaList) Append(item string) error {
	*l.joined = strings.TrimPrefix(*l.joined+","+item, ",")
	return nil
}

func (l commaList) Replace(items []string) error {
	*l.joined = strings.Join(items, ",")
	return nil
}

func (l commaList) GetSlice() []string { return strings.Split(*l.joined, ",") }
