package journal

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

const (
	// defaultClusterReplicas applies on a NATS cluster when Config.Replicas is zero.
	defaultClusterReplicas = 3
	// maxConsumers is the limit of a stream that we create. With none of its own, a stream gets the
	// server's default of 1,000, which other teams' subscriptions can use up.
	maxConsumers = 10_000
)

// streamSubjects are what the stream must capture: the public events and the private records.
var streamSubjects = []string{events.AllSubjects, privatePrefix + ">"}

// End returns the sequence of the last message stored.
func (s *Stream) End(ctx context.Context) (uint64, error) {
	stream, err := s.lookUp(ctx)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// lookUp returns the stream with fresh CachedInfo. It creates a missing stream, unless
// s is read-only. It never changes the settings of an existing stream, which an
// operator may have tuned.
func (s *Stream) lookUp(ctx context.Context) (jetstream.Stream, error) {
	if s.conn.IsClosed() {
		// The client never reconnects after an error from the server that it does not know.
		return nil, usage.Errorf("--nats-url: the connection is closed for good (%w): see the server's log",
			cmp.Or(s.conn.LastError(), nats.ErrConnectionClosed))
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	stream, err := s.js.Stream(ctx, events.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) && !s.readOnly {
		stream, err = s.create(ctx)
	}
	if errors.Is(err, nats.ErrNoResponders) || errors.Is(err, jetstream.ErrJetStreamNotEnabled) {
		return nil, fmt.Errorf("JetStream does not answer (is nats-server running with -js?): %w", err)
	}
	if err != nil {
		return nil, err
	}

	// With AllowDirect, any replica may answer GetMsg, and one that lags could show an old
	// marker as the newest. Clearing it in our copy makes the client ask the stream's leader.
	cfg := &stream.CachedInfo().Config
	cfg.AllowDirect = false

	if s.readOnly {
		return stream, nil
	}
	return stream, checkWritable(cfg)
}

// checkWritable returns a usage error if a stream lacks the settings that a Writer needs.
func checkWritable(cfg *jetstream.StreamConfig) error {
	const problem = "--nats-url: stream " + events.Stream + " exists but cannot be used: "
	isMissing := func(subject string) bool { return !slices.Contains(cfg.Subjects, subject) }
	switch {
	case cfg.Sealed:
		return usage.Errorf(problem + "it is sealed, so remove it")
	case cfg.NoAck:
		return usage.Errorf(problem + "turn its acknowledgements on")
	case !cfg.AllowAtomicPublish || slices.ContainsFunc(streamSubjects, isMissing):
		return usage.Errorf(problem+"allow atomic batches on it and give it the subjects %s",
			strings.Join(streamSubjects, " and "))
	}
	return nil
}

// CheckUsable tries once what a service needs of the stream in order to start: its settings, and room
// for a consumer. It is for a stream that was opened read-only.
func (s *Stream) CheckUsable(ctx context.Context) error {
	stream, err := s.lookUp(ctx)
	if err != nil {
		return err
	}
	if err := checkWritable(&stream.CachedInfo().Config); err != nil {
		return err
	}
	if err := s.checkMessageSize(stream, minPayloadBytes); err != nil {
		return err
	}

	consumer, err := stream.CreateConsumer(ctx, temporaryConsumer(stream))
	if err != nil {
		return explainConsumerError(err, stream)
	}
	s.deleteConsumer(consumer.CachedInfo())
	return nil
}

// create creates the stream. If the server refuses, the error names the setting to change.
func (s *Stream) create(ctx context.Context) (jetstream.Stream, error) {
	cfg := jetstream.StreamConfig{
		Name:               events.Stream,
		Description:        "Taskwire's events, and its services' private records",
		Subjects:           streamSubjects,
		Storage:            jetstream.FileStorage,
		Compression:        jetstream.S2Compression,
		MaxAge:             cmp.Or(s.cfg.MaxAge, DefaultMaxAge),
		MaxBytes:           cmp.Or(s.cfg.MaxBytes, DefaultMaxBytes),
		MaxConsumers:       maxConsumers,
		Replicas:           s.cfg.Replicas,
		AllowAtomicPublish: true,
	}
	replicasUnset := s.cfg.Replicas == 0
	if replicasUnset && s.conn.ConnectedClusterName() != "" {
		cfg.Replicas = defaultClusterReplicas
	}

	for {
		stream, err := s.js.CreateStream(ctx, cfg)
		switch code := refusalCode(err); {
		case code == codeNotClustered && replicasUnset && cfg.Replicas > 1:
			// We guessed wrong: a leaf node has a cluster name too, though it is one server.
			cfg.Replicas = 1
		case code == jetstream.JSErrCodeMaximumConsumersLimit && cfg.MaxConsumers > 0:
			// The account has a lower limit, which then applies.
			cfg.MaxConsumers = 0
		default:
			return stream, explainCreateError(err, cfg)
		}
	}
}

func explainCreateError(err error, cfg jetstream.StreamConfig) error {
	switch refusalCode(err) {
	case codeNotClustered:
		return usage.Errorf("--nats-replicas: the server is not part of a cluster: leave the setting out")
	case codeStorageFull:
		return usage.Errorf("--retention-bytes: the server has no room for a stream of %d bytes: "+
			"lower the setting, or raise the server's max_file_store", cfg.MaxBytes)
	case codeMaxBytesTooHigh:
		return usage.Errorf("--retention-bytes: the account allows no stream of %d bytes: "+
			"lower the setting, or raise the account's disk_max_stream_bytes", cfg.MaxBytes)
	case codeTooManyStreams:
		return usage.Errorf("--nats-url: %w: raise the account's max_streams; Taskwire needs 3", err)
	case codeSubjectsOverlap:
		return usage.Errorf("--nats-url: %w: take %s from that stream, or give Taskwire an account of its own",
			err, strings.Join(streamSubjects, " and "))
	}
	if err != nil && strings.Contains(err.Error(), "no suitable peers") {
		// This is not a usage error, so it is retried: the other servers may be starting.
		return fmt.Errorf("%w (it needs %d servers with %d bytes free; see --nats-replicas and --retention-bytes)",
			err, cfg.Replicas, cfg.MaxBytes)
	}
	return err
}

// streamIDOf returns an id made from the stream's creation time. A stream that is deleted
// and created again reuses its name and its sequence numbers, but gets another id.
func streamIDOf(stream jetstream.Stream) string {
	return strconv.FormatInt(stream.CachedInfo().Created.UnixNano(), 36)
}
