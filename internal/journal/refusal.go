package journal

// This file sorts NATS's refusals. One that only a change of settings can end becomes a usage
// error that names the setting, and that ends the caller's retries. Any other is tried again: a
// server that is away, a stream that is full, a permission that is missing.

import (
	"context"
	"errors"
	"fmt"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/taskwire/taskwire/internal/util/usage"
	"github.com/taskwire/taskwire/pkg/events"
)

// minPayloadBytes is the size of message that NATS must take. It has room for a body of
// maxBodyBytes with its headers, and for a snapshot's chunks, of 128 KiB.
const minPayloadBytes = 256 << 10

// These are error codes of nats-server for which the client has no names.
const (
	codeTooManyStreams   jetstream.ErrorCode = 10027
	codeStorageFull      jetstream.ErrorCode = 10047
	codeSubjectsOverlap  jetstream.ErrorCode = 10065
	codeNotClustered     jetstream.ErrorCode = 10074
	codeStoreFailed      jetstream.ErrorCode = 10077
	codeMaxBytesRequired jetstream.ErrorCode = 10113
	codeMaxBytesTooHigh  jetstream.ErrorCode = 10122
	codeBatchTooLarge    jetstream.ErrorCode = 10199
)

// refusalCode returns the code of the JetStream error that err wraps, or zero if it wraps none.
func refusalCode(err error) jetstream.ErrorCode {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return refusal.ErrorCode
	}
	return 0
}

// checkMaxPayload returns a usage error if the server does not take a message of this size.
func (s *Stream) checkMaxPayload(size int) error {
	if limit := s.conn.MaxPayload(); limit < int64(size) {
		return usage.Errorf("--nats-url: the server's max_payload is %d bytes: raise it to %d or more", limit, size)
	}
	return nil
}

// checkMessageSize returns a usage error if the server or the stream does not take a message of this size.
func (s *Stream) checkMessageSize(stream jetstream.Stream, size int) error {
	if limit := int(stream.CachedInfo().Config.MaxMsgSize); limit > 0 && limit < size {
		return usage.Errorf("--nats-url: stream %s has a max_msg_size of %d bytes: raise it to %d or more",
			events.Stream, limit, size)
	}
	return s.checkMaxPayload(size)
}

// explainWriteError returns a usage error if messages can never be stored as things are set, and otherwise err.
func (s *Stream) explainWriteError(ctx context.Context, err error, messages []*nats.Msg) error {
	code := refusalCode(err)
	if code == codeBatchTooLarge {
		return usage.Errorf("--nats-url: %w: raise max_msgs under jetstream.limits.batch on the server to %d",
			err, maxBatchMessages)
	}
	isRefusal := code != 0 || errors.Is(err, nats.ErrMaxPayload)
	if !isRefusal {
		return err
	}

	// If the server refuses a message in the middle of a batch, it says only that the batch
	// is incomplete. So look at the settings, whatever the code.
	stream, lookUpErr := s.lookUp(ctx)
	if usage.Is(lookUpErr) {
		return lookUpErr
	}
	if lookUpErr != nil {
		return err
	}
	for _, msg := range messages {
		if sizeErr := s.checkMessageSize(stream, msg.Size()-len(msg.Subject)); sizeErr != nil {
			return fmt.Errorf("%w, for a message on %s", sizeErr, msg.Subject)
		}
	}
	return err
}

// explainConsumerError says what to change if the stream has no room for another consumer. That is
// no usage error, since there is room as soon as any consumer goes.
func explainConsumerError(err error, stream jetstream.Stream) error {
	if refusalCode(err) != jetstream.JSErrCodeMaximumConsumersLimit {
		return err
	}
	return fmt.Errorf("stream %[1]s has %[2]d consumers, and NATS allows it no more: remove some, "+
		"or raise the limit with `nats stream edit %[1]s --max-consumers N`; "+
		"if the account has a max_consumers, raise that too (%[3]w)",
		events.Stream, stream.CachedInfo().State.Consumers, err)
}

// createBucket calls create with no limit in bytes, since a limit reserves that much storage.
// If the account requires one, it calls create again with maxBytes.
func createBucket[B any](name string, maxBytes int64, create func(maxBytes int64) (B, error)) (B, error) {
	bucket, err := create(0)
	if refusalCode(err) == codeMaxBytesRequired {
		bucket, err = create(maxBytes)
	}

	switch refusalCode(err) {
	case codeTooManyStreams:
		err = usage.Errorf("--nats-url: cannot create bucket %s (%w): "+
			"raise the account's max_streams; Taskwire needs 3", name, err)
	case codeStorageFull, codeMaxBytesTooHigh:
		err = usage.Errorf("--nats-url: cannot create bucket %s (%w): give the account or the server room for "+
			"%d more bytes, or lower the max_bytes of stream %s", name, err, maxBytes, events.Stream)
	}
	return bucket, err
}
