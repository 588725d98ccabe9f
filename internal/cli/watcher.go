package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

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
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if *dryRun {
			cfg.DryRun = a.stdout
		}
		if err := cfg.Validate(); err != nil {
			return err
		}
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
	clusterFlag(flags, cfg)
	flags.StringVar(&cfg.Kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: as kubectl finds it, or the pod's service account)")
	flags.StringVar(&cfg.Context, "context", "", "the kubeconfig's context `name` (default: its current one)")
	flags.StringSliceVar(&cfg.Namespaces, "namespaces", nil, "`names` of the namespaces to watch, with commas (default: all)")
	flags.StringVar(&cfg.Selector, "selector", "", "label `selector` for pods, like team=ml")
	flags.StringVar(&cfg.NodeSelector, "node-selector", "", "label `selector` for nodes, like pool=gpu,zone=a")
	flags.StringVar(&cfg.LeaseNamespace, "lease-namespace", "", "`namespace` of the election's Lease (default: the context's or the pod's)")
	flags.StringVar(&cfg.LeaseName, "lease-name", "", "`name` of the election's Lease (default: taskwire-watcher-CLUSTER)")
}
