package sink

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/textproto"
	"slices"
	"strconv"

	"github.com/wneessen/go-mail"
	"github.com/wneessen/go-mail/smtp"
)

// smtpClosing is the reply of a server that is closing the connection, whatever the command was.
const smtpClosing = 421

// mechanismsOverTLS are tried in this order if the settings choose none. They are the mail client's own choice, which
// it makes only if it has set up TLS itself.
var mechanismsOverTLS = []mail.SMTPAuthType{
	mail.SMTPAuthSCRAMSHA256PLUS, mail.SMTPAuthSCRAMSHA256, mail.SMTPAuthSCRAMSHA1PLUS, mail.SMTPAuthSCRAMSHA1,
	mail.SMTPAuthNTLM, mail.SMTPAuthCramMD5, mail.SMTPAuthPlain, mail.SMTPAuthLogin,
}

// mechanismErrors are the mail client's ways of saying that the server does not offer the mechanism that we need.
var mechanismErrors = []error{
	mail.ErrNoSupportedAuthDiscovered, mail.ErrPlainAuthNotSupported, mail.ErrLoginAuthNotSupported,
	mail.ErrCramMD5AuthNotSupported, mail.ErrNTLMAuthNotSupported,
	mail.ErrSCRAMSHA1AuthNotSupported, mail.ErrSCRAMSHA256AuthNotSupported,
}

// loginFailureCodes are the replies that refuse a login: an unknown mechanism, one that is too weak, bad credentials.
var loginFailureCodes = []int{504, 534, 535}

// loopbackHosts are those to which the mail client will send a password without TLS.
var loopbackHosts = []string{"localhost", "127.0.0.1", "::1"}

// mailServer hands mails to an SMTP server. It names each recipient itself, because the mail client would send
// nothing if one of them were rejected.
type mailServer struct {
	host string
	// implicitTLS is set if a connection starts with TLS, and not with STARTTLS.
	implicitTLS bool
	options     []mail.Option
	secrets     secrets
}

func newMailServer(cfg config) (*mailServer, error) {
	host, portText, _ := net.SplitHostPort(cfg.settings.Server) // On an error the port is empty, and fails below.
	port, err := strconv.Atoi(portText)
	if err != nil {
		return nil, errors.New("its server needs a host and a port: write it like smtp.example.com:587")
	}
	server := &mailServer{
		host:        host,
		implicitTLS: cfg.settings.TLS == "implicit",
		options:     []mail.Option{mail.WithPort(port), mail.WithTimeout(sendTimeout)},
		secrets:     cfg.secrets(),
	}
	if server.implicitTLS || cfg.settings.TLS == "none" { // The client's default is to require STARTTLS.
		server.options = append(server.options, mail.WithTLSPolicy(mail.NoTLS))
	}
	if cfg.settings.Username != "" {
		mechanism, err := server.mechanismOption(cfg)
		if err != nil {
			return nil, err
		}
		server.options = append(server.options,
			mechanism, mail.WithUsername(cfg.settings.Username), mail.WithPassword(cfg.password))
	}

	_, err = mail.NewClient(host, server.options...) // This checks the options.
	return server, err
}

// mechanismOption says how to log in.
func (s *mailServer) mechanismOption(cfg config) (mail.Option, error) {
	name := cfg.settings.Auth
	if name == "" && s.implicitTLS {
		return mail.WithOpportunisticSMTPAuth(mechanismsOverTLS...), nil
	}
	if name == "" {
		return mail.WithSMTPAuth(mail.SMTPAuthAutoDiscover), nil
	}

	var mechanism mail.SMTPAuthType
	if err := mechanism.UnmarshalString(name); err != nil {
		return nil, err
	}
	sendsPassword := mechanism == mail.SMTPAuthPlain || mechanism == mail.SMTPAuthLogin
	isExposed := cfg.settings.TLS == "none" && !slices.Contains(loopbackHosts, s.host)
	if sendsPassword && isExposed {
		return nil, fmt.Errorf(`auth %s sends the password as it is, and so needs TLS: remove "tls: none"`, name)
	}
	return mail.WithSMTPAuth(mechanism), nil
}

// send gives a mail to those of the recipients that the server accepts. Its error follows the contract of [Sink.Send].
func (s *mailServer) send(ctx context.Context, outgoing *mail.Msg, recipients []string) error {
	// The end of this context closes the connection.
	connected, disconnect := context.WithCancel(ctx)
	defer disconnect()
	dial := func(dialCtx context.Context, network, address string) (net.Conn, error) {
		conn, err := new(net.Dialer).DialContext(dialCtx, network, address)
		if err != nil {
			return nil, err
		}
		context.AfterFunc(connected, func() { _ = conn.Close() })
		return s.wrap(conn), nil
	}

	client, err := mail.NewClient(s.host, append(slices.Clip(s.options), mail.WithDialContextFunc(dial))...)
	if err != nil {
		return err
	}
	session, err := client.DialToSMTPClientWithContext(ctx)
	if err != nil {
		return s.classify(err)
	}
	result, err := s.transact(session, outgoing, recipients)
	if err != nil {
		return s.classify(err)
	}
	_ = session.Quit() // An error that comes after the server has accepted the mail must not cause a second one.

	switch len(recipients) {
	case result.Accepted:
		return nil
	case len(result.Refused):
		return &Refusal{Reason: result.Refused.String()}
	case len(result.Deferred):
		return &Throttled{Reason: result.Deferred.String()}
	default:
		return result
	}
}

// wrap limits what is read from a new connection, and adds TLS if the connection is to start with that.
func (s *mailServer) wrap(conn net.Conn) net.Conn {
	limited := &limitedConn{Conn: conn, bytesLeft: maxResponseBytes}
	if s.implicitTLS {
		return tls.Client(limited, &tls.Config{ServerName: s.host})
	}
	return limited
}

// transact names the sender and the recipients, and sends the mail if any recipient is accepted.
func (s *mailServer) transact(session *smtp.Client, outgoing *mail.Msg, recipients []string) (*Partial, error) {
	sender, err := outgoing.GetSender(false)
	if err != nil {
		return nil, err
	}
	if err := session.UpdateDeadline(sendTimeout); err != nil {
		return nil, err
	}
	if err := session.Mail(sender); err != nil {
		return nil, err
	}

	result := &Partial{}
	for _, address := range recipients {
		err := session.Rcpt(address)
		code := smtpReplyCode(err)
		switch {
		case err == nil:
			result.Accepted++
		case code == 0 || code == smtpClosing:
			return nil, err
		case isPermanentReply(code):
			result.Refused = append(result.Refused, Rejection{Address: address, Reply: s.describe(err)})
		default:
			result.Deferred = append(result.Deferred, Rejection{Address: address, Reply: s.describe(err)})
		}
	}
	if result.Accepted == 0 {
		return result, nil
	}
	return result, writeMail(session, outgoing)
}

func writeMail(session *smtp.Client, outgoing io.WriterTo) error {
	// A server may have been slow to reject recipients, and that must not use up the others' time.
	if err := session.UpdateDeadline(sendTimeout); err != nil {
		return err
	}
	data, err := session.Data()
	if err != nil {
		return err
	}
	if _, err := outgoing.WriteTo(data); err != nil {
		return err
	}
	return data.Close()
}

// classify turns an error that ended a session into one that follows the contract of [Sink.Send].
func (s *mailServer) classify(err error) error {
	code := smtpReplyCode(err)
	lacksMechanism := slices.ContainsFunc(mechanismErrors, func(known error) bool { return errors.Is(err, known) })
	switch {
	case lacksMechanism || slices.Contains(loginFailureCodes, code):
		const fix = `; check the username and the password, or choose a mechanism, like "auth: plain"`
		return &Refusal{Reason: s.describe(err) + fix}
	case isPermanentReply(code) || errors.Is(err, errLongResponse):
		return &Refusal{Reason: s.describe(err)}
	default:
		return errors.New(s.describe(err))
	}
}

// describe returns the text of an error, or of the server's reply in it, made safe to log.
func (s *mailServer) describe(err error) string {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return s.secrets.redact(fmt.Sprintf("%d %s", reply.Code, reply.Msg))
	}
	return s.secrets.redact(err.Error())
}

// smtpReplyCode returns the server's reply code in an error, or zero if there is none.
func smtpReplyCode(err error) int {
	if reply, ok := errors.AsType[*textproto.Error](err); ok {
		return reply.Code
	}
	return 0
}

func isPermanentReply(code int) bool { return code >= 500 && code <= 599 }

// limitedConn fails with errLongResponse once the server has sent too much. The mail client would read a reply of any
// length.
type limitedConn struct {
	net.Conn
	bytesLeft int
}

func (c *limitedConn) Read(p []byte) (int, error) {
	if c.bytesLeft <= 0 {
		return 0, errLongResponse
	}
	n, err := c.Conn.Read(p)
	c.bytesLeft -= n
	return n, err
}
