package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sync/errgroup"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

// demoGrace replaces the grace periods in the demo, so that its alerts open while someone is looking.
const demoGrace = 10 * time.Second

// allInOne is the settings of "up".
type allInOne struct {
	watcher  watcher.Config
	archiver archiver.Config
	notifier notifier.Config
	servers  servers
	listen   *string
}

func (a *app) up() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "up",
		Short: "Run everything in one process, with NATS and Postgres of its own",
		Long: `Run the watcher, the archiver and the notifier in one process, with an embedded
NATS server and a private Postgres. It writes nothing to the cluster.`,
		Example: "  taskwire up\n  taskwire up --demo\n  taskwire up --namespaces ml --webhook-url https://hooks.example.com/taskwire",
		Args:    cobra.NoArgs,
	}
	var all allInOne
	flags := cmd.Flags()
	watcherFlags(flags, &all.watcher)
	notifierFlags(flags, &all.notifier)
	archiverFlags(flags, &all.archiver)
	all.listen = listenFlag(flags, archiverAddress)
	flags.StringVar(&all.servers.dataDir, "data-dir", "", "`directory` for the stream and the database (default: ~/.local/share/taskwire)")
	flags.StringVar(&all.servers.natsListen, "nats-listen", defaultNATS, "`address` of the embedded NATS server")
	flags.StringVar(&all.servers.nats.URL, "nats-url", "", "NATS server's `address`, in place of the embedded one")
	natsOptionFlags(flags, &all.servers.nats)
	flags.StringVar(&all.servers.databaseURL, "database-url", "", "Postgres `URL`, in place of the private one")
	flags.BoolVar(&all.watcher.Demo, "demo", false, "simulate a GPU cluster, in place of watching one")
	flags.BoolVar(&all.notifier.DryRun, "dry-run", false, "log alerts, but send and store none")
	for _, unused := range []string{"lease-namespace", "lease-name"} {
		_ = flags.MarkHidden(unused) // Accepted, so that one set of settings serves both commands.
	}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if all.watcher.Demo {
			for name, value := range map[string]string{"cluster": "demo", "scheduling-grace": demoGrace.String(), "stuck-grace": demoGrace.String()} {
				if !flags.Changed(name) {
					_ = flags.Set(name, value)
				}
			}
		}
		return a.runAll(cmd.Context(), &all)
	}
	return cmd
}

func (a *app) runAll(ctx context.Context, all *allInOne) error {
	all.watcher.NoLease = true
	all.archiver.Demo, all.servers.afresh = all.watcher.Demo, all.watcher.Demo
	all.watcher.NATS, all.notifier.NATS = all.servers.natsForChecks(), all.servers.natsForChecks()
	all.archiver.Access.Listen = *all.listen
	if err := cmp.Or(all.watcher.Validate(), all.archiver.Validate(), all.notifier.Validate()); err != nil {
		return err
	}
	if alerts, _ := all.notifier.Alerting(); alerts.Rules.UsesLabels() && len(all.watcher.Reading.Labels) == 0 {
		a.log.Warn().Msg("the rules file reads labels, but events carry none: name them in --labels")
	}
	unlock, err := all.servers.lock()
	if err != nil {
		return err
	}
	defer unlock()
	server, err := monitor.Listen(*all.listen, a.log, "watcher", "archiver", "notifier")
	if err != nil {
		return err
	}
	defer server.Close()
	all.watcher.Env, all.archiver.Env, all.notifier.Env = server.Env("watcher"), server.Env("archiver"), server.Env("notifier")

	target, err := watcher.Identify(ctx, all.watcher)
	if err != nil {
		return err
	}
	stop, died, err := all.servers.start(ctx, target.ID, a.log)
	defer stop()
	if err != nil {
		return err
	}
	all.watcher.NATS, all.archiver.NATS, all.notifier.NATS = all.servers.nats, all.servers.nats, all.servers.nats
	all.archiver.DatabaseURL = all.servers.databaseURL

	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return watcher.Run(ctx, all.watcher) })
	group.Go(func() error { return archiver.Run(ctx, all.archiver) })
	group.Go(func() error { return notifier.Run(ctx, all.notifier) })
	group.Go(func() error {
		for server.Ready() != nil {
			if retry.Sleep(ctx, 20*time.Millisecond) != nil {
				return nil
			}
		}
		fmt.Fprint(a.stdout, all.banner(target, server.Address))
		return nil
	})
	group.Go(func() error {
		select {
		case <-died:
			return errors.New("the private Postgres stopped; its last words are in the log above. Start again: nothing is lost")
		case <-ctx.Done():
			return nil
		}
	})
	return group.Wait()
}

// banner says what is watched and where to look.
func (all *allInOne) banner(target watcher.Target, address string) string {
	watching := "a simulated GPU cluster with two weeks of history. This is a demo: no cluster is being watched."
	if w := all.watcher; !w.Demo {
		scope := "all namespaces"
		if len(w.Namespaces) > 0 {
			scope = "namespaces " + strings.Join(w.Namespaces, ", ")
		}
		if w.Selector != "" {
			scope += ", pods with " + w.Selector
		}
		if target.Context != "" {
			scope = "context " + target.Context + ", " + scope
		}
		watching = fmt.Sprintf("%s as cluster %q (%s)", target.Server, w.Cluster, scope)
	}
	natsURL, _ := journal.Addresses(all.servers.nats) // It has been checked.
	tail, tasks := os.Args[0]+" tail --from-start", os.Args[0]+" tasks"
	if natsURL != "nats://"+defaultNATS {
		tail += " --nats-url " + natsURL
	}
	if address != archiverAddress {
		tasks += " --server " + address
	}
	alerts := "in the log below"
	if all.notifier.WebhookURL != "" && !all.notifier.DryRun {
		alerts += ", and posted to the webhook"
	}
	if all.notifier.RulesFile != "" && !all.notifier.DryRun {
		alerts += ", and sent to the sinks in " + all.notifier.RulesFile
	}
	var b strings.Builder
	fmt.Fprintf(&b, "\nTaskwire is up. Press Ctrl-C to stop.\n\n")
	fmt.Fprintf(&b, "  Open      http://%s/\n", address)
	fmt.Fprintf(&b, "  Watching  %s\n", watching)
	fmt.Fprintf(&b, "  Events    %s   (%s, subjects taskwire.>)\n", tail, natsURL)
	fmt.Fprintf(&b, "  Tasks     %s   (http://%s/api/v1/tasks)\n", tasks, address)
	fmt.Fprintf(&b, "  Alerts    %s\n", alerts)
	if all.servers.privateDatabase {
		fmt.Fprintf(&b, "  SQL       psql '%s' -c 'select * from taskwire.tasks'\n", all.servers.databaseURL)
	}
	if all.servers.clusterDir != "" {
		fmt.Fprintf(&b, "  Data      %s\n", all.servers.clusterDir)
	}
	return b.String() + "\n"
}
