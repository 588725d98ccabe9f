package cluster_test

import (
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rs/zerolog"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/services/watcher/internal/cluster"
)

// server is an HTTPS server on loopback, and the path of a kubeconfig for it.
type server struct {
	*httptest.Server
	kubeconfig string
}

func startServer(t *testing.T, handler http.HandlerFunc) server {
	s := server{httptest.NewTLSServer(handler), filepath.Join(t.TempDir(), "kubeconfig")}
	t.Cleanup(s.Close)
	return s
}

// writeKubeconfig takes the user's fields in YAML's flow style.
func (s server) writeKubeconfig(t *testing.T, address, user string) {
	t.Helper()
	ca := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: s.Certificate().Raw})
	content := fmt.Sprintf(`
current-context: test
contexts: [{name: test, context: {cluster: test, user: test}}]
clusters: [{name: test, cluster: {server: %q, certificate-authority-data: %s}}]
users: [{name: test, user: {%s}}]
`, address, base64.StdEncoding.EncodeToString(ca), user)
	if err := os.WriteFile(s.kubeconfig, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}

func (s server) open(t *testing.T, user string) *cluster.Cluster {
	t.Helper()
	s.writeKubeconfig(t, s.URL, user)
	c, err := cluster.Open(s.kubeconfig, "")
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// acceptOnly refuses every request that lacks a token.
func acceptOnly(token *atomic.Value) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Authorization") != fmt.Sprint("Bearer ", token.Load()) {
			w.WriteHeader(http.StatusUnauthorized)
		}
	}
}

func idToken(expires time.Time) string {
	claims := fmt.Appendf(nil, `{"exp":%d}`, expires.Unix())
	return "e30." + base64.RawURLEncoding.EncodeToString(claims) + ".c2ln"
}

func oidcUser(issuer, token string) string {
	return fmt.Sprintf("auth-provider: {name: oidc, config: {idp-issuer-url: %q, client-id: c, id-token: %s}}",
		issuer, token)
}

func TestAKubeconfigCanUseTheOIDCProvider(t *testing.T) {
	var accepted atomic.Value
	token := idToken(time.Now().Add(time.Hour))
	accepted.Store(token)
	s := startServer(t, acceptOnly(&accepted))

	if err := s.open(t, oidcUser(s.URL, token)).Ping(t.Context()); err != nil {
		t.Error(err)
	}
}

func TestAnExpiredOIDCLoginIsNotWaitedFor(t *testing.T) {
	s := startServer(t, http.NotFound)
	c := s.open(t, oidcUser(s.URL+"/expired", idToken(time.Now().Add(-time.Hour))))

	_, err := c.Identify(t.Context(), zerolog.Nop())
	if !usage.Is(err) || !strings.Contains(err.Error(), "log in again") {
		t.Errorf("got %v, want the advice to log in again", err)
	}
}

func TestARotatedInlineTokenIsUsedAfterARefusal(t *testing.T) {
	var accepted atomic.Value
	accepted.Store("first")
	s := startServer(t, acceptOnly(&accepted))
	c := s.open(t, "token: first")
	// The first request after a rotation may still have the old token.
	pingTwice := func() error {
		_ = c.Ping(t.Context())
		return c.Ping(t.Context())
	}
	if err := c.Ping(t.Context()); err != nil {
		t.Fatal(err)
	}

	accepted.Store("second")
	s.writeKubeconfig(t, s.URL+"/another-cluster", "token: second")
	if err := pingTwice(); !apierrors.IsUnauthorized(err) {
		t.Errorf("with another server's token in the file, got %v, want a 401", err)
	}

	s.writeKubeconfig(t, s.URL, "token: second")
	if err := pingTwice(); err != nil {
		t.Errorf("with the new token in the file, got %v", err)
	}
}

// serveLargePods answers in JSON with pods that each have an annotation of some MiB. A watch has three of them.
func serveLargePods(mebibytes int) http.HandlerFunc {
	writePod := func(w io.Writer) {
		fmt.Fprint(w, `{"apiVersion":"v1","kind":"Pod","metadata":{"name":"p","annotations":{"a":"`)
		for range mebibytes {
			_, _ = io.WriteString(w, strings.Repeat("x", 1<<20)) // The client may have hung up.
		}
		fmt.Fprint(w, `"}}}`)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/json")
		switch {
		case r.URL.Path == "/apis":
			fmt.Fprint(w, `{}`)
		case r.URL.Path == "/api/v1":
			fmt.Fprint(w, `{"resources":[{"name":"pods","kind":"Pod","namespaced":true,"verbs":["watch"]}]}`)
		case r.URL.Query().Has("watch"):
			for range 3 {
				fmt.Fprint(w, `{"type":"ADDED","object":`)
				writePod(w)
				fmt.Fprint(w, "}\n")
			}
		case strings.HasSuffix(r.URL.Path, "/pods"):
			fmt.Fprint(w, `{"apiVersion":"v1","kind":"PodList","items":[`)
			writePod(w)
			fmt.Fprint(w, `]}`)
		default:
			writePod(w)
		}
	}
}

// podClients returns both ways to read pods: as a built-in kind, and as one that discovery found.
func podClients(t *testing.T, handler http.HandlerFunc) map[string]cluster.Client {
	t.Helper()
	c := startServer(t, handler).open(t, "token: t")
	discovered, err := c.Discover(t.Context(), func(string) bool { return true })
	if err != nil {
		t.Fatal(err)
	}
	builtin, _ := cluster.FindByKind(c.Builtin(false), schema.GroupKind{Kind: "Pod"})
	return map[string]cluster.Client{"built-in": builtin.ClientFor("ml"), "custom": discovered[0].ClientFor("ml")}
}

// countChanges reads a watch to its end, or to its first error.
func countChanges(t *testing.T, client cluster.Client) (int, error) {
	stream, err := client.Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		return 0, err
	}
	defer stream.Stop()
	for count := 0; ; count++ {
		change, open := stream.Next()
		if !open {
			return count, nil
		}
		if change.Type == watch.Error {
			return count, apierrors.FromObject(change.Object)
		}
	}
}

func TestAnAnswerOverItsLimitIsRefused(t *testing.T) {
	for name, client := range podClients(t, serveLargePods(65)) {
		_, getErr := client.Get(t.Context(), "p", metav1.GetOptions{})
		_, listErr := client.List(t.Context(), metav1.ListOptions{Limit: 1})
		_, watchErr := countChanges(t, client)
		for verb, err := range map[string]error{"get": getErr, "list": listErr, "watch": watchErr} {
			if !cluster.IsTooLarge(err) {
				t.Errorf("%s, %s: got %v, want a refusal for its size", name, verb, err)
			}
		}
	}
}

func TestAWatchIsLimitedByTheChangeAndNotInAll(t *testing.T) {
	for name, client := range podClients(t, serveLargePods(6)) {
		if count, err := countChanges(t, client); count != 3 || err != nil {
			t.Errorf("%s: read %d changes, and then %v", name, count, err)
		}
	}
}
