package monitor

import (
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"
)

// Env connects a service to its process. The zero value is silent and serves nothing.
type Env struct {
	Log zerolog.Logger
	// Metrics takes the service's metrics.
	Metrics prometheus.Registerer
	// Mux takes the service's HTTP routes.
	Mux *http.ServeMux
	// Ready takes the service's readiness check, which returns nil while it
	// does its job or stands by ready to.
	Ready func(check func() error)
}

// WithDefaults fills what is missing with something that discards.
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
	return e
}
