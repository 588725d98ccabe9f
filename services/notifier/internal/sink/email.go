package sink

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/textproto"
	"slices"
	"strconv"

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
	secrets  secrets
	client   *mail.Client
}

func newEmail(cfg config) (Sink, error) {
	host, portText, _ := net.SplitHostPort(cfg.settings.Server) // On an error the port is empty, and fails below.
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, errors.New("its server needs a host and a port: write it like smtp.example.com:587")
	}
	e := &email{settings: cfg.settings, secrets: cfg.secrets()}

	// Address a mail to every owner, so that a bad address is found now and not when an alert is due.
	everyOwner := content{owners: slices.Collect(maps.Keys(cfg.settings.Mentions))}
	if _, err := e.addressedMail(everyOwner); err != nil {
		return nil, fmt.Errorf("%w: write addresses like ops@example.com", err)
	}

	e.client, err = mail.NewClient(host, smtpOptions(cfg, port)...)
	if err != nil {
		return nil, err
	}
	return e, nil
}

func smtpOptions(cfg config, port int) []mail.Option {
	options := []mail.Option{
		mail.WithPort(port),
		mail.WithTimeout(sendTimeout),
		mail.WithoutNoop(),
		mail.WithoutRset(),
	}
	switch cfg.settings.TLS { // The client's default is to require STARTTLS.
	case "implicit":
		options = append(options, mail.WithSSL())
	case "none":
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	}
	if cfg.settings.Username != "" {
		options = append(options,
			mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover),
			mail.WithUsername(cfg.settings.Username),
			mail.WithPassword(cfg.password),
		)
	}
	return options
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

	return e.transmit(ctx, outgoing)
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

// transmit hands a mail to the server. Its error follows the contract of [Sink.Send].
func (e *email) transmit(ctx context.Context, outgoing *mail.Msg) error {
	// Once connected, the client ignores ctx and stops only at its time-out. A shutdown cannot wait that long.
	done := make(chan error, 1)
	go func() { done <- e.client.DialAndSendWithContext(ctx, outgoing) }()

	var err error
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-done:
	}

	// An error that comes after the server has accepted the mail must not cause a second one.
	if err == nil || outgoing.IsDelivered() {
		return nil
	}
	reason := e.secrets.redact(err.Error())
	code := smtpReplyCode(err)
	if isPermanent := code >= 500 && code <= 599; isPermanent {
		return &Refusal{Reason: reason}
	}
	return errors.New(reason)
}

// smtpReplyCode returns the server's reply code in an error, or zero if there is none.
func smtpReplyCode(err error) int {
	if sendErr, ok := errors.AsType[*mail.SendError](err); ok {
		return sendErr.ErrorCode()
	}
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return reply.Code
	}
	return 0
}
