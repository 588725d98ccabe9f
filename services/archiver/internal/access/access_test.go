package access

import (
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// Every secret holds "hush", which no log, error or answer may.
const (
	opsSecret  = "hush-ops-0123456789"
	teamSecret = "hush-team-0123456789"
	flagSecret = "hush-flag-0123456789"

	local, remote, proxy = "127.0.0.1:5000", "192.0.2.9:5000", "192.0.2.130:5000"
	everywhere           = "0.0.0.0:8470"
)

var twoTokens = fmt.Sprintf("tokens:\n- name: ops\n  secret: %s\n- name: team\n  sha256: %X\n  namespaces: [ml, batch, ml]\n", opsSecret, sha256.Sum256([]byte(teamSecret)))

func write(t *testing.T, path, content string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func tokensFile(t *testing.T, content string) string {
	return write(t, filepath.Join(t.TempDir(), "tokens.yaml"), content)
}

// door is a guard before a handler that prints its scope. No request leaves the process.
type door struct {
	*Guard
	t       *testing.T
	logged  strings.Builder
	metrics *prometheus.Registry
}

func newDoor(t *testing.T, cfg Config) *door {
	t.Helper()
	d := &door{t: t, metrics: prometheus.NewRegistry()}
	var err error
	if d.Guard, err = New(cfg, zerolog.New(zerolog.SyncWriter(&d.logged)), d.metrics); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if strings.Contains(d.logged.String(), "hush") {
			t.Errorf("a secret is in the log:\n%s", &d.logged)
		}
	})
	return d
}

func request(from, host string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, api.TasksPath, nil)
	r.RemoteAddr, r.Host = from, host
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func with(secret string) string { return "Authorization: Bearer " + secret }

type scopeKey struct{}

func scope(ctx context.Context, namespaces []string) context.Context {
	return context.WithValue(ctx, scopeKey{}, namespaces)
}

// knock gives the scope of a request that was admitted, or else the status.
func (d *door) knock(r *http.Request) string {
	w := httptest.NewRecorder()
	d.API(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Context().Value(scopeKey{})) }), scope).ServeHTTP(w, r)
	if h := w.Header(); strings.Contains(w.Body.String(), "hush") || h.Get("X-Content-Type-Options") != "nosniff" || h.Get("Cache-Control") != "no-store" ||
		(w.Code == http.StatusUnauthorized) != (h.Get("WWW-Authenticate") != "") {
		d.t.Errorf("answered %d with %v: %s", w.Code, h, w.Body)
	}
	if w.Code != http.StatusOK {
		return fmt.Sprint(w.Code)
	}
	return w.Body.String()
}

func TestWhoIsAdmitted(t *testing.T) {
	const all, user = "<nil>", "X-Forwarded-User: ann"
	tokens := Config{Token: flagSecret + "\n", TokensFile: tokensFile(t, twoTokens)}
	proxied := Config{Listen: everywhere, ProxyHeader: "x-forwarded-user", ProxyAddresses: []string{"192.0.2.128/25", " 2001:db8::1"}}
	both, named := proxied, proxied
	both.TokensFile, named.Hosts = tokens.TokensFile, []string{"tw.example"}
	anonymous := Config{Listen: everywhere, AllowAnonymous: true}
	for name, c := range map[string]struct {
		cfg  Config
		r    *http.Request
		want string
	}{
		"loopback":                     {Config{}, request(local, "127.0.0.1:8470"), all},
		"loopback, IPv6":               {Config{Listen: "[::1]:1"}, request("[::1]:5000", "[::1]:8470"), all},
		"a forwarded port":             {Config{Listen: "localhost:1"}, request(local, "LocalHost.:9999"), all},
		"a name under localhost":       {Config{}, request(local, "tw.localhost"), all},
		"a foreign name":               {Config{}, request(local, "other.example:8470"), "403"},
		"a name that starts alike":     {Config{}, request(local, "localhost.other.example"), "403"},
		"a name that starts like IPv4": {Config{}, request(local, "127.0.0.1.other.example"), "403"},
		"a listed name":                {Config{Hosts: []string{"TW.example"}}, request(local, "tw.example:443"), all},
		"another machine":              {Config{}, request(remote, "localhost", "X-Forwarded-For: 127.0.0.1"), "403"},
		"anonymous":                    {anonymous, request(remote, "other.example"), all},
		"anonymous, on loopback":       {Config{AllowAnonymous: true}, request(local, "other.example"), "403"},
		"anonymous, to listed names":   {Config{Listen: everywhere, AllowAnonymous: true, Hosts: []string{"localhost"}}, request(remote, "other.example"), "403"},

		"no token, even on loopback": {tokens, request(local, "localhost"), "401"},
		"an empty token":             {tokens, request(local, "localhost", with("")), "401"},
		"a token cut short":          {tokens, request(local, "localhost", with(opsSecret[:18])), "401"},
		"a digest for a token":       {tokens, request(local, "localhost", with(fmt.Sprintf("%X", sha256.Sum256([]byte(teamSecret))))), "401"},
		"another scheme":             {tokens, request(local, "localhost", "Authorization: Basic "+opsSecret), "401"},
		"the flag's token":           {tokens, request(remote, "other.example", with(flagSecret)), all},
		"the file's token":           {tokens, request(remote, "other.example", "Authorization: bearer  "+opsSecret), all},
		"a limited token":            {tokens, request(remote, "other.example", with(teamSecret)), "[batch ml]"},

		"the proxy":                        {proxied, request(proxy, "tw.example", user), all},
		"the proxy, over IPv6":             {proxied, request("[2001:db8::1]:5000", "tw.example", user), all},
		"the proxy, mapped into IPv6":      {proxied, request("[::ffff:192.0.2.130]:5000", "tw.example", user), all},
		"the proxy, naming nobody":         {proxied, request(proxy, "tw.example", "X-Forwarded-User:  "), "403"},
		"the proxy, naming two":            {proxied, request(proxy, "tw.example", user, user), "403"},
		"the proxy, to an unlisted name":   {named, request(proxy, "other.example", user), "403"},
		"the header from elsewhere":        {proxied, request(remote, "tw.example", user, "X-Forwarded-For: 192.0.2.130"), "403"},
		"the header from loopback":         {both, request(local, "localhost", user), "401"},
		"a limited token behind the proxy": {both, request(proxy, "tw.example", user, with(teamSecret)), "[batch ml]"},
		"the proxy's own token":            {both, request(proxy, "tw.example", user, with("hush-of-the-proxy")), all},
	} {
		if got := newDoor(t, c.cfg).knock(c.r); got != c.want {
			t.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

func wantUsageError(t *testing.T, cfg Config, want string) {
	t.Helper()
	if _, err := New(cfg, zerolog.Nop(), nil); !usage.Is(err) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hush") {
		t.Errorf("got %v, want a usage error with %q and no secret", err, want)
	}
}

func TestUnsafeSettingsAreRefused(t *testing.T) {
	for _, listen := range []string{everywhere, ":8470", "[::]:8470", "192.0.2.1:8470", "tw.example:8470"} {
		wantUsageError(t, Config{Listen: listen}, "--api-allow-anonymous")
	}
	for want, cfg := range map[string]Config{
		"remove one":                  {AllowAnonymous: true, Token: flagSecret},
		"shorter than 16":             {Token: "hush"},
		"has a space":                 {Token: "Bearer " + flagSecret},
		"cannot be read":              {TokensFile: flagSecret},
		"needs --api-proxy-addresses": {ProxyHeader: "X-User"},
		"needs --api-proxy-header":    {ProxyAddresses: []string{"192.0.2.1"}},
		"the name alone, like X":      {ProxyHeader: "X-User: hush", ProxyAddresses: []string{"192.0.2.1"}},
		"not an IP address":           {ProxyHeader: "X-User", ProxyAddresses: []string{"proxy.example"}},
		"would believe anyone":        {ProxyHeader: "X-User", ProxyAddresses: []string{"0.0.0.0/0"}},
		"not a host's name":           {Hosts: []string{"https://tw.example"}},
	} {
		wantUsageError(t, cfg, want)
	}
}

func TestAFaultInTheTokensFileHasItsLineAndNoSecret(t *testing.T) {
	const first = "tokens:\n- name: ops\n  secret: " + opsSecret + "\n"
	for content, want := range map[string]string{
		"# nothing\n":                        " is empty",
		opsSecret:                            ":1: expected keys",
		"tokens:\n":                          ":1: tokens must be a list",
		"tokens:\n- " + opsSecret:            ":2: expected keys",
		"tokens:\n- " + opsSecret + ": ops":  ":2: there is no such key",
		"tokens:\n- secret: " + opsSecret:    ":2: the token has no name",
		"tokens:\n- name: ops":               ":2: give the token either",
		"tokens:\n- {name: a, secret: hush}": ":2: the secret is shorter",
		"tokens:\n- {name: a, sha256: hush}": ":2: sha256 must be",
		"tokens:\n- secret: *hush":           ": this is not valid YAML",
		"tokens:\n- secret: @hush":           ":2: this is not valid YAML",
		first + "  namespace: ml":            ":4: there is no such key",
		first + "  namespaces:":              ":4: namespaces must be a list",
		first + "  namespaces: []":           ":4: namespaces must be a list",
		first + "  namespaces: ['*']":        ":4: a namespace's name",
		first + "  namespaces: ['']":         ":4: a namespace's name",
		first + "  name: team":               ":4: name is given twice",
		first + "---\n" + first:              ":5: a second document",

		first + "- {name: b, secret: " + opsSecret + "}":                   ":4: the token on line 2",
		first + "- {name: ops, secret: " + teamSecret + "}":                ":4: the token on line 2",
		first + "- {name: b, secret: " + flagSecret + "}":                  ":4: --api-token has the same",
		first + fmt.Sprintf("- {name: b, sha256: %x}", sha256.Sum256(nil)): ":4: this is the sha256 of nothing",
	} {
		wantUsageError(t, Config{Token: flagSecret, TokensFile: tokensFile(t, content)}, "tokens.yaml"+want)
	}
}

func TestTheTokensFileReloadsAndABadOneKeepsTheOld(t *testing.T) {
	path := tokensFile(t, twoTokens)
	synctest.Test(t, func(t *testing.T) {
		d := newDoor(t, Config{TokensFile: path})
		go d.Watch(t.Context())
		after := func(polls time.Duration, want string) {
			t.Helper()
			time.Sleep(polls * pollEvery)
			synctest.Wait()
			families, _ := d.metrics.Gather()
			broken := families[len(families)-1].Metric[0].GetGauge().GetValue()
			got := fmt.Sprintf("ops %s, team %s, broken %g", d.knock(request(local, "", with(opsSecret))), d.knock(request(local, "", with(teamSecret))), broken)
			if got != want {
				t.Errorf("got %s, want %s", got, want)
			}
		}
		halfWritten, _, _ := strings.Cut(twoTokens, "  namespaces")
		write(t, path, halfWritten)
		after(1, "ops <nil>, team [batch ml], broken 0")
		write(t, path, "\ufeff"+strings.ReplaceAll(halfWritten+"  namespaces: [ml]\n", "\n", "\r\n"))
		after(2, "ops <nil>, team [ml], broken 0")
		write(t, path, "tokens:\n- "+opsSecret)
		after(5, "ops <nil>, team [ml], broken 1")
		if err := os.Remove(path); err != nil {
			t.Fatal(err)
		}
		after(2, "ops <nil>, team [ml], broken 1")
		write(t, path, "tokens: []")
		after(2, "ops 401, team 401, broken 0")
		if n := strings.Count(d.logged.String(), "tokens.yaml:2: "); n != 1 {
			t.Errorf("the fault was logged %d times:\n%s", n, &d.logged)
		}
	})
}

func TestOnlyReadsAreServed(t *testing.T) {
	for want, r := range map[int]*http.Request{
		http.StatusNotFound:              httptest.NewRequest(http.MethodHead, "http://localhost/", nil),
		http.StatusMethodNotAllowed:      httptest.NewRequest(http.MethodDelete, "http://localhost/", nil),
		http.StatusRequestEntityTooLarge: httptest.NewRequest(http.MethodGet, "http://localhost/", strings.NewReader("{}")),
	} {
		r.RemoteAddr = local
		for _, handler := range []http.Handler{Public(http.NotFoundHandler()), newDoor(t, Config{}).API(http.NotFoundHandler(), scope)} {
			w := httptest.NewRecorder()
			if handler.ServeHTTP(w, r); w.Code != want || w.Header().Get("X-Frame-Options") != "DENY" {
				t.Errorf("%s: got %d with %v, want %d", r.Method, w.Code, w.Header(), want)
			}
		}
	}
}

func TestRequestsBeyondTheBoundWaitAndAreThenTurnedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const extra = 3
		finish, statuses := make(chan struct{}), make(chan int, maxConcurrent+maxQueued+extra)
		d := newDoor(t, Config{})
		slow := d.API(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { <-finish }), scope)
		for range cap(statuses) {
			go func() {
				w := httptest.NewRecorder()
				slow.ServeHTTP(w, request(local, "localhost"))
				statuses <- w.Code
			}()
			synctest.Wait()
		}
		want := func(n, status int) {
			t.Helper()
			if synctest.Wait(); len(statuses) != n {
				t.Errorf("%d were answered, want %d", len(statuses), n)
			}
			for len(statuses) > 0 {
				if got := <-statuses; got != status {
					t.Errorf("got %d, want %d", got, status)
				}
			}
		}
		want(extra, http.StatusTooManyRequests)
		finish <- struct{}{} // One that waits takes its place.
		want(1, http.StatusOK)
		time.Sleep(maxWait)
		want(maxQueued-1, http.StatusTooManyRequests)
		close(finish)
		want(maxConcurrent, http.StatusOK)
	})
}
