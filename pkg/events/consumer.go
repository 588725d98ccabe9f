package events

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

const (
	// ackWait is how long the server waits before it gives the events of a process
	// that has died to another.
	ackWait = 30 * time.Second
	// inactiveThreshold is how long the server keeps the consumer of an unnamed
	// subscription once nobody pulls from it.
	inactiveThreshold = 5 * time.Minute
)

// errStateBehind means that the stream does not continue from the position that
// Load returned. Loading again later may give a position that it does continue from.
var errStateBehind = errors.New("the loaded state is behind the stream (is the archiver catching up?)")

// open finds or creates the consumer. It is called at the start, and again after every error.
func (r *reader) open(ctx context.Context) error {
	durable, err := r.lookUp(ctx)
	if err != nil {
		return err
	}
	hasDurable := durable != nil
	isNewSubscription := r.consumer == nil && !hasDurable
	needsFirstLoad := isNewSubscription && r.Load != nil

	switch {
	case r.mustLoad || needsFirstLoad:
		return r.loadAndOpen(ctx, hasDurable)
	case hasDurable:
		return r.createOrUpdateConsumer(ctx, r.resumeDurable(durable))
	case isNewSubscription:
		return r.createOrUpdateConsumer(ctx, r.startAsRequested())
	default:
		return r.createOrUpdateConsumer(ctx, r.startWhereInterrupted())
	}
}

// lookUp finds the stream, and returns the subscription's durable consumer, or
// nil if there is none. An unnamed subscription never reuses a consumer, so its
// previous one is deleted.
func (r *reader) lookUp(ctx context.Context) (*jetstream.ConsumerInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := r.openStream(ctx); err != nil {
		return nil, err
	}

	if !r.isNamed() {
		if r.consumer != nil {
			_ = r.stream.DeleteConsumer(ctx, r.consumer.CachedInfo().Name) // It may be gone already.
		}
		return nil, nil
	}

	consumer, err := r.stream.Consumer(ctx, r.Name)
	if errors.Is(err, jetstream.ErrConsumerNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return consumer.CachedInfo(), nil
}

// openStream finds the stream, and checks that it is still the one that was being read.
func (r *reader) openStream(ctx context.Context) error {
	stream, err := r.js.Stream(ctx, Stream)
	if err != nil {
		return err
	}
	r.stream = stream
	// This changes only the client's copy of the config. It makes GetMsg ask the
	// stream's leader, and never a replica that may lag.
	stream.CachedInfo().Config.AllowDirect = false

	if err := r.checkStreamReplaced(ctx); err != nil {
		return err
	}
	r.rememberStream(stream.CachedInfo())
	r.watchMirror(stream.CachedInfo())
	return nil
}

// resumeDurable takes the checkpoint from an existing durable consumer. It returns
// the consumer's own config, so that its start and any tuning by an operator are kept.
func (r *reader) resumeDurable(durable *jetstream.ConsumerInfo) jetstream.ConsumerConfig {
	if stored, ok := storedCheckpoint(durable.Config); ok {
		r.checkpoint = stored
	} else {
		r.checkpoint = durable.AckFloor.Stream
	}
	return durable.Config
}

// startAsRequested returns the start of a new subscription that has no Load:
// the oldest event, the time in Since, or else the next event.
func (r *reader) startAsRequested() jetstream.ConsumerConfig {
	if r.FromStart {
		return r.startAtTime(time.Time{})
	}
	if r.Since.IsZero() {
		r.checkpoint = r.streamState.LastSeq
		return startAfterSequence(r.checkpoint)
	}

	hasRemovedMessages := r.streamState.FirstSeq > 1
	reachesBack := r.streamState.Msgs > 0 && !r.Since.Before(r.streamState.FirstTime)
	if hasRemovedMessages && !reachesBack {
		r.reportMissed("the stream does not reach back to " + r.Since.Format(time.RFC3339))
	}
	return r.startAtTime(r.Since)
}

// startWhereInterrupted returns the start of a consumer that replaces one that
// this process was reading from.
func (r *reader) startWhereInterrupted() jetstream.ConsumerConfig {
	if !r.startsAtOldest {
		return startAfterSequence(max(r.checkpoint, r.lastHandled.Sequence.Stream))
	}

	// There is no sequence to rely on: the stream may have been replaced, which
	// gives the old sequences to other messages. Times keep their meaning.
	if r.lastHandled.Timestamp.IsZero() {
		return r.startAtTime(r.Since)
	}
	return r.startAtTime(r.lastHandled.Timestamp.Add(time.Nanosecond))
}

// startAtTime begins with the oldest message that was stored at or after start.
// The zero time means the oldest message of all. It resets the checkpoint to match.
func (r *reader) startAtTime(start time.Time) jetstream.ConsumerConfig {
	r.checkpoint = max(r.streamState.FirstSeq, 1) - 1 // FirstSeq is 0 in a new stream.
	r.startsAtOldest = true
	if start.IsZero() {
		return jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverAllPolicy}
	}
	return jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartTimePolicy, OptStartTime: &start}
}

func startAfterSequence(seq uint64) jetstream.ConsumerConfig {
	return jetstream.ConsumerConfig{DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: seq + 1}
}

// loadAndOpen calls Load, and creates a consumer that begins after the loaded state.
//
// The old durable consumer is deleted only once Load has succeeded. If the process
// dies at any point, the next one finds either the old checkpoint or no consumer,
// and loads again.
func (r *reader) loadAndOpen(ctx context.Context, hasDurable bool) error {
	position, err := r.Load(ctx)
	if err != nil {
		return fmt.Errorf("load the current state: %w", err)
	}

	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	cfg, err := r.startAfterPosition(ctx, position)
	if err != nil {
		return err
	}
	r.lastHandled = jetstream.MsgMetadata{}
	r.lastReceived = jetstream.MsgMetadata{}

	if hasDurable {
		err := r.stream.DeleteConsumer(ctx, r.Name)
		if err != nil && !errors.Is(err, jetstream.ErrConsumerNotFound) {
			return err
		}
	}
	if err := r.createOrUpdateConsumer(ctx, cfg); err != nil {
		return err
	}
	r.mustLoad = false
	return nil
}

// startAfterPosition begins right after a position that Load returned. It returns
// errStateBehind if the stream cannot supply every message from there on.
func (r *reader) startAfterPosition(ctx context.Context, position Position) (jetstream.ConsumerConfig, error) {
	info, err := r.stream.Info(ctx)
	if err != nil {
		return jetstream.ConsumerConfig{}, err
	}
	r.rememberStream(info)

	if position == (Position{}) {
		return r.startAtTime(time.Time{}), nil
	}
	if err := checkMirrorIsOfStream(info, position); err != nil {
		return jetstream.ConsumerConfig{}, err
	}
	nextWasRemoved := position.Sequence+1 < info.State.FirstSeq
	if nextWasRemoved || isFromAnotherStream(position, info) {
		return jetstream.ConsumerConfig{}, errStateBehind
	}

	r.checkpoint = position.Sequence
	r.startsAtOldest = false
	return startAfterSequence(position.Sequence), nil
}

// isFromAnotherStream reports whether a position dates from before the stream was
// created again or restored.
func isFromAnotherStream(position Position, info *jetstream.StreamInfo) bool {
	if info.Config.Mirror != nil {
		// A team's mirror has the sequences of the real stream, but its own ID and
		// its own last sequence, so there is nothing to compare.
		return false
	}
	return position.Stream != streamID(info) || position.Sequence > info.State.LastSeq
}

// createOrUpdateConsumer opens the consumer. cfg is either the config of an
// existing durable consumer, or says only where a new consumer starts.
func (r *reader) createOrUpdateConsumer(ctx context.Context, cfg jetstream.ConsumerConfig) error {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()

	isNewDurable := r.isNamed() && cfg.Name == ""
	r.setFilters(&cfg)
	if r.isNamed() {
		r.configureDurable(&cfg, isNewDurable)
	} else {
		r.configureEphemeral(&cfg)
	}

	consumer, err := r.stream.CreateOrUpdateConsumer(ctx, cfg)
	var refusal *jetstream.APIError
	if isNewDurable && errors.As(err, &refusal) {
		// Another process may have just created it with a different start. Use theirs.
		if theirs, lookupErr := r.stream.Consumer(ctx, r.Name); lookupErr == nil {
			consumer, err = theirs, nil
		}
	}
	if err != nil {
		return err
	}

	r.consumer = consumer
	r.consumerConfig = consumer.CachedInfo().Config
	r.consumerSeq = 0
	r.hasBacklog = false
	// Check for missed events, and save the checkpoint, with the very first batch.
	r.checkedAt = time.Time{}
	r.savedAt = time.Time{}
	return nil
}

// setFilters replaces the consumer's filters with the subscription's. A single
// filter goes in FilterSubject, because only that field becomes part of the
// request's subject, where NATS permissions can check it.
func (r *reader) setFilters(cfg *jetstream.ConsumerConfig) {
	subjects := filterSubjects(r.Filters)
	if len(subjects) == 1 {
		cfg.FilterSubject = subjects[0]
		cfg.FilterSubjects = nil
		return
	}
	cfg.FilterSubject = ""
	cfg.FilterSubjects = subjects
}

// configureDurable completes the config of a named subscription's consumer.
func (r *reader) configureDurable(cfg *jetstream.ConsumerConfig, isNew bool) {
	if isNew {
		cfg.Durable = r.Name
		cfg.AckPolicy = jetstream.AckExplicitPolicy
		cfg.AckWait = ackWait
		setStoredCheckpoint(cfg, r.checkpoint)
	}

	// Allowing only one unacknowledged message keeps the order across processes.
	wasOrdered := cfg.MaxAckPending == 1
	if r.Ordered {
		cfg.MaxAckPending = 1
	} else if wasOrdered {
		cfg.MaxAckPending = 0 // Use the server's default.
	}
}

// configureEphemeral completes the config of an unnamed subscription's consumer.
// The reader replaces that consumer after any error, so the server need not protect it.
func (r *reader) configureEphemeral(cfg *jetstream.ConsumerConfig) {
	cfg.AckPolicy = jetstream.AckNonePolicy
	cfg.InactiveThreshold = atMost(inactiveThreshold, r.stream.CachedInfo().Config.ConsumerLimits.InactiveThreshold)
	cfg.MemoryStorage = true
	cfg.Replicas = 1
}
