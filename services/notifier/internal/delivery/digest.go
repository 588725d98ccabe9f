package delivery

import (
	"context"
	"time"

	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/notifier/internal/sink"
)

const (
	// maxDigestAlerts bounds the memory that one digest takes. A digest that reaches it is sent early.
	maxDigestAlerts = 2000
	// maxRateWait is how long a message may wait for the service's rate limit. A longer wait starts a digest.
	maxRateWait = 3 * time.Second
)

// pendingDigest is the digest that is being filled. When many tasks fail at once, people get the first few alerts
// one by one, and then one digest in each period until the burst is over.
type pendingDigest struct {
	digest sink.Digest
	// sendAt is the end of the period. It is zero while alerts are sent one by one.
	sendAt time.Time
}

// isCollecting reports whether a period has begun. Its digest may still be empty.
func (p *pendingDigest) isCollecting() bool {
	return !p.sendAt.IsZero()
}

// isDue reports whether it is time to send the digest. hasBacklog says that more messages are waiting to be read.
func (p *pendingDigest) isDue(hasBacklog bool) bool {
	if p.digest.Len() >= maxDigestAlerts {
		return true
	}
	if !p.isCollecting() || !time.Now().After(p.sendAt) {
		return false
	}
	// Read the backlog first, so that one digest covers all of it.
	return !hasBacklog
}

// needsDigest reports whether the next alert must go into a digest instead of being sent by itself. Sinks that are
// read by programs never get digests.
func (w *Worker) needsDigest() bool {
	settings := w.Target.Settings
	if !settings.HumanReadable() {
		return false
	}
	if w.pending.isCollecting() {
		return true
	}

	now := time.Now()
	peoplesLimit := []sink.Limit{{Calls: settings.DigestAfter, Per: settings.DigestEvery}}
	tooManyForPeople := w.RateLimiter.delay(peoplesLimit, now) > 0
	tooManyForService := w.RateLimiter.delay(w.Target.Limits, now) >= maxRateWait
	return tooManyForPeople || tooManyForService
}

// addToDigest adds an alert event to the pending digest, and begins a period if none has begun. The period lasts at
// least until the service will take another call.
func (w *Worker) addToDigest(event *events.Event) {
	if !w.pending.isCollecting() {
		now := time.Now()
		period := max(w.Target.Settings.DigestEvery, w.RateLimiter.delay(w.Target.Limits, now))
		w.pending.sendAt = now.Add(period)
	}
	w.pending.digest.Add(event)
}

// sendDigest ends the period. If it collected any alerts, they are sent, and the cursor moves past them.
func (w *Worker) sendDigest(ctx, sendCtx context.Context) error {
	digest := w.pending.digest
	w.pending = pendingDigest{}
	if digest.Len() == 0 {
		return nil
	}
	if err := w.deliver(ctx, sendCtx, digest.Message()); err != nil {
		return err
	}

	// A large digest means that the burst is still going on, so the next period begins at once.
	settings := w.Target.Settings
	if digest.Len() > settings.DigestAfter {
		w.pending.sendAt = time.Now().Add(settings.DigestEvery)
	}

	w.advanceCursor()
	return w.Leader.Sync(ctx)
}
