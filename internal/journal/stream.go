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

// These are error codes of nats-server for which the client has no names.
const (
	codeNotClustered jetstream.ErrorCode = 10074
	codeStorageFull  jetstream.ErrorCode = 10047
)

// defaultClusterReplicas applies on a NATS cluster when Config.Replicas is zero.
const defaultClusterReplicas = 3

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

	if !s.readOnly && !isWritable(cfg) {
		return nil, usage.Errorf("--nats-url: stream %s exists but cannot be used: "+
			"allow atomic batches on it and give it the subjects %s",
			events.Stream, strings.Join(streamSubjects, " and "))
	}
	return stream, nil
}

// isWritable reports whether a stream has the settings that a Writer needs.
func isWritable(cfg *jetstream.StreamConfig) bool {
	for _, subject := range streamSubjects {
		if !slices.Contains(cfg.Subjects, subject) {
			return false
		}
	}
	return cfg.AllowAtomicPublish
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
		Replicas:           s.cfg.Replicas,
		AllowAtomicPublish: true,
	}
	replicasUnset := s.cfg.Replicas == 0
	if replicasUnset && s.conn.ConnectedClusterName() != "" {
		cfg.Replicas = defaultClusterReplicas
	}

	stream, err := s.js.CreateStream(ctx, cfg)
	var refusal *jetstream.APIError
	if !errors.As(err, &refusal) {
		return stream, err
	}

	switch {
	case refusal.ErrorCode == codeNotClustered && replicasUnset:
		// We guessed wrong: a leaf node has a cluster name too, though it is one server.
		cfg.Replicas = 1
		return s.js.CreateStream(ctx, cfg)
	case refusal.ErrorCode == codeNotClustered:
		return nil, usage.Errorf("--nats-replicas: the server is not part of a cluster: leave the setting out")
	case refusal.ErrorCode == codeStorageFull:
		return nil, usage.Errorf("--retention-bytes: the server has no room for a stream of %d bytes: "+
			"lower the setting, or raise the server's max_file_store", cfg.MaxBytes)
	case strings.Contains(refusal.Description, "no suitable peers"):
		// This is not a usage error, so it is retried: the other servers may be starting.
		return nil, fmt.Errorf("%w (it needs %d servers with %d bytes free; see --nats-replicas and --retention-bytes)",
			err, cfg.Replicas, cfg.MaxBytes)
	}
	return nil, err
}

// streamIDOf returns an id made from the stream's creation time. A stream that is deleted
// and created again reuses its name and its sequence numbers, but gets another id.
func streamIDOf(stream jetstream.Stream) string {
	return strconv.FormatInt(stream.CachedInfo().Created.UnixNano(), 36)
}
