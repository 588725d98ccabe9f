package access

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/text"
)

// How much is kept of the names that a request brings, for the log and for errors.
const (
	maxUserName = 200
	maxHostName = 100
)

// caller is someone who may read.
type caller struct {
	// name is for the log.
	name string
	// namespaces are all that the caller may read. Nil means every namespace.
	namespaces []string
}

// identify returns who sent a request, or else the reason to refuse it.
func (g *Guard) identify(r *http.Request) (caller, *api.Error) {
	// A token is tried first, so that its namespaces hold behind a proxy too. An unknown
	// token is not refused yet, since it may be the proxy's own.
	secret := bearerToken(r)
	if who, found := findCaller(*g.tokens.Load(), secret); found {
		return who, nil
	}

	peer := peerAddress(r)
	if user := g.proxyUser(r, peer); user != "" {
		return g.identifyProxyUser(r, user)
	}

	if refusal := g.checkAnonymous(secret, peer); refusal != nil {
		return caller{}, refusal
	}
	anonymous := caller{name: "anonymous"}
	hostsAreListed := len(g.cfg.Hosts) > 0
	if hostsAreListed || !g.cfg.isExposed() {
		return anonymous, g.checkHost(r)
	}
	return anonymous, nil
}

// checkAnonymous returns the reason to refuse a request that neither a token nor the proxy
// has identified, or nil if it may read all the same. The secret is the unknown token that
// the request has, if any.
func (g *Guard) checkAnonymous(secret string, peer netip.Addr) *api.Error {
	// If the tokens file is there only for its groups, it is no use to ask for a token.
	hasOnlyGroups := g.cfg.usesGroups() && len(*g.tokens.Load()) == 0
	switch {
	case g.cfg.usesTokens() && secret != "":
		return unauthorized("the archiver does not know this token: it may be mistyped or withdrawn")
	case g.cfg.usesTokens() && !hasOnlyGroups:
		return unauthorized("the archiver needs a token, in the header Authorization: Bearer TOKEN")
	case g.cfg.usesProxy():
		return forbidden("the archiver answers only those who have signed in at its proxy: use the proxy's address")
	case !g.cfg.AllowAnonymous && !peer.IsLoopback():
		return forbidden("the archiver answers only its own machine: start it with --api-token")
	}
	return nil
}

// bearerToken returns the secret in "Authorization: Bearer SECRET", or "" if there is none.
func bearerToken(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// peerAddress returns the address at the other end of the connection. It ignores headers
// such as X-Forwarded-For, which any client can send.
func peerAddress(r *http.Request) netip.Addr {
	// On an error this is the zero address, which is neither loopback nor a proxy's.
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().Unmap().WithZone("")
}

// proxyUser returns the user that a trusted proxy names, or "" if there is none.
func (g *Guard) proxyUser(r *http.Request, peer netip.Addr) string {
	fromProxy := slices.ContainsFunc(g.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(peer) })
	if !fromProxy {
		return ""
	}
	// If the header is there twice, one of the two came from the client.
	users := r.Header.Values(g.cfg.ProxyHeader)
	if len(users) != 1 {
		return ""
	}
	return text.Line(users[0], maxUserName)
}

// checkHost refuses a request whose Host header is not one of this server's names. That
// stops DNS rebinding, in which a web page points its own name at this server so that the
// visitor's browser lets it read the answers.
func (g *Guard) checkHost(r *http.Request) *api.Error {
	host := canonicalHost((&url.URL{Host: r.Host}).Hostname())

	// Nobody can point an IP address or localhost anywhere else.
	isLocalhost := host == "localhost" || strings.HasSuffix(host, ".localhost")
	if isLocalhost || isIPAddress(host) {
		return nil
	}
	if slices.ContainsFunc(g.cfg.Hosts, func(listed string) bool { return canonicalHost(listed) == host }) {
		return nil
	}

	quoted := strconv.Quote(text.Line(host, maxHostName))
	return forbidden("the archiver does not answer to the name " + quoted +
		": use localhost, or add the name to its --api-hosts")
}

func unauthorized(message string) *api.Error {
	return &api.Error{Status: http.StatusUnauthorized, Message: message}
}

func forbidden(message string) *api.Error {
	return &api.Error{Status: http.StatusForbidden, Message: message}
}
