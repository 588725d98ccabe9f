// Package services holds what the watcher, the archiver and the notifier are
// given by the process that runs them. Each is one blocking Run(ctx, Config)
// that returns nil when ctx ends.
package services

import (
	"net/http"
	"time"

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

// NATS says how to reach JetStream.
type NATS struct {
	// URL is a server's address, or several separated by commas.
	URL string
	// Credentials and NKey are the paths of a .creds file or of a user's seed.
	Credentials, NKey string
	// CA is the path of the certificate to trust; Cert and Key are for mutual TLS.
	CA, Cert, Key string
	// Domain is the JetStream domain, for a server reached through a leaf node.
	Domain string

	// Replicas, MaxAge and MaxBytes apply only if the stream has to be created.
	// Zero means 3 on a cluster and 1 otherwise, 7 days, and 10 GiB.
	Replicas int
	MaxAge   time.Duration
	MaxBytes int64
}
