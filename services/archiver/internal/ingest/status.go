package ingest

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/retry"
	"github.com/taskwire/taskwire/services"
)

const streamPoll = time.Second

// status is what the archiver tells its operators: metrics and readiness.
type status struct {
	written, setAside, breaks prometheus.Counter
	// archived and end are the sequences of the position and of the stream's last message.
	archived, end atomic.Uint64

	mu sync.Mutex
	// problem is the writer's, and streamProblem the stream's.
	problem, streamProblem error
}

func newStatus(env services.Env) *status {
	metrics := promauto.With(prometheus.WrapRegistererWithPrefix("taskwire_archiver_", env.Metrics))
	counter := func(name, help string) prometheus.Counter {
		return metrics.NewCounter(prometheus.CounterOpts{Name: name, Help: help})
	}
	s := &status{
		written:  counter("events_written_total", "Events that this process added to the archive."),
		setAside: counter("set_aside_total", "Messages that this process could not read or store, and set aside."),
		breaks:   counter("breaks_total", "Times that the stream did not go on from the archive's position."),
		problem:  errors.New("the archiver is starting"),
	}
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "lag_messages", Help: "Messages on the stream after the archive's position."}, s.lag)
	env.Ready(s.ready)
	return s
}

func (s *status) lag() float64 {
	archived, end := s.archived.Load(), s.end.Load()
	return float64(end - min(archived, end))
}

func (s *status) ready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.problem, s.streamProblem)
}

// set records why the writer cannot work, or nil if it can.
func (s *status) set(problem error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.problem = problem
}

// watch follows the stream's end until stop is called. It runs apart from the
// writer so that the lag goes on rising while Postgres is away.
func (s *status) watch(ctx context.Context, stream *journal.Stream) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var running sync.WaitGroup
	running.Go(func() {
		for {
			s.look(ctx, stream)
			if retry.Sleep(ctx, streamPoll) != nil {
				return
			}
		}
	})
	return func() {
		cancel()
		running.Wait()
	}
}

func (s *status) look(ctx context.Context, stream *journal.Stream) {
	problem := stream.Connected()
	if problem == nil {
		if end, err := stream.End(ctx); err == nil {
			s.end.Store(end)
		} else {
			problem = errors.New("the stream does not answer")
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.streamProblem = problem
}
