package monitor

import (
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
)

// Env connects a service to the process that it runs in. With the zero value, the service
// logs nothing and serves nothing.
type Env struct {
	Log zerolog.Logger
	// Metrics is where the service registers its metrics.
	Metrics prometheus.Registerer
	// Mux is where the service registers its HTTP routes.
	Mux *http.ServeMux
	// Ready registers the service's readiness check. The check returns nil while the service
	// does its job, or is a standby that could take over.
	Ready func(check func() error)
	// StallAfter is how long work may make no progress before it counts as stalled. Zero means a minute.
	StallAfter time.Duration
}

// WithDefaults returns e with each nil field replaced by one that has no effect, so that a
// service need not check for nil, and with the default for StallAfter.
func (e Env) WithDefaults() Env {
	if e.Metrics == nil {
		e.Metrics = prometheus.NewRegistry()
	}
	if e.Mux == nil {
		e.Mux = http.NewServeMux()
	}
	if e.Ready == nil {
		e.Ready = func(func() error) {}
	}
	if e.StallAfter <= 0 {
		e.StallAfter = defaultStallAfter
	}
	return e
}
