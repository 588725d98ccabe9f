package cli

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
)

func (a *app) archiver() *cobra.Command {
	cmd := &cobra.Command{Use: "archiver", Short: "Keep the stream's tasks in Postgres, and serve them", Args: cobra.NoArgs}
	var cfg archiver.Config
	natsFlags(cmd.Flags(), &cfg.NATS)
	cmd.Flags().StringVar(&cfg.DatabaseURL, "database-url", "", "Postgres `URL`, like postgres://taskwire@127.0.0.1/taskwire")
	archiverFlags(cmd.Flags(), &cfg)
	cmd.Flags().BoolVar(&cfg.Demo, "demo", false, "have the page say that its cluster is simulated")
	listen := listenFlag(cmd.Flags(), archiverAddress)
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		cfg.Access.Listen = *listen
		if err := cfg.Validate(); err != nil {
			return err
		}
		return a.serve("archiver", *listen, func(env services.Env) error {
			cfg.Env = env
			return archiver.Run(cmd.Context(), cfg)
		})
	}
	return cmd
}

// archiverFlags say who may read the archive, and how long it keeps things.
func archiverFlags(flags *pflag.FlagSet, cfg *archiver.Config) {
	who := &cfg.Access
	flags.StringVar(&who.Token, "api-token", "", "a `token` that reads the whole API; best given as TASKWIRE_API_TOKEN")
	flags.StringVar(&who.TokensFile, "api-tokens-file", "", "YAML `file` of the API's tokens, each for all or some namespaces; reloaded when it changes")
	flags.StringVar(&who.ProxyHeader, "api-proxy-header", "", "`header` in which an authenticating proxy names the user, like X-Forwarded-User")
	flags.StringSliceVar(&who.ProxyAddresses, "api-proxy-addresses", nil, "IP `addresses` or ranges from which --api-proxy-header is believed")
	flags.BoolVar(&who.AllowAnonymous, "api-allow-anonymous", false, "let whoever reaches --listen read the archive, even off loopback")
	flags.StringSliceVar(&who.Hosts, "api-hosts", nil, "host `names` that a request with no token may use, besides localhost and IP addresses")
	keep := &cfg.Retention
	flags.Var(newDays(&keep.Events, 7), "keep-events", "how long the archive keeps routine events, like 7d or 36h")
	flags.Var(newDays(&keep.Pods, 90), "keep-pods", "how long the archive keeps pods, alerts and events that tell of trouble, like 90d")
	flags.Var(newDays(&keep.Tasks, 400), "keep-tasks", "how long the archive keeps tasks, with their cause, last lines and usage, like 400d")
}

// archiveCommands are those that ask the archiver.
func (a *app) archiveCommands() []*cobra.Command {
	return []*cobra.Command{a.tasks(), a.why(), a.nodes(), a.alerts(), a.usage(), a.events()}
}
