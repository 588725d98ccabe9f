package deployment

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

// StatusHang is a status for [Webhook.SetStatus]. The webhook accepts each request, and then does not answer until its
// status changes or the notifier gives up.
const StatusHang = 0

// Webhook is the sink to which the notifiers deliver alerts.
type Webhook struct {
	url string

	mu     sync.Mutex
	status int
	// statusChanged is closed and replaced when the status is set, which releases the requests that hang.
	statusChanged chan struct{}
	calls         []check.Call
	faultedCalls  int
}

func startWebhook(t *testing.T) *Webhook {
	w := &Webhook{status: http.StatusOK, statusChanged: make(chan struct{})}
	server := httptest.NewServer(http.HandlerFunc(w.serve))
	t.Cleanup(server.Close)
	w.url = server.URL
	return w
}

// SetStatus sets the answer to every request from now on. It takes an HTTP status or StatusHang.
func (w *Webhook) SetStatus(status int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.status = status
	w.faultedCalls = 0
	close(w.statusChanged)
	w.statusChanged = make(chan struct{})
}

// FaultedCalls returns how many requests have been refused or left hanging since the status was last set.
func (w *Webhook) FaultedCalls() int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.faultedCalls
}

// acceptedCalls returns the requests that count as delivered: those that got a 200, and those left hanging.
func (w *Webhook) acceptedCalls() []check.Call {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clip(w.calls)
}

func (w *Webhook) serve(response http.ResponseWriter, request *http.Request) {
	body, err := io.ReadAll(request.Body)
	if err != nil {
		return // The notifier died while it was sending.
	}
	var event check.Event
	_ = json.Unmarshal(body, &event) // A bad body gives a call with no id, which the checker reports.

	status, statusChanged := w.recordCall(event.ID, request.Header.Get("Webhook-Id"))
	if status == StatusHang {
		select {
		case <-statusChanged:
		case <-request.Context().Done():
		}
		return
	}
	if status == http.StatusTooManyRequests {
		response.Header().Set("Retry-After", "1")
	}
	response.WriteHeader(status)
}

// recordCall takes note of a request, and returns the status with which to answer it.
func (w *Webhook) recordCall(eventID, headerID string) (status int, statusChanged <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.status == http.StatusOK || w.status == StatusHang {
		w.calls = append(w.calls, check.Call{At: time.Now(), ID: eventID, HeaderID: headerID})
	}
	if w.status != http.StatusOK {
		w.faultedCalls++
	}
	return w.status, w.statusChanged
}
