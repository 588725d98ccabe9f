package monitor

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/internal/util/text"
)

const (
	defaultStallAfter = time.Minute
	// checksPerStall is how many checks in a row must find no progress. Checks are counted, and not seconds, so that a
	// process which wakes from a freeze does not take its own absence for a stall.
	checksPerStall = 20
	// checksPerUnreadyStall is longer, because a start that is going well can take minutes on a large cluster.
	checksPerUnreadyStall = 5 * checksPerStall

	// These bound what the log and /readyz say. One outage can stall hundreds of watches.
	maxReportedStalls = 10
	maxReasonBytes    = 512
)

// Progress reports on one kind of work. steps is a count that changes whenever the work advances. pending is nil if
// there is nothing to do. Otherwise it says what is left to do or what is in the way, in words that anyone may read.
//
// It must not wait for a lock that the work holds while it is stuck.
type Progress func() (steps uint64, pending error)

// StayReady marks a [Progress]'s pending error as one that does not fail the readiness check. It is for a stall that
// taking the replica out of service would only make worse. It returns nil for nil.
func StayReady(pending error) error {
	if pending == nil {
		return nil
	}
	return stayReadyError{pending}
}

type stayReadyError struct{ error }

// Watchdog notices work that is pending and does not advance, whatever the cause. It then logs why, from time to time,
// sets a gauge, and fails the readiness check. Work that has nothing pending is never stalled.
type Watchdog struct {
	log      zerolog.Logger
	interval time.Duration
	gauge    *prometheus.GaugeVec
	ready    func() error

	mu         sync.Mutex
	workByName map[string]*work
}

// work is what a Watchdog knows of one kind of work.
type work struct {
	name     string
	progress Progress
	// patience is the number of checks without progress that make a stall.
	patience int

	// steps and pending are from the last check.
	steps                 uint64
	pending               error
	checksWithoutProgress int
	wasLogged             bool
}

func (w *work) isStalled() bool { return w.checksWithoutProgress >= w.patience }

func (w *work) failsReadiness() bool {
	_, staysReady := errors.AsType[stayReadyError](w.pending)
	return w.isStalled() && !staysReady
}

// reason is the pending error on one line. Joined errors have a line each.
func (w *work) reason() string {
	return text.Line(strings.ReplaceAll(w.pending.Error(), "\n", "; "), maxReasonBytes)
}

// NewWatchdog returns a watchdog, which must then be run. The gauge's one label is the name of the work.
//
// ready is the service's own readiness check. If that fails for long, it counts as a stall of the work "readiness".
// This catches a service that never starts, or keeps starting again, so that no other work lasts long enough to stall.
func NewWatchdog(env Env, gauge *prometheus.GaugeVec, ready func() error) *Watchdog {
	d := &Watchdog{
		log:        env.Log,
		interval:   env.WithDefaults().StallAfter / checksPerStall,
		gauge:      gauge,
		ready:      ready,
		workByName: map[string]*work{},
	}
	// Ready gives this reason already, so the stall need not repeat it.
	becomingReady := func() (uint64, error) { return 0, StayReady(ready()) }
	d.add(&work{name: "readiness", progress: becomingReady, patience: checksPerUnreadyStall})
	return d
}

// Watch checks on some work until stop is called. It replaces any work of the same name. A nil Watchdog watches
// nothing.
func (d *Watchdog) Watch(name string, progress Progress) (stop func()) {
	if d == nil {
		return func() {}
	}
	w := &work{name: name, progress: progress, patience: checksPerStall}
	d.add(w)
	return func() { d.remove(w) }
}

func (d *Watchdog) add(w *work) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.workByName[w.name] = w
	d.gauge.WithLabelValues(w.name).Set(0)
}

func (d *Watchdog) remove(w *work) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.workByName[w.name] == w {
		delete(d.workByName, w.name)
		d.gauge.DeleteLabelValues(w.name)
	}
}

// Ready is the service's readiness check, together with the stalls.
func (d *Watchdog) Ready() error {
	errs := []error{d.ready()}

	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range d.firstFew((*work).failsReadiness) {
		errs = append(errs, fmt.Errorf("%s: %s", d.describe(w), w.reason()))
	}
	return errors.Join(errs...)
}

// Run checks on all the work until ctx ends.
func (d *Watchdog) Run(ctx context.Context) {
	for retry.Sleep(ctx, d.interval) == nil {
		d.checkAll()
	}
}

func (d *Watchdog) checkAll() {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, w := range d.workByName {
		d.check(w)
	}

	for _, w := range d.firstFew((*work).isStalled) {
		isReminderDue := w.checksWithoutProgress%checksPerStall == 0
		if isReminderDue {
			d.log.Error().Str(zerolog.ErrorFieldName, w.reason()).Msg(d.describe(w))
			w.wasLogged = true
		}
	}
}

func (d *Watchdog) check(w *work) {
	steps, pending := w.progress()
	// Work that was not pending at the last check may have only just arrived.
	wasPendingThroughout := w.pending != nil && pending != nil
	if wasPendingThroughout && steps == w.steps {
		w.checksWithoutProgress++
	} else {
		w.checksWithoutProgress = 0
	}
	w.steps = steps
	w.pending = pending

	if w.isStalled() {
		d.gauge.WithLabelValues(w.name).Set(1)
		return
	}
	d.gauge.WithLabelValues(w.name).Set(0)
	if w.wasLogged {
		d.log.Info().Msg(w.name + " is no longer stalled")
		w.wasLogged = false
	}
}

// firstFew returns up to maxReportedStalls of the work that matches, in the order of their names.
func (d *Watchdog) firstFew(match func(*work) bool) []*work {
	var found []*work
	for _, name := range slices.Sorted(maps.Keys(d.workByName)) {
		if w := d.workByName[name]; match(w) {
			found = append(found, w)
		}
	}
	return found[:min(len(found), maxReportedStalls)]
}

func (d *Watchdog) describe(w *work) string {
	stalledFor := time.Duration(w.checksWithoutProgress) * d.interval
	return fmt.Sprintf("%s is stalled, with no progress for %s", w.name, stalledFor.Round(time.Second))
}
