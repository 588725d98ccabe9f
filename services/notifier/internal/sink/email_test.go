package sink

import (
	"errors"
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/taskwire/taskwire/internal/alerting/rules"
)

// fakeMailServer is the session of a loopback SMTP server that records the mails it accepts.
type fakeMailServer struct {
	mu         sync.Mutex
	rejectCode int // If set, every mail is rejected with this SMTP code.
	// codeByRecipient has the SMTP codes with which some recipients are rejected.
	codeByRecipient map[string]int
	mails           []string
	// envelope has the accepted recipients of the present mail, and reached those of every accepted mail.
	envelope, reached []string
}

func (*fakeMailServer) Reset()        {}
func (*fakeMailServer) Logout() error { return nil }

// AuthMechanisms offers one that the account cannot use, as a server with hashed passwords may.
func (*fakeMailServer) AuthMechanisms() []string { return []string{"CRAM-MD5", sasl.Plain} }

func (*fakeMailServer) Auth(mechanism string) (sasl.Server, error) {
	if mechanism != sasl.Plain {
		return nil, smtp.ErrAuthFailed
	}
	return sasl.NewPlainServer(func(_, _, password string) error {
		if password != testToken {
			return smtp.ErrAuthFailed
		}
		return nil
	}), nil
}

func (s *fakeMailServer) Mail(string, *smtp.MailOptions) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.envelope = nil
	return nil
}

func (s *fakeMailServer) Rcpt(address string, _ *smtp.RcptOptions) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if code := s.codeByRecipient[address]; code != 0 {
		return &smtp.SMTPError{Code: code, EnhancedCode: smtp.NoEnhancedCode, Message: "no"}
	}
	s.envelope = append(s.envelope, address)
	return nil
}

func (s *fakeMailServer) Data(r io.Reader) error {
	mail, err := io.ReadAll(r)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rejectCode != 0 {
		return &smtp.SMTPError{Code: s.rejectCode, Message: "no"}
	}
	s.reached = append(s.reached, s.envelope...)
	s.mails = append(s.mails, strings.ReplaceAll(string(mail), "\r\n", "\n"))
	return err
}

func (s *fakeMailServer) rejectWith(code int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rejectCode = code
}

func (s *fakeMailServer) rejectRecipients(codeByRecipient map[string]int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.codeByRecipient = codeByRecipient
}

// recipients lists who has been given a mail, once for each mail.
func (s *fakeMailServer) recipients() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return strings.Join(s.reached, " ")
}

func (s *fakeMailServer) received() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.mails)
}

func emailSettings(server string) *rules.Sink {
	return &rules.Sink{
		Name:     "team",
		Type:     "email",
		Place:    "rules.yaml:3",
		Server:   server,
		TLS:      "none",
		From:     "taskwire@example.com",
		To:       []string{"ops@example.com"},
		Mentions: map[string]string{"ada": "ada@example.com"},
	}
}

// startEmailSink builds an email sink and the server that it calls.
func startEmailSink(t *testing.T) (*Target, *fakeMailServer) {
	t.Helper()
	address, server := startMailServer(t)
	return mustBuild(t, emailSettings(address)), server
}

func startMailServer(t *testing.T) (address string, _ *fakeMailServer) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	session := &fakeMailServer{}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return session, nil }))
	server.AllowInsecureAuth = true
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return listener.Addr().String(), session
}

func TestEmailRetriesA4xxAndGivesUpOnA5xx(t *testing.T) {
	for code, want := range map[int]outcome{451: retried, 554: refused} {
		t.Run(fmt.Sprint(code), func(t *testing.T) {
			target, server := startEmailSink(t)
			server.rejectWith(code)
			err := target.Send(t.Context(), openedMessage())
			if got, _ := outcomeOf(err); got != want {
				t.Errorf("the mail is %s (%v), want %s", got, err, want)
			}
		})
	}
}

func TestALineBreakInATitleCannotAddAMailHeader(t *testing.T) {
	target, server := startEmailSink(t)
	msg := openedMessage()
	msg.Event.Data.Alert.Title = "failed\r\nBcc: other@example.com"
	mustSend(t, target, msg)

	if mail := server.received()[0]; strings.Contains(mail, "\nBcc:") {
		t.Errorf("the title started a new line:\n%s", mail)
	}
}

func TestARejectedRecipientDoesNotKeepAMailFromTheOthers(t *testing.T) {
	const ops, ada = "ops@example.com", "ada@example.com"
	tests := []struct {
		name        string
		codes       map[string]int
		want        outcome
		wantReached string
		wantError   string
	}{
		{"an owner is unknown", map[string]int{ada: 550}, partlySent, ops, "<ada@example.com>: 550 no"},
		{"a mailbox is full", map[string]int{ops: 452}, partlySent, ada, "<ops@example.com>: 452 no"},
		{"one of each", map[string]int{ops: 550, ada: 450}, partlySent, "", "<ada@example.com>: 450 no"},
		{"all are unknown", map[string]int{ops: 550, ada: 550}, refused, "", "<ops@example.com>: 550 no"},
		{"all are put off", map[string]int{ops: 450, ada: 450}, retried, "", "<ops@example.com>: 450 no"},
		{"the server shuts down", map[string]int{ada: 421}, retried, "", "421"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			target, server := startEmailSink(t)
			server.rejectRecipients(test.codes)

			err := target.Send(t.Context(), openedMessage())
			if got, _ := outcomeOf(err); got != test.want || !strings.Contains(err.Error(), test.wantError) {
				t.Errorf("the mail is %s (%v), want %s (%s)", got, err, test.want, test.wantError)
			}
			if got := server.recipients(); got != test.wantReached {
				t.Errorf("the mail reached %q, want %q", got, test.wantReached)
			}
		})
	}
}

func TestAMailIsSentAgainOnlyToThoseWhoWerePutOff(t *testing.T) {
	target, server := startEmailSink(t)
	server.rejectRecipients(map[string]int{"ada@example.com": 450})
	msg := openedMessage()
	partial, ok := errors.AsType[*Partial](target.Send(t.Context(), msg))
	if !ok {
		t.Fatal("the mail was not partly sent")
	}

	server.rejectRecipients(nil)
	msg.OnlyTo = partial.Deferred.Addresses()
	mustSend(t, target, msg)
	if got, want := server.recipients(), "ops@example.com ada@example.com"; got != want {
		t.Errorf("the mail reached %q, want %q", got, want)
	}
}

func TestEmailLogsInByTheChosenMechanism(t *testing.T) {
	address, _ := startMailServer(t)
	for mechanism, want := range map[string]outcome{"plain": sent, "": refused, "login": refused} {
		settings := emailSettings(address)
		settings.Username = "taskwire"
		settings.Password.Plain = testToken
		settings.Auth = mechanism

		err := mustBuild(t, settings).Send(t.Context(), openedMessage())
		if got, _ := outcomeOf(err); got != want {
			t.Errorf("with %q the mail is %s (%v), want %s", mechanism, got, err, want)
		}
		if err != nil && !strings.Contains(err.Error(), "auth: plain") {
			t.Errorf("with %q the error does not name the setting: %v", mechanism, err)
		}
	}
}

func TestEmailDoesNotSendAPasswordOverTheNetworkWithoutTLS(t *testing.T) {
	settings := emailSettings("smtp.example.com:25") // Building a sink calls no server.
	settings.Username = "taskwire"
	settings.Auth = "plain"
	if _, err := New(settings); err == nil || !strings.Contains(err.Error(), "needs TLS") {
		t.Errorf("got %v", err)
	}
}
