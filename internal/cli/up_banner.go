package cli

import (
	"fmt"
	"os"
	"strings"

	"github.com/taskwire/taskwire/internal/config/basepath"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/services/watcher"
)

// banner returns the text that `up` prints once it is ready: what it watches, and where to look. listening is the
// address of the HTTP server.
func (cfg *upConfig) banner(target watcher.Target, listening string) string {
	// Both settings have been validated.
	natsURL, _ := journal.Addresses(cfg.servers.nats)
	basePath, _ := basepath.Parse(cfg.archiver.BasePath)
	httpAddress := listening + basePath

	// The commands are ready to paste: they name the program as it was run, and any address that is not the default.
	tailCommand := os.Args[0] + " tail --from-start"
	if natsURL != defaultNATSURL {
		tailCommand += " --nats-url " + natsURL
	}
	tasksCommand := os.Args[0] + " tasks"
	if httpAddress != defaultArchiverAddress {
		tasksCommand += " --server " + httpAddress
	}

	var b strings.Builder
	fmt.Fprintf(&b, "\nTaskwire is up. Press Ctrl-C to stop.\n\n")
	fmt.Fprintf(&b, "  Open      http://%s/\n", httpAddress)
	fmt.Fprintf(&b, "  Watching  %s\n", cfg.describeWatch(target))
	fmt.Fprintf(&b, "  Events    %s   (%s, subjects taskwire.>)\n", tailCommand, natsURL)
	fmt.Fprintf(&b, "  Tasks     %s   (http://%s/api/v1/tasks)\n", tasksCommand, httpAddress)
	fmt.Fprintf(&b, "  Alerts    %s\n", cfg.describeAlertDestinations())
	if cfg.servers.hasPrivatePostgres {
		fmt.Fprintf(&b, "  SQL       psql '%s' -c 'select * from taskwire.tasks'\n", cfg.servers.databaseURL)
	}
	if cfg.servers.clusterDir != "" {
		fmt.Fprintf(&b, "  Data      %s\n", cfg.servers.clusterDir)
	}
	return b.String() + "\n"
}

// describeWatch returns a text like `https://10.0.0.1 as cluster "prod" (context prod, all namespaces)`.
func (cfg *upConfig) describeWatch(target watcher.Target) string {
	if cfg.watcher.Demo {
		return "a simulated GPU cluster with two weeks of history. This is a demo: no cluster is being watched."
	}

	var scope []string
	if target.Context != "" {
		scope = append(scope, "context "+target.Context)
	}
	if len(cfg.watcher.Namespaces) == 0 {
		scope = append(scope, "all namespaces")
	} else {
		scope = append(scope, "namespaces "+strings.Join(cfg.watcher.Namespaces, ", "))
	}
	if cfg.watcher.Selector != "" {
		scope = append(scope, "pods with "+cfg.watcher.Selector)
	}
	return fmt.Sprintf("%s as cluster %q (%s)", target.Server, cfg.watcher.Cluster, strings.Join(scope, ", "))
}

func (cfg *upConfig) describeAlertDestinations() string {
	destinations := "in the log below"
	if cfg.notifier.DryRun {
		return destinations
	}
	if cfg.notifier.WebhookURL != "" {
		destinations += ", and posted to the webhook"
	}
	if cfg.notifier.RulesFile != "" {
		destinations += ", and sent to the sinks in " + cfg.notifier.RulesFile
	}
	return destinations
}
