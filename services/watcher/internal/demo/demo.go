// Package demo simulates a GPU cluster: two weeks of its past at once, and then its present as it happens.
//
// It makes only Kubernetes objects and log lines. Every cause and alert is the work of the same code as on a real
// cluster.
//
// The simulation plans ahead. incidents.go, restarts.go and background.go describe jobs, schedule.go places their pods
// on nodes, and job.go and pod.go turn each plan into timed changes. This file then plays those changes in order.
//
// All randomness comes from one seeded source, so every run shows the same cluster. Adding, removing or reordering a
// random draw changes everything that is planned after it.
package demo

import (
	"context"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/normalize/logscan"
	"github.com/taskwire/taskwire/internal/util/retry"
	"github.com/taskwire/taskwire/pkg/events"
	"github.com/taskwire/taskwire/services/watcher/internal/feed"
)

// Play feeds the simulation to the core until ctx ends. If the stream already has the past, from an earlier run, then
// only the present is played.
func Play(ctx context.Context, f *feed.Feed) error {
	c := newCluster(time.Now().Truncate(time.Second))

	hasPast, err := endEarlierSmokeTests(ctx, f)
	if err != nil {
		return err
	}
	if !hasPast {
		if err := c.playPast(ctx, f); err != nil {
			return err
		}
	}
	return c.playPresent(ctx, f)
}

// endEarlierSmokeTests marks the smoke tests of an earlier run as gone, since nothing else would ever end them. It
// reports whether there was an earlier run, which is so if the core knows any object at all.
func endEarlierSmokeTests(ctx context.Context, f *feed.Feed) (hadEarlierRun bool, err error) {
	err = f.MarkGone(ctx, func(known normalize.KnownObject) bool {
		hadEarlierRun = true
		return known.Namespace == smokeTestNamespace
	})
	return hadEarlierRun, err
}

func (c *cluster) playPast(ctx context.Context, f *feed.Feed) error {
	c.addNodes()
	c.addIncidents()
	c.addPastJobs()

	// By the wall clock, every timer of the past is overdue. Each must fire at its own simulated time instead.
	release := f.HoldTimers()
	defer release()
	return c.playUntil(ctx, f, c.now)
}

// playPresent starts one smoke test after another, until ctx ends.
func (c *cluster) playPresent(ctx context.Context, f *feed.Feed) error {
	next := c.now
	for number := 0; ; number++ {
		c.addSmokeTest(number, next)
		next = next.Add(pauseAfterSmokeTest(number))
		if err := c.playUntil(ctx, f, next); err != nil {
			return err
		}
	}
}

// playUntil applies the pending changes that come before a time, each when it is due, and then waits for that time.
func (c *cluster) playUntil(ctx context.Context, f *feed.Feed, end time.Time) error {
	slices.SortStableFunc(c.pending, func(a, b change) int { return a.at.Compare(b.at) })
	for len(c.pending) > 0 && c.pending[0].at.Before(end) {
		next := c.pending[0]
		if err := retry.Sleep(ctx, time.Until(next.at)); err != nil {
			return err
		}
		if err := f.ApplyAt(ctx, next.at, next.apply); err != nil {
			return err
		}
		c.pending = c.pending[1:]
	}
	return retry.Sleep(ctx, time.Until(end))
}

// change is one thing that happens in the simulation: an object is changed or deleted, or a pod's log is read.
type change struct {
	at     time.Time
	object metav1.Object
	// log, if set, is the last lines of the object, which is a pod that has failed.
	log []string
	// initial marks what a first list would have found. It alerts nobody.
	initial bool
	deleted bool
}

func (ch change) apply(core *normalize.Core) []record.Record {
	if ch.log != nil {
		failed := normalize.LogRequest{
			Namespace: ch.object.GetNamespace(),
			Pod:       ch.object.GetName(),
			PodUID:    string(ch.object.GetUID()),
			Container: containerName,
			Exit:      events.Exit{Run: 1, Code: new(1), FinishedAt: ch.at},
		}
		lines := make([]normalize.LogLine, len(ch.log))
		for i, text := range ch.log {
			lines[i].Text = text
		}
		return core.ObserveLog(failed.Scan(logscan.Scanner{}, lines, len(lines)), ch.at)
	}

	// The time makes a good resourceVersion: it only rises, even from one run of the demo to the next.
	ch.object.SetResourceVersion(strconv.FormatInt(ch.at.UnixMilli(), 10))
	obs := normalize.Observation{
		Object:  ch.object,
		Deleted: ch.deleted,
		Origin:  normalize.Origin{Initial: ch.initial},
	}
	return core.Observe(obs, ch.at)
}
