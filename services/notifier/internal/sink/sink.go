// Package sink sends alerts to outside services such as Slack, PagerDuty or a mail server.
//
// A [Sink] formats one [Message], makes one call, and says through its error whether a failed call is worth trying
// again. Order, retries, rate limiting and the decision to send a digest belong to package delivery.
//
// Read this file first, and then pagerduty.go, which is the shortest sink. Each service has a file of its own, and
// they share these:
//
//   - target.go builds a sink from its settings in the rules file.
//   - content.go and digest.go put a message into words, escape.go makes the words safe for a chat, and fit.go cuts
//     them to a size limit.
//   - endpoint.go makes HTTP calls, smtp.go sends mail, and errors.go has the errors that a call can end in.
//
// # Adding a sink
//
// A new type of sink takes one file here and one row in each of two tables: drivers in target.go, which says how to
// build it, and sinkTypes in internal/alerting/rules, which says what settings it takes. A test checks that the two
// tables have the same keys. Then run this package's tests with -update to record the sink's payloads in testdata.
package sink

import (
	"context"

	"github.com/taskwire/taskwire/pkg/events"
)

// Sink sends messages to one destination. It is called from one goroutine at a time.
type Sink interface {
	// Send makes one try. A [*Refusal] means that the message will never be accepted. A [*Partial] means that some
	// recipients are done with. Any other error means that the message should be sent again, and a [*Throttled] also
	// says how long to wait first.
	Send(ctx context.Context, msg *Message) error
}

// Refresher is a sink whose service ends an alert unless it is sent again regularly, as Alertmanager does.
type Refresher interface {
	// Refresh sends all the alerts that are still open.
	Refresh(ctx context.Context, open []*Message) error
}

// Message is one alert event, or a digest of many. Exactly one of Event and Digest is set, and only sinks that people
// read are given a Digest.
type Message struct {
	// ID is the same on every try, so that a service can recognize a repeat.
	ID     string
	Event  *events.Event
	Digest *Digest

	// Body is the event as it is stored on the stream. It is nil if the sink may see only some of the alert's tasks.
	Body []byte
	// Log is the failed container's last log lines.
	Log []string
	// Link is the URL of the task's page, if there is one.
	Link string

	// Thread lets a sink keep an alert's messages together. A value that Send leaves here, such as the id of a Slack
	// thread, is stored and given back with the alert's later messages.
	Thread string
	// OnlyTo, if set, limits a mail to these of its recipients. See [Partial].
	OnlyTo []string
}
