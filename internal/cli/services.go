package cli

import (
	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/services"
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

// trialAddress lets a dry run go beside the real service, which has the usual port.
func trialAddress(cmd *cobra.Command, dryRun bool, address string) string {
	if dryRun && !cmd.Flags().Changed("listen") {
		return "127.0.0.1:0"
	}
	return address
}
