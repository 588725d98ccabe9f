package delivery

import (
	"time"

	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// maxRememberedCalls is more calls than any service's limit allows.
const maxRememberedCalls = 1000

// RateLimiter keeps the calls to a sink within limits like "20 in any minute". The zero value is ready to use.
//
// It remembers the time of each call, because services count calls in a window of time. A token bucket would not do:
// a full bucket plus its refill lets twice the limit into one window.
type RateLimiter struct {
	// calls are the times of the latest calls, oldest first.
	calls []time.Time
}

// recordCall notes a call by the time at which it ended. The service cannot have counted the call any later than
// that, so waiting from then is always long enough.
func (r *RateLimiter) recordCall(endedAt time.Time) {
	if len(r.calls) == maxRememberedCalls {
		r.calls = r.calls[1:]
	}
	r.calls = append(r.calls, endedAt)
}

// delay returns how long it is until one more call is within all the limits.
func (r *RateLimiter) delay(limits []sink.Limit, now time.Time) time.Duration {
	var longest time.Duration
	for _, limit := range limits {
		if len(r.calls) < limit.Calls {
			continue
		}
		// With a limit of 20 calls, the next is allowed once the 20th latest has left the window.
		oldestCounted := r.calls[len(r.calls)-limit.Calls]
		longest = max(longest, oldestCounted.Add(limit.Per).Sub(now))
	}
	return longest
}
