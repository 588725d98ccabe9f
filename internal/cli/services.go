package cli

import (
	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

// serve runs one service behind its listener.
func (a *app) serve(name, address string, run func(services.Env) error) error {
	server, err := monitor.Listen(address, a.log, name)
	if err != nil {
		return err
	}
	defer server.Close()
	return run(server.Env(name))
}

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

func (a *app) archiver() *cobra.Command {
	cmd := &cobra.Command{Use: "archiver", Short: "Keep the stream's tasks in Postgres, and serve them", Args: cobra.NoArgs}
	var cfg archiver.Config
	natsFlags(cmd.Flags(), &cfg.NATS)
	cmd.Flags().StringVar(&cfg.DatabaseURL, "database-url", "", "Postgres `URL`, like postgres://taskwire@127.0.0.1/taskwire")
	listen := listenFlag(cmd.Flags(), archiverAddress)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		return a.serve("archiver", *listen, func(env services.Env) error {
			cfg.Env = env
			return archiver.Run(cmd.Context(), cfg)
		})
	}
	return cmd
}

func (a *app) notifier() *cobra.Command {
	cmd := &cobra.Command{Use: "notifier", Short: "Open one alert for each problem, and deliver it", Args: cobra.NoArgs}
	var cfg notifier.Config
	natsFlags(cmd.Flags(), &cfg.NATS)
	notifierFlags(cmd.Flags(), &cfg)
	listen := listenFlag(cmd.Flags(), notifierAddress)
	cmd.Flags().BoolVar(&cfg.DryRun, "dry-run", false, "decide and log, but send and store nothing")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := cfg.Validate(); err != nil {
			return err
		}
		return a.serve("notifier", trialAddress(cmd, cfg.DryRun, *listen), func(env services.Env) error {
			cfg.Env = env
			return notifier.Run(cmd.Context(), cfg)
		})
	}
	return cmd
}

// trialAddress lets a dry run go beside the real service, which has the usual port.
func trialAddress(cmd *cobra.Command, dryRun bool, address string) string {
	if dryRun && !cmd.Flags().Changed("listen") {
		return "127.0.0.1:0"
	}
	return address
}
