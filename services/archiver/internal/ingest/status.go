package ingest

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver/internal/repair"
)

const streamPoll = time.Second

// status is what the archiver tells its operators: metrics and readiness.
type status struct {
	written, setAside prometheus.Counter
	gaps              *prometheus.CounterVec
	repairs           repair.Metrics

	mu sync.Mutex
	// archived is the position, and end the stream's last message.
	archived, end journal.Cursor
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
		gaps:     metrics.NewCounterVec(prometheus.CounterOpts{Name: "gaps_total", Help: "Losses that this process found, by where they happened."}, []string{"resource"}),
		repairs: repair.Metrics{
			Pending: metrics.NewGauge(prometheus.GaugeOpts{Name: "repairs_pending", Help: "Watchers and notifiers whose next snapshot the archive needs."}),
			Applied: counter("snapshots_applied_total", "Snapshots that this process applied."),
		},
		problem: errors.New("the archiver is starting"),
	}
	s.gaps.WithLabelValues("stream") // From zero, so that the first shows as an increase.
	s.gaps.WithLabelValues("database")
	metrics.NewGaugeFunc(prometheus.GaugeOpts{Name: "lag_messages", Help: "Messages on the stream after the archive's position."}, s.lag)
	env.Ready(s.ready)
	return s
}

// lag compares sequences only where they mean the same. Until the position has
// been read, and on a new stream, nothing counts as archived.
func (s *status) lag() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch later := s.end.Stamp > s.archived.Stamp; {
	case s.end.Stream == s.archived.Stream && s.end.Seq > s.archived.Seq:
		return float64(s.end.Seq - s.archived.Seq)
	case later && s.end.Stream != s.archived.Stream:
		return float64(s.end.Seq)
	case later:
		return 1 // The stream was restored, and has at least this one that is new.
	}
	return 0
}

func (s *status) archivedTo(position journal.Cursor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.archived = position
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

// watch follows the stream's end until ctx ends. It runs apart from the writer
// so that the lag goes on rising while Postgres is away.
func (s *status) watch(ctx context.Context, stream *journal.Stream) {
	for {
		s.look(ctx, stream)
		if retry.Sleep(ctx, streamPoll) != nil {
			return
		}
	}
}

func (s *status) look(ctx context.Context, stream *journal.Stream) {
	var end journal.Cursor
	problem := stream.Connected()
	if problem == nil {
		if end, problem = stream.Last(ctx, ">"); problem != nil {
			problem = errors.New("the stream does not answer")
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.streamProblem = problem; problem == nil {
		s.end = end
	}
}
