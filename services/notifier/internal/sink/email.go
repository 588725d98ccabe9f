package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/wneessen/go-mail"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// emailMaxTextBytes keeps the largest digest well under any server's limit.
	emailMaxTextBytes    = 500_000
	emailMaxSubjectBytes = 200
	// messageIDSuffix turns one of our ids into a Message-ID.
	messageIDSuffix = "@taskwire"
)

// email sends plain text over SMTP, with a copy to each owner that the settings know.
type email struct {
	settings *rules.Sink
	server   *mailServer
}

func newEmail(cfg config) (Sink, error) {
	server, err := newMailServer(cfg)
	if err != nil {
		return nil, err
	}
	e := &email{settings: cfg.settings, server: server}

	// Address a mail to every owner, so that a bad address is found now and not when an alert is due.
	everyOwner := content{owners: slices.Collect(maps.Keys(cfg.settings.Mentions))}
	if _, err := e.addressedMail(everyOwner); err != nil {
		return nil, fmt.Errorf("%w: write addresses like ops@example.com", err)
	}
	return e, nil
}

// Send implements [Sink].
func (e *email) Send(ctx context.Context, msg *Message) error {
	c := msg.content()
	outgoing, err := e.addressedMail(c)
	if err != nil {
		return &Refusal{Reason: err.Error()}
	}
	body := fit(c, emailMaxTextBytes, func(c content) string { return c.text() + "\n\n" + c.link })
	outgoing.Subject(text.Cut(c.title, emailMaxSubjectBytes))
	outgoing.SetBodyString(mail.TypeTextPlain, body)
	outgoing.SetGenHeader("Auto-Submitted", "auto-generated")
	setThreadHeaders(outgoing, msg)

	recipients := msg.OnlyTo
	if recipients == nil {
		recipients, _ = outgoing.GetRecipients() // It fails only if there are none, which addressedMail refuses.
		slices.Sort(recipients)
		recipients = slices.Compact(recipients)
	}
	return e.server.send(ctx, outgoing, recipients)
}

// addressedMail returns an empty mail with its sender and recipients set.
func (e *email) addressedMail(c content) (*mail.Msg, error) {
	if len(e.settings.To) == 0 {
		return nil, errors.New("there is nobody in to")
	}
	outgoing := mail.NewMsg(mail.WithNoDefaultUserAgent())
	err := errors.Join(
		outgoing.From(e.settings.From),
		outgoing.To(e.settings.To...),
		outgoing.Cc(c.mentions(e.settings.Mentions)...),
	)
	return outgoing, err
}

// setThreadHeaders makes mail clients show an alert's mails as one thread. The first mail's Message-ID is made from
// the alert's id, so the later ones can refer to it without anything being stored.
func setThreadHeaders(outgoing *mail.Msg, msg *Message) {
	if msg.Event == nil { // A digest belongs to no thread.
		outgoing.SetMessageIDWithValue(msg.ID + messageIDSuffix)
		return
	}

	firstMailID := msg.Event.Data.Alert.ID + messageIDSuffix
	if msg.Event.Type == events.AlertOpened || msg.Event.Data.Alert.Resolution == events.ResolutionNotice {
		outgoing.SetMessageIDWithValue(firstMailID)
		return
	}
	outgoing.SetMessageIDWithValue(msg.ID + messageIDSuffix)
	outgoing.SetGenHeader(mail.HeaderInReplyTo, "<"+firstMailID+">")
	outgoing.SetGenHeader(mail.HeaderReferences, "<"+firstMailID+">")
}
