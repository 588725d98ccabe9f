package cli

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/journal"
	"github.com/taskwire/taskwire/internal/util/retry"
)

// serverTimeout is how long a command that a person is waiting for gives a server to answer.
const serverTimeout = 5 * time.Second

// openWithTimeout opens the stream without creating it. A service would wait for NATS for as long as it takes. This
// gives up after serverTimeout, with an error that says what it was waiting for. If NATS answers but has no stream,
// the error wraps [jetstream.ErrStreamNotFound].
func openWithTimeout(ctx context.Context, cfg journal.Config) (*journal.Stream, error) {
	ctx, cancel := context.WithTimeout(ctx, serverTimeout)
	defer cancel()
	stream, err := journal.OpenReadOnly(ctx, cfg, zerolog.Nop())

	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, fmt.Errorf("%w: start a watcher or a notifier on this server first", jetstream.ErrStreamNotFound)
	}
	if wait, ok := errors.AsType[*retry.InterruptedError](err); ok {
		return nil, fmt.Errorf("gave up waiting for %s (%w): check --nats-url", wait.What, wait.LastFailure)
	}
	return stream, err
}
