package rules

import "time"

// The names of the sinks that need no rules file. Both get every alert event.
const (
	LogSink     = "log"
	WebhookSink = "webhook"
)

// Sink is the settings of one destination for alerts. Which fields apply depends on its
// type: sink_types.go lists them, and docs/sinks.md describes them for users.
type Sink struct {
	Name string
	Type string
	// Place is where the sink is defined, such as "rules.yaml:12", for errors.
	Place string

	URL   Secret
	Token Secret
	// Secret is the key that requests are signed with.
	Secret Secret
	// Password goes with Username.
	Password Secret

	// Channel is the Slack channel or Telegram chat that a bot posts to.
	Channel string
	// Template is a Go template for the body of a webhook.
	Template string

	// These six are for email. Server is host:port, and TLS is "starttls", "implicit"
	// or "none". Auth is a SASL mechanism in lower case, or empty to let the client choose.
	Server   string
	TLS      string
	Auth     string
	Username string
	From     string
	To       []string

	// Mentions maps an owner to their ID in the service. [OwnerAnnotation] cannot mention
	// anyone who is not listed here.
	Mentions map[string]string
	// Resend is how often Alertmanager is sent the open alerts again, lest it end them.
	Resend time.Duration

	// After DigestAfter messages within DigestEvery, a sink that people read is sent one
	// digest in place of further single messages.
	DigestAfter int
	DigestEvery time.Duration
}
