package events

import (
	"context"
	"time"
)

const (
	// firstRetryDelay doubles with each further failure.
	firstRetryDelay = 250 * time.Millisecond
	// maxRedeliveryDoublings limits the delay after a handler's error to 64 seconds.
	maxRedeliveryDoublings = 8
	// maxReopenDoublings limits the delay after a failure to read the stream to 4 seconds.
	maxReopenDoublings = 4
)

// redeliveryDelay is how long to wait before an event is given to the handler again.
func redeliveryDelay(earlierFailures uint64) time.Duration {
	return firstRetryDelay << min(earlierFailures, maxRedeliveryDoublings)
}

// reopenDelay is how long to wait before the consumer is opened again.
func reopenDelay(earlierFailures uint64) time.Duration {
	return firstRetryDelay << min(earlierFailures, maxReopenDoublings)
}

// sleep waits until the duration has passed or ctx ends.
func sleep(ctx context.Context, duration time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(duration):
	}
}
