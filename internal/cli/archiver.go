package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/services/archiver"
)

const (
	defaultKeepEvents = 7 * day
	defaultKeepPods   = 90 * day
	defaultKeepTasks  = 400 * day
)

func (a *app) archiverCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "archiver",
		Short: "Keep the stream's tasks in Postgres, and serve them",
		Args:  cobra.NoArgs,
	}
	var cfg archiver.Config
	flags := cmd.Flags()
	addNATSFlags(flags, &cfg.NATS)
	addArchiverFlags(flags, &cfg)
	addListenFlag(flags, &cfg.Access.Listen, defaultArchiverAddress)
	flags.StringVar(&cfg.DatabaseURL, "database-url", "", "Postgres `URL`, like postgres://taskwire@127.0.0.1/taskwire")
	flags.BoolVar(&cfg.Demo, "demo", false, "have the web page say that its cluster is simulated")

	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if err := cfg.Validate(); err != nil {
			return err
		}
		paceCollector(cmd.Context(), archiverHeapGrowth)
		return a.serve(archiverService, cfg.Access.Listen, func(env monitor.Env) error {
			cfg.Env = env
			return archiver.Run(cmd.Context(), cfg)
		})
	}
	return cmd
}

// addArchiverFlags adds the archiver's flags that `up` and `check` have too: where the archive is served, who may
// read it, its prices, and how long it keeps things.
func addArchiverFlags(flags *pflag.FlagSet, cfg *archiver.Config) {
	flags.StringVar(&cfg.BasePath, "base-path", "",
		"`prefix` under which the web page and the API are served, like /tools/taskwire")

	access := &cfg.Access
	flags.StringVar(&access.Token, "api-token", "",
		"a `token` that reads the whole API; best given as TASKWIRE_API_TOKEN")
	flags.StringVar(&access.TokensFile, "api-tokens-file", "",
		"YAML `file` of the API's tokens and groups, each for all or some namespaces; reloaded when it changes")
	flags.StringVar(&access.ProxyHeader, "api-proxy-header", "",
		"`header` in which an authenticating proxy names the user, like X-Forwarded-User")
	flags.StringVar(&access.ProxyGroupsHeader, "api-proxy-groups-header", "",
		"`header` in which that proxy lists the user's groups, like X-Forwarded-Groups; "+
			"--api-tokens-file says what each may read")
	flags.StringSliceVar(&access.ProxyAddresses, "api-proxy-addresses", nil,
		"IP `addresses` or ranges from which the proxy's headers are trusted")
	flags.BoolVar(&access.AllowAnonymous, "api-allow-anonymous", false,
		"let whoever reaches --listen read the archive, even if that is not a loopback address")
	flags.StringSliceVar(&access.Hosts, "api-hosts", nil,
		"host `names` that a request with no token may use, besides localhost and IP addresses")

	flags.StringVar(&cfg.PricesFile, "prices", "",
		"YAML `file` of what a GPU-hour and a CPU-hour cost; reloaded when it changes")
	addDurationFlag(flags, &cfg.ScrapeInterval, "scrape-interval", archiver.DefaultScrapeInterval,
		"the longest time between two of Prometheus's scrapes, so that a failover does not double the fleet's gauges")

	retention := &cfg.Retention
	flags.Var(newRetentionValue(&retention.Events, defaultKeepEvents), "keep-events",
		"how long the archive keeps routine events, like 7d or 36h")
	flags.Var(newRetentionValue(&retention.Pods, defaultKeepPods), "keep-pods",
		"how long the archive keeps pods, alerts and events that report trouble, like 90d")
	flags.Var(newRetentionValue(&retention.Tasks, defaultKeepTasks), "keep-tasks",
		"how long the archive keeps tasks, with their cause, last log lines and usage, like 400d")
}
