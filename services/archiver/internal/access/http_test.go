package access

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func TestOnlyReadsAreServed(t *testing.T) {
	// The handler behind both answers 404, so that status means that it was reached.
	handlers := map[string]http.Handler{
		"Public": Public(http.NotFoundHandler()),
		"API":    newTestGuard(t, Config{}).API(http.NotFoundHandler(), withNamespaces),
	}
	tests := []struct {
		method     string
		body       string
		wantStatus int
	}{
		{method: http.MethodHead, wantStatus: http.StatusNotFound},
		{method: http.MethodDelete, wantStatus: http.StatusMethodNotAllowed},
		{method: http.MethodGet, body: "{}", wantStatus: http.StatusRequestEntityTooLarge},
	}
	for _, test := range tests {
		for name, handler := range handlers {
			request := httptest.NewRequest(test.method, "http://localhost/", strings.NewReader(test.body))
			request.RemoteAddr = fromLoopback
			answer := httptest.NewRecorder()
			handler.ServeHTTP(answer, request)

			if answer.Code != test.wantStatus {
				t.Errorf("%s, %s: got status %d, want %d", name, test.method, answer.Code, test.wantStatus)
			}
			if answer.Header().Get("X-Frame-Options") != "DENY" {
				t.Errorf("%s, %s: a security header is missing from %v", name, test.method, answer.Header())
			}
		}
	}
}
