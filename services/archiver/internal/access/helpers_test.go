package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// Every secret contains secretMark, which no log, error or answer may.
const (
	secretMark = "hush"
	opsSecret  = "hush-ops-0123456789"
	teamSecret = "hush-team-0123456789"
	flagSecret = "hush-flag-0123456789"
)

// Values for a request's RemoteAddr and for Config.Listen. Nothing connects to them or
// listens on them: the tests call the handlers directly.
const (
	fromLoopback  = "127.0.0.1:5000"
	fromElsewhere = "192.0.2.9:5000"
	fromProxy     = "192.0.2.130:5000"
	allInterfaces = "0.0.0.0:8470"
)

// The outcomes of a request, as testGuard.outcome words them. A request with a limited
// token gives its namespaces, such as "[batch ml]".
const (
	readsAll        = "<nil>"
	gotUnauthorized = "401"
	gotForbidden    = "403"
)

var teamSHA256 = fmt.Sprintf("%X", sha256.Sum256([]byte(teamSecret)))

// twoTokens is a tokens file in which ops may read everything, and team two namespaces.
var twoTokens = `tokens:
- name: ops
  secret: ` + opsSecret + `
- name: team
  sha256: ` + teamSHA256 + `
  namespaces: [ml, batch, ml]
`

func writeFile(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

// newTokensFile writes a tokens.yaml, and returns its path.
func newTokensFile(t *testing.T, content string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "tokens.yaml")
	writeFile(t, path, content)
	return path
}

// testGuard is a guard whose log and metrics a test can read.
type testGuard struct {
	*Guard
	t       *testing.T
	logged  strings.Builder
	metrics *prometheus.Registry
}

// newTestGuard also fails the test, at its end, if a secret has reached the log.
func newTestGuard(t *testing.T, cfg Config) *testGuard {
	t.Helper()
	g := &testGuard{t: t, metrics: prometheus.NewRegistry()}
	guard, err := New(cfg, zerolog.New(zerolog.SyncWriter(&g.logged)), g.metrics)
	if err != nil {
		t.Fatal(err)
	}
	g.Guard = guard

	t.Cleanup(func() {
		if strings.Contains(g.logged.String(), secretMark) {
			t.Errorf("a secret is in the log:\n%s", &g.logged)
		}
	})
	return g
}

// newRequest returns a request for the list of tasks. Each header is written "Name: value".
func newRequest(remoteAddr, host string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, api.TasksPath, nil)
	r.RemoteAddr = remoteAddr
	r.Host = host
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func bearer(secret string) string { return "Authorization: Bearer " + secret }

type namespacesKey struct{}

// withNamespaces is the scope function for Guard.API.
func withNamespaces(ctx context.Context, namespaces []string) context.Context {
	return context.WithValue(ctx, namespacesKey{}, namespaces)
}

// outcome passes a request through the guard. It returns the namespaces that the request
// was limited to if it was admitted, and otherwise the HTTP status. It also checks what
// must hold of every answer.
func (g *testGuard) outcome(r *http.Request) string {
	g.t.Helper()
	printNamespaces := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprint(w, r.Context().Value(namespacesKey{}))
	})
	answer := httptest.NewRecorder()
	g.API(printNamespaces, withNamespaces).ServeHTTP(answer, r)

	header := answer.Header()
	if strings.Contains(answer.Body.String(), secretMark) {
		g.t.Errorf("a secret is in the answer: %s", answer.Body)
	}
	if header.Get("X-Content-Type-Options") != "nosniff" || header.Get("Cache-Control") != "no-store" {
		g.t.Errorf("status %d lacks a security header: %v", answer.Code, header)
	}
	asksForToken := header.Get("WWW-Authenticate") != ""
	if asksForToken != (answer.Code == http.StatusUnauthorized) {
		g.t.Errorf("WWW-Authenticate must come with status 401 alone: got %d with %v", answer.Code, header)
	}

	if answer.Code != http.StatusOK {
		return strconv.Itoa(answer.Code)
	}
	return answer.Body.String()
}

// wantUsageError checks that New refuses cfg, with want in its error and no secret.
func wantUsageError(t *testing.T, cfg Config, want string) {
	t.Helper()
	_, err := New(cfg, zerolog.Nop(), nil)
	if !usage.Is(err) || !strings.Contains(err.Error(), want) {
		t.Errorf("got %v, want a usage error with %q", err, want)
		return
	}
	if strings.Contains(err.Error(), secretMark) {
		t.Errorf("a secret is in the error: %v", err)
	}
}
