package access

import (
	"context"
	"encoding/json"
	"net/http"
	"time"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// An answer is built in memory, so these bound the memory that readers can take.
const (
	maxConcurrent = 64
	maxQueued     = 256
	maxWait       = 5 * time.Second
)

// slots lets some requests run, and some more wait a while.
type slots struct {
	running, waiting chan struct{}
	patience         time.Duration
}

func newSlots(running, waiting int, patience time.Duration) slots {
	return slots{make(chan struct{}, running), make(chan struct{}, waiting), patience}
}

func (s slots) take(ctx context.Context) *api.Error {
	busy := &api.Error{Status: http.StatusTooManyRequests, Message: "the archiver has too many requests at once: try again shortly"}
	select {
	case s.waiting <- struct{}{}:
		defer func() { <-s.waiting }()
	default:
		return busy
	}
	select {
	case s.running <- struct{}{}:
		return nil
	case <-time.After(s.patience):
	case <-ctx.Done():
	}
	return busy
}

func (s slots) release() { <-s.running }

// Public serves what needs no token, with the API's limits on a request and its
// headers, which next may replace.
func Public(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secure(w.Header())
		if refusal := onlyReads(r); refusal != nil {
			refuse(w, refusal)
			return
		}
		next.ServeHTTP(w, r)
	})
}

func onlyReads(r *http.Request) *api.Error {
	switch {
	case r.Method != http.MethodGet && r.Method != http.MethodHead:
		return &api.Error{Status: http.StatusMethodNotAllowed, Message: "the archiver only reads: use GET"}
	case r.ContentLength != 0:
		return &api.Error{Status: http.StatusRequestEntityTooLarge, Message: "a request takes no body: put its parameters in the URL"}
	}
	return nil
}

// secure keeps a browser from running an answer, framing it or handing it to another site.
func secure(h http.Header) {
	h.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	h.Set("Cross-Origin-Resource-Policy", "same-origin")
	h.Set("Referrer-Policy", "no-referrer")
	h.Set("X-Content-Type-Options", "nosniff")
	h.Set("X-Frame-Options", "DENY")
}

func refuse(w http.ResponseWriter, refusal *api.Error) {
	switch refusal.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="taskwire"`)
	case http.StatusMethodNotAllowed:
		w.Header().Set("Allow", "GET, HEAD")
	case http.StatusTooManyRequests:
		w.Header().Set("Retry-After", "1")
	}
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.Status)
	_ = json.NewEncoder(w).Encode(refusal) // It fails only if the client has gone.
}
