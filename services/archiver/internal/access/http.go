package access

import (
	"encoding/json"
	"net/http"

	"github.com/taskwire/taskwire/internal/archive/api"
)

// Public wraps a handler that anyone may call without a token. Like [Guard.API], it allows
// only reads and sets the security headers, which next may replace.
func Public(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setSecurityHeaders(w.Header())
		if refusal := checkReadOnly(r); refusal != nil {
			writeRefusal(w, refusal)
			return
		}
		next.ServeHTTP(w, r)
	})
}

// checkReadOnly refuses anything but a GET or a HEAD with no body.
func checkReadOnly(r *http.Request) *api.Error {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		return &api.Error{Status: http.StatusMethodNotAllowed, Message: "the archiver only reads: use GET"}
	}
	if r.ContentLength != 0 {
		return &api.Error{
			Status:  http.StatusRequestEntityTooLarge,
			Message: "a request takes no body: put its parameters in the URL",
		}
	}
	return nil
}

// setSecurityHeaders keeps a browser from running an answer as a script, showing it in a
// frame, or handing it to another site.
func setSecurityHeaders(header http.Header) {
	header.Set("Content-Security-Policy", "default-src 'none'; frame-ancestors 'none'")
	header.Set("Cross-Origin-Resource-Policy", "same-origin")
	header.Set("Referrer-Policy", "no-referrer")
	header.Set("X-Content-Type-Options", "nosniff")
	header.Set("X-Frame-Options", "DENY")
}

// writeRefusal answers with an error as JSON, and with the header that goes with its status.
func writeRefusal(w http.ResponseWriter, refusal *api.Error) {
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
