package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

// answerWithin is how long a command that someone waits for gives a server.
const answerWithin = 5 * time.Second

// checker prints one line for each thing that it tries.
type checker struct {
	*app
	output                *choice
	tried, failed, misset int
}

func (a *app) check() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "check [SERVICE...]",
		Short: "Validate the settings, and try every connection and permission",
		Long: `Give it the settings of the services. It checks the watcher, the archiver and the
notifier, or those that you name. What is not configured is skipped. It changes
nothing, and without --send it calls no sink.`,
		Example:   "  taskwire check --config taskwire.yaml\n  taskwire check notifier --rules rules.yaml --send",
		ValidArgs: []string{"watcher", "archiver", "notifier"},
		Args:      cobra.OnlyValidArgs,
	}
	var watch watcher.Config
	var archive archiver.Config
	var notify notifier.Config
	flags := cmd.Flags()
	natsFlags(flags, &notify.NATS)
	watcherFlags(flags, &watch)
	notifierFlags(flags, &notify)
	archiverFlags(flags, &archive)
	flags.StringVar(&archive.DatabaseURL, "database-url", "", "Postgres `URL`")
	flags.StringVar(&archive.Access.Listen, "listen", archiverAddress, "the archiver's `address`, which decides whether it needs a login")
	send := flags.Bool("send", false, "send a test message to each sink")
	c := &checker{app: a, output: outputFlag(flags)}
	cmd.RunE = func(cmd *cobra.Command, named []string) error {
		ctx := cmd.Context()
		watch.NATS = notify.NATS
		needs := map[string]journal.Needs{"watcher": watcher.Needs(watch), "archiver": archiver.Needs(), "notifier": notifier.Needs()}
		chosen := func(service string) bool { return len(named) == 0 || slices.Contains(named, service) }
		maps.DeleteFunc(needs, func(service string, _ journal.Needs) bool { return !chosen(service) })
		if chosen("watcher") {
			c.kubernetes(ctx, watch)
		}
		var stream *journal.Stream
		if !flags.Changed("nats-url") {
			c.say("skipped", "NATS", "no --nats-url")
		} else if c.natsUser(ctx, notify.NATS, needs) {
			if stream = c.stream(ctx, notify.NATS); stream != nil {
				defer stream.Close()
			}
		}
		if len(named) > 0 && !chosen("notifier") && c.tried == 0 && (archive.DatabaseURL == "" || !chosen("archiver")) {
			return usage.Errorf("there is no connection to try: give check the service's own settings, such as --nats-url")
		}
		if chosen("archiver") {
			c.report("the archiver's settings", archive.Validate())
			c.postgres(ctx, archive.DatabaseURL)
		}
		if chosen("notifier") {
			c.sinks(ctx, notify, stream, *send)
		}
		switch err := fmt.Errorf("%d of the checks failed", c.failed); {
		case c.misset > 0:
			return usage.Errorf("%w", err)
		case c.failed > 0:
			return err
		}
		return nil
	}
	return cmd
}

func (c *checker) say(result, what, detail string) {
	if c.output.value == "json" {
		_ = jsonLines(c.stdout).Encode(map[string]string{"result": result, "what": what, "detail": detail})
		return
	}
	fmt.Fprintf(c.stdout, "%-8s %s\n", result, text.Line(strings.TrimSuffix(what+": "+detail, ": "), 2000))
}

func (c *checker) report(what string, err error) {
	if c.tried++; err == nil {
		c.say("ok", what, "")
		return
	}
	if c.failed++; usage.Is(err) {
		c.misset++
	}
	c.say("FAILED", what, err.Error())
}

func (c *checker) kubernetes(ctx context.Context, cfg watcher.Config) {
	for _, finding := range watcher.Check(ctx, cfg) {
		switch {
		case finding.Err != nil && cfg.Kubeconfig == "" && strings.Contains(finding.Err.Error(), "no cluster is configured"):
			c.say("skipped", "Kubernetes", "no kubeconfig")
		case finding.Optional:
			c.say("note", finding.What, finding.Err.Error())
		default:
			c.report(finding.What, finding.Err)
		}
	}
}

// natsUser logs in, and reports whether the user may do all that the services need.
func (c *checker) natsUser(ctx context.Context, cfg services.NATS, needs map[string]journal.Needs) bool {
	addresses, _ := journal.Addresses(cfg) // Connecting reports a bad one.
	prober, err := journal.NewProber(cfg)
	if c.report(strings.TrimSuffix("NATS at "+addresses, " at "), err); err != nil {
		return false
	}
	defer prober.Close()
	before := c.failed
	for _, service := range slices.Sorted(maps.Keys(needs)) {
		what := "the " + service + "'s subjects in NATS"
		missing, err := prober.Missing(ctx, needs[service])
		for _, permission := range missing {
			c.report(what, errors.New("missing permission: "+permission))
		}
		if len(missing) == 0 {
			c.report(what, err)
		}
	}
	return c.failed == before
}

func (c *checker) stream(ctx context.Context, cfg services.NATS) *journal.Stream {
	stream, err := openSoon(ctx, cfg)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		c.say("ok", "JetStream", "there is no stream yet; the first service to start creates it")
		return nil
	}
	if err != nil {
		c.report("JetStream", err)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	last, err := stream.Last(ctx, ">")
	if err == nil && last.Seq > 0 {
		reader := stream.Read(journal.Cursor{Stream: last.Stream, Seq: last.Seq - 1})
		defer reader.Close()
		_, err = reader.Next(ctx, 1)
	}
	if c.report("reading the stream", err); err != nil {
		stream.Close()
		return nil
	}
	return stream
}

func (c *checker) postgres(ctx context.Context, url string) {
	if url == "" {
		c.say("skipped", "Postgres", "no --database-url")
		return
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	address, err := archiver.CheckDatabase(ctx, url)
	c.report(strings.TrimSuffix("Postgres at "+address, " at "), err)
}

func (c *checker) sinks(ctx context.Context, cfg notifier.Config, stream *journal.Stream, send bool) {
	reports, err := notifier.CheckSinks(ctx, cfg, stream, send)
	c.report("the notifier's settings and rules", err)
	for _, r := range reports {
		what := fmt.Sprintf("sink %s (%s)", r.Name, r.Type)
		if send {
			c.report("a test message to "+what, r.Err)
		} else {
			c.say("ok", what, "its settings only; --send tries it")
		}
		if r.Refusal != "" {
			c.say("note", what, r.Refusal)
		}
	}
}

// openSoon opens the stream without creating it. Where a service would wait, it
// gives up, and says what it was waiting for.
func openSoon(ctx context.Context, cfg services.NATS) (*journal.Stream, error) {
	soon, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	var waits lastWait
	stream, err := journal.OpenReadOnly(soon, cfg, zerolog.New(&waits))
	last := waits.last.Load()
	switch {
	case err == nil || usage.Is(err) || last == nil:
		return stream, err
	case strings.Contains(last.Error, jetstream.ErrStreamNotFound.APIError().Description):
		return nil, fmt.Errorf("%w: start a watcher or a notifier on this server first", jetstream.ErrStreamNotFound)
	}
	return nil, fmt.Errorf("gave up %s (%s): check --nats-url", last.Message, cmp.Or(last.Error, err.Error()))
}

// lastWait keeps the last line that a log was given.
type lastWait struct{ last atomic.Pointer[logLine] }

type logLine struct{ Message, Error string }

func (w *lastWait) Write(line []byte) (int, error) {
	var parsed logLine
	if json.Unmarshal(line, &parsed) == nil && parsed.Error != "" {
		w.last.Store(&parsed)
	}
	return len(line), nil
}
