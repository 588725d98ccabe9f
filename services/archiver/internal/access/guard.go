package access

import (
	"context"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// Guard stands before the API.
type Guard struct {
	cfg     Config
	log     zerolog.Logger
	proxies []netip.Prefix
	slots   slots

	// given has --api-token, and tokens has that and the file's.
	given  []token
	tokens atomic.Pointer[[]token]
	// seen is the latest reading of the file, and judged the latest acted on.
	seen, judged reading

	refused    *prometheus.CounterVec
	fileBroken prometheus.Gauge
}

// New checks the settings and reads the tokens file. Its errors are usage
// errors. metrics may be nil.
func New(cfg Config, log zerolog.Logger, metrics prometheus.Registerer) (*Guard, error) {
	err := cfg.check()
	if err != nil {
		return nil, err
	}
	g := &Guard{cfg: cfg, log: log, slots: newSlots(maxConcurrent, maxQueued, maxWait)}
	if g.proxies, err = parseProxies(cfg.ProxyAddresses); err != nil {
		return nil, err
	}
	if cfg.Token != "" {
		sum, err := digestOf(cfg.Token)
		if err != nil {
			return nil, usage.Errorf("--api-token %w", err)
		}
		g.given = []token{{caller{name: "--api-token"}, sum}}
	}
	g.tokens.Store(&g.given)
	if cfg.TokensFile != "" {
		if err := g.adopt(read(cfg.TokensFile)); err != nil {
			return nil, usage.Errorf("--api-tokens-file: %w", err)
		}
	}
	g.refused = promauto.With(metrics).NewCounterVec(prometheus.CounterOpts{
		Name: "taskwire_archiver_api_refused_total", Help: "API requests refused before they reached the archive, by HTTP status.",
	}, []string{"status"})
	g.fileBroken = promauto.With(metrics).NewGauge(prometheus.GaugeOpts{
		Name: "taskwire_archiver_tokens_file_broken", Help: "1 while the tokens file cannot be used, and the old tokens stand.",
	})
	if cfg.AllowAnonymous && cfg.exposed() {
		log.Warn().Str("listen", cfg.Listen).Msg("whoever reaches this address can read the archive, as --api-allow-anonymous says")
	}
	return g, nil
}

// API passes on the requests of those who may read. Those of a limited token go
// through scope first, which next must honour.
func (g *Guard) API(next http.Handler, scope func(context.Context, []string) context.Context) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		secure(w.Header())
		w.Header().Set("Cache-Control", "no-store")
		who, refusal := g.identify(r)
		if refusal == nil {
			refusal = onlyReads(r)
		}
		// A slot comes last, so that strangers cannot use them up.
		if refusal == nil {
			refusal = g.slots.take(r.Context())
		}
		if refusal != nil {
			g.refused.WithLabelValues(strconv.Itoa(refusal.Status)).Inc()
			g.log.Debug().Str("from", r.RemoteAddr).Int("status", refusal.Status).Msg("refused a request")
			refuse(w, refusal)
			return
		}
		defer g.slots.release()
		g.log.Debug().Str("from", r.RemoteAddr).Str("caller", who.name).Str("path", text.Line(r.URL.Path, 200)).Msg("admitted a request")
		if who.namespaces != nil {
			r = r.WithContext(scope(r.Context(), who.namespaces))
		}
		next.ServeHTTP(w, r)
	})
}

// identify tries a token first, so that its limits hold behind a proxy too. One
// that it does not know may be the proxy's own.
func (g *Guard) identify(r *http.Request) (caller, *api.Error) {
	secret := bearer(r)
	if who, found := find(*g.tokens.Load(), secret); found {
		return who, nil
	}
	from := peer(r)
	switch user := g.proxyUser(r, from); {
	case user != "":
		return caller{name: user}, g.checkHost(r, len(g.cfg.Hosts) > 0)
	case g.cfg.takesTokens() && secret != "":
		return caller{}, &api.Error{Status: http.StatusUnauthorized, Message: "the archiver does not know this token: it may be mistyped or withdrawn"}
	case g.cfg.takesTokens():
		return caller{}, &api.Error{Status: http.StatusUnauthorized, Message: "the archiver needs a token, in the header Authorization: Bearer TOKEN"}
	case g.cfg.authenticates():
		return caller{}, &api.Error{Status: http.StatusForbidden, Message: "the archiver answers only those who have signed in at its proxy: use the proxy's address"}
	case !g.cfg.AllowAnonymous && !from.IsLoopback():
		return caller{}, &api.Error{Status: http.StatusForbidden, Message: "the archiver answers only its own machine: start it with --api-token"}
	}
	return caller{name: "anonymous"}, g.checkHost(r, len(g.cfg.Hosts) > 0 || !g.cfg.exposed())
}

func bearer(r *http.Request) string {
	scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return ""
	}
	return strings.TrimSpace(secret)
}

// peer is the other end of the connection. No header has a say in it.
func peer(r *http.Request) netip.Addr {
	from, _ := netip.ParseAddrPort(r.RemoteAddr)
	return from.Addr().Unmap().WithZone("")
}

// proxyUser believes only a single value: of two, one is the client's own.
func (g *Guard) proxyUser(r *http.Request, from netip.Addr) string {
	users := r.Header.Values(g.cfg.ProxyHeader)
	if len(users) != 1 || !slices.ContainsFunc(g.proxies, func(proxy netip.Prefix) bool { return proxy.Contains(from) }) {
		return ""
	}
	return text.Line(users[0], 200)
}

// checkHost stops DNS rebinding, in which a web page reads this server by
// pointing its own name at it. Nobody can point localhost or an IP address.
func (g *Guard) checkHost(r *http.Request, strict bool) *api.Error {
	host := canonicalHost((&url.URL{Host: r.Host}).Hostname())
	_, notIP := netip.ParseAddr(host)
	if !strict || notIP == nil || host == "localhost" || strings.HasSuffix(host, ".localhost") ||
		slices.ContainsFunc(g.cfg.Hosts, func(name string) bool { return canonicalHost(name) == host }) {
		return nil
	}
	return &api.Error{
		Status:  http.StatusForbidden,
		Message: "the archiver does not answer to the name " + strconv.Quote(text.Line(host, 100)) + ": use localhost, or add the name to its --api-hosts",
	}
}
