package e2e

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/testenv"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services"
)

// stallAfter replaces a service's minute. It is longer than the two seconds between a leader's markers.
const stallAfter = 4 * time.Second

// watchedService runs in the test's own process, where the time after which it is stalled can be set.
type watchedService struct {
	metrics *prometheus.Registry
	check   atomic.Pointer[func() error]

	mu     sync.Mutex
	logged strings.Builder
}

// runWatched runs a service until the test ends, and does not wait for it to be ready.
func runWatched(t *testing.T, run func(context.Context, services.Env) error) *watchedService {
	s := &watchedService{metrics: prometheus.NewRegistry()}
	env := services.Env{
		Log:        zerolog.New(s).Level(zerolog.InfoLevel),
		Metrics:    s.metrics,
		Ready:      func(check func() error) { s.check.Store(&check) },
		StallAfter: stallAfter,
	}

	var running sync.WaitGroup
	running.Go(func() {
		if err := run(t.Context(), env); err != nil {
			t.Errorf("the service ended: %v", err)
		}
	})
	t.Cleanup(func() {
		running.Wait()
		if t.Failed() {
			t.Logf("the service logged:\n%.5000s", s.log())
		}
	})
	return s
}

// Write takes a line of the service's log.
func (s *watchedService) Write(line []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logged.Write(line)
}

func (s *watchedService) log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.logged.String()
}

func (s *watchedService) ready() error {
	check := s.check.Load()
	if check == nil {
		return errors.New("it has no readiness check yet")
	}
	return (*check)()
}

func (s *watchedService) awaitReady(t *testing.T) {
	t.Helper()
	testenv.Eventually(t, "readiness", s.ready)
}

// awaitNotReady waits until the readiness check gives a reason.
func (s *watchedService) awaitNotReady(t *testing.T, reason string) {
	t.Helper()
	awaitText(t, func() string { return fmt.Sprint(s.ready()) }, reason)
}

// checkGauge returns nil if the gauge that the alert rules watch has a value for some work.
func (s *watchedService) checkGauge(work string, want float64) error {
	families, err := s.metrics.Gather()
	if err != nil {
		return err
	}
	for _, family := range families {
		if !strings.HasSuffix(family.GetName(), "_stalled") {
			continue
		}
		for _, series := range family.Metric {
			lastLabel := series.Label[len(series.Label)-1]
			if lastLabel.GetValue() == work && series.GetGauge().GetValue() == want {
				return nil
			}
		}
	}
	return fmt.Errorf("no gauge is %v for it; ready: %t", want, s.ready() == nil)
}

// awaitStall waits until the gauge shows that some work is stalled, and the log has said so twice, with a reason.
func (s *watchedService) awaitStall(t *testing.T, work, reason string) {
	t.Helper()
	testenv.Eventually(t, work+" to be stalled", func() error { return s.checkGauge(work, 1) })
	testenv.Eventually(t, "the log to repeat why", func() error {
		count := 0
		for line := range strings.Lines(s.log()) {
			if strings.Contains(line, work+" is stalled") && strings.Contains(line, reason) {
				count++
			}
		}
		if count < 2 {
			return fmt.Errorf("it has said %q %d times", reason, count)
		}
		return nil
	})
}

func (s *watchedService) awaitRecovery(t *testing.T, work string) {
	t.Helper()
	testenv.Eventually(t, work+" to go on", func() error { return s.checkGauge(work, 0) })
	s.awaitReady(t)
}

func connectJetStream(t *testing.T, natsURL string) jetstream.JetStream {
	t.Helper()
	return must(jetstream.New(connectNATS(t, natsURL)))(t)
}

// pauseConsumers has NATS deliver nothing to the stream's present readers, which get no error.
func pauseConsumers(t *testing.T, js jetstream.JetStream) (resume func()) {
	t.Helper()
	stream := must(js.Stream(t.Context(), events.Stream))(t)
	setAll := func(until time.Time) {
		t.Helper()
		for name := range stream.ConsumerNames(t.Context()).Name() {
			_, err := stream.PauseConsumer(t.Context(), name, until)
			if !errors.Is(err, jetstream.ErrConsumerNotFound) {
				noError(t, err)
			}
		}
	}
	setAll(time.Now().Add(time.Hour))
	return func() { setAll(time.Now()) }
}
