// Package monitor serves a process's /healthz, /readyz and /metrics, beside its
// services' own routes.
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

// maxScrapes bounds the work that can be asked for without a token.
const maxScrapes = 16

// Server is one process's listener.
type Server struct {
	// Address is where it listens, with the real port.
	Address string

	log      zerolog.Logger
	mux      *http.ServeMux
	registry *prometheus.Registry
	http     *http.Server

	mu     sync.Mutex
	checks map[string]func() error
}

// Listen serves until Close. The process is ready when each named service is.
func Listen(address string, log zerolog.Logger, serviceNames ...string) (*Server, error) {
	if address == "" { // It would mean every interface.
		return nil, usage.Errorf("--listen is empty: give an address, like 127.0.0.1:9000")
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, usage.Errorf("--listen: %w: give a free address, like 127.0.0.1:9000", err)
	}
	s := &Server{Address: listener.Addr().String(), log: log, mux: http.NewServeMux(), registry: prometheus.NewRegistry(), checks: map[string]func() error{}}
	for _, name := range serviceNames {
		s.checks[name] = func() error { return errors.New("starting") }
	}
	s.registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	s.mux.Handle("GET /metrics", promhttp.HandlerFor(s.registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes}))
	s.mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	s.mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := s.Ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	s.http = &http.Server{
		Handler: s.mux, ErrorLog: stdlog.New(log, "", 0), MaxHeaderBytes: 64 << 10,
		ReadTimeout: 10 * time.Second, WriteTimeout: time.Minute, IdleTimeout: 2 * time.Minute,
	}
	go func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			log.Error().Err(err).Msg("the HTTP server stopped")
		}
	}()
	return s, nil
}

// Env is what a service runs in.
func (s *Server) Env(service string) Env {
	return Env{
		Log: s.log.With().Str("service", service).Logger(), Metrics: s.registry, Mux: s.mux,
		Ready: func(check func() error) {
			s.mu.Lock()
			defer s.mu.Unlock()
			s.checks[service] = check
		},
	}
}

// Ready returns why each service that is not ready is not.
func (s *Server) Ready() error {
	s.mu.Lock()
	checks := maps.Clone(s.checks)
	s.mu.Unlock()
	var problems []error
	for _, name := range slices.Sorted(maps.Keys(checks)) {
		if err := checks[name](); err != nil {
			problems = append(problems, fmt.Errorf("%s: %w", name, err))
		}
	}
	return errors.Join(problems...)
}

// Close lets the requests under way finish for a moment.
func (s *Server) Close() {
	ctx, cancel := context.WithTimeout(context.Background(), 300*time.Millisecond)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
}
