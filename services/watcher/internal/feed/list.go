package feed

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/taskwire/taskwire/internal/normalize"
)

const (
	// reasonExpired is the reason of the gap that a 410 causes.
	reasonExpired = "The API server no longer had the changes since the last one read."
	// reasonOversized is the reason of the gap that a change causes which has too many bytes to be read.
	reasonOversized = "The API server sent a change that was too large to read."
	// harmlessEventsLag is how far behind the watch of Events may be for its 410 not to count as a gap.
	harmlessEventsLag = 2 * time.Second
)

// oldestVersionPattern finds, in the message of a 410, the oldest resourceVersion that the server can still watch
// from. The wording is not part of the API, so we must be able to do without it.
var oldestVersionPattern = regexp.MustCompile(`too old resource version: \d+ \((\d+)\)`)

// listRequest says what to list, and how to publish the result.
type listRequest struct {
	// version is the exact resourceVersion to list at. Empty means the present.
	version string
	// origin marks the events that the list causes.
	origin normalize.Origin
	// gapReason, if set, has a gap published as soon as the server answers. Each list publishes its own gap, because
	// one that replaces a failed list skips more changes than that one did.
	gapReason string
}

// firstList is the list of a watch that has no position.
func (rw *resourceWatch) firstList(ctx context.Context) error {
	if err := rw.watches.waitForStagesBefore(ctx, rw.stage); err != nil {
		return err
	}
	return rw.list(ctx, listRequest{origin: normalize.Origin{Initial: rw.added == addedAtStart}})
}

// relistAfter410 recovers when the API server no longer has the changes that follow our position. It lists as far back
// as the server can go, and publishes the net changes up to there. Watching on from there then recovers short-lived
// pods that a list at the present would miss.
func (rw *resourceWatch) relistAfter410(ctx context.Context, expired error) error {
	atPresent := listRequest{origin: normalize.Origin{Reconstructed: true}}
	if !rw.isRoutineExpiry() {
		atPresent.gapReason = reasonExpired
	}

	match := oldestVersionPattern.FindStringSubmatch(expired.Error())
	if match == nil {
		return rw.list(ctx, atPresent)
	}

	atOldest := atPresent
	atOldest.version = match[1]
	err := rw.list(ctx, atOldest)
	if !isDefiniteRefusal(err) {
		// The list worked, or it may well work on the next try. Either way, do not give that version up.
		return err
	}
	rw.feed.Log.Debug().Err(err).Str("resource", rw.key).Msg("cannot list at the oldest version")
	return rw.list(ctx, atPresent)
}

// relistAfterOversizedChange gets past a change that every watch from our position would fail on.
func (rw *resourceWatch) relistAfterOversizedChange(ctx context.Context) error {
	return rw.list(ctx, listRequest{origin: normalize.Origin{Reconstructed: true}, gapReason: reasonOversized})
}

// isRoutineExpiry reports whether a 410 has lost nothing. Watches of Events get no bookmarks, so a quiet one expires
// as a matter of course. If it was current a moment ago, a list finds all that the watch would have.
func (rw *resourceWatch) isRoutineExpiry() bool {
	return rw.resource.Name == "events" && time.Since(rw.currentAsOf()) < harmlessEventsLag
}

// isDefiniteRefusal reports whether the API server itself turned a request down. A broken connection does not count,
// nor does a server that is only busy.
func isDefiniteRefusal(err error) bool {
	var status *apierrors.StatusError
	if !errors.As(err, &status) {
		return false
	}
	return !apierrors.IsTooManyRequests(err) && !apierrors.IsServiceUnavailable(err)
}

// list observes every object of the kind, and then marks those that the list lacks as gone. The position moves only at
// the end, so a list that is interrupted is made again.
func (rw *resourceWatch) list(ctx context.Context, request listRequest) error {
	releaseTimers := rw.feed.HoldTimers()
	defer releaseTimers()
	// What the watch has read is older than the list, and so goes first.
	if err := rw.waitForHeld(ctx); err != nil {
		return err
	}

	// A list at a past version does not make the watch current: the changes after it are still to be read.
	var asOf time.Time
	if request.version == "" {
		asOf = time.Now()
	}

	listedUIDs := map[string]bool{}
	version, err := rw.observePages(ctx, request, listedUIDs)
	if err := cmp.Or(rw.waitForHeld(ctx), err); err != nil {
		return err
	}
	if err := rw.markUnlistedGone(ctx, listedUIDs, version); err != nil {
		return err
	}

	if request.version == "" {
		rw.endReplay()
	}
	rw.storePosition(version, asOf)
	rw.resumeCheck = noCheck
	rw.markStarted()
	return nil
}

// observePages observes a list page by page, and adds its objects to listedUIDs. It returns the list's resourceVersion.
func (rw *resourceWatch) observePages(
	ctx context.Context, request listRequest, listedUIDs map[string]bool,
) (string, error) {
	observeItem := func(item runtime.Object) error {
		object, ok := item.(metav1.Object)
		if !ok {
			return fmt.Errorf("the list holds a %T", item)
		}
		listedUIDs[string(object.GetUID())] = true
		rw.progress.noteListed(len(listedUIDs))
		return rw.observe(ctx, objectVersion{obs: normalize.Observation{Object: object, Origin: request.origin}})
	}

	opts := metav1.ListOptions{LabelSelector: rw.selector}
	if request.version != "" {
		opts.ResourceVersion = request.version
		opts.ResourceVersionMatch = metav1.ResourceVersionMatchExact
	}

	var version string
	mustAnnounceGap := request.gapReason != ""
	err := rw.eachPage(ctx, opts, func(page listPage) error {
		if mustAnnounceGap {
			rw.feed.AnnounceGap(rw.resource.String(), request.gapReason, rw.currentAsOf())
			mustAnnounceGap = false
		}
		version = page.meta.GetResourceVersion()
		return meta.EachListItem(page.items, observeItem)
	})
	return version, err
}

// markUnlistedGone marks as gone the objects that the core knows and a list lacks.
func (rw *resourceWatch) markUnlistedGone(ctx context.Context, listedUIDs map[string]bool, listVersion string) error {
	gone := rw.feed.findKnown(rw.resource.Kind, listedUIDs, func(object normalize.KnownObject) bool {
		// An owner that was fetched for a pod may have been created after the list was made.
		newerThanList := normalize.Older(listVersion, object.ResourceVersion)
		return rw.covers(object) && !newerThanList
	})
	if err := rw.observeEventsOfVanishedJobs(ctx, gone); err != nil {
		return err
	}
	return rw.feed.applyToEach(ctx, gone, rw.feed.core.MarkGone)
}
