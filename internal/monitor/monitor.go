// Package monitor is a process's HTTP server. It serves /healthz, /readyz and /metrics, and
// the routes of the services that run in the process.
//
// The command calls [Listen] once, and gives each service an [Env] from [Server.Env]. A
// service reports its readiness through a [Status], and has a [Watchdog] notice when it stalls.
package monitor

import (
	"context"
	"errors"
	"fmt"
	stdlog "log"
	"maps"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/usage"
)

const (
	// maxConcurrentScrapes limits the load from /metrics, which needs no token.
	maxConcurrentScrapes = 16
	// shutdownGrace is how long Close waits for the requests in progress.
	shutdownGrace = 300 * time.Millisecond
)

// Server is one process's HTTP server.
type Server struct {
	// Address is where it listens. If port 0 was asked for, this has the port that was chosen.
	Address string

	log      zerolog.Logger
	mux      *http.ServeMux
	registry *prometheus.Registry
	http     *http.Server

	mu sync.Mutex
	// checks holds each service's readiness check, by the service's name.
	checks map[string]func() error
	// starting has the services that have not registered a check yet.
	starting map[string]bool
}

// Listen serves in the background until Close. The process is ready once each of the named
// services has registered a check, and that check passes.
func Listen(address string, log zerolog.Logger, serviceNames ...string) (*Server, error) {
	if address == "" {
		// net.Listen would take this to mean every interface.
		return nil, usage.Errorf("--listen is empty: give an address, like 127.0.0.1:9000")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, usage.Errorf("--listen: %w: give a free address, like 127.0.0.1:9000", err)
	}

	s := newServer(log, serviceNames)
	s.Address = listener.Addr().String()
	go s.serve(listener)
	return s, nil
}

func newServer(log zerolog.Logger, serviceNames []string) *Server {
	s := &Server{
		log:      log,
		mux:      http.NewServeMux(),
		registry: prometheus.NewRegistry(),
		checks:   map[string]func() error{},
		starting: map[string]bool{},
	}
	for _, name := range serviceNames {
		s.checks[name] = func() error { return errors.New("starting") }
		s.starting[name] = true
	}

	s.registry.MustRegister(
		collectors.NewGoCollector(),
		collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}),
	)
	metrics := promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxConcurrentScrapes})
	s.mux.Handle("GET /metrics", metrics)
	s.mux.HandleFunc("GET /healthz", serveHealth)
	s.mux.HandleFunc("GET /readyz", s.serveReadiness)

	s.http = &http.Server{
		Handler:        http.HandlerFunc(s.route),
		ErrorLog:       stdlog.New(log, "", 0),
		MaxHeaderBytes: 64 << 10,
		ReadTimeout:    10 * time.Second,
		WriteTimeout:   time.Minute,
		IdleTimeout:    2 * time.Minute,
	}
	return s
}

func (s *Server) serve(listener net.Listener) {
	if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		s.log.Error().Err(err).Msg("the HTTP server stopped")
	}
}

// route passes a request to its handler. A service adds its routes before its readiness check, so until every service
// has a check, a path with no handler may yet get one.
func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	if s.isStarting() {
		if _, pattern := s.mux.Handler(r); pattern == "" {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "starting: try again shortly", http.StatusServiceUnavailable)
			return
		}
	}
	s.mux.ServeHTTP(w, r)
}

func (s *Server) isStarting() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.starting) > 0
}

// serveHealth says only that the process is alive.
func serveHealth(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") }

func (s *Server) serveReadiness(w http.ResponseWriter, _ *http.Request) {
	if err := s.Ready(); err != nil {
		http.Error(w, err.Error(), http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// Env returns the environment for the named service.
func (s *Server) Env(service string) Env {
	return Env{
		Log:     s.log.With().Str("service", service).Logger(),
		Metrics: s.registry,
		Mux:     s.mux,
		Ready: func(check func() error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.checks[service] = check
			delete(s.starting, service)
		},
	}
}

// Ready returns nil if every service is ready. Otherwise the error has one line for each that
// is not, such as "watcher: catching up with the stream".
func (s *Server) Ready() error {
	s.mu.Lock()
	checks := maps.Clone(s.checks)
	s.mu.Unlock()

	var errs []error
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		if err := checks[name](); err != nil {
			errs = append(errs, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(errs...)
}

// Close stops the server. Requests in progress get a moment to finish, and are then cut off.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), shutdownGrace)
	defer cancel()
	if err := s.http.Shutdown(ctx); err != nil {
		_ = s.http.Close()
	}
}
