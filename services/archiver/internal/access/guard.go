// Package access decides who may read the archive over HTTP, and bounds what their
// requests can cost. docs/access.md describes it for operators.
//
// A request is admitted if it has a known token, if an authenticating proxy vouches for
// it, or, when neither is configured, if it comes from this machine or anonymous access is
// allowed. A token, or a group of the proxy's users, can be limited to some namespaces.
//
// Start at [Guard.API]. identify.go and groups.go decide who the caller is, tokens_file.go
// and reload.go read the tokens file, and limiter.go bounds the requests that run at once.
package access

import (
	"context"
	"net/http"
	"net/netip"
	"strconv"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/config/filewatch"
	"github.com/taskwire/taskwire/internal/util/text"
	"github.com/taskwire/taskwire/internal/util/usage"
)

// maxLoggedPath is how much of a request's path goes into the log.
const maxLoggedPath = 200

// Guard is the middleware in front of the archiver's API.
type Guard struct {
	cfg     Config
	log     zerolog.Logger
	proxies []netip.Prefix
	limiter limiter

	// flagTokens holds the token of --api-token, if that is set.
	flagTokens []token
	// tokens holds flagTokens and the file's tokens. A reload replaces the whole list.
	tokens atomic.Pointer[[]token]
	// groups holds the file's groups. A reload replaces them all.
	groups atomic.Pointer[groupNamespaces]
	// lastLoaded is the version of the tokens file that was last loaded or refused.
	lastLoaded filewatch.Result

	refusedRequests  *prometheus.CounterVec
	tokensFileBroken prometheus.Gauge
}

// New checks the settings and reads the tokens file. Its errors are usage errors. metrics
// may be nil.
func New(cfg Config, log zerolog.Logger, metrics prometheus.Registerer) (*Guard, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	proxies, err := parseProxies(cfg.ProxyAddresses)
	if err != nil {
		return nil, err
	}

	guard := &Guard{cfg: cfg, log: log, proxies: proxies, limiter: newLimiter()}
	if err := guard.initTokens(); err != nil {
		return nil, err
	}
	guard.registerMetrics(metrics)

	if cfg.AllowAnonymous && cfg.isExposed() {
		log.Warn().Str("listen", cfg.Listen).
			Msg("whoever reaches this address can read the archive, as --api-allow-anonymous says")
	}
	return guard, nil
}

// initTokens loads the tokens of --api-token and --api-tokens-file.
func (g *Guard) initTokens() error {
	if g.cfg.Token != "" {
		sum, err := digestOfSecret(g.cfg.Token)
		if err != nil {
			return usage.Errorf("--api-token %w", err)
		}
		g.flagTokens = []token{{caller: caller{name: "--api-token"}, digest: sum}}
	}
	g.tokens.Store(&g.flagTokens)

	if g.cfg.TokensFile == "" {
		return nil
	}
	if err := g.loadTokensFile(filewatch.Read(g.cfg.TokensFile)); err != nil {
		return usage.Errorf("--api-tokens-file: %w", err)
	}
	return nil
}

func (g *Guard) registerMetrics(registerer prometheus.Registerer) {
	factory := promauto.With(registerer)
	g.refusedRequests = factory.NewCounterVec(prometheus.CounterOpts{
		Name: "taskwire_archiver_api_refused_total",
		Help: "API requests refused before they reached the archive, by HTTP status.",
	}, []string{"status"})
	g.tokensFileBroken = factory.NewGauge(prometheus.GaugeOpts{
		Name: "taskwire_archiver_tokens_file_broken",
		Help: "1 while the tokens file cannot be used, and the old tokens stand.",
	})
}

// API returns a handler that passes to next the requests of those who may read, and
// refuses the rest.
//
// If the caller is limited to some namespaces, scope is called to put them into the
// request's context. It is up to next to show nothing from other namespaces.
func (g *Guard) API(next http.Handler, scope func(context.Context, []string) context.Context) http.Handler {
	return g.admitTo(g.limiter, scope, func(w http.ResponseWriter, r *http.Request, _ caller) { next.ServeHTTP(w, r) })
}

// slots bounds the requests of one kind. A slot that was acquired must be released.
type slots interface {
	acquire(context.Context) *api.Error
	release()
}

// admitTo returns a handler that calls serve for each request that it admits, while that holds one of the slots.
func (g *Guard) admitTo(
	limit slots,
	scope func(context.Context, []string) context.Context,
	serve func(http.ResponseWriter, *http.Request, caller),
) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		setSecurityHeaders(w.Header())
		w.Header().Set("Cache-Control", "no-store")

		who, refusal := g.admit(r, limit)
		if refusal != nil {
			g.refusedRequests.WithLabelValues(strconv.Itoa(refusal.Status)).Inc()
			g.log.Debug().Str("from", r.RemoteAddr).Int("status", refusal.Status).Msg("refused a request")
			writeRefusal(w, refusal)
			return
		}
		defer limit.release()

		g.log.Debug().
			Str("from", r.RemoteAddr).
			Str("caller", who.name).
			Str("path", text.Line(r.URL.Path, maxLoggedPath)).
			Msg("admitted a request")
		if who.namespaces != nil {
			r = r.WithContext(scope(r.Context(), who.namespaces))
		}
		serve(w, r, who)
	})
}

// admit returns who sent a request, or else the reason to refuse it. An admitted request
// holds a slot of limit, which must be released.
func (g *Guard) admit(r *http.Request, limit slots) (caller, *api.Error) {
	who, refusal := g.identify(r)
	if refusal != nil {
		return caller{}, refusal
	}
	if refusal := checkReadOnly(r); refusal != nil {
		return caller{}, refusal
	}
	// The slot is taken last, so that those who may not read cannot use the slots up.
	if refusal := limit.acquire(r.Context()); refusal != nil {
		return caller{}, refusal
	}
	return who, nil
}
