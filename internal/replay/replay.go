// Package replay runs saved kubectl output through the watcher's and the notifier's cores,
// with no server. It gives the events and alerts that a live Taskwire would have published.
//
// Time comes from the recording: the clock is the latest timestamp seen so far. [Player] is
// the place to start. files.go feeds it from files and pipes, which package recording parses.
package replay

import (
	"slices"
	"time"

	"github.com/taskwire/taskwire/internal/alerting"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/normalize"
	"github.com/taskwire/taskwire/internal/replay/recording"
	"github.com/taskwire/taskwire/pkg/events"
)

// Player plays recorded items, and emits the events and alerts that they lead to.
type Player struct {
	watcher  *normalize.Core
	notifier *alerting.Core
	emit     func(*events.Event)
	clock    time.Time

	// notice, if set, tells the user about a problem with the input.
	notice func(string)
	// reportedKinds holds the kinds of owner that notice has reported as missing.
	reportedKinds map[string]bool
}

// New returns a player that calls emit for every event, in order.
func New(watch normalize.Config, alert alerting.Config, emit func(*events.Event)) *Player {
	return &Player{
		watcher:       normalize.New(watch),
		notifier:      alerting.New(alert),
		emit:          emit,
		notice:        watch.Notice,
		reportedKinds: map[string]bool{},
	}
}

// Play plays items. It can be called again as more of a recording is read.
func (p *Player) Play(items []recording.Item) {
	if len(items) == 0 {
		return
	}
	if isDump(items) {
		// A dump shows one moment, so all of it is played at the time of its latest timestamp.
		items = sortDump(items)
		for _, item := range items {
			p.advanceClock(timeOf(item))
		}
	}
	if p.clock.IsZero() {
		p.clock = startTime(items)
	}

	firstIndex := firstIndexByUID(items)
	for i, item := range items {
		p.advanceClock(timeOf(item))
		p.observeLaterOwners(items, i, firstIndex)
		p.reportMissingOwner(item)
		p.observe(normalize.Observation{Object: item.Object, Deleted: item.Deleted})
	}
}

// Finish fires the grace and debounce timers that are still pending at the end of a recording.
func (p *Player) Finish() {
	p.handleWatcherRecords(p.watcher.Flush())
	p.emitEvents(p.notifier.Flush())
}

// timeOf returns when an item was last changed. One node's wrong clock must not make every timer due.
func timeOf(item recording.Item) time.Time { return normalize.BelievableTime(item.Object, item.Time) }

// startTime returns the time of the first item that has one, or else the present.
func startTime(items []recording.Item) time.Time {
	for _, item := range items {
		if !item.Time.IsZero() {
			return timeOf(item)
		}
	}
	return time.Now().UTC()
}

// firstIndexByUID returns where each object first appears in items.
func firstIndexByUID(items []recording.Item) map[string]int {
	firstIndex := map[string]int{}
	for i, item := range slices.Backward(items) {
		firstIndex[string(item.Object.GetUID())] = i
	}
	return firstIndex
}

// observeLaterOwners plays those owners of items[current] that come later in items. A live
// watcher that sees a pod before its Job fetches the Job from the API server, and this
// stands in for that.
func (p *Player) observeLaterOwners(items []recording.Item, current int, firstIndex map[string]int) {
	for {
		owner := p.watcher.MissingOwner(items[current].Object)
		if owner == nil {
			return
		}
		ownerIndex, recorded := firstIndex[owner.UID]
		if !recorded || ownerIndex <= current {
			return
		}
		p.observe(normalize.Observation{Object: items[ownerIndex].Object})
		delete(firstIndex, owner.UID) // Try each owner once, so that the loop ends.
	}
}

// reportMissingOwner tells the user, once for each kind, that the recording lacks an item's owner.
func (p *Player) reportMissingOwner(item recording.Item) {
	owner := p.watcher.MissingOwner(item.Object)
	if owner == nil || p.notice == nil || p.reportedKinds[owner.Kind] {
		return
	}
	p.reportedKinds[owner.Kind] = true
	p.notice(owner.Kind + " " + owner.Name +
		" is not in the input, so its pods are taken as a task of their own; save that kind too")
}

// advanceClock moves the clock forward, and fires each timer on the way at its own time.
// It never moves the clock back.
func (p *Player) advanceClock(to time.Time) {
	if !to.After(p.clock) {
		return
	}
	for {
		due := p.watcher.Due()
		if due.IsZero() || due.After(to) {
			break
		}
		p.handleWatcherRecords(p.watcher.Tick(due))
	}
	p.clock = to
	p.emitEvents(p.notifier.Tick(to))
}

func (p *Player) observe(observation normalize.Observation) {
	p.handleWatcherRecords(p.watcher.Observe(observation, p.clock))
}

// handleWatcherRecords does the stream's job: it emits the watcher's events, and hands each to
// the notifier. Alerts that were due before an event are emitted before it.
func (p *Player) handleWatcherRecords(records []record.Record) {
	for _, rec := range records {
		if rec.Event == nil {
			continue
		}
		now := rec.Event.Data.ObservedAt
		p.emitEvents(p.notifier.Tick(now))
		p.emit(rec.Event)
		p.emitEvents(p.notifier.Handle(rec.Event, now))
	}
}

func (p *Player) emitEvents(records []record.Record) {
	for _, rec := range records {
		if rec.Event != nil {
			p.emit(rec.Event)
		}
	}
}
