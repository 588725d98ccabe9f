package sink

import (
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

func TestATemplateThatGivesTooMuchIsRefused(t *testing.T) {
	settings := settingsFor(templated, newFakeService(t))
	settings.Template = `"{{range 20000}}` + strings.Repeat("x", 100) + `{{end}}"`
	if _, err := New(settings); err == nil || !strings.Contains(err.Error(), "gives more than 1 MiB") {
		t.Errorf("got %v", err)
	}
}

func TestAnOverlongSlackThreadIsNotKept(t *testing.T) {
	target, service := startSink(t, "slack-bot")
	service.replyWith(reply{status: http.StatusOK, body: `{"ok":true,"ts":"` + strings.Repeat("1", 200_000) + `"}`})
	msg := openedMessage()
	mustSend(t, target, msg)
	if msg.Thread != "" {
		t.Errorf("a thread id of %d bytes is kept", len(msg.Thread))
	}
}

func TestAnOverlongHTTPAnswerIsRefusedAsSuch(t *testing.T) {
	padding := strings.Repeat("x", 2<<20)
	for name, answer := range map[string]reply{
		"body":   {status: http.StatusOK, body: `{"ok":true,"padding":"` + padding + `"}`},
		"header": {status: http.StatusOK, body: successBody, header: http.Header{"Padding": {padding}}},
	} {
		target, service := startSink(t, "slack-bot")
		service.replyWith(answer)

		err := target.Send(t.Context(), openedMessage())
		if got, _ := outcomeOf(err); got != refused || !strings.Contains(err.Error(), "longer than 256 KiB") {
			t.Errorf("with a long %s the message is %s: %v", name, got, err)
		}
	}
}

func TestAMailServersOverlongAnswerIsRefusedAsSuch(t *testing.T) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	go func() {
		if conn, err := listener.Accept(); err == nil {
			defer conn.Close()
			_, _ = io.WriteString(conn, "220 "+strings.Repeat("x", 2<<20))
		}
	}()

	err = mustBuild(t, emailSettings(listener.Addr().String())).Send(t.Context(), openedMessage())
	if got, _ := outcomeOf(err); got != refused || !strings.Contains(err.Error(), "longer than 256 KiB") {
		t.Errorf("the mail is %s: %v", got, err)
	}
}
