package cli

import (
	"time"

	"github.com/spf13/pflag"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// In a flag's help, pflag takes a word in backquotes as the name of the flag's value: "NATS credentials `file`" is
// shown as "--nats-creds file".

const (
	defaultNATSAddress     = "127.0.0.1:4222"
	defaultNATSURL         = "nats://" + defaultNATSAddress
	defaultArchiverAddress = "127.0.0.1:8470"
	defaultWatcherAddress  = "127.0.0.1:8471"
	defaultNotifierAddress = "127.0.0.1:8472"

	defaultClusterName = "default"
)

// addNATSFlags adds the flags for connecting to NATS and creating the stream.
func addNATSFlags(flags *pflag.FlagSet, cfg *journal.Config) {
	flags.StringVar(&cfg.URL, "nats-url", defaultNATSURL, "NATS server's `address`, or several with commas")
	addNATSOptionFlags(flags, cfg)
}

// addNATSClientFlags is addNATSFlags for a command that never creates the stream. It hides the flags for creating it,
// but still accepts them, so that a service's command line works for it too.
func addNATSClientFlags(flags *pflag.FlagSet, cfg *journal.Config) {
	addNATSFlags(flags, cfg)
	for _, name := range []string{"nats-replicas", "retention", "retention-bytes"} {
		_ = flags.MarkHidden(name) // The flag has just been added.
	}
}

// addNATSOptionFlags adds all the NATS flags but --nats-url, which has another meaning for `up`.
func addNATSOptionFlags(flags *pflag.FlagSet, cfg *journal.Config) {
	flags.StringVar(&cfg.Credentials, "nats-creds", "", "NATS credentials `file`")
	flags.StringVar(&cfg.NKey, "nats-nkey", "", "`file` with a NATS user's NKey seed")
	flags.StringVar(&cfg.CA, "nats-ca", "", "`file` with the certificate authority of NATS's TLS")
	flags.StringVar(&cfg.Cert, "nats-cert", "", "client certificate `file`, for mutual TLS")
	flags.StringVar(&cfg.Key, "nats-key", "", "the client certificate's key `file`")
	flags.StringVar(&cfg.Domain, "nats-domain", "", "JetStream `domain`")
	addNewStreamFlags(flags, cfg)
}

// addNewStreamFlags adds the flags that apply only if the stream has to be created.
func addNewStreamFlags(flags *pflag.FlagSet, cfg *journal.Config) {
	flags.IntVar(&cfg.Replicas, "nats-replicas", 0,
		"replicas of the stream, if it has to be created (default: 3 on a cluster, else 1)")
	addDurationFlag(flags, &cfg.MaxAge, "retention", journal.DefaultMaxAge,
		"how long the stream keeps events, if it has to be created")
	flags.Int64Var(&cfg.MaxBytes, "retention-bytes", journal.DefaultMaxBytes,
		"how much the stream keeps, if it has to be created")
}

// addDurationFlag is flags.DurationVar for a length of time that may also be given in days.
func addDurationFlag(flags *pflag.FlagSet, length *time.Duration, name string, byDefault time.Duration, help string) {
	*length = byDefault
	flags.Var(durationValue{length}, name, help)
}

func addListenFlag(flags *pflag.FlagSet, address *string, defaultAddress string) {
	flags.StringVar(address, "listen", defaultAddress,
		"`address` for /healthz, /readyz, /metrics and the archiver's API")
}

// addNamespaceFlags adds -n and -A, as kubectl has them.
func addNamespaceFlags(flags *pflag.FlagSet, filter *namespaceFilter) {
	flags.StringVarP(&filter.name, "namespace", "n", "", "only this `namespace` (default: all)")
	flags.BoolVarP(&filter.all, "all-namespaces", "A", false, "every namespace, even if --namespace is set")
}

// namespaceFilter holds the values of -n and -A.
type namespaceFilter struct {
	name string
	// all overrides a name that comes from the environment or the settings file.
	all bool
}

// selected returns the namespace to show, or "" for all of them.
func (f namespaceFilter) selected() string {
	if f.all {
		return ""
	}
	return f.name
}

// addSinceFlag adds --since. Its help is the meaning, such as "only Events after", followed by "this time".
func addSinceFlag(flags *pflag.FlagSet, since *string, meaning string) {
	flags.Var(timeValue{since}, "since", meaning+timeHelp)
}

// addUntilFlag adds --until, as addSinceFlag adds --since.
func addUntilFlag(flags *pflag.FlagSet, until *string, meaning string) {
	flags.Var(timeValue{until}, "until", meaning+timeHelp)
}

const timeHelp = " this time, like 2h, 7d, 2026-12-25 or 2026-12-25T03:00:00Z"

func validateLimit(limit int) error {
	if limit < 0 {
		return usage.Errorf("--limit cannot be negative: give a number like 50, or 0 for all")
	}
	return nil
}
