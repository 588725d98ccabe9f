package ingest

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/services"
	"github.com/taskwire/taskwire/services/archiver/internal/repair"
)

// streamPollInterval is how often the end of the stream is looked up.
const streamPollInterval = time.Second

// status is what the archiver tells its operators: metrics, readiness and progress.
type status struct {
	eventsWritten prometheus.Counter
	setAside      prometheus.Counter
	streamGaps    prometheus.Counter
	databaseGaps  prometheus.Counter
	repairs       repair.Metrics
	watchdog      *monitor.Watchdog

	mu sync.Mutex
	// position is the last message archived, and streamEnd the last one on the stream.
	position  journal.Cursor
	streamEnd journal.Cursor
	// writerErr says why nothing can be written, and streamErr why nothing can be
	// read. The archiver is ready while both are nil.
	writerErr error
	streamErr error
	// positionMoves counts the changes of position, by this archiver or another.
	positionMoves uint64
	// repairErr is why the last try to report gaps and apply snapshots failed.
	repairErr error
}

// newStatus registers the metrics and the readiness check.
func newStatus(env services.Env) *status {
	metrics := promauto.With(prometheus.WrapRegistererWithPrefix("taskwire_archiver_", env.Metrics))
	s := &status{writerErr: errors.New("the archiver is starting")}

	s.eventsWritten = metrics.NewCounter(prometheus.CounterOpts{
		Name: "events_written_total",
		Help: "Events that this process added to the archive.",
	})
	s.setAside = metrics.NewCounter(prometheus.CounterOpts{
		Name: "set_aside_total",
		Help: "Messages that this process could not read or store, and set aside.",
	})
	// Both series exist from the start, so that the first gap shows as an increase.
	gaps := metrics.NewCounterVec(prometheus.CounterOpts{
		Name: "gaps_total",
		Help: "Losses that this process found, by where they happened.",
	}, []string{"resource"})
	s.streamGaps = gaps.WithLabelValues("stream")
	s.databaseGaps = gaps.WithLabelValues("database")
	s.repairs.Pending = metrics.NewGauge(prometheus.GaugeOpts{
		Name: "repairs_pending",
		Help: "Watchers and notifiers whose next snapshot the archive needs.",
	})
	s.repairs.Applied = metrics.NewCounter(prometheus.CounterOpts{
		Name: "snapshots_applied_total",
		Help: "Snapshots that this process applied.",
	})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "lag_messages",
		Help: "Messages on the stream after the archive's position.",
	}, s.lag)

	stalled := metrics.NewGaugeVec(prometheus.GaugeOpts{
		Name: "stalled",
		Help: "1 while some work is pending and makes no progress.",
	}, []string{"work"})
	s.watchdog = monitor.NewWatchdog(env, stalled, s.ready)
	s.watchdog.Watch("ingest", s.ingestProgress)
	s.watchdog.Watch("repair", s.repairProgress)

	env.Ready(s.watchdog.Ready)
	return s
}

// ingestProgress is a [monitor.Progress].
func (s *status) ingestProgress() (steps uint64, pending error) {
	if lag := s.lag(); lag > 0 {
		pending = errors.Join(fmt.Errorf("%.0f messages wait on the stream", lag), s.ready())
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.positionMoves, pending
}

// repairProgress is a [monitor.Progress]. New events are still archived while a repair
// fails, so the API stays in service.
func (s *status) repairProgress() (steps uint64, pending error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return 0, monitor.StayReady(s.repairErr)
}

func (s *status) setRepairError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.repairErr = err
}

// lag is the number of messages that are not archived yet.
func (s *status) lag() float64 {
	s.mu.Lock()
	defer s.mu.Unlock()

	sameStream := s.streamEnd.Stream == s.position.Stream
	if sameStream && s.streamEnd.Seq > s.position.Seq {
		return float64(s.streamEnd.Seq - s.position.Seq)
	}
	if s.streamEnd.Stamp <= s.position.Stamp {
		return 0
	}
	if sameStream {
		// The stream was restored and reuses sequences. At least its last message is new.
		return 1
	}
	// The stream is a new one, or the position has not been read yet. Either way
	// none of its messages counts as archived.
	return float64(s.streamEnd.Seq)
}

func (s *status) ready() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	return errors.Join(s.writerErr, s.streamErr)
}

func (s *status) setPosition(position journal.Cursor) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if position != s.position {
		s.positionMoves++
	}
	s.position = position
}

// setWriterError records why nothing can be written, or nil if all is well.
func (s *status) setWriterError(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writerErr = err
}

// watchStream follows the end of the stream until ctx ends. It runs apart from the
// main loop, so that the lag keeps rising while Postgres is unavailable.
func (s *status) watchStream(ctx context.Context, stream *journal.Stream) {
	for {
		end, err := lastMessage(ctx, stream)
		s.mu.Lock()
		s.streamErr = err
		if err == nil {
			s.streamEnd = end
		}
		s.mu.Unlock()

		if retry.Sleep(ctx, streamPollInterval) != nil {
			return
		}
	}
}

// lastMessage looks up the end of the stream. Its error is worded for the readiness check.
func lastMessage(ctx context.Context, stream *journal.Stream) (journal.Cursor, error) {
	if err := stream.Connected(); err != nil {
		return journal.Cursor{}, err
	}
	last, err := stream.Last(ctx, ">")
	if err != nil {
		return journal.Cursor{}, errors.New("the stream does not answer")
	}
	return last, nil
}
