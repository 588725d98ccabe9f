package cli

import (
	"encoding/json"
	"errors"
	"io"
	"slices"

	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/show"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/notifier"
	"github.com/taskwire/taskwire/services/watcher"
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

func jsonLines(w io.Writer) *json.Encoder {
	enc := json.NewEncoder(w)
	enc.SetEscapeHTML(false)
	return enc
}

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
}

func listenFlag(flags *pflag.FlagSet, address string) *string {
	return flags.String("listen", address, "`address` for /healthz, /readyz, /metrics and the archiver's API")
}

func clusterFlag(flags *pflag.FlagSet, cfg *watcher.Config) {
	flags.StringVar(&cfg.Cluster, "cluster", "default", "the cluster's `name` in subjects and records")
}

func watcherFlags(flags *pflag.FlagSet, cfg *watcher.Config) {
	clusterFlag(flags, cfg)
	flags.StringVar(&cfg.Kubeconfig, "kubeconfig", "", "kubeconfig `file` (default: as kubectl finds it, or the pod's service account)")
	flags.StringVar(&cfg.Context, "context", "", "the kubeconfig's context `name` (default: its current one)")
	flags.StringSliceVar(&cfg.Namespaces, "namespaces", nil, "`names` of the namespaces to watch, with commas (default: all)")
	flags.StringVar(&cfg.Selector, "selector", "", "label `selector` for pods, like team=ml")
	flags.StringVar(&cfg.NodeSelector, "node-selector", "", "label `selector` for nodes, like pool=gpu,zone=a")
	flags.StringVar(&cfg.LeaseNamespace, "lease-namespace", "", "`namespace` of the election's Lease (default: the context's or the pod's)")
	flags.StringVar(&cfg.LeaseName, "lease-name", "", "`name` of the election's Lease (default: taskwire-watcher-CLUSTER)")
}

func patienceFlags(flags *pflag.FlagSet, cfg *notifier.Config) {
	flags.DurationVar(&cfg.SchedulingGrace, "scheduling-grace", alerting.Defaults.SchedulingGrace, "how long a pod may be unschedulable before an alert")
	flags.DurationVar(&cfg.StuckGrace, "stuck-grace", alerting.Defaults.StuckGrace, "how long a pod may be unable to start, or to be created, before an alert")
	flags.DurationVar(&cfg.RecoverAfter, "recover-after", alerting.Defaults.RecoverAfter, "how long a task must run with its failed pods replaced for its alert to resolve")
}

func notifierFlags(flags *pflag.FlagSet, cfg *notifier.Config) {
	flags.StringVar(&cfg.WebhookURL, "webhook-url", "", "`URL` to post every alert event to")
	patienceFlags(flags, cfg)
}
