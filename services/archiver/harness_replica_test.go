package archiver_test

// This file starts archivers, and reads their readiness, logs and metrics.

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/archive/api"
	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver"
)

// replica is one running archiver.
type replica struct {
	t       *testing.T
	url     string
	client  *api.Client
	metrics *prometheus.Registry
	log     logRecorder
	// readinessCheck is nil until the archiver has registered its check.
	readinessCheck atomic.Pointer[func() error]
	// stop returns once the archiver has stopped. It can be called more than once.
	stop func()
}

// start starts an archiver on the test's database.
func (h *harness) start() *replica { return h.startOn(h.databaseURL) }

// startOn starts an archiver with another database URL, such as a proxy's.
func (h *harness) startOn(databaseURL string) *replica {
	return h.startWith(archiver.Config{DatabaseURL: databaseURL})
}

// startWith starts an archiver, and returns once it serves HTTP. It may not be ready yet.
// The test fails if [archiver.Run] returns an error.
func (h *harness) startWith(cfg archiver.Config) *replica {
	t := h.t
	t.Helper()
	mux := http.NewServeMux()
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	client, err := api.NewClient(server.URL)
	must(t, err)

	r := &replica{t: t, url: server.URL, client: client, metrics: prometheus.NewRegistry()}
	cfg.NATS.URL = h.natsURL
	// Many tests' events are years old. The default retention would prune them if a test took over a minute.
	const century = 100 * 365 * 24 * time.Hour
	cfg.Retention = cmp.Or(cfg.Retention, archiver.Retention{Events: century, Pods: century, Tasks: century})
	cfg.Env = services.Env{
		Log:     testenv.Log(t).Level(zerolog.InfoLevel).Hook(&r.log),
		Metrics: r.metrics,
		Mux:     mux,
		Ready:   func(check func() error) { r.readinessCheck.Store(&check) },

		StallAfter: cfg.StallAfter,
	}

	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := archiver.Run(ctx, cfg); err != nil {
			t.Errorf("Run: %v", err)
		}
	}()
	r.stop = func() {
		cancel()
		<-done
	}
	t.Cleanup(r.stop)

	testenv.Eventually(t, "a readiness check", func() error {
		if r.readinessCheck.Load() == nil {
			return errors.New("the archiver has not registered one")
		}
		return nil
	})
	return r
}

func (r *replica) checkReadiness() error {
	check := *r.readinessCheck.Load()
	return check()
}

func (r *replica) awaitReady() {
	r.t.Helper()
	testenv.Eventually(r.t, "the archiver to be ready", r.checkReadiness)
}

func (r *replica) awaitNotReady() {
	r.t.Helper()
	testenv.Eventually(r.t, "the archiver not to be ready", func() error {
		if r.checkReadiness() == nil {
			return errors.New("it is ready")
		}
		return nil
	})
}

// logRecorder is a zerolog hook that keeps the message of every log line.
type logRecorder struct {
	mu       sync.Mutex
	messages []string
}

func (l *logRecorder) Run(_ *zerolog.Event, _ zerolog.Level, message string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.messages = append(l.messages, message)
}

// count returns the number of messages that begin with prefix.
func (l *logRecorder) count(prefix string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	n := 0
	for _, message := range l.messages {
		if strings.HasPrefix(message, prefix) {
			n++
		}
	}
	return n
}

// awaitLog waits until the archiver has logged a message that begins with prefix.
func (r *replica) awaitLog(prefix string) {
	r.t.Helper()
	testenv.Eventually(r.t, "the log to say "+prefix, func() error {
		if r.log.count(prefix) == 0 {
			return errors.New("no message begins with that")
		}
		return nil
	})
}

// metric returns the value of a counter or a gauge. The name leaves out "taskwire_archiver_", and ends with the values
// of any labels, each after a space: "gaps_total stream".
func (r *replica) metric(name string) float64 {
	r.t.Helper()
	families, err := r.metrics.Gather()
	must(r.t, err)
	for _, family := range families {
		for _, series := range family.Metric {
			fullName := family.GetName()
			for _, label := range series.Label {
				fullName += " " + label.GetValue()
			}
			if fullName == "taskwire_archiver_"+name {
				// The getter for the type that this series does not have returns zero.
				return series.GetCounter().GetValue() + series.GetGauge().GetValue()
			}
		}
	}
	r.t.Fatalf("no metric %s", name)
	return 0
}

func (r *replica) awaitMetric(name string, want float64) {
	r.t.Helper()
	testenv.Eventually(r.t, name, func() error {
		if got := r.metric(name); got != want {
			return fmt.Errorf("got %v, want %v", got, want)
		}
		return nil
	})
}

// sumMetric adds up one metric over several replicas.
func sumMetric(replicas []*replica, name string) float64 {
	var sum float64
	for _, r := range replicas {
		sum += r.metric(name)
	}
	return sum
}
