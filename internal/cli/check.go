package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"github.com/jackc/pgx/v5"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"
	"github.com/spf13/cobra"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/text"
	"github.com/taskwire/taskwire/internal/usage"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
)

// answerWithin is how long a command that someone waits for gives a server.
const answerWithin = 5 * time.Second

// checker prints one line for each thing that it tries.
type checker struct {
	*app
	output         *choice
	failed, misset int
}

func (a *app) check() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "check",
		Short:   "Validate the settings, and try every connection and permission",
		Long:    "Give it the settings of the services. What is not configured is skipped. It changes\nnothing, and without --send it calls no sink.",
		Example: "  taskwire check --config taskwire.yaml\n  taskwire check --rules rules.yaml --send",
		Args:    cobra.NoArgs,
	}
	var watch watcher.Config
	var notify notifier.Config
	flags := cmd.Flags()
	natsFlags(flags, &notify.NATS)
	watcherFlags(flags, &watch)
	notifierFlags(flags, &notify)
	databaseURL := flags.String("database-url", "", "Postgres `URL`")
	send := flags.Bool("send", false, "send a test message to each sink")
	c := &checker{app: a, output: outputFlag(flags)}
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		ctx := cmd.Context()
		watch.NATS = notify.NATS
		c.kubernetes(ctx, watch)
		var stream *journal.Stream
		if !flags.Changed("nats-url") {
			c.say("skipped", "NATS", "no --nats-url")
		} else if stream = c.nats(ctx, notify.NATS); stream != nil {
			defer stream.Close()
		}
		c.postgres(ctx, *databaseURL)
		c.sinks(ctx, notify, stream, *send)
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
	if err == nil {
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
		if finding.Err != nil && cfg.Kubeconfig == "" && strings.Contains(finding.Err.Error(), "no cluster is configured") {
			c.say("skipped", "Kubernetes", "no kubeconfig")
		} else {
			c.report(finding.What, finding.Err)
		}
	}
}

func (c *checker) nats(ctx context.Context, cfg services.NATS) *journal.Stream {
	addresses, _ := journal.Addresses(cfg) // Opening it reports a bad one.
	stream, err := openSoon(ctx, cfg)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		c.say("ok", "NATS at "+addresses, "there is no stream yet; the first service to start creates it")
		return nil
	}
	if c.report(strings.TrimSuffix("NATS at "+addresses, " at "), err); err != nil {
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
	if err != nil {
		err = fmt.Errorf("%w: let this user call $JS.API.STREAM.MSG.GET and $JS.API.CONSUMER for the stream", err)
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
	cfg, err := pgx.ParseConfig(url)
	if err != nil { // Its text may hold the password.
		c.report("Postgres", usage.Errorf("--database-url is not a Postgres URL: write it like postgres://taskwire@127.0.0.1/taskwire"))
		return
	}
	ctx, cancel := context.WithTimeout(ctx, answerWithin)
	defer cancel()
	conn, err := pgx.ConnectConfig(ctx, cfg)
	if err == nil {
		err = conn.Close(ctx)
	}
	c.report("Postgres at "+cfg.Host, err)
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
