package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

// checker holds the settings of `check`, and runs its checks.
type checker struct {
	watcher  watcher.Config
	archiver archiver.Config
	notifier notifier.Config
	nats     journal.Config
	// hasNATSURL is true if the user set --nats-url. Its default is not tried.
	hasNATSURL      bool
	sendTestMessage bool
	// services are those that the user named. Empty means all three.
	services []string

	report checkReport
}

func (a *app) checkCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [SERVICE...]",
		Short: "Validate the settings, and try every connection and permission",
		Long: `Give it the settings of the services. It checks the watcher, the archiver and the
notifier, or those that you name. What is not configured is skipped. It changes
nothing, and without --send it calls no sink.`,
		Example: `  taskwire check --config taskwire.yaml
  taskwire check notifier --rules rules.yaml --send`,
		ValidArgs: []string{watcherService, archiverService, notifierService},
		Args:      cobra.OnlyValidArgs,
	}
	var c checker
	flags := cmd.Flags()
	addNATSClientFlags(flags, &c.nats)
	addWatcherFlags(flags, &c.watcher)
	addNotifierFlags(flags, &c.notifier)
	addArchiverFlags(flags, &c.archiver)
	flags.StringVar(&c.archiver.DatabaseURL, "database-url", "", "Postgres `URL`")
	flags.StringVar(&c.archiver.Access.Listen, "listen", defaultArchiverAddress,
		"the archiver's `address`, which decides whether it needs a login")
	flags.BoolVar(&c.sendTestMessage, "send", false, "send a test message to each sink")
	output := addOutputFlag(flags)

	cmd.RunE = func(cmd *cobra.Command, services []string) error {
		c.services = services
		c.hasNATSURL = flags.Changed("nats-url")
		c.watcher.NATS = c.nats
		c.notifier.NATS = c.nats
		c.notifier.BasePath = c.archiver.BasePath
		c.report = checkReport{out: a.stdout, asJSON: output.value == formatJSON}
		return c.run(cmd.Context())
	}
	return cmd
}

// run runs the checks of the selected services. It goes on after a failure, so that one run shows every problem.
func (c *checker) run(ctx context.Context) error {
	if c.isSelected(watcherService) {
		c.checkKubernetes(ctx)
	}
	stream := c.checkNATS(ctx)
	if stream != nil {
		defer stream.Close()
	}

	if c.hasNothingToTry() {
		return usage.Errorf("there is no connection to try: give check the service's own settings, such as --nats-url")
	}

	if c.isSelected(archiverService) {
		c.report.add("the archiver's settings", c.archiver.Validate())
		c.checkPostgres(ctx)
	}
	if c.isSelected(notifierService) {
		c.checkSinks(ctx, stream)
	}
	return c.report.err()
}

func (c *checker) isSelected(service string) bool {
	return len(c.services) == 0 || slices.Contains(c.services, service)
}

// hasNothingToTry reports whether Kubernetes and NATS were skipped, and neither Postgres, prices nor the
// notifier's rules remain to be checked. Success would then be misleading.
func (c *checker) hasNothingToTry() bool {
	willTryArchiver := c.isSelected(archiverService) && (c.archiver.DatabaseURL != "" || c.archiver.PricesFile != "")
	return c.report.tried == 0 && !willTryArchiver && !c.isSelected(notifierService)
}

func (c *checker) checkKubernetes(ctx context.Context) {
	for _, finding := range watcher.Check(ctx, c.watcher) {
		switch {
		case errors.Is(finding.Err, usage.ErrNoCluster) && c.watcher.Kubeconfig == "":
			c.report.print(resultSkipped, "Kubernetes", "no kubeconfig")
		case finding.Optional:
			c.report.print(resultNote, finding.What, finding.Err.Error())
		default:
			c.report.add(finding.What, finding.Err)
		}
	}
}

// checkNATS checks the NATS user's permissions and then the stream. It returns the open stream if there is one that
// can be read, and otherwise nil.
func (c *checker) checkNATS(ctx context.Context) *journal.Stream {
	if !c.hasNATSURL {
		c.report.print(resultSkipped, "NATS", "no --nats-url")
		return nil
	}
	if !c.checkNATSPermissions(ctx) {
		return nil
	}

	stream, err := openWithTimeout(ctx, c.nats)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		c.report.print(resultOK, "JetStream", "there is no stream yet; the first service to start creates it")
		return nil
	}
	if err != nil {
		c.report.add("JetStream", err)
		return nil
	}

	err = checkStream(ctx, stream)
	c.report.add("reading the stream", err)
	if err != nil {
		stream.Close()
		return nil
	}
	return stream
}

// checkNATSPermissions logs in to NATS, and reports whether the user may do all that the selected services need.
func (c *checker) checkNATSPermissions(ctx context.Context) bool {
	addresses, _ := journal.Addresses(c.nats) // NewProber reports an invalid address.
	prober, err := journal.NewProber(c.nats)
	if err != nil {
		c.report.add(serverAt("NATS", addresses), err)
		return false
	}
	defer prober.Close()
	failedBefore := c.report.failed
	c.report.add(serverAt("NATS", addresses), prober.CheckMaxPayload())

	needs := map[string]journal.Needs{
		watcherService:  watcher.Needs(c.watcher),
		archiverService: archiver.Needs(),
		notifierService: notifier.Needs(),
	}
	for _, service := range slices.Sorted(maps.Keys(needs)) {
		if !c.isSelected(service) {
			continue
		}
		what := "the " + service + "'s subjects in NATS"
		missing, err := prober.Missing(ctx, needs[service])
		if len(missing) == 0 {
			c.report.add(what, err)
		}
		for _, permission := range missing {
			c.report.add(what, errors.New("missing permission: "+permission))
		}
	}
	return c.report.failed == failedBefore
}

// checkStream checks the stream's settings, and reads its last message through a consumer, as the services read.
func checkStream(ctx context.Context, stream *journal.Stream) error {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	if err := stream.CheckUsable(ctx); err != nil {
		return err
	}
	last, err := stream.Last(ctx, ">")
	if err != nil {
		return err
	}
	if last.Seq == 0 { // The stream is empty.
		return nil
	}

	reader := stream.Read(journal.Cursor{Stream: last.Stream, Seq: last.Seq - 1})
	defer reader.Close()
	_, err = reader.Next(ctx, 1)
	return err
}

func (c *checker) checkPostgres(ctx context.Context) {
	if c.archiver.DatabaseURL == "" {
		c.report.print(resultSkipped, "Postgres", "no --database-url")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	address, err := archiver.CheckDatabase(ctx, c.archiver.DatabaseURL)
	c.report.add(serverAt("Postgres", address), err)
}

// checkSinks checks the notifier's settings and each of its sinks. If stream is not nil, it also shows the last alert
// that each sink refused.
func (c *checker) checkSinks(ctx context.Context, stream *journal.Stream) {
	sinks, err := notifier.CheckSinks(ctx, c.notifier, stream, c.sendTestMessage)
	c.report.add("the notifier's settings and rules", err)

	for _, sink := range sinks {
		what := fmt.Sprintf("sink %s (%s)", sink.Name, sink.Type)
		if c.sendTestMessage {
			c.report.add("a test message to "+what, sink.Err)
		} else {
			c.report.print(resultOK, what, "its settings only; --send tries it")
		}
		if sink.Refusal != "" {
			c.report.print(resultNote, what, sink.Refusal)
		}
	}
}

// serverAt returns a text like "NATS at nats://host:4222". The address is empty if the server's URL is invalid.
func serverAt(server, address string) string {
	if address == "" {
		return server
	}
	return server + " at " + address
}
