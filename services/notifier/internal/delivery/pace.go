package delivery

import (
	"time"

	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

// remembered is more calls than any limit allows.
const remembered = 1000

// Pace remembers when a sink was called. Services count calls in a window, and
// a token bucket would let twice the limit through at a window's edge.
type Pace struct{ calls []time.Time }

// note takes the time at which a call ended, which the server cannot have seen later.
func (p *Pace) note(at time.Time) {
	p.calls = append(p.calls[max(len(p.calls)-remembered+1, 0):], at)
}

// wait is how long until one more call is within every limit.
func (p *Pace) wait(limits []sink.Limit, now time.Time) (wait time.Duration) {
	for _, limit := range limits {
		if len(p.calls) >= limit.Calls {
			wait = max(wait, p.calls[len(p.calls)-limit.Calls].Add(limit.Per).Sub(now))
		}
	}
	return wait
}
