package sink

import (
	"errors"
	"net/http"
	"strconv"
	"time"
)

// maxRetryWait is the longest wait that a service can ask for.
const maxRetryWait = 10 * time.Minute

// Refusal is an error that trying again would not change, such as a revoked token or a deleted channel.
type Refusal struct {
	Reason string
}

func (r *Refusal) Error() string { return r.Reason }

// Throttled is an error that should pass, such as a rate limit or an overloaded server.
type Throttled struct {
	Reason string
	// Wait is the least time to leave before the next try. It is zero if the service did not say.
	Wait time.Duration
	// HeldBack means that the sink made no call, because it knew that the service would reject one. Such a try is
	// not a failure, and does not count towards a rate limit.
	HeldBack bool
}

func (t *Throttled) Error() string { return t.Reason }

// waitAtLeast lengthens the wait of a [*Throttled], and returns any other error unchanged. It is for services that
// give the wait in the body of their response.
func waitAtLeast(err error, wait time.Duration) error {
	if throttled, ok := errors.AsType[*Throttled](err); ok {
		throttled.Wait = max(throttled.Wait, wait)
	}
	return err
}

// parseRetryAfter reads a header like Retry-After, which is a number of seconds or a date. Anything else gives zero.
func parseRetryAfter(value string) time.Duration {
	if seconds, err := strconv.ParseFloat(value, 64); err == nil {
		return retryWait(seconds)
	}
	if date, err := http.ParseTime(value); err == nil {
		return min(time.Until(date), maxRetryWait)
	}
	return 0
}

// retryWait converts a number of seconds from a service to a wait between zero and maxRetryWait.
func retryWait(seconds float64) time.Duration {
	if seconds > 0 { // This is false for NaN too.
		return time.Duration(min(seconds, maxRetryWait.Seconds()) * float64(time.Second))
	}
	return 0
}
