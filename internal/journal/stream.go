// Package journal makes the JetStream stream a service's memory.
//
// A writing role (one cluster's watcher, the notifier) keeps its state as a
// fold over its own records. At most one process writes for a role:
//
//   - The role has a private marker subject. A process takes the role by
//     writing a marker with compare-and-set, and renews it every two seconds.
//   - Every append expects the last marker to be the writer's own, so the
//     server refuses a deposed or paused writer whatever its clock says.
//   - One append is in flight. Several records go as an atomic batch, with the
//     positions they were read at, so a record and its position are stored
//     together or not at all.
//   - If an append's answer is lost, the writer stores a new marker, which voids
//     whatever is still on its way, and then looks whether the append is there.
//
// [Follower.Lead] folds the stream and returns a [Writer]; [Stream.Read] reads
// in order from a [Cursor].
package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	privatePrefix  = "_taskwire."
	requestTimeout = 3 * time.Second

	notClustered jetstream.ErrorCode = 10074
	noRoom       jetstream.ErrorCode = 10047
)

// The retention of a stream that we create. Whichever is reached first applies.
const (
	DefaultMaxAge   = 7 * 24 * time.Hour
	DefaultMaxBytes = 10 << 30
)

// Stream is a connection to the stream that holds events and private records.
type Stream struct {
	nc       *nats.Conn
	js       jetstream.JetStream
	log      zerolog.Logger
	cfg      Config
	readOnly bool
}

// Open connects, waiting for the server as long as it takes, and creates the
// stream if there is none.
func Open(ctx context.Context, cfg Config, log zerolog.Logger) (*Stream, error) {
	return open(ctx, cfg, &Stream{log: log})
}

// OpenReadOnly is Open for a process that must create nothing: it waits for
// the stream too.
func OpenReadOnly(ctx context.Context, cfg Config, log zerolog.Logger) (*Stream, error) {
	return open(ctx, cfg, &Stream{log: log, readOnly: true})
}

func open(ctx context.Context, cfg Config, s *Stream) (*Stream, error) {
	addresses, err := Addresses(cfg)
	if err != nil {
		return nil, err
	}
	if err := retry.Until(ctx, s.log, "NATS at "+addresses, func() error { return s.connect(cfg) }); err != nil {
		return nil, err
	}
	err = retry.Until(ctx, s.log, "stream "+events.Stream, func() error {
		_, err := s.lookUp(ctx)
		return err
	})
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Stream) connect(cfg Config) error {
	options, err := security(cfg)
	if err != nil {
		return err
	}
	nc, err := nats.Connect(cfg.URL, append(options,
		nats.Name("taskwire"),
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250*time.Millisecond),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectBufSize(-1), // Nothing may be sent late, behind the writer's back.
		nats.PingInterval(2*time.Second),
		nats.MaxPingsOutstanding(3),
		nats.FlusherTimeout(requestTimeout),
		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) { s.log.Warn().Err(err).Msg("lost NATS; reconnecting") }),
		nats.ReconnectHandler(func(*nats.Conn) { s.log.Info().Msg("reconnected to NATS") }),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			s.log.Warn().Err(err).Msg("NATS reported an error")
		}),
	)...)
	if err != nil {
		return refusal(err)
	}
	if version := nc.ConnectedServerVersion(); tooOld(version) {
		nc.Close()
		return usage.Errorf("--nats-url: the server is nats-server %s, which has no atomic batches: upgrade it to 2.12 or later", version)
	}
	s.nc, s.cfg = nc, cfg
	if cfg.Domain != "" {
		s.js, err = jetstream.NewWithDomain(nc, cfg.Domain, jetstream.WithDefaultTimeout(requestTimeout))
	} else {
		s.js, err = jetstream.New(nc, jetstream.WithDefaultTimeout(requestTimeout))
	}
	return err
}

func tooOld(version string) bool {
	var major, minor int
	_, err := fmt.Sscanf(version, "%d.%d", &major, &minor)
	return err == nil && (major < 2 || major == 2 && minor < 12)
}

// Close ends the connection.
func (s *Stream) Close() { s.nc.Close() }

// Connected returns an error while the server is away.
func (s *Stream) Connected() error {
	if !s.nc.IsConnected() {
		return errors.New("not connected to NATS")
	}
	return nil
}

// End is the sequence of the last message stored.
func (s *Stream) End(ctx context.Context) (uint64, error) {
	stream, err := s.lookUp(ctx)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// lookUp returns the stream as it is now, and creates it if it is missing. An
// existing stream's settings are the operator's and are left alone.
func (s *Stream) lookUp(ctx context.Context) (jetstream.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	subjects := []string{events.AllSubjects, privatePrefix + ">"}
	stream, err := s.js.Stream(ctx, events.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) && !s.readOnly {
		stream, err = s.create(ctx, subjects)
	}
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
		return nil, fmt.Errorf("JetStream does not answer (is nats-server running with -js?): %w", err)
	}
	if err != nil {
		return nil, err
	}
	cfg := &stream.CachedInfo().Config
	cfg.AllowDirect = false // In our copy only: ask the stream's leader, never a replica that may lag.
	if !s.readOnly && (!cfg.AllowAtomicPublish || !slices.Contains(cfg.Subjects, subjects[0]) || !slices.Contains(cfg.Subjects, subjects[1])) {
		return nil, usage.Errorf("--nats-url: stream %s exists but cannot be used: allow atomic batches on it and give it the subjects %s",
			events.Stream, strings.Join(subjects, " and "))
	}
	return stream, nil
}

func (s *Stream) create(ctx context.Context, subjects []string) (jetstream.Stream, error) {
	cfg := jetstream.StreamConfig{
		Name:               events.Stream,
		Description:        "Taskwire's events, and its services' private records",
		Subjects:           subjects,
		Storage:            jetstream.FileStorage,
		Compression:        jetstream.S2Compression,
		MaxAge:             cmp.Or(s.cfg.MaxAge, DefaultMaxAge),
		MaxBytes:           cmp.Or(s.cfg.MaxBytes, DefaultMaxBytes),
		Replicas:           s.cfg.Replicas,
		AllowAtomicPublish: true,
	}
	if cfg.Replicas == 0 && s.nc.ConnectedClusterName() != "" {
		cfg.Replicas = 3
	}
	stream, err := s.js.CreateStream(ctx, cfg)
	if refused := new(jetstream.APIError); errors.As(err, &refused) {
		switch {
		case refused.ErrorCode == notClustered && s.cfg.Replicas == 0: // A leaf node has a cluster's name too.
			cfg.Replicas = 1
			return s.js.CreateStream(ctx, cfg)
		case refused.ErrorCode == notClustered:
			return nil, usage.Errorf("--nats-replicas: the server is not part of a cluster: leave the setting out")
		case refused.ErrorCode == noRoom:
			return nil, usage.Errorf("--retention-bytes: the server has no room for a stream of %d bytes: lower the setting, or raise the server's max_file_store", cfg.MaxBytes)
		case strings.Contains(refused.Description, "no suitable peers"):
			return nil, fmt.Errorf("%w (it needs %d servers with %d bytes free; see --nats-replicas and --retention-bytes)", err, cfg.Replicas, cfg.MaxBytes)
		}
	}
	return stream, err
}

// identity tells a stream from an earlier one of the same name, whose sequence
// numbers it reuses.
func identity(info *jetstream.StreamInfo) string {
	return strconv.FormatInt(info.Created.UnixNano(), 36)
}
