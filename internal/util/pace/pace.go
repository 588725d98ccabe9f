// Package pace lets a busy loop do its work in rounds.
//
// An item that is handled alone costs several times the CPU of one among others, since it finds the processor's
// caches cold and the threads asleep. So a loop that is busy pauses before it takes more, and then takes all that has
// arrived. A loop that is quiet never pauses, and its items wait for nothing.
package pace

import (
	"context"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/taskwire/taskwire/internal/util/retry"
)

// A loop is busy once it has had quietBurst items more than quietRate allows.
const (
	quietRate  = 150 // a second
	quietBurst = 50
)

// Pacer tells a busy loop from a quiet one. It is safe for concurrent use.
type Pacer struct {
	pause  time.Duration
	quiet  *rate.Limiter
	isBusy atomic.Bool
}

// New returns a Pacer with the given pause between rounds.
func New(pause time.Duration) *Pacer {
	return &Pacer{pause: pause, quiet: rate.NewLimiter(quietRate, quietBurst)}
}

// Count notes that an item has arrived.
func (p *Pacer) Count() { p.isBusy.Store(!p.quiet.Allow()) }

// PauseIfBusy pauses if the loop was busy at its last item, or until ctx ends.
func (p *Pacer) PauseIfBusy(ctx context.Context) {
	if p.pause > 0 && p.isBusy.Load() {
		_ = retry.Sleep(ctx, p.pause) // The caller's next step notices if ctx has ended.
	}
}
