package cli

import (
	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/monitor"
)

// These are the services' names, in logs, in readiness reports and as arguments of `check`.
const (
	watcherService  = "watcher"
	archiverService = "archiver"
	notifierService = "notifier"
)

// serve runs one service, with an HTTP server at address for its health, readiness and metrics.
func (a *app) serve(service, address string, run func(monitor.Env) error) error {
	server, err := monitor.Listen(address, a.log, service)
	if err != nil {
		return err
	}
	defer server.Close()
	return run(server.Env(service))
}

// listenAddress returns the address for a service to listen on. Unless --listen is set, a dry run takes any free port,
// so that it can run beside the real service.
func listenAddress(cmd *cobra.Command, flagValue string, dryRun bool) string {
	if dryRun && !cmd.Flags().Changed("listen") {
		return "127.0.0.1:0"
	}
	return flagValue
}
