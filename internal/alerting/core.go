// Package alerting turns events into alerts. It is the notifier's pure core: it
// has no network and no clock.
//
// Rules (internal/alerting/rules) find trouble in events and group it, by task, node,
// cluster or a key of their own. Each group is one problem. Failures and
// symptoms gather in it (take.go, task.go); it opens one alert when the first of
// them has lasted long enough, updates it at a bounded rate, and resolves it
// when none is left (problem.go). Each alert event names the sinks that it is
// for (address.go), so delivery decides nothing.
//
// Every change of state is returned as a record, and [Core.Fold] rebuilds the
// state from those records alone (state.go).
package alerting

import (
	"cmp"
	"time"

	"github.com/taskwire/taskwire/internal/alerting/rules"
	"github.com/taskwire/taskwire/internal/journal/record"
	"github.com/taskwire/taskwire/internal/util/keyedheap"
	"github.com/taskwire/taskwire/pkg/events"
)

// Config says how patient to be. Zero means no wait, unless a field says otherwise.
type Config struct {
	// SchedulingGrace is how long a pod may be unschedulable before anyone is
	// told, so that an autoscaler or a preemption gets its turn first.
	SchedulingGrace time.Duration
	// StuckGrace is how long a pod may be unable to start, or to be created.
	StuckGrace time.Duration
	// RecoverAfter is how long a task must run with its failed pods replaced for
	// their alert to resolve.
	RecoverAfter time.Duration
	// ShortGap is the length under which a gap in a watch pages nobody.
	ShortGap time.Duration
	// SilentAfter is how long a cluster's heartbeats may stop. Zero means for ever.
	SilentAfter time.Duration
	// RemindEvery is how often an alert that goes on is told again. Zero means never.
	RemindEvery time.Duration

	// Rules are the built-in ones if nil.
	Rules *rules.Set
	// Webhook says that the plain webhook listens, so that a new one is told of the open alerts.
	Webhook bool
	// RuleFailed, if set, is told of each expression that fails on an event.
	RuleFailed func(name string, err error)
}

// Defaults are the settings that most clusters want.
var Defaults = Config{
	SchedulingGrace: 2 * time.Minute, StuckGrace: 30 * time.Second, RecoverAfter: 5 * time.Minute,
	ShortGap: time.Minute, SilentAfter: time.Minute, RemindEvery: 4 * time.Hour,
}

// Core holds the open problems of every cluster. It is not safe for concurrent use.
type Core struct {
	cfg Config
	state

	// waits are grace and debounce timers; ends are all the others.
	waits, ends *keyedheap.Map[timerKey, timer]
	pulse       pulse

	now time.Time
	out []record.Record
}

// timerKey names what a timer is for. Exactly one of problem, silence and
// keepsake is set; an object makes it the timer of one of the problem's symptoms.
type timerKey struct{ problem, object, silence, keepsake string }

type timer struct {
	at time.Time
	timerKey
}

// New returns a core with no problems.
func New(cfg Config) *Core {
	if cfg.Rules == nil {
		cfg.Rules = rules.Builtin()
	}
	byTime := func(a, b timer) int {
		if order := a.at.Compare(b.at); order != 0 {
			return order
		}
		return cmp.Or(cmp.Compare(a.problem, b.problem), cmp.Compare(a.object, b.object), cmp.Compare(a.silence, b.silence), cmp.Compare(a.keepsake, b.keepsake))
	}
	return &Core{
		cfg: cfg, state: newState(), pulse: pulse{last: map[string]time.Time{}},
		waits: keyedheap.New[timerKey](byTime), ends: keyedheap.New[timerKey](byTime),
	}
}

// Handle takes in an event that was stored at now, and returns what changed.
// Timers that were due by then fire first, each at its own time, so the result
// does not depend on how far behind the reader is.
func (c *Core) Handle(e *events.Event, now time.Time) []record.Record {
	c.Tick(now)
	if e.Type.Kind() != events.KindAlert {
		c.noteCluster(e)
		c.take(e)
	}
	return c.out
}

// Tick fires the timers that are due by now.
func (c *Core) Tick(now time.Time) []record.Record {
	c.out = nil
	before := c.now
	for next := c.nextTimer(); !next.at.IsZero() && !next.at.After(now); next = c.nextTimer() {
		c.now = next.at.UTC()
		c.fire(next.timerKey)
	}
	c.now = now.UTC()
	c.listen(before)
	return c.out
}

// Due is when Tick next has a timer to fire, or zero.
func (c *Core) Due() time.Time { return c.nextTimer().at }

// Flush fires the grace and debounce timers as if their time had come, and no
// others. It is for the end of a recording, which may well stop while a pod
// terminates: what has no cause yet is dropped, not held against it.
func (c *Core) Flush() []record.Record {
	c.out = nil
	c.eachSymptom(func(s *symptom) {
		if s.Plain && s.Ripe.After(c.now) {
			c.drop(s)
		}
	})
	for next, ok := c.waits.First(); ok; next, ok = c.waits.First() {
		c.now = next.at
		c.conclude(c.problems[next.problem].edit(), events.ResolutionRecovered)
	}
	return c.out
}

func (c *Core) fire(t timerKey) {
	switch {
	case t.silence != "":
		c.write(nil, note{Silence: &Silence{ID: t.silence}})
		c.reroute()
	case t.keepsake != "":
		c.write(nil, note{Keepsake: &keepsake{Key: t.keepsake}})
	case t.object != "":
		c.expire(c.symptoms[t.problem][t.object])
	default:
		c.wake(c.problems[t.problem].edit())
	}
}

func (c *Core) nextTimer() timer {
	wait, waiting := c.waits.First()
	if end, ok := c.ends.First(); ok && (!waiting || end.at.Before(wait.at)) {
		return end
	}
	return wait
}

func (c *Core) input(e *events.Event) *rules.Input {
	return &rules.Input{Event: e, ShortGap: c.cfg.ShortGap, Failed: c.cfg.RuleFailed}
}

// soonest returns the earlier of two times that are set.
func soonest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

func latest(a, b time.Time) time.Time { return choose(a.After(b), a, b) }

func choose[T any](first bool, a, b T) T {
	if first {
		return a
	}
	return b
}
