package sink

import (
	"fmt"
	"io"
	"net"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/emersion/go-smtp"

	"github.com/taskwire/taskwire/internal/alerting/rules"
)

// fakeMailServer is the session of a loopback SMTP server that records the mails it accepts.
type fakeMailServer struct {
	mu         sync.Mutex
	rejectCode int // If set, every mail is rejected with this SMTP code.
	mails      []string
}

func (*fakeMailServer) Reset()                               {}
func (*fakeMailServer) Logout() error                        { return nil }
func (*fakeMailServer) Mail(string, *smtp.MailOptions) error { return nil }
func (*fakeMailServer) Rcpt(string, *smtp.RcptOptions) error { return nil }

func (s *fakeMailServer) Data(r io.Reader) error {
	mail, err := io.ReadAll(r)

	s.mu.Lock()
	defer s.mu.Unlock()
	if s.rejectCode != 0 {
		return &smtp.SMTPError{Code: s.rejectCode, Message: "no"}
	}
	s.mails = append(s.mails, strings.ReplaceAll(string(mail), "\r\n", "\n"))
	return err
}

func (s *fakeMailServer) rejectWith(code int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.rejectCode = code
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
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	session := &fakeMailServer{}
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return session, nil }))
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	return mustBuild(t, emailSettings(listener.Addr().String())), session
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
