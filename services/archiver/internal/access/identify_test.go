package access

import (
	"net/http"
	"testing"
)

// admissionTest is a request to a guard with some settings, and its expected outcome.
type admissionTest struct {
	name    string
	cfg     Config
	request *http.Request
	want    string
}

func runAdmissionTests(t *testing.T, tests []admissionTest) {
	t.Helper()
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			if got := newTestGuard(t, test.cfg).outcome(test.request); got != test.want {
				t.Errorf("got %s, want %s", got, test.want)
			}
		})
	}
}

func TestWhoIsAdmittedWithNoAuthentication(t *testing.T) {
	runAdmissionTests(t, []admissionTest{
		{
			name:    "loopback",
			cfg:     Config{},
			request: newRequest(fromLoopback, "127.0.0.1:8470"),
			want:    readsAll,
		},
		{
			name:    "loopback, IPv6",
			cfg:     Config{Listen: "[::1]:1"},
			request: newRequest("[::1]:5000", "[::1]:8470"),
			want:    readsAll,
		},
		{
			name:    "a forwarded port",
			cfg:     Config{Listen: "localhost:1"},
			request: newRequest(fromLoopback, "LocalHost.:9999"),
			want:    readsAll,
		},
		{
			name:    "a name under localhost",
			cfg:     Config{},
			request: newRequest(fromLoopback, "tw.localhost"),
			want:    readsAll,
		},
		{
			name:    "a foreign name",
			cfg:     Config{},
			request: newRequest(fromLoopback, "other.example:8470"),
			want:    gotForbidden,
		},
		{
			name:    "a name that starts like localhost",
			cfg:     Config{},
			request: newRequest(fromLoopback, "localhost.other.example"),
			want:    gotForbidden,
		},
		{
			name:    "a name that starts like an IP address",
			cfg:     Config{},
			request: newRequest(fromLoopback, "127.0.0.1.other.example"),
			want:    gotForbidden,
		},
		{
			name:    "a listed name",
			cfg:     Config{Hosts: []string{"TW.example"}},
			request: newRequest(fromLoopback, "tw.example:443"),
			want:    readsAll,
		},
		{
			name:    "another machine",
			cfg:     Config{},
			request: newRequest(fromElsewhere, "localhost", "X-Forwarded-For: 127.0.0.1"),
			want:    gotForbidden,
		},
		{
			name:    "anonymous",
			cfg:     Config{Listen: allInterfaces, AllowAnonymous: true},
			request: newRequest(fromElsewhere, "other.example"),
			want:    readsAll,
		},
		{
			name:    "anonymous, on loopback, to a foreign name",
			cfg:     Config{AllowAnonymous: true},
			request: newRequest(fromLoopback, "other.example"),
			want:    gotForbidden,
		},
		{
			name:    "anonymous, to an unlisted name",
			cfg:     Config{Listen: allInterfaces, AllowAnonymous: true, Hosts: []string{"localhost"}},
			request: newRequest(fromElsewhere, "other.example"),
			want:    gotForbidden,
		},
	})
}

func TestWhoIsAdmittedWithTokens(t *testing.T) {
	cfg := Config{Token: flagSecret + "\n", TokensFile: newTokensFile(t, twoTokens)}

	runAdmissionTests(t, []admissionTest{
		{
			name:    "no token, even on loopback",
			cfg:     cfg,
			request: newRequest(fromLoopback, "localhost"),
			want:    gotUnauthorized,
		},
		{
			name:    "an empty token",
			cfg:     cfg,
			request: newRequest(fromLoopback, "localhost", bearer("")),
			want:    gotUnauthorized,
		},
		{
			name:    "a token cut short",
			cfg:     cfg,
			request: newRequest(fromLoopback, "localhost", bearer(opsSecret[:18])),
			want:    gotUnauthorized,
		},
		{
			name:    "a digest in place of a token",
			cfg:     cfg,
			request: newRequest(fromLoopback, "localhost", bearer(teamSHA256)),
			want:    gotUnauthorized,
		},
		{
			name:    "another scheme",
			cfg:     cfg,
			request: newRequest(fromLoopback, "localhost", "Authorization: Basic "+opsSecret),
			want:    gotUnauthorized,
		},
		{
			name:    "the flag's token",
			cfg:     cfg,
			request: newRequest(fromElsewhere, "other.example", bearer(flagSecret)),
			want:    readsAll,
		},
		{
			name:    "the file's token",
			cfg:     cfg,
			request: newRequest(fromElsewhere, "other.example", "Authorization: bearer  "+opsSecret),
			want:    readsAll,
		},
		{
			name:    "a limited token",
			cfg:     cfg,
			request: newRequest(fromElsewhere, "other.example", bearer(teamSecret)),
			want:    "[batch ml]",
		},
	})
}

func TestWhoIsAdmittedBehindAProxy(t *testing.T) {
	const user = "X-Forwarded-User: ann"
	proxyOnly := Config{
		Listen:         allInterfaces,
		ProxyHeader:    "x-forwarded-user",
		ProxyAddresses: []string{"192.0.2.128/25", " 2001:db8::1"},
	}
	withTokens := proxyOnly
	withTokens.TokensFile = newTokensFile(t, twoTokens)
	withHosts := proxyOnly
	withHosts.Hosts = []string{"tw.example"}

	runAdmissionTests(t, []admissionTest{
		{
			name:    "the proxy",
			cfg:     proxyOnly,
			request: newRequest(fromProxy, "tw.example", user),
			want:    readsAll,
		},
		{
			name:    "the proxy, over IPv6",
			cfg:     proxyOnly,
			request: newRequest("[2001:db8::1]:5000", "tw.example", user),
			want:    readsAll,
		},
		{
			name:    "the proxy, mapped into IPv6",
			cfg:     proxyOnly,
			request: newRequest("[::ffff:192.0.2.130]:5000", "tw.example", user),
			want:    readsAll,
		},
		{
			name:    "the proxy, naming nobody",
			cfg:     proxyOnly,
			request: newRequest(fromProxy, "tw.example", "X-Forwarded-User:  "),
			want:    gotForbidden,
		},
		{
			name:    "the proxy, naming two users",
			cfg:     proxyOnly,
			request: newRequest(fromProxy, "tw.example", user, user),
			want:    gotForbidden,
		},
		{
			name:    "the proxy, to an unlisted name",
			cfg:     withHosts,
			request: newRequest(fromProxy, "other.example", user),
			want:    gotForbidden,
		},
		{
			name:    "the header from elsewhere",
			cfg:     proxyOnly,
			request: newRequest(fromElsewhere, "tw.example", user, "X-Forwarded-For: 192.0.2.130"),
			want:    gotForbidden,
		},
		{
			name:    "the header from loopback",
			cfg:     withTokens,
			request: newRequest(fromLoopback, "localhost", user),
			want:    gotUnauthorized,
		},
		{
			name:    "a limited token behind the proxy",
			cfg:     withTokens,
			request: newRequest(fromProxy, "tw.example", user, bearer(teamSecret)),
			want:    "[batch ml]",
		},
		{
			name:    "the proxy's own token",
			cfg:     withTokens,
			request: newRequest(fromProxy, "tw.example", user, bearer("hush-of-the-proxy")),
			want:    readsAll,
		},
	})
}
