package cli

import (
	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
)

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

// archiveCommands are those that ask the archiver.
func (a *app) archiveCommands() []*cobra.Command {
	return []*cobra.Command{a.tasks(), a.why(), a.nodes(), a.alerts()}
}
