package feed

import (
	"errors"
	"fmt"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

const (
	// brokenAfter is how long a watch may fail before the watcher is not healthy.
	brokenAfter = 5 * time.Second
	// outageWarningInterval keeps one outage from being logged by each of the watches that it breaks.
	outageWarningInterval = 10 * time.Second
	// heldTooLong is longer than any change is held while the API server is ready, even with a slow chain of owners.
	heldTooLong = 2 * time.Minute
)

// Check returns nil if the watcher is ready: the watches have started, none is broken, and pods may be read.
func (w *Watches) Check() error {
	if !isClosed(w.discovered) {
		return errors.New("asking the API server for its kinds")
	}
	for _, rw := range w.all() {
		if rw.added == addedAtStart && !isClosed(rw.started) {
			return errors.New("starting to watch " + rw.resource.String())
		}
		if held := rw.heldFor(); held > heldTooLong {
			return fmt.Errorf("%s have waited %s for owners that the API server does not give",
				rw.resource, held.Round(time.Second))
		}
	}

	// With --namespaces there are several watches of pods, and one that is permitted is enough.
	canReadPods := w.has(func(rw *resourceWatch) bool { return rw.stage == stagePods && !rw.forbidden.Load() })
	if !canReadPods {
		return errors.New("missing permission: list and watch pods")
	}
	return w.Broken()
}

// Broken returns an error if the watch of a built-in kind has been failing for a while. Another replica may do better,
// so this one should give up the Lease. Custom kinds do not count, since they would fail for every replica alike.
func (w *Watches) Broken() error {
	for _, rw := range w.all() {
		if !rw.resource.Custom && rw.isBroken() {
			return errors.New("the watch of " + rw.resource.String() + " is failing")
		}
	}
	return nil
}

// Ages yields each watch's key, and how long ago that watch was last known to be current. It leaves out watches that
// are forbidden or have never been current.
func (w *Watches) Ages(yield func(key string, age time.Duration) bool) {
	for _, rw := range w.all() {
		millis := rw.currentAsOfMillis.Load()
		if millis == 0 || rw.forbidden.Load() {
			continue
		}
		if !yield(rw.key, max(time.Since(time.UnixMilli(millis)), rw.heldFor())) {
			return
		}
	}
}

func (rw *resourceWatch) isBroken() bool {
	since := rw.failingSince.Load()
	return since != nil && time.Since(*since) > brokenAfter
}

// markStarted releases whatever is waiting for this watch to start. It may be called more than once.
func (rw *resourceWatch) markStarted() {
	rw.closeStarted.Do(func() { close(rw.started) })
}

// markWorking ends a failure or a refusal.
func (rw *resourceWatch) markWorking() {
	wasFailing := rw.failingSince.Swap(nil) != nil
	wasForbidden := rw.forbidden.Swap(false)
	switch {
	case wasForbidden:
		rw.feed.Log.Info().Str("resource", rw.key).Msg("permission granted; watching")
	case wasFailing && rw.isPods():
		// An outage ends for all the watches at once, so the pods' watch speaks for them.
		rw.feed.Log.Info().Msg("done waiting for the API server")
	}
	rw.markStarted()
}

// markFailing notes a request that failed for any reason but a missing permission.
func (rw *resourceWatch) markFailing(err error) {
	rw.requireResumeCheck(checkAfterOutage)
	if rw.resource.Custom {
		// A broken conversion webhook must not keep the pods from being listed.
		rw.markStarted()
	}

	isNewFailure := rw.failingSince.CompareAndSwap(nil, new(time.Now()))
	if isNewFailure && rw.watches.claimOutageWarning() {
		rw.feed.Log.Warn().Err(err).Str("resource", rw.key).Msg(describeFailure(err))
	}
}

func describeFailure(err error) string {
	if apierrors.IsUnauthorized(err) {
		return "waiting for the API server to accept the credentials; a new token in the kubeconfig is used at once, " +
			"and other new credentials after a restart"
	}
	return "waiting for the API server"
}

// claimOutageWarning returns true for only one caller in each outageWarningInterval.
func (w *Watches) claimOutageWarning() bool {
	last := w.lastOutageWarning.Load()
	if time.Since(time.Unix(last, 0)) <= outageWarningInterval {
		return false
	}
	return w.lastOutageWarning.CompareAndSwap(last, time.Now().Unix())
}

// markForbidden notes a missing permission. That is not a failure: the watcher goes on without this kind.
func (rw *resourceWatch) markForbidden(verb string) {
	wasForbidden := rw.forbidden.Swap(true)
	if !wasForbidden {
		rw.feed.Log.Warn().Msgf("missing permission: %s %s %s; going on without them until it is granted",
			verb, rw.resource, rw.describeNamespace())
	}
	rw.failingSince.Store(nil)
	rw.markStarted()
}

func (rw *resourceWatch) describeNamespace() string {
	switch {
	case !rw.resource.Namespaced:
		return "in the cluster"
	case rw.namespace != "":
		return "in namespace " + rw.namespace
	}
	return "in all namespaces (--namespaces watches only some)"
}
