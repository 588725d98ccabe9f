package monitor_test

import (
	"net/http"
	"testing"

	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/monitor"
)

func TestAServiceThatIsStartingIsUnavailableAndNotMissing(t *testing.T) {
	server, err := monitor.Listen("127.0.0.1:0", zerolog.Nop(), "archiver")
	if err != nil {
		t.Fatal(err)
	}
	defer server.Close()
	wantStatus := func(path string, want int) {
		t.Helper()
		answer, err := http.Get("http://" + server.Address + path)
		if err != nil {
			t.Fatal(err)
		}
		_ = answer.Body.Close()
		if answer.StatusCode != want {
			t.Errorf("%s gave %d, want %d", path, answer.StatusCode, want)
		}
	}

	wantStatus("/api/v1/tasks", http.StatusServiceUnavailable)
	wantStatus("/healthz", http.StatusOK)

	server.Env("archiver").Ready(func() error { return nil })
	wantStatus("/nothing", http.StatusNotFound)
}
