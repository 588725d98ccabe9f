package sink

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/textproto"
	"strconv"

	"github.com/wneessen/go-mail"

	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/pkg/events"
)

// emailLimit keeps the digest of a storm well under any server's limit.
const emailLimit = 500_000

// email sends plain text over SMTP. An alert's later mails refer to its first.
type email struct {
	config
	quote  func(string) string
	client *mail.Client
}

func newEmail(cfg config, to endpoint) (Sink, error) {
	host, portText, _ := net.SplitHostPort(cfg.Server)
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, errors.New("its server needs a host and a port: write it like smtp.example.com:587")
	}
	options := []mail.Option{mail.WithPort(port), mail.WithTimeout(sendTimeout), mail.WithoutNoop(), mail.WithoutRset()}
	switch cfg.TLS {
	case "implicit":
		options = append(options, mail.WithSSL())
	case "none":
		options = append(options, mail.WithTLSPolicy(mail.NoTLS))
	}
	if cfg.Username != "" {
		options = append(options, mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), mail.WithUsername(cfg.Username), mail.WithPassword(cfg.password))
	}
	e := &email{config: cfg, quote: to.quote}
	everyone := content{}
	for owner := range cfg.Mentions {
		everyone.owners = append(everyone.owners, owner)
	}
	if _, err := e.envelope(everyone); err != nil {
		return nil, fmt.Errorf("%w: write addresses like ops@example.com", err)
	}
	e.client, err = mail.NewClient(host, options...)
	return e, err
}

func (e *email) envelope(c content) (*mail.Msg, error) {
	msg := mail.NewMsg(mail.WithNoDefaultUserAgent())
	if len(e.To) == 0 {
		return nil, errors.New("there is nobody in to")
	}
	return msg, errors.Join(msg.From(e.From), msg.To(e.To...), msg.Cc(c.mentions(e.Mentions)...))
}

func (e *email) Send(ctx context.Context, m *Message) error {
	c := m.content()
	msg, err := e.envelope(c)
	if err != nil {
		return &Refusal{err.Error()}
	}
	msg.Subject(text.Cut(c.title, 200))
	msg.SetBodyString(mail.TypeTextPlain, fit(c, emailLimit, func(c content) string { return c.text() + "\n\n" + c.link }))
	msg.SetGenHeader("Auto-Submitted", "auto-generated")
	id := m.ID
	if m.Event != nil && m.Event.Type == events.AlertOpened {
		id = m.Event.Data.Alert.ID
	} else if m.Event != nil {
		first := "<" + m.Event.Data.Alert.ID + "@taskwire>"
		msg.SetGenHeader(mail.HeaderInReplyTo, first)
		msg.SetGenHeader(mail.HeaderReferences, first)
	}
	msg.SetMessageIDWithValue(id + "@taskwire")

	done := make(chan error, 1)
	go func() { done <- e.client.DialAndSendWithContext(ctx, msg) }() // Once connected, it heeds only its time-out.
	select {
	case <-ctx.Done():
		return ctx.Err()
	case err = <-done:
	}
	if err == nil || msg.IsDelivered() {
		return nil
	}
	reason, code := e.quote(err.Error()), 0
	if refused := new(mail.SendError); errors.As(err, &refused) {
		code = refused.ErrorCode()
	} else if reply := new(textproto.Error); errors.As(err, &reply) {
		code = reply.Code
	}
	if code/100 == 5 {
		return &Refusal{reason}
	}
	return errors.New(reason)
}
