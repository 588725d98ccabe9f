package feed

// This file finds out which of the Jobs that vanished in a gap had failed. A Job that is deleted soon after its end, as
// with ttlSecondsAfterFinished, takes its status with it. The Event that told of its failure stays for an hour.

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/taskwire/taskwire/internal/normalize"
)

const jobWarningsSelector = "involvedObject.kind=Job,type=Warning"

var (
	jobGroupKind   = schema.GroupKind{Group: "batch", Kind: "Job"}
	eventGroupKind = schema.GroupKind{Kind: "Event"}
)

// observeEventsOfVanishedJobs gives the core the warnings about the Jobs that are about to be marked as gone. The watch
// of Events reads them too, but perhaps only after the tasks have ended as unknown. The core publishes each just once.
//
// It fails only if the term is over. Events that cannot be listed must not hold up the watch of Jobs.
func (rw *resourceWatch) observeEventsOfVanishedJobs(ctx context.Context, gone []normalize.KnownObject) error {
	if rw.resource.Kind != jobGroupKind || len(gone) == 0 {
		return nil
	}
	eventsWatch := rw.watches.watchOf(normalize.KnownObject{Kind: eventGroupKind, Namespace: rw.namespace})
	if eventsWatch == nil {
		return nil
	}

	warnings, err := eventsWatch.listWarningsAbout(ctx, gone)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		rw.feed.Log.Warn().Err(err).Msg("cannot list Events; Jobs that vanished in the gap may end as unknown")
	}
	for _, warning := range warnings {
		observation := normalize.Observation{Object: warning, Origin: normalize.Origin{Reconstructed: true}}
		if err := rw.feed.observe(ctx, observation, nil); err != nil {
			return err
		}
	}
	return nil
}

// listWarningsAbout returns the Warning Events about some Jobs. With an error, it returns those found so far.
func (rw *resourceWatch) listWarningsAbout(ctx context.Context, jobs []normalize.KnownObject) ([]*corev1.Event, error) {
	isWanted := map[string]bool{}
	for _, job := range jobs {
		isWanted[job.UID] = true
	}

	var warnings []*corev1.Event
	keepIfWanted := func(item runtime.Object) error {
		if event, ok := item.(*corev1.Event); ok && isWanted[string(event.InvolvedObject.UID)] {
			warnings = append(warnings, event)
		}
		return nil
	}
	err := rw.eachPage(ctx, metav1.ListOptions{FieldSelector: jobWarningsSelector}, func(page listPage) error {
		return meta.EachListItem(page.items, keepIfWanted)
	})
	return warnings, err
}
