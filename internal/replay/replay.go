// Package replay runs a recording through both cores, with no server. Its
// clock is the greatest timestamp seen so far.
package replay

import (
	"cmp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/pkg/events"
)

// Player plays items and passes on the events and alerts that they give.
type Player struct {
	watcher  *normalize.Core
	notifier *alerting.Core
	emit     func(*events.Event)
	clock    time.Time
	notice   func(string)
	missed   map[string]bool // kinds of owner that have been noticed
}

// New returns a player that calls emit for every event, in order.
func New(watch normalize.Config, alert alerting.Config, emit func(*events.Event)) *Player {
	return &Player{watcher: normalize.New(watch), notifier: alerting.New(alert), emit: emit, notice: watch.Notice, missed: map[string]bool{}}
}

// Play plays the items that have been read so far. A pod's owner that comes
// later among them is taken first, as the watcher would fetch it.
func (p *Player) Play(items []recording.Item) {
	if len(items) == 0 {
		return
	}
	if isDump(items) { // It shows one moment, so it has no order of its own.
		items = slices.Clone(items)
		slices.SortStableFunc(items, func(a, b recording.Item) int {
			return cmp.Or(cmp.Compare(stage(a), stage(b)), a.Object.GetCreationTimestamp().Compare(b.Object.GetCreationTimestamp().Time))
		})
		for _, item := range items {
			p.advance(item.Time)
		}
	}
	first := map[string]int{}
	for i, item := range slices.Backward(items) {
		first[string(item.Object.GetUID())] = i
	}
	for _, item := range items {
		p.clock = cmp.Or(p.clock, item.Time)
	}
	p.clock = cmp.Or(p.clock, time.Now().UTC())

	for i, item := range items {
		p.advance(item.Time)
		for ref := p.watcher.MissingOwner(item.Object); ref != nil && first[ref.UID] > i; ref = p.watcher.MissingOwner(item.Object) {
			p.pass(p.watcher.Observe(normalize.Observation{Object: items[first[ref.UID]].Object}, p.clock))
			delete(first, ref.UID)
		}
		if ref := p.watcher.MissingOwner(item.Object); ref != nil && p.notice != nil && !p.missed[ref.Kind] {
			p.missed[ref.Kind] = true
			p.notice(ref.Kind + " " + ref.Name + " is not in the input, so its pods are taken as a task of their own; save that kind too")
		}
		p.pass(p.watcher.Observe(normalize.Observation{Object: item.Object, Deleted: item.Deleted}, p.clock))
	}
}

// Finish fires the grace and debounce timers once.
func (p *Player) Finish() {
	p.pass(p.watcher.Flush())
	p.publish(p.notifier.Flush())
}

// advance moves the clock forward, firing each timer on the way at its own time.
func (p *Player) advance(to time.Time) {
	if !to.After(p.clock) {
		return
	}
	for due := p.watcher.Due(); !due.IsZero() && !due.After(to); due = p.watcher.Due() {
		p.pass(p.watcher.Tick(due))
	}
	p.clock = to
	p.publish(p.notifier.Tick(to))
}

// pass takes the watcher's events to the notifier.
func (p *Player) pass(records []record.Record) {
	for _, r := range records {
		if r.Event != nil {
			p.publish(p.notifier.Tick(r.Event.Data.ObservedAt))
			p.emit(r.Event)
			p.publish(p.notifier.Handle(r.Event, r.Event.Data.ObservedAt))
		}
	}
}

func (p *Player) publish(records []record.Record) {
	for _, r := range records {
		if r.Event != nil {
			p.emit(r.Event)
		}
	}
}

func isDump(items []recording.Item) bool {
	seen := make(map[string]string, len(items))
	for _, item := range items {
		uid, version := string(item.Object.GetUID()), item.Object.GetResourceVersion()
		if before, again := seen[uid]; item.Watched || again && before != version {
			return false
		}
		seen[uid] = version
	}
	return true
}

func stage(item recording.Item) int {
	switch item.Object.(type) {
	case *corev1.Node:
		return 0
	case *corev1.Event:
		return 3
	case *corev1.Pod:
		return 2
	}
	return 1
}

// Merge joins recordings that were made side by side, such as one for each
// kind. Each keeps its order; between them the lower resourceVersion goes first.
func Merge(files [][]recording.Item) []recording.Item {
	var merged []recording.Item
	files = slices.Clone(files)
	for {
		next := -1
		for i, file := range files {
			if len(file) > 0 && (next < 0 || normalize.Older(file[0].Object.GetResourceVersion(), files[next][0].Object.GetResourceVersion())) {
				next = i
			}
		}
		if next < 0 {
			return merged
		}
		merged, files[next] = append(merged, files[next][0]), files[next][1:]
	}
}
