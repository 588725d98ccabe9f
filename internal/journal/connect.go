package journal

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

// requestTimeout is how long the server has to answer one request.
const requestTimeout = 3 * time.Second

// Atomic batches came with nats-server 2.12.
const (
	minServerMajor = 2
	minServerMinor = 12
)

// Stream is a connection to the stream that holds events and private records.
type Stream struct {
	conn *nats.Conn
	js   jetstream.JetStream
	log  zerolog.Logger
	cfg  Config
	// readOnly forbids creating the stream when it is missing.
	readOnly bool

	// uploadAbandonedAfter is how long after its last chunk an unfinished upload is surely over.
	uploadAbandonedAfter time.Duration
	// unfoldableSnapshots has, by a snapshot's name, the error with which folding it failed.
	unfoldableSnapshots sync.Map
}

// Open connects, and creates the stream if there is none. It waits for the server
// until ctx ends.
func Open(ctx context.Context, cfg Config, log zerolog.Logger) (*Stream, error) {
	return open(ctx, &Stream{cfg: cfg, log: log})
}

// OpenReadOnly is like [Open], but creates nothing. If the stream is missing, it
// waits for another process to create it.
func OpenReadOnly(ctx context.Context, cfg Config, log zerolog.Logger) (*Stream, error) {
	return open(ctx, &Stream{cfg: cfg, log: log, readOnly: true})
}

func open(ctx context.Context, s *Stream) (*Stream, error) {
	s.uploadAbandonedAfter = transferTimeout
	addresses, err := Addresses(s.cfg)
	if err != nil {
		return nil, err
	}
	if err := retry.Until(ctx, s.log, "NATS at "+addresses, s.connect); err != nil {
		return nil, err
	}

	err = retry.Until(ctx, s.log, "stream "+events.Stream, func() error {
		stream, err := s.lookUp(ctx)
		if err != nil || s.readOnly {
			return err
		}
		return s.checkMessageSize(stream, minPayloadBytes)
	})
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Close ends the connection.
func (s *Stream) Close() { s.conn.Close() }

// Connected returns an error while the client is not connected to a server.
func (s *Stream) Connected() error {
	if !s.conn.IsConnected() {
		return errors.New("not connected to NATS")
	}
	return nil
}

// reconnects counts the times that the client has connected again after losing a server.
func (s *Stream) reconnects() uint64 { return s.conn.Stats().Reconnects }

// connect tries once to connect. After it has succeeded, the client reconnects by itself.
func (s *Stream) connect() error {
	options, err := securityOptions(s.cfg)
	if err != nil {
		return err
	}
	conn, err := nats.Connect(s.cfg.URL, append(options, s.connectionOptions()...)...)
	if err != nil {
		return explainConnectError(err)
	}
	if version := conn.ConnectedServerVersion(); isServerTooOld(version) {
		conn.Close()
		return usage.Errorf("--nats-url: the server is nats-server %s, which has no atomic batches: "+
			"upgrade it to 2.12 or later", version)
	}

	s.conn = conn
	timeout := jetstream.WithDefaultTimeout(requestTimeout)
	if s.cfg.Domain != "" {
		s.js, err = jetstream.NewWithDomain(conn, s.cfg.Domain, timeout)
	} else {
		s.js, err = jetstream.New(conn, timeout)
	}
	return err
}

func (s *Stream) connectionOptions() []nats.Option {
	return []nats.Option{
		nats.Name("taskwire"),

		// Never stop reconnecting, even when a login is refused.
		nats.MaxReconnects(-1),
		nats.ReconnectWait(250 * time.Millisecond),
		nats.IgnoreAuthErrorAbort(),

		// Fail a publish while disconnected. By default the client would buffer it and
		// send it after reconnecting, when the Writer believes that it has failed.
		nats.ReconnectBufSize(-1),

		// Notice a dead server within seconds.
		nats.PingInterval(2 * time.Second),
		nats.MaxPingsOutstanding(3),
		nats.FlusherTimeout(requestTimeout),

		nats.NoCallbacksAfterClientClose(),
		nats.DisconnectErrHandler(func(_ *nats.Conn, err error) {
			s.log.Warn().Err(err).Msg("lost NATS; reconnecting")
		}),
		nats.ReconnectHandler(func(*nats.Conn) {
			s.log.Info().Msg("reconnected to NATS")
		}),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) {
			s.log.Warn().Err(err).Msg("NATS reported an error")
		}),
	}
}

// isServerTooOld reports whether a version, such as "2.11.9", lacks atomic batches.
// A version that cannot be parsed is accepted.
func isServerTooOld(version string) bool {
	var major, minor int
	if _, err := fmt.Sscanf(version, "%d.%d", &major, &minor); err != nil {
		return false
	}
	if major == minServerMajor {
		return minor < minServerMinor
	}
	return major < minServerMajor
}
