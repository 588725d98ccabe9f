package journal

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/pkg/events"
)

// Needs says what a service does in NATS, besides reading the stream and the snapshots,
// which every service does.
type Needs struct {
	// Events are the subjects that it publishes, with wildcards.
	Events []string
	// Roles are the roles that it leads, and so stores private records and snapshots for.
	Roles []Role
	// SavesCursor says that it keeps a cursor in [SavedCursorBucket].
	SavesCursor bool
}

// publishSubjects lists the subjects that the service must be allowed to publish to.
// A call of JetStream's API is a publish too.
func (n Needs) publishSubjects(domain string) []string {
	const cursorStream = "KV_" + SavedCursorBucket

	api := jetstream.DefaultAPIPrefix
	cursorKeys := "$KV." + SavedCursorBucket + ".*"
	if domain != "" {
		api = "$JS." + domain + ".API."
		cursorKeys = api + cursorKeys
	}

	subjects := slices.Clone(n.Events)
	subjects = append(subjects,
		// Opening and reading the stream.
		api+"STREAM.INFO."+events.Stream,
		api+"STREAM.CREATE."+events.Stream,
		api+"STREAM.MSG.GET."+events.Stream,
		api+"CONSUMER.CREATE."+events.Stream+".*",
		api+"CONSUMER.MSG.NEXT."+events.Stream+".*",
		api+"CONSUMER.DELETE."+events.Stream+".*",
		// Reading snapshots, which uses flow control.
		api+"STREAM.INFO."+snapshotStream,
		api+"DIRECT.GET."+snapshotStream+".>",
		api+"CONSUMER.CREATE."+snapshotStream+".>",
		api+"CONSUMER.DELETE."+snapshotStream+".*",
		"$JS.FC."+snapshotStream+".>",
	)
	for _, role := range n.Roles {
		subjects = append(subjects, role.StateSubject(), role.largeSubject(), role.markerSubject("*"))
	}
	if len(n.Roles) > 0 {
		subjects = append(subjects,
			// Writing and removing snapshots.
			api+"STREAM.CREATE."+snapshotStream,
			api+"STREAM.PURGE."+snapshotStream,
			snapshotChunkPrefix+"*",
			snapshotMetaPrefix+"*",
		)
	}
	if n.SavesCursor {
		subjects = append(subjects,
			api+"STREAM.INFO."+cursorStream,
			api+"STREAM.CREATE."+cursorStream,
			api+"DIRECT.GET."+cursorStream+".>",
			api+"INFO",
			cursorKeys,
		)
	}
	return subjects
}

// Prober finds out what a NATS user may do, without changing anything on the server.
// `taskwire check` uses it.
type Prober struct {
	stream Stream
	// rules is nil if the user may not ask for them. Each subject is then tried.
	rules *publishRules
}

// NewProber connects. It does not wait for the server, and needs no permission.
func NewProber(cfg Config) (*Prober, error) {
	if _, err := Addresses(cfg); err != nil {
		return nil, err
	}
	p := &Prober{stream: Stream{cfg: cfg}}
	if err := p.stream.connect(); err != nil {
		return nil, err
	}
	p.rules = p.stream.askForPublishRules()
	return p, nil
}

// CheckMaxPayload returns a usage error if the server's limit on a message is too low for the services.
func (p *Prober) CheckMaxPayload() error { return p.stream.checkMaxPayload(minPayloadBytes) }

// Close ends the connection.
func (p *Prober) Close() { p.stream.Close() }

// Missing returns the permissions that the user lacks, like "publish taskwire.prod.*.pod.*".
func (p *Prober) Missing(ctx context.Context, needs Needs) ([]string, error) {
	var missing []string
	getsReplies, err := p.maySubscribe(nats.InboxPrefix + "check.*")
	if err != nil {
		return nil, err
	}
	if !getsReplies {
		missing = append(missing, "subscribe "+nats.InboxPrefix+">")
	}

	for _, subject := range needs.publishSubjects(p.stream.cfg.Domain) {
		allowed, err := p.mayPublish(subject)
		if err != nil {
			return nil, err
		}
		if allowed {
			continue
		}
		if getsReplies && p.createsExistingStream(ctx, subject, missing) {
			continue // The service will not have to create it.
		}
		missing = append(missing, "publish "+subject)
	}
	return missing, nil
}

// createsExistingStream reports whether subject is the API call that creates a stream, and
// that stream exists already. It does not ask the server if the permission to ask is among
// those missing, since the request could only time out.
func (p *Prober) createsExistingStream(ctx context.Context, subject string, missing []string) bool {
	api, name, isCreate := strings.Cut(subject, ".STREAM.CREATE.")
	if !isCreate || slices.Contains(missing, "publish "+api+".STREAM.INFO."+name) {
		return false
	}
	_, err := p.stream.js.Stream(ctx, name)
	return err == nil
}

// mayPublish reports whether the user may publish to a subject that matches pattern.
func (p *Prober) mayPublish(pattern string) (bool, error) {
	subject := strings.NewReplacer("*", "check", ">", "check").Replace(pattern)
	if p.rules != nil {
		return p.rules.allows(subject), nil
	}
	return p.tryToPublish(subject)
}

// tryToPublish finds out by trying, which the server logs as a violation either way.
//
// The probe must reach nobody, so it has a reply subject that is reserved for servers, and
// is always refused. The server checks the permission first. So if its refusal is about the
// reply subject, the user has the permission.
func (p *Prober) tryToPublish(subject string) (bool, error) {
	probe := &nats.Msg{
		Subject: subject,
		Reply:   "_R_.taskwire-check",
		// Should a server let the probe through, this header keeps any stream from storing
		// it, and no API understands this body.
		Header: nats.Header{jetstream.ExpectedStreamHeader: {"-"}},
		Data:   []byte("taskwire check"),
	}
	violation, err := p.violationFrom(func() error { return p.stream.conn.PublishMsg(probe) })
	return violation == "" || strings.Contains(violation, probe.Reply), err
}

func (p *Prober) maySubscribe(subject string) (bool, error) {
	violation, err := p.violationFrom(func() error {
		subscription, err := p.stream.conn.SubscribeSync(subject)
		if err != nil {
			return err
		}
		return subscription.Unsubscribe()
	})
	return violation == "", err
}

// violationFrom runs action, and returns the text of the permissions violation that the
// server answers with, or "" if there is none.
func (p *Prober) violationFrom(action func() error) (string, error) {
	conn := p.stream.conn
	before := conn.LastError()
	if err := action(); err != nil {
		return "", err
	}
	// The server answers in order, so any violation has arrived once the flush returns.
	if err := conn.FlushTimeout(requestTimeout); err != nil {
		return "", err
	}

	after := conn.LastError()
	isNew := !errors.Is(after, before)
	if isNew && errors.Is(after, nats.ErrPermissionViolation) {
		return after.Error(), nil
	}
	return "", nil
}
