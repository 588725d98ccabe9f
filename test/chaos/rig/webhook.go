package rig

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/taskwire/taskwire/test/chaos/check"
)

// Hangs is the answer of a webhook that takes a request and then says nothing.
const Hangs = 0

// Webhook is the notifier's sink.
type Webhook struct {
	url string

	mu      sync.Mutex
	answer  int
	changed chan struct{}
	calls   []check.Call
	faulted int
}

func startWebhook(t *testing.T) *Webhook {
	w := &Webhook{answer: http.StatusOK, changed: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(w.serve))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

// Answer sets the status of every answer from now on, or Hangs.
func (w *Webhook) Answer(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	close(w.changed)
	w.answer, w.changed, w.faulted = status, make(chan struct{}), 0
}

// Faulted counts the requests that have met the present fault.
func (w *Webhook) Faulted() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.faulted
}

// Calls returns the requests that were taken. One that was refused was not.
func (w *Webhook) Calls() []check.Call {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.calls)
}

func (w *Webhook) serve(out http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // The sender died half way.
	}
	var event check.Event
	_ = json.Unmarshal(body, &event) // The checker objects to a call with no id.

	w.mu.Lock()
	answer, changed := w.answer, w.changed
	if answer == http.StatusOK || answer == Hangs {
		w.calls = append(w.calls, check.Call{At: time.Now(), ID: event.ID, HeaderID: request.Header.Get("Webhook-Id")})
	}
	if answer != http.StatusOK {
		w.faulted++
	}
	w.mu.Unlock()

	switch answer {
	case Hangs:
		select {
		case <-changed:
		case <-request.Context().Done():
		}
		return
	case http.StatusTooManyRequests:
		out.Header().Set("Retry-After", "1")
	}
	out.WriteHeader(answer)
}
