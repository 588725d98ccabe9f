package cli

import (
	"errors"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/cli/show"
	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
)

const (
	defaultNATS     = "127.0.0.1:4222"
	archiverAddress = "127.0.0.1:8470"
	watcherAddress  = "127.0.0.1:8471"
	notifierAddress = "127.0.0.1:8472"
)

// choice is a flag that takes one of a few words. The first is its default.
type choice struct {
	value   string
	allowed []string
}

func newChoice(allowed ...string) *choice { return &choice{allowed[0], allowed} }

func (c *choice) String() string { return c.value }

func (c *choice) Type() string { return "string" }

func (c *choice) Set(value string) error {
	if !slices.Contains(c.allowed, value) {
		return errors.ErrUnsupported
	}
	c.value = value
	return nil
}

func outputFlag(flags *pflag.FlagSet) *choice {
	output := newChoice("text", "json")
	flags.VarP(output, "output", "o", "text, or json for one object a line")
	return output
}

// lineEncoder writes one JSON object a line.
type lineEncoder struct{ w io.Writer }

func jsonLines(w io.Writer) lineEncoder { return lineEncoder{w} }

func (e lineEncoder) Encode(value any) error { return show.JSON(e.w, value) }

// eventPrinter writes events in the chosen form.
func eventPrinter(w io.Writer, output *choice, style show.Style) func(*events.Event) error {
	if enc := jsonLines(w); output.value == "json" {
		return func(e *events.Event) error { return enc.Encode(e) }
	}
	return func(e *events.Event) error {
		_, err := io.WriteString(w, style.Event(e)+"\n")
		return err
	}
}

func natsFlags(flags *pflag.FlagSet, cfg *services.NATS) {
	flags.StringVar(&cfg.URL, "nats-url", "nats://"+defaultNATS, "NATS server's `address`, or several with commas")
	natsOptionFlags(flags, cfg)
}

func natsOptionFlags(flags *pflag.FlagSet, cfg *services.NATS) {
	flags.StringVar(&cfg.Credentials, "nats-creds", "", "NATS credentials `file`")
	flags.StringVar(&cfg.NKey, "nats-nkey", "", "`file` with a NATS user's NKey seed")
	flags.StringVar(&cfg.CA, "nats-ca", "", "`file` with the certificate authority of NATS's TLS")
	flags.StringVar(&cfg.Cert, "nats-cert", "", "client certificate `file`, for mutual TLS")
	flags.StringVar(&cfg.Key, "nats-key", "", "the client certificate's key `file`")
	flags.StringVar(&cfg.Domain, "nats-domain", "", "JetStream `domain`")
	flags.IntVar(&cfg.Replicas, "nats-replicas", 0, "replicas of the stream, if it has to be created (default: 3 on a cluster, else 1)")
	flags.DurationVar(&cfg.MaxAge, "retention", journal.DefaultMaxAge, "how long the stream keeps events, if it has to be created")
	flags.Int64Var(&cfg.MaxBytes, "retention-bytes", journal.DefaultMaxBytes, "how much the stream keeps, if it has to be created")
}

func listenFlag(flags *pflag.FlagSet, address string) *string {
	return flags.String("listen", address, "`address` for /healthz, /readyz, /metrics and the archiver's API")
}
