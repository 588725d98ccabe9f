// Package demo simulates a GPU cluster: two weeks of its past at once, and then
// its present as it happens. It makes only Kubernetes objects and log lines.
// Every cause and alert is the work of the same code as on a real cluster.
package demo

import (
	"context"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
)

// A cue is one thing that happens: an object changes, or a pod's log is read.
type cue struct {
	at     time.Time
	object metav1.Object
	log    []string
	// old marks what a first list would find, which alerts nobody.
	old     bool
	deleted bool
}

// Play feeds the simulation until ctx ends. A stream that already has its past is not given it again.
func Play(ctx context.Context, f *feed.Feed) error {
	now := time.Now().Truncate(time.Second)
	c := newCluster(now)
	resumed := false
	// The checks of an earlier showing would otherwise run for ever.
	err := f.Sweep(ctx, func(known normalize.KnownObject) bool {
		resumed = true
		return known.Namespace == checksNamespace
	})
	if err == nil && !resumed {
		c.incidents()
		c.ordinaryWork()
		release := f.HoldTimers()
		err = c.playUntil(ctx, f, now)
		release()
	}
	for n, at := 0, now; err == nil; n++ {
		c.check(n, at)
		// They come ever more slowly, so as not to bury the incidents.
		at = at.Add(time.Duration(min(n+1, 20)) * 15 * time.Second)
		err = c.playUntil(ctx, f, at)
	}
	return err
}

// playUntil plays the cues before a time, each when it is due, and waits for that time.
func (c *cluster) playUntil(ctx context.Context, f *feed.Feed, end time.Time) error {
	slices.SortStableFunc(c.cues, func(a, b cue) int { return a.at.Compare(b.at) })
	for ; len(c.cues) > 0 && c.cues[0].at.Before(end); c.cues = c.cues[1:] {
		next := c.cues[0]
		if err := retry.Sleep(ctx, time.Until(next.at)); err != nil {
			return err
		}
		if err := f.Enact(ctx, next.at, next.enact); err != nil {
			return err
		}
	}
	return retry.Sleep(ctx, time.Until(end))
}

func (q cue) enact(core *normalize.Core) []record.Record {
	if q.log != nil {
		return core.ObserveLog(normalize.FailedExit{
			Namespace: q.object.GetNamespace(), Pod: q.object.GetName(), PodUID: string(q.object.GetUID()),
			Container: container, Exit: events.Exit{Run: 1, FinishedAt: q.at},
		}, q.log, false, q.at)
	}
	q.object.SetResourceVersion(strconv.FormatInt(q.at.UnixMilli(), 10))
	return core.Observe(normalize.Observation{Object: q.object, Deleted: q.deleted, Origin: normalize.Origin{Initial: q.old}}, q.at)
}
