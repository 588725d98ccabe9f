package cli

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

const (
	// demoGrace replaces the grace periods in the demo, so that its alerts open while someone is looking.
	demoGrace = 10 * time.Second
	// readinessPoll is how often `up` looks whether the services are ready, so that it can print its banner.
	readinessPoll = 20 * time.Millisecond
)

// upConfig is the settings of `up`.
type upConfig struct {
	watcher  watcher.Config
	archiver archiver.Config
	notifier notifier.Config
	servers  servers
	listen   string
}

func (a *app) upCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run everything in one process, with NATS and Postgres of its own",
		Long: `Run the watcher, the archiver and the notifier in one process, with an embedded
NATS server and a private Postgres. It writes nothing to the cluster.`,
		Example: `  taskwire up
  taskwire up --demo
  taskwire up --namespaces ml --webhook-url https://hooks.example.com/taskwire`,
		Args: cobra.NoArgs,
	}
	var cfg upConfig
	cfg.addFlags(cmd.Flags())

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if cfg.watcher.Demo {
			applyDemoDefaults(cmd.Flags())
		}
		return a.runUp(cmd.Context(), &cfg)
	}
	return cmd
}

func (cfg *upConfig) addFlags(flags *pflag.FlagSet) {
	addWatcherFlags(flags, &cfg.watcher)
	addNotifierFlags(flags, &cfg.notifier)
	addArchiverFlags(flags, &cfg.archiver)
	addListenFlag(flags, &cfg.listen, defaultArchiverAddress)
	addDemoFlag(flags, &cfg.watcher)
	flags.BoolVar(&cfg.notifier.DryRun, "dry-run", false, "log alerts, but send and store none")

	flags.StringVar(&cfg.servers.dataDir, "data-dir", "",
		"`directory` for the stream and the database (default: ~/.local/share/taskwire)")
	flags.StringVar(&cfg.servers.natsListen, "nats-listen", defaultNATSAddress, "`address` of the embedded NATS server")
	flags.StringVar(&cfg.servers.nats.URL, "nats-url", "", "NATS server's `address`, in place of the embedded one")
	addNATSOptionFlags(flags, &cfg.servers.nats)
	flags.StringVar(&cfg.servers.databaseURL, "database-url", "", "Postgres `URL`, in place of the private one")

	// `up` uses no Lease. It still accepts these flags, so that the watcher's settings work for it too.
	_ = flags.MarkHidden("lease-namespace")
	_ = flags.MarkHidden("lease-name")
}

// applyDemoDefaults gives the demo its own defaults for a few flags, unless the user has set them.
func applyDemoDefaults(flags *pflag.FlagSet) {
	defaults := map[string]string{
		"cluster":          "demo",
		"scheduling-grace": demoGrace.String(),
		"stuck-grace":      demoGrace.String(),
	}
	for name, value := range defaults {
		if !flags.Changed(name) {
			_ = flags.Set(name, value) // The names and values are valid.
		}
	}
}

// runUp starts the servers and runs the three services, until ctx ends or one of them fails.
func (a *app) runUp(ctx context.Context, cfg *upConfig) error {
	cfg.deriveServiceSettings()
	if err := cfg.validate(); err != nil {
		return err
	}
	if cfg.rulesNeedMissingLabels() {
		a.log.Warn().Msg("the rules file reads labels, but events carry none: name them in --labels")
	}

	unlock, err := cfg.servers.lockDataDir()
	if err != nil {
		return err
	}
	defer unlock()

	httpServer, err := monitor.Listen(cfg.listen, a.log, watcherService, archiverService, notifierService)
	if err != nil {
		return err
	}
	defer httpServer.Close()
	cfg.watcher.Env = httpServer.Env(watcherService)
	cfg.archiver.Env = httpServer.Env(archiverService)
	cfg.notifier.Env = httpServer.Env(notifierService)

	// The servers keep their data in a directory named for the cluster, so it must be identified first.
	target, err := watcher.Identify(ctx, cfg.watcher)
	if err != nil {
		return err
	}
	defer cfg.servers.stop()
	if err := cfg.servers.start(ctx, target.ID, a.log); err != nil {
		return err
	}
	cfg.watcher.NATS = cfg.servers.nats
	cfg.archiver.NATS = cfg.servers.nats
	cfg.notifier.NATS = cfg.servers.nats
	cfg.archiver.DatabaseURL = cfg.servers.databaseURL

	return a.runServices(ctx, cfg, httpServer, target)
}

// deriveServiceSettings fills in the settings that have no flag of their own under `up`.
func (cfg *upConfig) deriveServiceSettings() {
	cfg.watcher.NoLease = true
	cfg.archiver.Access.Listen = cfg.listen
	cfg.archiver.Demo = cfg.watcher.Demo
	cfg.notifier.BasePath = cfg.archiver.BasePath
	cfg.servers.deleteOldData = cfg.watcher.Demo

	// The settings are validated before the embedded NATS server has an address, so any valid one stands in for it.
	nats := cfg.servers.nats
	if nats.URL == "" {
		nats.URL = defaultNATSAddress
	}
	cfg.watcher.NATS = nats
	cfg.notifier.NATS = nats
}

func (cfg *upConfig) validate() error {
	if err := cfg.watcher.Validate(); err != nil {
		return err
	}
	if err := cfg.archiver.Validate(); err != nil {
		return err
	}
	return cfg.notifier.Validate()
}

// rulesNeedMissingLabels reports whether the rules read labels although the watcher puts none on events.
func (cfg *upConfig) rulesNeedMissingLabels() bool {
	alertingConfig, _ := cfg.notifier.Alerting() // validate has already reported any error.
	return alertingConfig.Rules.UsesLabels() && len(cfg.watcher.Reading.Labels) == 0
}

// runServices runs the three services, and prints the banner once all are ready.
func (a *app) runServices(ctx context.Context, cfg *upConfig, httpServer *monitor.Server, target watcher.Target) error {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return watcher.Run(ctx, cfg.watcher) })
	group.Go(func() error { return archiver.Run(ctx, cfg.archiver) })
	group.Go(func() error { return notifier.Run(ctx, cfg.notifier) })

	group.Go(func() error {
		if waitUntilReady(ctx, httpServer) {
			fmt.Fprint(a.stdout, cfg.banner(target, httpServer.Address))
		}
		return nil
	})
	for name, server := range cfg.servers.own {
		group.Go(func() error { return keepRunning(ctx, name, server, cfg.servers.dataDir, httpServer.Env(name)) })
	}
	return group.Wait()
}

// waitUntilReady returns true once every service is ready, or false if ctx ends first.
func waitUntilReady(ctx context.Context, httpServer *monitor.Server) bool {
	for httpServer.Ready() != nil {
		if retry.Sleep(ctx, readinessPoll) != nil {
			return false
		}
	}
	return true
}
