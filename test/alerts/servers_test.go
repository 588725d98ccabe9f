package alerts

import (
	"bytes"
	"crypto/tls"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"io"
	"mime"
	"mime/quotedprintable"
	"net"
	"net/http/httptest"
	"net/mail"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/emersion/go-sasl"
	"github.com/emersion/go-smtp"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
)

func alertmanager(t *testing.T) string {
	find := exec.Command("../../scripts/ensure-alertmanager")
	find.Stderr = os.Stderr
	program := strings.TrimSpace(string(must(find.Output())(t)))
	dir, address := t.TempDir(), testenv.FreeAddr(t)
	config := filepath.Join(dir, "config.yaml")
	must(0, os.WriteFile(config, []byte("global: {resolve_timeout: 2s}\nroute: {receiver: none}\nreceivers: [{name: none}]"), 0o600))(t)
	testenv.StartCmd(t, exec.Command(program, "--config.file", config, "--storage.path", dir, "--web.listen-address", address, "--cluster.listen-address="))
	testenv.Eventually(t, "Alertmanager", func() error {
		_, err := get("http://" + address + "/-/ready")
		return err
	})
	return "http://" + address
}

func TestAlertmanagerShowsTheAlertFiringPastItsResolveTimeoutAndThenResolved(t *testing.T) {
	r := newRig(t, "--stuck-grace", "0s")
	url := alertmanager(t)
	type alert struct {
		Labels                      map[string]string
		StartsAt, UpdatedAt, EndsAt time.Time
	}
	firing := func() (alerts []alert) {
		must(0, json.Unmarshal([]byte(must(get(url+"/api/v2/alerts"))(t)), &alerts))(t)
		return alerts
	}
	r.rules("sinks: [{name: am, type: alertmanager, resend: 1s, url: '" + url + "'}]")
	n := r.start()
	r.stick("ml/a")
	await(t, "it to fire for longer than any one call keeps it", func() bool {
		alerts := firing()
		return len(alerts) == 1 && alerts[0].UpdatedAt.Sub(alerts[0].StartsAt) > 5*time.Second && alerts[0].Labels["cause"] == "volume"
	})

	// A new leader goes on with it, and ends it itself: left alone it would now fire for hours.
	n.Stop()
	r.rules("sinks: [{name: am, type: alertmanager, resend: 1h, url: '" + url + "'}]")
	r.start()
	await(t, "the new leader's word", func() bool {
		return slices.ContainsFunc(firing(), func(a alert) bool { return time.Until(a.EndsAt) > time.Hour })
	})
	d := podOf("ml/a", 0, events.StateFailed, events.CauseExitCode)
	r.publish(events.PodFailed, d)
	await(t, "a graver alert in its place", func() bool {
		alerts := firing()
		return len(alerts) == 1 && alerts[0].Labels["severity"] == "critical"
	})
	d.Pod, d.Cause, d.Task.State = nil, nil, events.StateSucceeded
	r.publish(events.TaskSucceeded, d)
	await(t, "it to resolve", func() bool { return len(firing()) == 0 })
}

// mailbox is an SMTP session that gives scripted refusals, and keeps the rest.
type mailbox struct {
	script     chan int
	recipients chan string
	mails      chan []byte
	loggedIn   bool
}

func (mailbox) Reset()        {}
func (mailbox) Logout() error { return nil }

func (mailbox) AuthMechanisms() []string { return []string{sasl.Plain} }

func (m *mailbox) Auth(string) (sasl.Server, error) {
	return sasl.NewPlainServer(func(_, user, password string) error {
		m.loggedIn = user == "taskwire" && password == token
		return nil
	}), nil
}

func (m *mailbox) Mail(string, *smtp.MailOptions) error {
	if !m.loggedIn {
		return smtp.ErrAuthRequired
	}
	return nil
}

// certify makes a certificate for 127.0.0.1, which the rig's notifiers then trust.
func (r *rig) certify() *tls.Config {
	server := httptest.NewTLSServer(nil)
	defer server.Close()
	path := filepath.Join(r.t.TempDir(), "ca.pem")
	must(0, os.WriteFile(path, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw}), 0o600))(r.t)
	r.env = append(r.env, "SSL_CERT_FILE="+path)
	return &tls.Config{Certificates: server.TLS.Certificates}
}

func (m mailbox) Rcpt(to string, _ *smtp.RcptOptions) error {
	m.recipients <- to
	return nil
}

func (m mailbox) Data(r io.Reader) error {
	body, err := io.ReadAll(r)
	select {
	case code := <-m.script:
		return &smtp.SMTPError{Code: code, Message: "no"}
	default:
		m.mails <- body
		return err
	}
}

func TestAnSMTPServerReceivesTheMail(t *testing.T) {
	r := newRig(t)
	box := mailbox{make(chan int, 2), make(chan string, 100), make(chan []byte, 100), false}
	box.script <- 451
	box.script <- 554
	server := smtp.NewServer(smtp.BackendFunc(func(*smtp.Conn) (smtp.Session, error) { return new(box), nil }))
	server.TLSConfig = r.certify()
	listener := must(net.Listen("tcp", "127.0.0.1:0"))(t)
	go func() { _ = server.Serve(listener) }()
	t.Cleanup(func() { _ = server.Close() })
	r.rules(fmt.Sprintf("sinks: [{name: mail, type: email, server: '%s', username: taskwire, password: %s, "+
		"from: taskwire@example.com, to: [ops@example.com], mentions: {ada: ada@example.com}}]", listener.Addr(), r.secret(token)))
	n := r.start()
	r.fail("ml/refused")
	r.failLoudly()
	n.awaitMetric(`deliveries_total{result="sent",sink="mail"}`, 1)

	msg := must(mail.ReadMessage(bytes.NewReader(<-box.mails)))(t)
	subject := must(new(mime.WordDecoder).DecodeHeader(msg.Header.Get("Subject")))(t)
	body := string(must(io.ReadAll(quotedprintable.NewReader(msg.Body)))(t))
	if !strings.HasPrefix(subject, "[critical] Job ml/llm: <!channel>") || msg.Header.Get("Bcc") != "" || !strings.Contains(msg.Header.Get("Cc"), "ada@") || !strings.Contains(body, "| CUDA is out of memory") {
		t.Errorf("%v\n%.500s", msg.Header, body)
	}
	for len(box.recipients) > 0 {
		if to := <-box.recipients; to != "ops@example.com" && to != "ada@example.com" {
			t.Errorf("mail to %s", to)
		}
	}
	if failed, refused := n.metric(`deliveries_total{result="failed",sink="mail"}`), n.metric(`deliveries_total{result="refused",sink="mail"}`); failed != 1 || refused != 1 {
		t.Errorf("%v failed and %v refused, want one of each", failed, refused)
	}
}
