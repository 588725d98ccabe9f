package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ackWait is how long the events of a process that died stay with it.
	ackWait = 30 * time.Second
	// unusedFor is how long the server keeps the consumer of a subscription with no name.
	unusedFor = 5 * time.Minute
)

// errBehind is for a state that the stream does not go on from. A later one may do.
var errBehind = errors.New("the loaded state is behind the stream (is the archiver catching up?)")

// open finds or creates the consumer, at first and after any trouble.
func (r *reader) open(ctx context.Context) error {
	existing, err := r.find(ctx)
	if err != nil {
		return err
	}
	first := r.consumer == nil
	var cfg jetstream.ConsumerConfig
	switch {
	case r.mustLoad || r.Load != nil && first && existing == nil:
		return r.load(ctx, existing != nil)
	case existing != nil:
		cfg = existing.Config // It keeps its start and any tuning.
		var ok bool
		if r.safe, ok = checkpoint(cfg); !ok {
			r.safe = existing.AckFloor.Stream
		}
	case first:
		cfg = r.firstStart()
	case r.atOldest && !r.last.Timestamp.IsZero():
		cfg = r.startAt(r.last.Timestamp.Add(1)) // Sequences mean something else now.
	case r.atOldest:
		cfg = r.startAt(r.Since)
	default:
		cfg = startAfter(max(r.safe, r.last.Sequence.Stream))
	}
	return r.apply(ctx, cfg)
}

// find looks at the stream, and returns a named subscription's consumer if it has one.
func (r *reader) find(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	stream, err := r.js.Stream(ctx, Stream)
	if err != nil {
		return nil, err
	}
	r.stream = stream
	stream.CachedInfo().Config.AllowDirect = false // In our copy only: ask the leader, never a replica that may lag.
	why, err := r.replaced(ctx)
	if err != nil {
		return nil, err
	}
	if why != "" {
		r.miss(why)
		r.safe, r.atOldest, r.last.Sequence.Stream, r.witness = 0, true, 0, jetstream.MsgMetadata{}
	}
	r.streamID, r.state = identity(stream.CachedInfo()), stream.CachedInfo().State
	if r.Name == "" {
		if r.consumer != nil {
			_ = stream.DeleteConsumer(ctx, r.consumer.CachedInfo().Name) // It may be gone already.
		}
		return nil, nil
	}
	consumer, err := stream.Consumer(ctx, r.Name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return consumer.CachedInfo(), nil
}

func (r *reader) firstStart() jetstream.ConsumerConfig {
	if !r.FromStart && r.Since.IsZero() {
		r.safe = r.state.LastSeq
		return startAfter(r.safe)
	}
	if !r.Since.IsZero() && r.state.FirstSeq > 1 && (r.state.Msgs == 0 || r.Since.Before(r.state.FirstTime)) {
		r.miss("the stream does not reach back to " + r.Since.Format(time.RFC3339))
	}
	return r.startAt(r.Since)
}

// startAt begins at a time, or with the oldest message if that is zero.
func (r *reader) startAt(t time.Time) jetstream.ConsumerConfig {
	r.safe, r.atOldest = max(r.state.FirstSeq, 1)-1, true
	if t.IsZero() {
		return jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverAllPolicy}
	}
	return jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &t}
}

func startAfter(seq uint64) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: seq + 1}
}

// load has the caller read the present, and begins after it. The old consumer
// goes only then, so a process that dies at any point leaves the next to load again.
func (r *reader) load(ctx context.Context, exists bool) error {
	at, err := r.Load(ctx)
	if err != nil {
		return fmt.Errorf("load the current state: %w", err)
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	info, err := r.stream.Info(ctx)
	if err != nil {
		return err
	}
	r.streamID, r.state = identity(info), info.State
	// A team's mirror has the stream's sequences, but an identity and an end of its own.
	foreign := info.Config.Mirror == nil && (at.Stream != r.streamID || at.Sequence > r.state.LastSeq)
	cfg := startAfter(at.Sequence)
	switch {
	case at == Position{}:
		cfg = r.startAt(time.Time{})
	case foreign || at.Sequence+1 < r.state.FirstSeq:
		return errBehind
	default:
		r.safe, r.atOldest = at.Sequence, false
	}
	r.last, r.witness = jetstream.MsgMetadata{}, jetstream.MsgMetadata{}
	if exists {
		if err := r.stream.DeleteConsumer(ctx, r.Name); err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
	}
	if err = r.apply(ctx, cfg); err == nil {
		r.mustLoad = false
	}
	return err
}

// apply creates or updates the consumer. cfg says where it starts.
func (r *reader) apply(ctx context.Context, cfg jetstream.ConsumerConfig) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	isNew := cfg.Name == ""
	r.configure(&cfg)
	consumer, err := r.stream.CreateOrUpdateConsumer(ctx, cfg)
	if refused := new(jetstream.APIError); errors.As(err, &refused) && isNew && r.Name != "" {
		// Another process may have created it first, with a start of its own.
		if theirs, lookUp := r.stream.Consumer(ctx, r.Name); lookUp == nil {
			consumer, err = theirs, nil
		}
	}
	if err != nil {
		return err
	}
	r.consumer, r.config = consumer, consumer.CachedInfo().Config
	r.received, r.backlog = 0, false
	r.checkedAt, r.savedAt = time.Time{}, time.Time{}
	return nil
}

func (r *reader) configure(cfg *jetstream.ConsumerConfig) {
	cfg.FilterSubject, cfg.FilterSubjects = "", subjects(r.Filters)
	if len(cfg.FilterSubjects) == 1 {
		// Only a lone filter shows in the request's subject, where NATS permissions can see it.
		cfg.FilterSubject, cfg.FilterSubjects = cfg.FilterSubjects[0], nil
	}
	if r.Name == "" {
		cfg.AckPolicy, cfg.InactiveThreshold, cfg.MemoryStorage, cfg.Replicas = jetstream.AckNonePolicy, unusedFor, true, 1
		return
	}
	if cfg.Name == "" {
		cfg.Durable, cfg.AckPolicy, cfg.AckWait = r.Name, jetstream.AckExplicitPolicy, ackWait
		setCheckpoint(cfg, r.safe)
	}
	if r.Ordered {
		cfg.MaxAckPending = 1
	} else if cfg.MaxAckPending == 1 {
		cfg.MaxAckPending = 0 // The server's default.
	}
}
