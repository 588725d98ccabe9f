package testenv

import (
	"strings"
	"sync"
	"testing"

	"github.com/rs/zerolog"
)

// Log returns a logger that writes to the test's log, from debug level up.
// It drops lines that are written after the test has ended, because t.Log would panic.
func Log(t testing.TB) zerolog.Logger {
	w := &testWriter{t: t}
	t.Cleanup(w.detach)
	console := zerolog.ConsoleWriter{Out: w, NoColor: true, TimeFormat: "15:04:05"}
	return zerolog.New(console).Level(zerolog.DebugLevel).With().Timestamp().Logger()
}

type testWriter struct {
	mu sync.Mutex
	t  testing.TB // It is nil once the test has ended.
}

func (w *testWriter) detach() {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.t = nil
}

func (w *testWriter) Write(p []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.t != nil {
		w.t.Log(strings.TrimSuffix(string(p), "\n"))
	}
	return len(p), nil
}
