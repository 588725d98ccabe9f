package alerts

import (
	"bytes"
	"crypto/tls"
	"encoding/pem"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"path/filepath"
	"strings"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"
)

// mailbox is what the sessions of an SMTP server share.
type mailbox struct {
	// rejections are the SMTP codes with which the next mails are rejected.
	rejections chan int
	recipients chan string
	mails      chan []byte
}

// smtpSession is one connection to the SMTP server. It requires a login.
type smtpSession struct {
	*mailbox
	loggedIn bool
}

func (*smtpSession) Reset()                   {}
func (*smtpSession) Logout() error            { return nil }
func (*smtpSession) AuthMechanisms() []string { return []string{sasl.Plain} }

func (s *smtpSession) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		s.loggedIn = user == "taskwire" && password == token
		return nil
	}), nil
}

func (s *smtpSession) Mail(string, *smtp.MailOptions) error {
	if !s.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

func (s *smtpSession) Rcpt(to string, _ *smtp.RcptOptions) error {
	s.recipients <- to
	return nil
}

func (s *smtpSession) Data(r io.Reader) error {
	body, err := io.ReadAll(r)
	select {
	case code := <-s.rejections:
		return &smtp.SMTPError{Code: code, Message: "no"}
	default:
		s.mails <- body
		return err
	}
}

// startSMTPServer starts a server whose TLS is "starttls" or "implicit", and returns its mailbox and its address.
func (r *rig) startSMTPServer(tlsMode string) (*mailbox, net.Addr) {
	const capacity = 100
	box := &mailbox{
		rejections: make(chan int, capacity),
		recipients: make(chan string, capacity),
		mails:      make(chan []byte, capacity),
	}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) {
		return &smtpSession{mailbox: box}, nil
	}))
	server.TLSConfig = r.trustedCertificate()

	listener := must(net.Listen("tcp", "127.0.0.1:0"))(r.t)
	if tlsMode == "implicit" {
		listener = tls.NewListener(listener, server.TLSConfig)
	}
	go func() { _ = server.Serve(listener) }()
	r.t.Cleanup(func() { _ = server.Close() })
	return box, listener.Addr()
}

// trustedCertificate borrows httptest's certificate for 127.0.0.1, and makes the rig's notifiers trust it.
func (r *rig) trustedCertificate() *tls.Config {
	server := httptest.NewTLSServer(nil)
	defer server.Close()

	path := filepath.Join(r.t.TempDir(), "ca.pem")
	certificate := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
	writeFile(r.t, path, string(certificate))
	r.env = append(r.env, "SSL_CERT_FILE="+path)
	return &tls.Config{Certificates: server.TLS.Certificates}
}

func TestAnSMTPServerReceivesTheMail(t *testing.T) {
	r := newRig(t)
	box, address := r.startSMTPServer("starttls")
	r.writeRules(fmt.Sprintf(`
sinks:
- name: mail
  type: email
  server: '%s'
  username: taskwire
  password: %s
  from: taskwire@example.com
  to: [ops@example.com]
  mentions: {ada: ada@example.com}
`, address, r.secretFile(token)))

	// The first alert is put off once, and then refused for good. The second is accepted.
	box.rejections <- 451
	box.rejections <- 554
	n := r.startNotifier()
	r.podFails("ml/refused")
	r.podFailsWithUnsafeOutput()
	n.waitForMetric(deliveries("mail", "sent"), 1)

	msg := must(mail.ReadMessage(bytes.NewReader(<-box.mails)))(t)
	subject := must(new(mime.WordDecoder).DecodeHeader(msg.Header.Get("Subject")))(t)
	if !strings.HasPrefix(subject, "[critical] Job ml/llm: <!channel>") {
		t.Errorf("the subject is %q", subject)
	}
	if bcc := msg.Header.Get("Bcc"); bcc != "" {
		t.Errorf("the pod's output added the header Bcc: %s", bcc)
	}
	if cc := msg.Header.Get("Cc"); !strings.Contains(cc, "ada@") {
		t.Errorf("the owner is not in Cc: %s", cc)
	}
	body := string(must(io.ReadAll(quotedprintable.NewReader(msg.Body)))(t))
	if !strings.Contains(body, "| CUDA is out of memory") {
		t.Errorf("the body lacks the last log line: %.500s", body)
	}

	for len(box.recipients) > 0 {
		if to := <-box.recipients; to != "ops@example.com" && to != "ada@example.com" {
			t.Errorf("a mail was addressed to %s", to)
		}
	}
	failed := n.metric(deliveries("mail", "failed"))
	refused := n.metric(deliveries("mail", "refused"))
	if failed != 1 || refused != 1 {
		t.Errorf("%v failed and %v refused, want one of each", failed, refused)
	}
}

func TestAMailIsSentOverImplicitTLSWithALogin(t *testing.T) {
	r := newRig(t)
	_, address := r.startSMTPServer("implicit")
	r.writeRules(fmt.Sprintf(`
sinks:
- {name: mail, type: email, server: '%s', tls: implicit, username: taskwire, password: %s,
   from: taskwire@example.com, to: [ops@example.com]}
`, address, r.secretFile(token)))

	n := r.startNotifier()
	r.podFails("ml/a")
	n.waitForMetric(deliveries("mail", "sent"), 1)
}
