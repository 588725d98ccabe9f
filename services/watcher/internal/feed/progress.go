package feed

import (
	"errors"
	"sync"
	"time"

	"github.com/taskwire/taskwire/internal/monitor"
	"github.com/taskwire/taskwire/internal/util/progress"
)

// watchProgress is how far a watch has come. It is safe for concurrent use.
type watchProgress struct {
	progress.Counter

	mu sync.Mutex
	// mostListed is how far the furthest try at the present list has got.
	mostListed int
	// listeningSince is zero unless a watch request is open, and waits for the next change.
	listeningSince time.Time
}

// Advance counts a step, after which any list starts afresh.
func (p *watchProgress) Advance() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.mostListed = 0
	p.Counter.Advance()
}

// noteListed is given the number of objects that a list has read so far. Reading the same ones again, after the list
// has failed, is no progress.
func (p *watchProgress) noteListed(count int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if count > p.mostListed {
		p.mostListed = count
		p.Counter.Advance()
	}
}

func (p *watchProgress) setListening(listening bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeningSince = time.Time{}
	if listening {
		p.listeningSince = time.Now()
	}
}

// isListening reports whether a watch request waits for a change. After a failure the request must have lasted, since
// it may be about to fail in the same way.
func (p *watchProgress) isListening() bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listeningSince.IsZero() {
		return false
	}
	_, failure := p.Read()
	return failure == nil || time.Since(p.listeningSince) > resetBackoffAfter
}

// checkProgress is a [monitor.Progress].
func (rw *resourceWatch) checkProgress() (steps uint64, pending error) {
	steps, pending = rw.progress.Read()
	// A request that replaces a silent one counts as failing until it delivers.
	isIdle := rw.progress.isListening() && rw.failingSince.Load() == nil
	if isIdle || rw.forbidden.Load() || rw.awaitsEarlierStage() {
		return steps, nil
	}
	if pending == nil {
		pending = errors.New("it waits for the API server, or for its last change to be taken")
	}
	if rw.resource.Custom {
		// The other kinds are still published, and every replica would fail alike.
		return steps, monitor.StayReady(pending)
	}
	return steps, pending
}

func (rw *resourceWatch) awaitsEarlierStage() bool {
	if isClosed(rw.started) {
		return false
	}
	return rw.watches.has(func(other *resourceWatch) bool { return other.stage < rw.stage && !isClosed(other.started) })
}

// checkDiscovery is a [monitor.Progress]. While discovery fails, a kind that should be watched may not be.
func (w *Watches) checkDiscovery() (steps uint64, pending error) {
	steps, failure := w.discovery.Read()
	return steps, monitor.StayReady(failure)
}
